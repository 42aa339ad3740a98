/*
 * A page fault names the first code to touch a page. In a heap that may be a buffer at its top,
 * which is freed and then taken by the code that leaks, with no fault. So one word ahead of each
 * growing heap gets a hardware watchpoint. If that word is written more than once, the heap's new
 * memory is charged to the last code that wrote it.
 */
#pragma once

#include "core/collect/order.h"
#include "sources/bpf/sample_stacks.h"
#include "sources/perf/channel.h"

struct heaps {
	struct record_sink sink; /* takes the samples of memory that stays */
	ARRAY(struct heap *) all;

	/* The owner sets these before it puts samples. */
	const struct perf_layout *layout; /* of those samples */
	const struct order *faults;	  /* that may yet become such samples */
	struct sample_stacks *stacks;	  /* or NULL */
	int program_fd;			  /* that copies stacks for them; or 0 */
	struct record_sink *out;
	uint64_t now;
};

void heaps_init(struct heaps *heaps);
void heaps_deinit(struct heaps *heaps);
/* As channel_mark. */
void heaps_mark(struct heaps *heaps);
/* Reads and moves the watchpoints, and passes on the samples whose code is known. */
void heaps_update(struct heaps *heaps);
