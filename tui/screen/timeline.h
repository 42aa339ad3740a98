/* The load over the whole history, with the period on the screen marked. */
#pragma once

#include "core/query/query.h"
#include "tui/screen/terminal/pen.h"

struct app;

struct timeline {
	uint64_t version;
	ARRAY(double) loads; /* for each interval of the history */
	struct rect cells;   /* as last drawn */
};

struct time_text {
	char text[24];
};

/* The time of day or, where that is unknown, the time since the start. */
struct time_text time_text(const struct app *app, uint64_t time);

/* Takes a line from the area, unless the screen is following the present. */
void timeline_draw(struct app *app, struct rect *area);
/* False if the click is elsewhere. */
bool timeline_click(struct app *app, int y, int x);
