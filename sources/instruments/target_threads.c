#include "sources/instruments/target_threads.h"

#include "core/base/text.h"
#include "core/pmu/counts/times.h"
#include "sources/procfs/cgroup.h"
#include "sources/procfs/process.h"

#include <errno.h>
#include <signal.h>

#define SCAN_PERIOD (500 * MILLISECOND)

bool target_threads_has(const struct target_threads *threads, int tid)
{
	return idmap_find(&threads->pids_by_tid, tid);
}

static void add_thread(struct target_threads *threads, int pid, int tid)
{
	idmap_put(&threads->pids_by_tid, tid)->number = pid;
}

static bool matches_filter(const struct thread_filter *filter, int pid)
{
	if (filter->uid != NO_ID && process_read_uid(pid) != filter->uid)
		return false;

	autofree char *cgroup = filter->cgroup ? process_read_cgroup(pid) : NULL;

	return !filter->cgroup || cgroup_contains(filter->cgroup, cgroup);
}

static void find_threads(const struct target_threads *threads, int pid, struct task_list *found)
{
	struct id_list tids = {};

	if (matches_filter(&threads->filter, pid))
		directory_read_ids(&tids, "/proc/%d/task", pid);
	array_each(tid, &tids.all)
		if (!target_threads_has(threads, *tid))
			array_push(&found->all, (struct target_task){ pid, .tid = *tid });
	array_free(&tids.all);
}

/* New threads of a known process inherit, so only a thorough scan lists its threads. */
static void scan_proc(const struct target_threads *threads, bool thorough, struct task_list *found)
{
	const bool named = filter_names_tasks(&threads->filter);
	struct id_list all_pids = {};
	const struct id_list *pids = named ? &threads->filter.pids : &all_pids;

	if (!named)
		directory_read_ids(&all_pids, "/proc");
	array_each(pid, &pids->all)
		if (thorough || (!named && !target_threads_has(threads, *pid)))
			find_threads(threads, *pid, found);
	array_free(&all_pids.all);
}

static bool read_named(int id, const char *kind, struct process_status *status, struct error *error)
{
	if (process_read_status(id, status))
		return true;
	if (kill(id, 0) == 0 || errno == EPERM)
		return error_set(
			error,
			"%s %d is hidden from you, as /proc is mounted with hidepid: run `sudo ptop`",
			kind, id);
	return error_usage(error, "no %s '%d'; `ps -eL` lists those that exist", kind, id);
}

bool target_threads_init(struct target_threads *threads, const struct thread_filter *filter,
			 struct error *error)
{
	struct process_status status;
	struct task_list found = {};

	*threads =
		(struct target_threads){ .filter = *filter, .since = clock_read(CLOCK_BOOTTIME) };
	array_each(pid, &filter->pids.all) {
		if (!read_named(*pid, "process", &status, error))
			return false;
		if (status.pid != *pid)
			return error_usage(error,
					   "'%d' is a thread of process %d; use -t %d or -p %d",
					   *pid, status.pid, *pid, status.pid);
	}
	array_each(tid, &filter->tids.all) {
		if (!read_named(*tid, "thread", &status, error))
			return false;
		if (matches_filter(filter, status.pid))
			add_thread(threads, status.pid, *tid);
	}
	scan_proc(threads, true, &found);
	array_each(task, &found.all)
		add_thread(threads, task->pid, task->tid);
	array_free(&found.all);
	if (target_threads_are_gone(threads))
		return error_usage(
			error,
			"none of the named tasks is of that user and cgroup; leave out -u or -G");
	return true;
}

void target_threads_deinit(struct target_threads *threads)
{
	idmap_deinit(&threads->pids_by_tid);
	array_free(&threads->sideband);
	array_free(&threads->exited);
	array_free(&threads->candidates.all);
	array_free(&threads->missed_forks.all);
}

bool target_threads_are_gone(const struct target_threads *threads)
{
	return filter_names_tasks(&threads->filter) && !threads->pids_by_tid.entries.count;
}

