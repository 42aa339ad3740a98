/*
 * Reads a process's memory. That takes its mmap lock and may wait for a page, so a worker makes
 * each call, which costs some 20 us, and gives up on a stall. Gather what can be gathered.
 */
#pragma once

#include "sources/symbolize/runtime/class.h"

/* A process that is swapped out must not hold up the collector. A zeroed budget is full. */
struct remote_budget {
	uint64_t resume_time; /* until which slow processes are not read */
};

struct remote_range {
	uint64_t address;
	void *to;
	size_t size;
	size_t got; /* the reply: less than the size if the rest is not readable */
};

/* Reads each range as far as it can, in one call. False if the process is gone, slow or closed. */
bool remote_read_ranges(struct runtime_process *process, struct remote_range *ranges, size_t count);
