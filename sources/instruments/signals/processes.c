#include "sources/instruments/signals/processes.h"

#include "sources/instruments/signals/members.h"
#include "sources/instruments/signals/sizes.h"
#include "sources/procfs/process.h"

/* A little over a second, so that with the usual refresh only the reports read. */
#define READ_PERIOD (1050 * MILLISECOND)
/* Most new processes are gone by then, and cost nothing. */
#define FIRST_READ_AGE (100 * MILLISECOND)
/* The second reading shows early where to look closer. */
#define SECOND_READ_PAUSE (200 * MILLISECOND)
#define NEIGHBOUR_TIME (5 * SECOND)
/* Neighbours' clocks are noted once near the start, in case the first interval needs them. */
#define NEIGHBOUR_START (50 * MILLISECOND)
#define LISTING_PERIOD SECOND
/* A process that has used less since its last reading is only checked for being blocked. */
#define TRIFLE (MILLISECOND / 4)
/* One with a sample is likely to be on the screen for this long, so its command line is kept fresh.
 */
#define SHOWN_TIME (10 * SECOND)
/* Over the budget, one that runs or waits much goes before those that are due this much earlier. */
#define HEAD_START (3 * SECOND)
#define NOTABLE_SHARE 0.05

enum {
	FILES_A_SECOND = 1500,
	/* Past the budget, a report still reads this many processes that have a sample and no row.
	 */
	UNKNOWN_LIMIT = 2000,
	BUSY_LIMIT = 16, /* and this many that have begun to use much CPU time */
	FEW_PROCESSES = 32,
	CLOCKS_A_SECOND = 500,
	EAGER_CLOCKS_A_SECOND = 10000,
	LONGEST_ROUND = 8, /* seconds */
	LOOK_LIMIT = 32,   /* threads at one time */
	IDLE_PER_LISTING = 500,
};

void processes_activate(struct watched_processes *processes, struct watched_process *process)
{
	if (!process->active)
		array_push(&processes->active.all, process);
	process->active = true;
}

static struct watched_process *watch(struct watched_processes *processes, int pid)
{
	struct idmap_entry *entry = idmap_put(&processes->by_pid, pid);

	if (!entry->pointer) {
		struct watched_process *process = entry->pointer = NEW(struct watched_process);

		*process = (struct watched_process){ pid, .in_target = processes->everything };
	}
	return entry->pointer;
}

static void destroy(struct watched_process *process)
{
	process_signals_destroy(process->signals);
	free(process);
}

static void forget(struct watched_processes *processes, struct watched_process *process)
{
	idmap_remove(&processes->by_pid, process->pid);
	destroy(process);
}

/* Another process has its pid now. */
static void start_over(struct watched_process *process)
{
	process_signals_destroy(process->signals);
	*process = (struct watched_process){ process->pid, process->in_target, process->active,
					     .seen = process->seen };
}

static uint64_t after(const struct watched_processes *processes, uint64_t time, uint64_t pause)
{
	return time + pause * processes->reader.slowness;
}

void processes_set_slowness(struct watched_processes *processes, unsigned slowness, uint64_t now)
{
	if (slowness < processes->reader.slowness)
		array_each(process, &processes->active.all)
			(*process)->due = MIN((*process)->due, now);
	processes->reader.slowness = slowness;
}

static void note_birth(struct watched_processes *processes, int pid, bool in_target, uint64_t time)
{
	struct watched_process *process = watch(processes, pid);

	start_over(process);
	process->in_target = in_target;
	process->is_new = true;
	process->since = process->checked_at = time;
	process->due = after(processes, time, FIRST_READ_AGE);
	processes_activate(processes, process);
}

