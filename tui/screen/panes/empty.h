/* Why a pane has no samples to show. */
#pragma once

#include "tui/screen/app.h"

void empty_draw(struct app *app, struct rect area, bool needs_stacks);
