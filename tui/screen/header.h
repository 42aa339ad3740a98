/* The lines at the top: what is measured and when, the breadcrumb, and the time line. */
#pragma once

#include "tui/screen/app.h"

/* Takes its lines from the area. */
void header_draw(struct app *app, struct rect *area);