void processes_init(struct watched_processes *processes, const struct instrument_context *context,
		    struct cgroup_signals *cgroups, uint64_t now)
{
	*processes = (struct watched_processes){
		context,
		cgroups,
		{ &context->target.cgroup, &context->online, .slowness = 1 },
		.everything = target_is_everything(&context->target),
		.start_time = now,
		.interval_start = now,
		.last_tick = now,
	};
	if (!context->awaits_exec)
		return;
	array_each(entry, &context->threads.thread_counts.entries) {
		note_birth(processes, (int)entry->key, true, now);
		watch(processes, (int)entry->key)->due = now + FIRST_READ_AGE / 4;
	}
}

void processes_deinit(struct watched_processes *processes)
{
	array_each(entry, &processes->by_pid.entries)
		destroy(entry->pointer);
	idmap_deinit(&processes->by_pid);
	array_free(&processes->active.all);
	process_reader_deinit(&processes->reader);
}

static void observe_sample(struct watched_processes *processes, const struct record *record)
{
	struct watched_process *process = watch(processes, record->pid);

	process->seen = process->in_target = true;
	processes_activate(processes, process);
	if (record->sample.reason != WAIT_NONE && record->sample.reason != WAIT_DISK &&
	    record->sample.reason != WAIT_RUN_QUEUE)
		return;

	struct watched_thread *thread =
		process->signals ? threads_find(&process->signals->threads, record->tid) : NULL;

	process->sampled = true;
	process->shown_until = record->time + SHOWN_TIME;
	if (thread)
		thread->sampled = true;
}

static void observe_fork(struct watched_processes *processes, const struct record *record)
{
	const struct instrument_context *context = processes->context;
	const struct watched_process *parent =
		idmap_pointer(&processes->by_pid, record->parent.pid);
	const bool in_target = processes->everything ||
			       (context->target.by_task
					? target_threads_has_process(&context->threads, record->pid)
					: parent && parent->in_target);

	if (context->target.all_cpus ? in_target : target_fills_cpus(&context->target) || in_target)
		note_birth(processes, record->pid, in_target && context->target.all_cpus,
			   record->time);
}

/* If other threads live on, their samples bring it back. */
static void observe_exit(const struct watched_processes *processes, int pid)
{
	struct watched_process *process = idmap_pointer(&processes->by_pid, pid);

	if (process && !process->signals && process->is_new)
		process->gone = true;
}

void processes_observe(struct watched_processes *processes, const struct record *record)
{
	if (record->kind == RECORD_SAMPLE && record->pid > 0)
		observe_sample(processes, record);
	else if (record->kind == RECORD_FORK && record->pid > 0 && record->pid == record->tid)
		observe_fork(processes, record);
	else if (record->kind == RECORD_EXIT && record->pid == record->tid)
		observe_exit(processes, record->pid);
	else if (record->kind == RECORD_LOST_SIDEBAND)
		processes->missed_forks = true;
}

/* Reads its CPU clock. */
static void check(const struct watched_processes *processes, struct watched_process *process,
		  uint64_t now)
{
	uint64_t cpu_time;

	if (process->gone || !process_read_cpu_time(process->pid, &cpu_time)) {
		process->gone = true;
		return;
	}
	if (cpu_time < process->cpu_time)
		start_over(process);
	if (!process->checked_at) {
		process->old_cpu_time = cpu_time;
		process->since = now;
	} else if (process->cpu_time - process->old_cpu_time < TRIFLE && !process->is_new &&
		   !process->has_row) {
		/* It was as good as idle up to its last check, or with a sample up to this
		 * interval. */
		const uint64_t start = processes->interval_start;

		process->since = MAX(process->since,
				     process->sampled ? start : MIN(process->checked_at, start));
	}
	process->cpu_time = cpu_time;
	process->checked_at = now;
}

static bool wants_neighbours(const struct watched_processes *processes, uint64_t now)
{
	return now < processes->neighbours_until;
}

static void want_neighbours(struct watched_processes *processes, uint64_t now)
{
	if (processes->everything)
		return;
	if (!wants_neighbours(processes, now)) {
		processes->next_listing = 0;
		processes->clocks_owed = (double)processes->by_pid.entries.count;
	}
	processes->neighbours_until = now + NEIGHBOUR_TIME + (now - processes->interval_start);
}

