#include "sources/instruments/signals/sizes.h"

#include "sources/procfs/files.h"

enum {
	CHURN_LIMIT = 4, /* processes at one time */
	LARGEST_COUNT = 10,
	LARGE_BYTES = 32 << 20,
};

struct sizes {
	double resident, anon;
};

/* It takes no lock, and a third of the time that the status takes. */
static bool read_sizes(int pid, struct sizes *sizes)
{
	autofree char *text = file_read("/proc/%d/statm", pid);
	char *rest = text ? strchr(text, ' ') : NULL;

	if (!rest)
		return false;
	sizes->resident = (double)strtoull(rest, &rest, 10) * getpagesize();
	sizes->anon = sizes->resident - (double)strtoull(rest, NULL, 10) * getpagesize();
	return true;
}

void sizes_follow_churn(const struct watched_processes *processes, uint64_t now)
{
	unsigned count = 0;
	struct sizes sizes;

	array_each(at, &processes->active.all) {
		struct process_signals *signals = (*at)->signals;

		if (signals && (*at)->in_target && now < signals->churns_until &&
		    count++ < CHURN_LIMIT && read_sizes((*at)->pid, &sizes) && sizes.resident > 0)
			process_signals_note_size(signals, now,
						  sizes.anon + signals->row.values[SIGNAL_SWAP]);
	}
}

static int largest_first(const void *a, const void *b)
{
	return COMPARE((*(struct watched_process *const *)b)->resident,
		       (*(struct watched_process *const *)a)->resident);
}

struct process_list sizes_find_largest(const struct watched_processes *processes)
{
	struct process_list largest = {};

	array_each(entry, &processes->by_pid.entries) {
		struct watched_process *process = entry->pointer;

		if (process->resident >= LARGE_BYTES && process->in_target && !process->gone)
			array_push(&largest.all, process);
	}
	array_sort(&largest.all, largest_first);
	largest.all.count = MIN(largest.all.count, LARGEST_COUNT);
	return largest;
}
