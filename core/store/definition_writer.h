/* Numbers what a chunk's intervals refer to, and writes each thing once, on its first use. */
#pragma once

#include "core/model/interval.h"
#include "core/store/rows.h"
#include "core/store/texts.h"

struct defined_table {
	struct idmap numbers;
	struct row_writer rows;
};

/* Zeroed, it starts a chunk. */
struct definition_writer {
	struct text_writer texts;
	size_t texts_written;
	struct idmap dso_numbers;
	ARRAY(struct dso *) dsos; /* held, so that no address of a frame is used again */
	size_t dsos_written;
	struct defined_table functions, frames, locations, stacks, threads;
};

/* An interval's own indices as the chunk's numbers. */
struct interval_numbers {
	uint32_t *dsos, *locations, *stacks, *threads;
};

void definitions_add(struct definition_writer *writer, const struct interval *interval,
		     struct interval_numbers *numbers);
void interval_numbers_deinit(struct interval_numbers *numbers);
/* Writes what is new. */
void definitions_flush(struct definition_writer *writer, struct message *out);
/* About how many things it holds. */
size_t definitions_count(const struct definition_writer *writer);
/* After a flush. Leaves it ready for the next chunk. */
void definition_writer_deinit(struct definition_writer *writer);
