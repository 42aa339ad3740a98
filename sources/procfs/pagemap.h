/* Which of a process's pages are its own memory. */
#pragma once

#include "core/base/array.h"

struct page_run {
	uint64_t first, count; /* by number */
	bool is_own;	       /* each is anonymous and not shared, in memory or in swap */
};

struct page_runs {
	ARRAY(struct page_run) all;
};

/* Sets is_own, on a worker. It stays false if the process has gone or does not answer. */
void pagemap_check(int pid, struct page_runs *runs);