static void add_listed(struct watched_processes *processes, const struct id_list *pids,
		       bool in_target, uint64_t now)
{
	array_each(pid, &pids->all) {
		struct watched_process *process = watch(processes, *pid);

		process->in_target |= in_target;
		if (process->checked_at)
			continue;
		check(processes, process, now);
		/* A second look at each clock soon shows those that run and have no sample. */
		processes->clocks_owed += in_target;
		if (in_target && processes->is_small) {
			process->sampled = true;
			processes_activate(processes, process);
		}
	}
}

static void list_neighbours(struct watched_processes *processes, uint64_t now)
{
	struct id_list pids = {};

	directory_read_ids(&pids, "/proc");
	add_listed(processes, &pids, false, now);
	array_free(&pids.all);
	processes->knows_neighbours = true;
}

static void list_processes(struct watched_processes *processes, uint64_t now)
{
	const struct instrument_context *context = processes->context;
	const bool hears_forks = !context->target.perf_refused && !processes->missed_forks;
	const uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
	struct id_list members = {};

	if (!processes->everything || !processes->next_listing || !hears_forks) {
		members_list(context, &members);
		processes->is_small = members.all.count <= FEW_PROCESSES;
	}
	add_listed(processes, &members, true, now);
	array_free(&members.all);
	if (wants_neighbours(processes, now))
		list_neighbours(processes, now);
	processes->missed_forks = false;
	processes->next_listing =
		now + MAX(LISTING_PERIOD * processes->reader.slowness,
			  IDLE_PER_LISTING * (clock_read(CLOCK_THREAD_CPUTIME_ID) - began));
}

static void check_idle_processes(struct watched_processes *processes, uint64_t now)
{
	const double count = (double)processes->by_pid.entries.count;
	/* No sample shows that a neighbour runs. */
	const bool eager =
		wants_neighbours(processes, now) || processes->context->target.perf_refused;
	const double rate = eager ? fmin(2 * count, EAGER_CLOCKS_A_SECOND)
				  : fmin(2 * count, fmax(CLOCKS_A_SECOND, count / LONGEST_ROUND));
	const double seconds =
		clock_seconds(now - processes->last_tick) / processes->reader.slowness;

	processes->clocks_owed = fmin(processes->clocks_owed + rate * seconds, count);
	for (int left = EAGER_CLOCKS_A_SECOND / 2;
	     left && processes->clocks_owed >= 1 && processes->by_pid.entries.count;
	     processes->clocks_owed--, left--) {
		processes->next_clock =
			(processes->next_clock + 1) % processes->by_pid.entries.count;

		struct watched_process *process =
			processes->by_pid.entries.items[processes->next_clock].pointer;
		const uint64_t before = process->cpu_time;

		if (process->active)
			continue;
		if (!process->in_target && !wants_neighbours(processes, now)) {
			if (now > processes->start_time + NEIGHBOUR_TIME)
				forget(processes, process);
			continue;
		}
		check(processes, process, now);
		if (process->gone)
			forget(processes, process);
		else if (process->cpu_time != before)
			processes_activate(processes, process);
	}
}

/* On a machine with many processes, some always wake for a moment. */
static bool is_trifle(struct watched_processes *processes, struct watched_process *process)
{
	if (process->seen || process->is_new || process->has_row ||
	    process->checked_at < process->shown_until ||
	    process->cpu_time - process->old_cpu_time >= TRIFLE ||
	    (process->in_target && processes->is_small))
		return false;
	if (!process->in_target || process->looked_at_cpu_time == process->cpu_time)
		return true;

	autofree char *status = file_read("/proc/%d/status", process->pid);

	processes->budget.left--;
	process->looked_at_cpu_time = process->cpu_time;
	return status_state(status) != 'D' && !(keyed_number(status, "Threads:") > 1);
}

