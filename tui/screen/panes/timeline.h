/* The load over the whole history, with the period on the screen marked. */
#pragma once

#include "tui/screen/panes/pane.h"

struct timeline {
	uint64_t generation;
	ARRAY(double) loads; /* for each interval of the history */
	struct rect cells;   /* as last drawn */
};

/* Takes a line from the area, unless the screen is following the present. */
void timeline_draw(struct timeline *timeline, const struct profile *profile, struct rect *area);
/* Rewinds to the time that was clicked. False if the click is elsewhere. */
bool timeline_click(const struct timeline *timeline, struct profile *profile, int y, int x);
