#include "tui/reports/text_table.h"

#include "core/base/text.h"

#include <wchar.h>

/* One long name should not push every other line far to the right. */
enum {
	WIDEST = 48
};

static size_t width_of(const char *text)
{
	size_t width = 0;

	for (; *text && (uint8_t)*text < 0x80; text++)
		width++;
	while (*text) {
		const int columns = wcwidth(text_next_char(&text));

		width += columns < 0 ? 1 : columns;
	}
	return width;
}

void text_table_add_column(struct text_table *table, const char *title, bool right)
{
	array_push(&table->columns, (struct text_column){ .right = right });
	text_table_add_cell(table, mem_strdup(title));
}

void text_table_add_cell(struct text_table *table, char *text)
{
	struct text_column *column =
		&table->columns.items[table->cells.count % table->columns.count];
	char *shown = text_printable(text);
	const size_t width = width_of(shown);

	column->width = MAX(column->width, MIN(width, WIDEST));
	array_push(&table->cells, shown);
	free(text);
}

void text_table_finish(struct text_table *table, FILE *out)
{
	for (size_t i = 0; i < table->cells.count; i++) {
		const struct text_column *column = &table->columns.items[i % table->columns.count];
		const bool last = (i + 1) % table->columns.count == 0;
		autofree char *cell = table->cells.items[i];
		const size_t width = width_of(cell);
		const int padding = (int)(column->width - MIN(width, column->width));

		fprintf(out, "  %*s%s%*s%s", column->right ? padding : 0, "", cell,
			column->right || last ? 0 : padding, "", last ? "\n" : "");
	}
	array_free(&table->columns);
	array_free(&table->cells);
}
