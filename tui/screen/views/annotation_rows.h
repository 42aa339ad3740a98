/* A function's listing with the samples laid over it, as source lines or as instructions. */
#pragma once

#include "tui/screen/app.h"

enum code_row_kind {
	CODE_FILE, /* heads the lines of a file, or of an inlined function */
	CODE_GAP,  /* lines are left out */
	CODE_LINE,
	CODE_INSTRUCTION,
	CODE_OFFSET, /* a sampled place in code that cannot be read */
};

struct code_row {
	enum code_row_kind kind;
	uint32_t index; /* into the listing's lines or instructions; or the offset */
	struct amount amount;
	uint64_t inlined_weight; /* of what was inlined at this line */
};

struct code_pane {
	struct grid grid;
	const struct function *function;
	struct table samples;	       /* the function's, by address */
	const struct listing *listing; /* NULL until it is ready */
	ARRAY(struct code_row) rows;
};

void code_pane_deinit(struct code_pane *pane);
/* Makes the rows from the listing and the samples. */
void code_pane_load(struct code_pane *pane, bool instructions);
/* The listing's line that a row belongs to, or NULL. */
const struct listing_line *code_row_line(const struct code_pane *pane, const struct code_row *row);