static bool needs_reading(struct watched_processes *processes, struct watched_process *process,
			  uint64_t now)
{
	if (process->gone || (!process->in_target && !wants_neighbours(processes, now)))
		return false;
	if (process->signals ? threads_are_unsettled(&process->signals->threads) ||
				       (process->seen && !process->signals->with_cmdline)
			     : process->seen || process->sampled || process->is_new)
		return true;
	return process_has_run(process) && !is_trifle(processes, process);
}

static struct process_signals *signals_of(struct watched_process *process)
{
	if (!process->signals)
		process->signals = process_signals_create(process->pid, process->is_new,
							  process->old_cpu_time, process->since);
	return process->signals;
}

static bool waits_for_others(const struct signal_row *row)
{
	return row->seconds >= clock_seconds(FIRST_READ_AGE) &&
	       (signal_rate(row, SIGNAL_RUN_DELAY) >= NOTABLE_SHARE ||
		signal_rate(row, SIGNAL_DISK_WAIT) >= NOTABLE_SHARE);
}

static void finish_reading(struct watched_processes *processes, struct watched_process *process,
			   uint64_t now)
{
	struct process_signals *signals = process->signals;

	/* Its threads were reckoned to cost as much as the last time. */
	processes->budget.left += signals->threads.files_read;
	signals->threads.files_read = 0;
	if (!process_signals_finish(signals, &processes->reader, &process->cpu_time)) {
		process->gone = true;
		return;
	}
	processes->budget.left -= signals->threads.files_read;
	process->old_cpu_time = process->cpu_time;
	process->since = process->checked_at = signals->last.time;
	process->due =
		after(processes, now, signals->readings == 1 ? SECOND_READ_PAUSE : READ_PERIOD);
	process->has_row = true;
	process->notable = signal_rate(&signals->row, SIGNAL_CPU_TIME) >= NOTABLE_SHARE ||
			   waits_for_others(&signals->row) ||
			   threads_any_blocked(&signals->threads);
	process->resident = fmax(signals->row.values[SIGNAL_MEMORY], 0);
	process->sampled = process->is_new = false;
	if (!process->seen && !members_may_have(processes->context, signals))
		process->in_target = false;
	if (!process->in_target)
		return;
	cgroup_signals_want(processes->cgroups, &signals->membership, true, now);
	if (waits_for_others(&signals->row))
		want_neighbours(processes, now);
}

static uint64_t turn_of(const struct watched_process *process)
{
	return process->due + (process->notable ? 0 : HEAD_START);
}

static int most_urgent_first(const void *a, const void *b)
{
	const struct watched_process *first = *(struct watched_process *const *)a,
				     *second = *(struct watched_process *const *)b;

	return COMPARE(turn_of(first), turn_of(second)) ?: COMPARE(second->sampled, first->sampled);
}

static bool has_become_busy(const struct watched_process *process)
{
	return !process->notable && process->cpu_time - process->old_cpu_time >
					    (process->checked_at - process->since) / 4;
}

/* At a report, also those that are not due yet. */
static void read_processes(struct watched_processes *processes, bool reporting, uint64_t now)
{
	enum {
		FILES_A_TICK = FILES_A_SECOND / 2
	};
	struct process_list due = {};
	size_t count = 0, unknown = 0, busy = 0;

	budget_refill(&processes->budget, FILES_A_SECOND, now);
	array_each(process, &processes->active.all)
		if ((reporting || now >= (*process)->due) && !(*process)->gone)
			array_push(&due.all, *process);
	array_sort(&due.all, most_urgent_first);

	const double floor = reporting ? 0 : fmax(processes->budget.left - FILES_A_TICK, 0);

	array_each(at, &due.all) {
		struct watched_process *process = *at;
		const bool affordable = processes->budget.left > floor;
		const bool lacks_row = reporting && process->seen && !process->signals;

		if (!affordable && !reporting)
			break;
		check(processes, process, now);
		if (!affordable && !(lacks_row && unknown++ < UNKNOWN_LIMIT) &&
		    !(has_become_busy(process) && busy++ < BUSY_LIMIT))
			continue;
		if (!needs_reading(processes, process, now)) {
			process->due = MAX(process->due, after(processes, now, READ_PERIOD / 4));
			continue;
		}
		if (!process->has_row && process->signals)
			process_signals_skip(process->signals, process->since, false);
		processes->budget.left -=
			process_signals_prepare(signals_of(process), &processes->reader,
						process_has_run(process), process->in_target, now);
		processes->budget.left -= process->signals->threads.files_read;
		due.all.items[count++] = process;
	}
	due.all.count = count;
	locked_batch_run(&processes->reader.batch);
	array_each(process, &due.all)
		finish_reading(processes, *process, now);
	array_free(&due.all);
}

