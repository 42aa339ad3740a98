/* The rule over a pane, and the words in an empty one. */
#pragma once

#include "tui/screen/terminal/pen.h"

struct title {
	const char *text;
	const char *filter, *remark; /* each may be NULL or empty */
	bool focused;
};

/* Takes the first line of the area. */
void title_draw(struct rect *area, struct title title);
/* Returns the lines that it took. */
int explanation_draw(struct rect area, enum style style, const char *text);
