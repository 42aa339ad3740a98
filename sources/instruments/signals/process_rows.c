/* Which of the processes that were read get a row in the interval's table. */
#include "sources/instruments/signals/processes.h"

#include "sources/instruments/signals/sizes.h"

enum {
	NEIGHBOUR_ROWS = 8 /* for each kind of use */
};

static void add_rows(struct watched_processes *processes, const struct watched_process *process,
		     uint64_t now, struct signal_table *table)
{
	struct process_signals *signals = process->signals;
	const struct signal_row row =
		process_signals_row(signals, &processes->reader, process->in_target);
	/* Our own workers are left behind in the locks of processes that are stuck. */
	const bool excused =
		threads_any_blocked(&signals->threads) &&
		(process->pid == getpid() ||
		 membership_is_frozen(&signals->membership, processes->cgroups->hierarchies));

	signal_table_add(table, &row);
	threads_report(&signals->threads, &row, excused, table);
	cgroup_signals_want(processes->cgroups, &signals->membership, process->in_target, now);
}

enum use {
	USE_CPU,
	USE_DISK,
	USE_MEMORY,
	USE_COUNT
};

static double use_of(const struct watched_process *process, enum use use)
{
	const struct signal_row *row = &process->signals->row;

	return fmax(use == USE_CPU ? signal_rate(row, SIGNAL_CPU_TIME)
		    : use == USE_DISK
			    ? signal_rate(row, SIGNAL_READ) + signal_rate(row, SIGNAL_WRITTEN)
			    : row->values[SIGNAL_MEMORY],
		    0);
}

static int most_use_first(const void *a, const void *b, void *use)
{
	return COMPARE(use_of(*(struct watched_process *const *)b, *(enum use *)use),
		       use_of(*(struct watched_process *const *)a, *(enum use *)use));
}

static void report_neighbours(struct watched_processes *processes, struct process_list *neighbours,
			      uint64_t now, struct signal_table *table)
{
	for (enum use use = 0; use < USE_COUNT && neighbours->all.count; use++) {
		struct watched_process **sorted = neighbours->all.items;
		size_t count = 0;

		qsort_r(sorted, neighbours->all.count, sizeof(*sorted), most_use_first, &use);
		while (count < MIN(NEIGHBOUR_ROWS, neighbours->all.count) &&
		       use_of(sorted[count], use) > 0)
			add_rows(processes, sorted[count++], now, table);
		array_remove(&neighbours->all, 0, count);
	}
}

/* They get a row even while they do not run. That takes one reading, and no file after it. */
static void report_largest(struct watched_processes *processes, struct signal_table *table)
{
	struct process_list largest = sizes_find_largest(processes);

	array_each(at, &largest.all) {
		struct watched_process *process = *at;

		if (!process->signals) {
			process->sampled = true;
			processes_activate(processes, process);
		} else if (process->signals->readings &&
			   !signal_table_find(table, SUBJECT_PROCESS, process->pid)) {
			process_signals_skip(process->signals, process->since, false);

			const struct signal_row row =
				process_signals_row(process->signals, &processes->reader, true);

			signal_table_add(table, &row);
		}
	}
	array_free(&largest.all);
}

void processes_add_rows(struct watched_processes *processes, uint64_t now,
			struct signal_table *table)
{
	struct process_list neighbours = {};

	array_each(at, &processes->active.all) {
		struct watched_process *process = *at;
		struct process_signals *signals = process->signals;

		if (!signals || !signals->readings || !(process->has_row || process->seen))
			continue;
		if (process->gone) {
			signals->row.state = 'X';
			threads_forget_blocked(&signals->threads);
		} else if (!process_has_run(process) && !threads_any_blocked(&signals->threads)) {
			if (!process->has_row)
				process_signals_skip(signals, process->since, false);
			process_signals_skip(signals, now, true);
			process->since = MAX(process->since, now);
		}
		if (process->in_target)
			add_rows(processes, process, now, table);
		else
			array_push(&neighbours.all, process);
	}
	report_neighbours(processes, &neighbours, now, table);
	array_free(&neighbours.all);
	report_largest(processes, table);
}