static bool has_amounts(const struct watched_process *process)
{
	return process->has_row && process->signals;
}

/* Those that have gone and have no row leave at once, for a fork storm makes many. */
static void drop_inactive(struct watched_processes *processes, bool reported)
{
	size_t kept = 0;

	array_each(at, &processes->active.all) {
		struct watched_process *process = *at;
		const bool waits =
			process->in_target &&
			(process->is_new || process->sampled ||
			 process->checked_at < process->shown_until ||
			 (process->signals && threads_are_unsettled(&process->signals->threads)));

		if (process->gone && !has_amounts(process))
			forget(processes, process);
		else if (!reported || waits || process->cpu_time - process->old_cpu_time >= TRIFLE)
			processes->active.all.items[kept++] = process;
		else
			process->active = false;
	}
	processes->active.all.count = kept;
}

void processes_tick(struct watched_processes *processes, uint64_t now)
{
	check_idle_processes(processes, now);
	if (now >= processes->next_listing)
		list_processes(processes, now);
	if (!processes->everything && !processes->knows_neighbours &&
	    now >= processes->start_time + NEIGHBOUR_START)
		list_neighbours(processes, now);
	processes->last_tick = now;
	sizes_follow_churn(processes, now);
	read_processes(processes, false, now);
	drop_inactive(processes, false);
}

void processes_suspect(struct watched_processes *processes, int pid, int tid, uint64_t now)
{
	struct watched_process *process = watch(processes, pid);

	check(processes, process, now);
	threads_suspect(&signals_of(process)->threads, tid);
	process->in_target = true;
	process->due = 0;
	processes_activate(processes, process);
}

struct disk_candidate {
	const struct watched_threads *threads;
	struct watched_thread *thread;
};

void processes_look_for_disk_waits(struct watched_processes *processes,
				   bool (*machine_waits)(void *context), void *context)
{
	ARRAY(struct disk_candidate) likely = {};

	array_each(at, &processes->active.all) {
		struct process_signals *signals = (*at)->signals;

		if (signals && (*at)->in_target && !(*at)->gone)
			array_each(thread, &signals->threads.all)
				if (thread_may_wait_for_disk(&signals->threads, thread))
					array_push(&likely, (struct disk_candidate){
								    &signals->threads, thread });
	}

	const bool waits = likely.count && machine_waits(context);

	for (size_t i = 0; i < (waits ? MIN(likely.count, LOOK_LIMIT) : likely.count); i++) {
		const struct disk_candidate *next =
			&likely.items[processes->next_look++ % likely.count];

		thread_look_for_disk_wait(next->threads, next->thread, waits);
	}
	array_free(&likely);
}

void processes_report(struct watched_processes *processes, const struct signal_row *machine,
		      uint64_t now, struct signal_table *table)
{
	if (machine->values[SIGNAL_RECLAIMED] > 0 || machine->values[SIGNAL_SWAPPED_IN] > 0)
		want_neighbours(processes, now);
	read_processes(processes, true, now);
	processes_add_rows(processes, now, table);
	array_each(at, &processes->active.all) {
		if ((*at)->signals)
			row_restart(&(*at)->signals->row);
		(*at)->has_row = (*at)->seen = false;
	}
	drop_inactive(processes, true);
	processes->interval_start = now;
}
