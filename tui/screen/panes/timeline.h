/* The load, findings and gaps of the whole history or recording, with the period marked. */
#pragma once

#include "tui/screen/panes/pane.h"

struct timeline {
	uint64_t generation;
	ARRAY(double) loads; /* the scope's, for each interval of a history that has everything */
	struct rect cells;   /* these three as last drawn */
	uint64_t start, end;
};

/* Takes a line or two from the area, unless the screen is following the present. */
void timeline_draw(struct timeline *timeline, struct profile *profile, struct rect *area);
/* Rewinds to the time that was clicked. False if the click is elsewhere. */
bool timeline_click(const struct timeline *timeline, struct profile *profile, int y, int x);
