/* Running with no screen: a report for each refresh, or one at the end. */
#pragma once

#include "tui/cli/options.h"
#include "tui/reports/output.h"

/* The report needs no span or events. A reader that goes away ends the run, and is no failure. */
bool batch_run(const struct report *report, const struct options *options, struct output *output,
	       struct error *error);
