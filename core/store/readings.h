/* An interval's counts and signals in a stream. Neither depends on an earlier interval's. */
#pragma once

#include "core/base/protobuf.h"
#include "core/model/signal_table.h"
#include "core/pmu/counts/counts.h"
#include "core/store/texts.h"

enum {
	STORED_ROW_LIMIT = 1 << 17 /* of signals. Of more, those that did most are stored */
};

void counts_encode(const struct counts *counts, struct text_writer *texts, struct message *out);
/* NULL if the message is malformed or past a limit. */
struct counts *counts_decode(struct cursor message, const struct text_reader *texts);

void signals_encode(const struct signal_table *table, struct text_writer *texts,
		    struct message *out);
/* Adds to the table. False if the message is malformed or past a limit. */
bool signals_decode(struct signal_table *table, struct cursor message,
		    const struct text_reader *texts);
