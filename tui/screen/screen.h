/* The full-screen front end. */
#pragma once

#include "tui/screen/state/options.h"

/* Runs until the user quits, the terminal goes or a signal says so. Then restores the terminal. */
bool screen_run(const struct screen_options *options, struct error *error);
