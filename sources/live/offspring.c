#include "sources/live/offspring.h"

#include "core/base/text.h"
#include "core/pmu/counts/times.h"
#include "sources/procfs/process.h"

void offspring_read(struct id_list *children, int pid, int tid)
{
	autofree char *text = file_read("/proc/%d/task/%d/children", pid, tid);
	uint64_t child;

	for (char *rest = text, *word; (word = strsep(&rest, " "));)
		if (text_to_u64(word, 10, &child))
			array_push(&children->all, (int)child);
}

bool offspring_is_young(int pid, uint64_t since)
{
	struct process_stat stat;

	return process_read_stat(pid, pid, &stat) && stat.start_ticks >= since / TICK;
}

bool offspring_has_outlived(int pid, uint64_t time)
{
	struct process_stat stat;

	return process_read_stat(pid, pid, &stat) && !stat.exiting &&
	       stat.start_ticks <= time / TICK;
}
