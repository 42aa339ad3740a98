/* The lines at the top: what is measured and when, and the breadcrumb. */
#pragma once

#include "tui/screen/app.h"

enum {
	HEADER_LINES = 2 /* at most */
};

/* Takes its lines from the area. */
void header_draw(struct app *app, struct rect *area);