void target_threads_seek_missed_forks(struct target_threads *threads, bool seek)
{
	threads->seeks_missed_forks = seek;
	threads->missed_forks.all.count = 0;
}

void target_threads_note(struct target_threads *threads, const struct record *record)
{
	if (record->kind == RECORD_FORK || record->kind == RECORD_EXIT ||
	    record->kind == RECORD_EXEC)
		array_push(&threads->sideband, *record);
	if (record->kind == RECORD_LOST_SIDEBAND) {
		threads->lost_sideband = true;
		/* A thread that inherited would look like a missed fork, and be sampled twice. */
		target_threads_seek_missed_forks(threads, false);
	}
}

static int compare_times(const void *left, const void *right)
{
	return COMPARE(((const struct record *)left)->time, ((const struct record *)right)->time);
}

static void cancel_exit(struct target_threads *threads, int tid)
{
	array_each(exited, &threads->exited)
		if (exited->tid == tid)
			*exited = (struct exited_thread){ .tid = NO_ID };
}

static bool has_other_thread(const struct target_threads *threads, int pid)
{
	array_each(entry, &threads->pids_by_tid.entries)
		if ((int)entry->number == pid && (int)entry->key != pid)
			return true;
	return false;
}

/* Whether a process existed at a time of CLOCK_BOOTTIME, and has not begun to exit. */
static bool still_runs_since(int pid, uint64_t time)
{
	struct process_stat stat;

	return process_read_stat(pid, pid, &stat) && !stat.exiting &&
	       stat.start_ticks <= time / TICK;
}

static void remove_exited(struct target_threads *threads, const struct exited_thread *exited,
			  struct thread_listener *listener)
{
	const int pid = exited->tid;

	if (exited->time && still_runs_since(pid, exited->time) && !has_other_thread(threads, pid))
		listener->added(listener, &(struct target_task){ pid, .tid = pid },
				THREAD_DETACHED);
	else
		idmap_remove(&threads->pids_by_tid, exited->tid);
}

static void apply_sideband(struct target_threads *threads, const struct record *record,
			   struct thread_listener *listener)
{
	const struct target_task task = { record->pid, .tid = record->tid };

	if (record->kind == RECORD_FORK && target_threads_has(threads, record->parent.tid)) {
		if (target_threads_has(threads, task.tid))
			cancel_exit(threads, task.tid);
		add_thread(threads, task.pid, task.tid);
		listener->added(listener, &task, THREAD_FORKED);
	} else if (record->kind == RECORD_EXIT && target_threads_has(threads, task.tid)) {
		const uint64_t time = record->time + clock_read(CLOCK_BOOTTIME) - clock_now();

		array_push(&threads->exited,
			   (struct exited_thread){ task.tid, task.tid == task.pid ? time : 0 });
		threads->exits++;
	} else if (record->kind == RECORD_EXEC &&
		   (target_threads_has(threads, task.tid) || has_other_thread(threads, task.pid))) {
		/* An exec by another thread takes over the tid of the leader, which has exited. */
		add_thread(threads, task.pid, task.tid);
		cancel_exit(threads, task.tid);
	} else if (record->kind == RECORD_EXEC && !filter_names_tasks(&threads->filter)) {
		find_threads(threads, task.pid, &threads->candidates);
	}
}

static bool is_alive(int tid)
{
	struct process_status status;

	return process_read_status(tid, &status) ? !status.exited : errno == EMFILE;
}

/* Its fork record may have been lost: if its parent is in the target, it has inherited. */
static bool has_inherited(const struct target_threads *threads, const struct target_task *task)
{
	struct process_status status;

	if (task->pid != task->tid)
		return target_threads_has(threads, task->pid);
	return process_read_status(task->pid, &status) &&
	       target_threads_has(threads, status.parent);
}

