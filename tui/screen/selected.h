/* Actions on the selected row. Where it has no single value for a key, its hottest one serves. */
#pragma once

#include "tui/screen/app.h"

void selected_annotate(struct app *app, int unused);
void selected_callers(struct app *app, int unused);
void selected_narrow(struct app *app, int key);
void selected_fetch(struct app *app, int unused);
