/*
 * Turns page faults into samples of the memory that stays. It sees every fault of some pages, holds
 * each back for a while, and passes it on only if the page has not faulted again and is still
 * there.
 */
#pragma once

#include "core/base/clock.h"
#include "core/collect/order.h"
#include "sources/bpf/page_filter_types.h"

/* Less than the time for which the collector remembers a thread that has exited. */
#define KEPT_TIME (1500 * MILLISECOND)

struct kept_memory {
	struct record_sink sink; /* takes the faults of pages that were not mapped, and losses */
	struct page_choice *choice;
	struct order held;
	struct idmap last_faults; /* their times, by process and page */
	struct idmap refaulted;	  /* those of them that were not the first */
	uint64_t last_release, last_loss;
	struct idmap keepers; /* by pid: the processes that have kept memory lately */

	/* The choice follows the rate of faults. */
	uint64_t period_start;
	size_t cost;	   /* of the faults since then */
	uint64_t widened;  /* when more pages were last chosen */
	unsigned narrower; /* the sparseness before that */
};

/* It borrows the choice, and sets it. */
void kept_memory_init(struct kept_memory *kept, struct page_choice *choice, uint64_t now);
void kept_memory_deinit(struct kept_memory *kept);
/* Puts the samples that have stayed for long enough. Their weights are bytes. */
void kept_memory_release(struct kept_memory *kept, uint64_t now, struct record_sink *sink);