/* Candidates were found a drain ago. Had they inherited, their fork record would be in by now. */
static void add_candidates(struct target_threads *threads, size_t count,
			   struct thread_listener *listener)
{
	for (size_t i = 0; i < count; i++) {
		const struct target_task *task = &threads->candidates.all.items[i];

		if (target_threads_has(threads, task->tid) || !is_alive(task->tid))
			continue;
		const bool inherited = threads->lost_sideband && has_inherited(threads, task);

		add_thread(threads, task->pid, task->tid);
		listener->added(listener, task, inherited ? THREAD_FORKED : THREAD_JOINED);
	}
	array_remove(&threads->candidates.all, 0, count);
}

/* Whether a process started at or after a time of CLOCK_BOOTTIME, to within a tick. */
static bool started_since(int pid, uint64_t since)
{
	struct process_stat stat;

	return process_read_stat(pid, pid, &stat) && stat.start_ticks >= since / TICK;
}

/* If -t names only part of a process, /proc cannot say whether a new thread is the target's. */
static bool takes_new_threads(const struct target_threads *threads, int pid)
{
	array_each(named, &threads->filter.pids.all)
		if (*named == pid)
			return true;
	return !threads->filter.tids.all.count || started_since(pid, threads->since);
}

static void find_missed_forks(struct target_threads *threads)
{
	struct idmap scanned = {};

	array_each(entry, &threads->pids_by_tid.entries) {
		const int pid = (int)entry->number;
		uint64_t child;

		if (!idmap_put(&scanned, pid)->number++ && takes_new_threads(threads, pid))
			find_threads(threads, pid, &threads->missed_forks);

		autofree char *children =
			file_read("/proc/%d/task/%d/children", pid, (int)entry->key);

		for (char *rest = children, *word; (word = strsep(&rest, " "));)
			if (text_to_u64(word, 10, &child) &&
			    !target_threads_has(threads, (int)child) &&
			    started_since((int)child, threads->since))
				find_threads(threads, (int)child, &threads->missed_forks);
	}
	idmap_deinit(&scanned);
}

/* Like candidates, they wait for one drain. They may fork meanwhile, so the scan repeats. */
static void add_missed_forks(struct target_threads *threads, struct thread_listener *listener)
{
	bool again = !threads->missed_forks.all.count;

	array_each(task, &threads->missed_forks.all) {
		if (target_threads_has(threads, task->tid) || !is_alive(task->tid))
			continue;
		add_thread(threads, task->pid, task->tid);
		listener->added(listener, task, THREAD_MISSED_FORK);
		again = true;
	}
	threads->missed_forks.all.count = 0;
	if (again)
		find_missed_forks(threads);
	threads->seeks_missed_forks = threads->missed_forks.all.count;
}

/* An exit goes unrecorded if the thread was never attached, or the record was lost. */
static void sweep_dead_threads(struct target_threads *threads)
{
	const size_t most = threads->lost_sideband ? 256 : 8; /* at a time, in rotation */
	const size_t count = threads->pids_by_tid.entries.count;

	for (size_t i = 0; i < count && i < most; i++) {
		const size_t index = (threads->scans * most + i) % count;
		const int tid = (int)threads->pids_by_tid.entries.items[index].key;

		if (!is_alive(tid))
			array_push(&threads->exited, (struct exited_thread){ .tid = tid });
	}
}

void target_threads_update(struct target_threads *threads, uint64_t now,
			   struct thread_listener *listener)
{
	const size_t candidates = threads->candidates.all.count,
		     exited_count = threads->exited.count;

	threads->exits = 0;
	array_sort(&threads->sideband, compare_times);
	array_each(record, &threads->sideband)
		apply_sideband(threads, record, listener);
	threads->sideband.count = 0;
	for (size_t i = 0; i < exited_count; i++)
		remove_exited(threads, &threads->exited.items[i], listener);
	array_remove(&threads->exited, 0, exited_count);
	if (threads->seeks_missed_forks)
		add_missed_forks(threads, listener);
	add_candidates(threads, candidates, listener);
	threads->scanned = now >= threads->next_scan;
	if (!threads->scanned)
		return;
	threads->next_scan = now + SCAN_PERIOD;
	sweep_dead_threads(threads);
	/* The first scan finds threads that were forked while their parents were attached. */
	scan_proc(threads, threads->scans++ == 0, &threads->candidates);
}
