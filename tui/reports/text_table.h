/* Aligned columns of plain text. */
#pragma once

#include "core/base/array.h"

struct text_column {
	size_t width;
	bool right;
};

/* A zeroed table is empty. Add all its columns, then its cells, row by row. */
struct text_table {
	ARRAY(struct text_column) columns;
	ARRAY(char *) cells;
};

void text_table_add_column(struct text_table *table, const char *title, bool right);
/* Takes the text, and makes it printable. */
void text_table_add_cell(struct text_table *table, char *text);
/* Prints it and frees it. */
void text_table_finish(struct text_table *table, FILE *out);
