#include "core/store/rows.h"

enum {
	FIRST_NUMBER = 1,
	FIRST_COLUMN
};

uint32_t rows_add(struct row_writer *table, const uint64_t *row, size_t width)
{
	for (size_t i = 0; i < width; i++) {
		message_add_varint(&table->columns[i], row[i]);
		table->has_values[i] |= row[i] != 0;
	}
	return (uint32_t)(table->written + ++table->pending);
}

void rows_flush(struct row_writer *table, unsigned field, struct message *out)
{
	struct message whole = {};

	if (!table->pending)
		return;
	message_add_number(&whole, FIRST_NUMBER, table->written + 1);
	for (size_t i = 0; i < MOST_COLUMNS; i++) {
		if (!i || table->has_values[i])
			message_nest(&whole, FIRST_COLUMN + i, &table->columns[i]);
		message_deinit(&table->columns[i]);
	}
	message_nest(out, field, &whole);
	*table = (struct row_writer){ .written = table->written + table->pending };
}

void rows_open(struct row_reader *table, const struct message_field *field, size_t width)
{
	struct message_field fields[FIRST_COLUMN + MOST_COLUMNS];
	const bool parsed = message_parse(field->bytes, fields, COUNT_OF(fields));

	*table = (struct row_reader){ fields[FIRST_NUMBER].number - 1, width, .failed = !parsed };
	for (size_t i = 0; i < width; i++)
		table->columns[i] = fields[FIRST_COLUMN + i].bytes;
}
