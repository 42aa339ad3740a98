/* What the overview's panes of samples can list. */
#pragma once

#include "tui/screen/panes/samples.h"

/* The nth choice for each pane, counting round. The choices depend on the event. */
struct pane_kind kind_of_main_pane(const struct app *app, size_t choice);
struct pane_kind kind_of_lower_pane(const struct app *app, size_t choice);
