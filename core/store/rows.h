/*
 * A table of numbers, stored column by column so that like values lie together. Field 1 is the
 * number of its first row, and each field from 2 on is a column of varints. The first column is
 * always there, and another is left out if it is all zeros.
 */
#pragma once

#include "core/base/protobuf.h"

enum {
	MOST_COLUMNS = 9
};

/* A zeroed one is empty, and numbers its rows from 1. */
struct row_writer {
	uint64_t written, pending; /* rows */
	struct message columns[MOST_COLUMNS];
	uint64_t above[MOST_COLUMNS];
	bool has_values[MOST_COLUMNS];
};

/* The value for a column of steps, in the row that is to be added. */
static inline uint64_t column_step(struct row_writer *table, size_t column, uint64_t value)
{
	const uint64_t step = value - table->above[column];

	table->above[column] = value;
	return zigzag((int64_t)step);
}

static inline uint64_t rows_next_number(const struct row_writer *table)
{
	return table->written + table->pending + 1;
}

/* Returns the row's number. */
uint32_t rows_add(struct row_writer *table, const uint64_t *row, size_t width);
/* Writes the rows that are pending, if any are. That leaves nothing to free. */
void rows_flush(struct row_writer *table, unsigned field, struct message *out);

struct row_reader {
	uint64_t number; /* of the row that was last read */
	size_t width;
	struct cursor columns[MOST_COLUMNS];
	uint64_t row[MOST_COLUMNS], above[MOST_COLUMNS];
	bool failed;
};

/* A field that is not there is an empty table. */
void rows_open(struct row_reader *table, const struct message_field *field, size_t width);

/* False after the last row, or if it fails. */
static inline bool rows_next(struct row_reader *table)
{
	if (!table->columns[0].left)
		return false;
	for (size_t i = 0; i < table->width; i++) {
		if (table->columns[i].at) {
			table->row[i] = cursor_varint(&table->columns[i]);
			table->failed |= table->columns[i].failed;
		}
	}
	table->number++;
	return !table->failed;
}

/* The row's value in a column of steps. Call it once for each row. */
static inline uint64_t column_sum(struct row_reader *table, size_t column)
{
	return table->above[column] += (uint64_t)unzigzag(table->row[column]);
}
