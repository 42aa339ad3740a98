/* What each column and word on the screen means. Tests hold it against the columns that exist. */
#pragma once

#include "tui/screen/state/options.h"

/* Lists end with a zeroed one. */
struct glossary_entry {
	const char *word, *meaning;
};

extern const struct glossary_entry header_terms[], timeline_terms[], cell_terms[], reason_terms[],
	flame_terms[], finding_terms[];

/* NULL if the list lacks the word. */
const char *term_meaning(const struct glossary_entry *terms, const char *word);
/* By its heading. NULL if there is no explanation. */
const char *column_meaning(const struct screen_options *options, const char *title);
