/* The text report's comparison with a baseline. */
#pragma once

#include "tui/reports/contents.h"

/* The largest changes first; or why there can be none. */
void text_write_changes(const struct report *report, const struct sample_contents *samples,
			FILE *out);
