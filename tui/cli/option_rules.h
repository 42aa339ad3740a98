/* How options bear on each other. */
#pragma once

#include "tui/cli/options.h"

/* Fills in what the options imply. Exits with one line if they contradict each other. */
void options_complete(struct options *options);
