/* The lines at the bottom: the selected row in full, a notice, and the keys. */
#pragma once

#include "tui/screen/app.h"

/* Takes its lines from the area. */
void footer_draw(struct app *app, struct rect *area);
enum style style_of_notice(const struct notice *notice);
