/* Records from all CPUs, given back in order of time. Those of one time keep their order. */
#pragma once

#include "core/base/array.h"
#include "core/base/idmap.h"
#include "core/model/record.h"

struct order_entry {
	uint64_t time;
	struct held_record *held;
};

struct order {
	struct record_sink sink;
	ARRAY(struct order_entry) entries;
	size_t next; /* the entries before it have been taken */
	bool unsorted;
	uint64_t oldest; /* while they are unsorted */
	struct chunk *filling, *spare;
	size_t bytes;
	struct idmap waiting; /* counts of the queued records that order_has_queued asks about */
};

void order_init(struct order *order);
void order_deinit(struct order *order);
/* The oldest record, if it is no newer than the horizon. It lasts until it is popped. */
const struct record *order_peek(struct order *order, uint64_t horizon);
/* A record that comes a little after the one just peeked at, or NULL: a hint for prefetching. */
const struct record *order_upcoming(const struct order *order);
void order_pop(struct order *order);
/*
 * Whether a thread's RECORD_EXEC or RECORD_EXIT, or a process's RECORD_MMAP of data, is yet to
 * come: then /proc shows a later state than the records applied so far.
 */
bool order_has_queued(const struct order *order, enum record_kind kind, int id);
/* One of the records that are yet to come, in no particular order; NULL past the last. */
const struct record *order_queued(const struct order *order, size_t index);
