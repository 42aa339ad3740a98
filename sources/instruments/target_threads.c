#include "sources/instruments/target_threads.h"

#include "core/pmu/counts/times.h"
#include "sources/procfs/process.h"

#include <errno.h>
#include <signal.h>

#define SCAN_PERIOD (500 * MILLISECOND)
/* A large process takes a while to free its memory, which may follow its exit record. */
#define LINGER (2 * SECOND)

enum {
	IDLE_PER_BUSY = 20,    /* scans take at most 5% of a CPU */
	ANCESTOR_LIMIT = 4096, /* against a cycle, which reused pids could make */
};

void attach_log_note(struct attach_log *log, int tid)
{
	idmap_put(&log->times, tid)->number = log->latest = clock_now();
}

bool attach_log_missed(const struct attach_log *log, const struct target_task *child)
{
	const struct idmap_entry *attached = idmap_find(&log->times, child->parent);

	return attached && child->forked_at < attached->number;
}

void attach_log_expire(struct attach_log *log, uint64_t time)
{
	if (time > log->latest)
		idmap_deinit(&log->times);
}

static bool has_thread(const struct target_threads *threads, int tid)
{
	return idmap_find(&threads->pids_by_tid, tid);
}

bool target_threads_has_process(const struct target_threads *threads, int pid)
{
	return idmap_find(&threads->thread_counts, pid);
}

bool target_threads_is_named(const struct target_threads *threads, const struct target_task *task)
{
	array_each(tid, &threads->filter->tids.all)
		if (*tid == task->tid)
			return true;
	return idmap_find(&threads->named, task->pid);
}

static void remove_thread(struct target_threads *threads, int tid)
{
	const struct idmap_entry *entry = idmap_find(&threads->pids_by_tid, tid);

	if (!entry)
		return;
	if (!--idmap_put(&threads->thread_counts, entry->number)->number) {
		idmap_remove(&threads->thread_counts, entry->number);
		idmap_remove(&threads->named, entry->number);
	}
	idmap_remove(&threads->pids_by_tid, tid);
}

static void add_thread(struct target_threads *threads, int pid, int tid)
{
	remove_thread(threads, tid);
	idmap_put(&threads->pids_by_tid, tid)->number = pid;
	idmap_put(&threads->thread_counts, pid)->number++;
}

static void announce(struct target_threads *threads, const struct target_task *task,
		     enum thread_origin origin)
{
	add_thread(threads, task->pid, task->tid);
	if (origin != THREAD_FORKED)
		attach_log_note(&threads->joined, task->tid);
	threads->listener->added(threads->listener, task, origin);
}

/* Only a process that is listed already can have the uid as its real one alone. */
static bool has_user(const struct target_threads *threads, int pid, int uid)
{
	struct process_status status;

	return process_read_uid(pid) == uid ||
	       (target_threads_has_process(threads, pid) && process_read_status(pid, &status) &&
		status.real_uid == uid);
}

static bool has_owner(const struct target_threads *threads, int pid)
{
	const struct target *target = threads->target;

	return (!target->by_user || has_user(threads, pid, target->uid)) &&
	       (!target->cgroup.path || cgroup_has_process(&target->cgroup, pid));
}

bool target_threads_claim(struct target_threads *threads, int pid, int tid)
{
	const bool listed = has_thread(threads, tid) || idmap_find(&threads->exit_times, tid);

	if (!target_is_by_owner(threads->target) || pid <= 0 ||
	    (!listed && filter_names_tasks(threads->filter)))
		return listed;

	const struct idmap_entry *known = idmap_find(&threads->owners, pid);

	if (known && (known->number | 1) == (threads->last_update | 1))
		return known->number & 1;

	/* /proc no longer knows a process that has exited, or has it in the root cgroup. */
	const bool has_exited = (listed && !target_threads_has_process(threads, pid)) ||
				!process_has_thread(pid, pid);
	const bool claimed =
		has_owner(threads, pid) || (has_exited && (known ? known->number & 1 : listed));

	idmap_put(&threads->owners, pid)->number = (threads->last_update & ~UINT64_C(1)) | claimed;
	return claimed;
}

static void find_threads(const struct target_threads *threads, int pid, struct task_list *found)
{
	struct id_list tids = {};

	if (threads->keeps_others || has_owner(threads, pid))
		directory_read_ids(&tids, "/proc/%d/task", pid);
	array_each(tid, &tids.all)
		if (!has_thread(threads, *tid))
			array_push(&found->all, (struct target_task){ pid, .tid = *tid });
	array_free(&tids.all);
}

static int parent_of(struct target_threads *threads, int pid)
{
	struct idmap_entry *entry = idmap_find(&threads->parents, pid);
	struct process_status status;

	if (!entry) {
		entry = idmap_put(&threads->parents, pid);
		entry->number = process_read_status(pid, &status) ? MAX(status.parent, 0) : 0;
	}
	return (int)entry->number;
}

/* ptop itself may be a descendant, as of the shell that ran it. */
static bool descends_from(struct target_threads *threads, int pid, const struct idmap *roots)
{
	const int own = getpid();

	for (int depth = 0; pid && depth < ANCESTOR_LIMIT; depth++, pid = parent_of(threads, pid)) {
		if (idmap_find(roots, pid))
			return true;
		if (pid == own || threads->target->no_inherit)
			break;
	}
	return false;
}

/* The processes that the target has whole. /proc cannot say which thread made a new task. */
static struct idmap list_roots(const struct target_threads *threads)
{
	struct idmap roots = {};

	array_each(process, &threads->thread_counts.entries)
		idmap_put(&roots, process->key);
	array_each(tid, &threads->filter->tids.all) {
		struct process_status status;

		if (process_read_status(*tid, &status))
			idmap_remove(&roots, status.pid);
	}
	array_each(pid, &threads->named.entries)
		idmap_put(&roots, pid->key);
	return roots;
}

/* New threads of a known process have records, so only a thorough scan lists its threads. */
static void scan_proc(struct target_threads *threads, bool thorough, struct task_list *found)
{
	const bool named = filter_names_tasks(threads->filter);
	struct idmap roots = named ? list_roots(threads) : (struct idmap){};
	struct id_list pids = {};

	if (!named || roots.entries.count)
		directory_read_ids(&pids, "/proc");
	array_each(pid, &pids.all)
		if ((thorough || !target_threads_has_process(threads, *pid)) &&
		    (!named || descends_from(threads, *pid, &roots)))
			find_threads(threads, *pid, found);
	array_free(&pids.all);
	idmap_deinit(&roots);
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
			 const struct target *target, struct error *error)
{
	struct process_status status;
	struct task_list found = {};

	*threads = (struct target_threads){ filter, target, .must_scan = true };
	array_each(pid, &filter->pids.all) {
		if (!read_named(*pid, "process", &status, error))
			return false;
		if (status.pid != *pid)
			return error_usage(error,
					   "'%d' is a thread of process %d; use -t %d or -p %d",
					   *pid, status.pid, *pid, status.pid);
		idmap_put(&threads->named, *pid);
	}
	array_each(tid, &filter->tids.all) {
		if (!read_named(*tid, "thread", &status, error))
			return false;
		if (has_owner(threads, status.pid))
			add_thread(threads, status.pid, *tid);
	}
	scan_proc(threads, true, &found);
	array_each(task, &found.all)
		add_thread(threads, task->pid, task->tid);
	array_free(&found.all);
	if (filter_names_tasks(filter) && target_is_by_owner(target) &&
	    !threads->pids_by_tid.entries.count)
		return error_usage(
			error,
			"none of the named tasks is of that user and cgroup; leave out -u or -G");
	return true;
}

void target_threads_deinit(struct target_threads *threads)
{
	idmap_deinit(&threads->pids_by_tid);
	idmap_deinit(&threads->thread_counts);
	idmap_deinit(&threads->exit_times);
	idmap_deinit(&threads->joined.times);
	idmap_deinit(&threads->parents);
	idmap_deinit(&threads->owners);
	idmap_deinit(&threads->named);
	array_free(&threads->exited_leaders);
	array_free(&threads->dead.all);
	array_free(&threads->candidates.all);
}

bool target_threads_are_gone(const struct target_threads *threads)
{
	return threads->filter && filter_names_tasks(threads->filter) &&
	       !threads->pids_by_tid.entries.count && !threads->exited_leaders.count &&
	       !threads->candidates.all.count && threads->last_exit <= threads->last_update;
}

static void apply_fork(struct target_threads *threads, const struct record *record)
{
	const struct target_task task = { record->pid, record->tid, .parent = record->parent.tid,
					  .forked_at = record->time };

	/* Whichever task had this id has gone. */
	remove_thread(threads, task.tid);
	idmap_remove(&threads->exit_times, task.tid);
	idmap_remove(&threads->named, task.tid);
	idmap_remove(&threads->owners, task.tid);
	if (has_thread(threads, task.parent) &&
	    (!threads->target->no_inherit || task.pid == record->parent.pid))
		announce(threads, &task,
			 attach_log_missed(&threads->joined, &task) ? THREAD_JOINED
								    : THREAD_FORKED);
}

static void note_exit(struct target_threads *threads, int tid, uint64_t time)
{
	remove_thread(threads, tid);
	idmap_put(&threads->exit_times, tid)->number = time;
	threads->last_exit = MAX(threads->last_exit, time);
}

static void apply_exit(struct target_threads *threads, const struct record *record)
{
	if (!has_thread(threads, record->tid))
		return;
	note_exit(threads, record->tid, record->time);
	if (record->tid == record->pid)
		array_push(&threads->exited_leaders,
			   (struct exited_leader){ record->pid, record->time });
}

/* An exec by another thread takes over the tid of the leader, which has exited. */
static void keep_only_leader(struct target_threads *threads, int pid)
{
	add_thread(threads, pid, pid);
	for (size_t i = threads->pids_by_tid.entries.count;
	     i-- > 0 && idmap_put(&threads->thread_counts, pid)->number > 1;) {
		const struct idmap_entry thread = threads->pids_by_tid.entries.items[i];

		if ((int)thread.number == pid && (int)thread.key != pid)
			remove_thread(threads, (int)thread.key);
	}
}

static void apply_exec(struct target_threads *threads, const struct record *record)
{
	const int pid = record->pid;

	if (target_threads_has_process(threads, pid))
		keep_only_leader(threads, pid);
	else if (threads->polls && !filter_names_tasks(threads->filter))
		find_threads(threads, pid, &threads->candidates);
	if (target_threads_has_process(threads, pid))
		threads->started = MIN(threads->started, record->time);
}

/* A setuid exec closes the task's events with an exit record, and then maps the program. */
static void apply_mmap(struct target_threads *threads, const struct record *record)
{
	if (!idmap_find(&threads->exit_times, record->tid))
		return;
	idmap_remove(&threads->exit_times, record->tid);
	if (!has_thread(threads, record->tid))
		announce(threads, &(struct target_task){ record->pid, .tid = record->tid },
			 THREAD_JOINED);
}

void target_threads_apply(struct target_threads *threads, const struct record *record)
{
	if (record->kind == RECORD_FORK) {
		apply_fork(threads, record);
	} else if (record->kind == RECORD_EXIT) {
		apply_exit(threads, record);
	} else if (record->kind == RECORD_EXEC) {
		apply_exec(threads, record);
	} else if (record->kind == RECORD_MMAP) {
		apply_mmap(threads, record);
	} else if (record->kind == RECORD_LOST_SIDEBAND) {
		threads->must_scan = threads->lost_sideband = true;
		threads->started = 0;
	}
}

/* A sideband that is the task's own ends at a setuid exec, with an exit record. */
static bool has_outlived_exit(const struct exited_leader *leader)
{
	const uint64_t time = leader->time + clock_read(CLOCK_BOOTTIME) - clock_now();
	struct process_stat stat;

	return process_read_stat(leader->pid, leader->pid, &stat) && !stat.exiting &&
	       stat.start_ticks <= time / TICK;
}

/* Each waits for one drain, in which the mappings of a setuid program may follow. */
static void check_exited_leaders(struct target_threads *threads)
{
	size_t count = 0;

	array_each(leader, &threads->exited_leaders) {
		if (leader->time > threads->last_update)
			break;
		count++;
		if (!threads->hears_all && !target_threads_has_process(threads, leader->pid) &&
		    has_outlived_exit(leader))
			announce(threads, &(struct target_task){ leader->pid, .tid = leader->pid },
				 THREAD_DETACHED);
	}
	array_remove(&threads->exited_leaders, 0, count);
}

static bool is_alive(int pid, int tid)
{
	struct process_status status;

	/* Only a leader stays as a zombie. */
	if (tid != pid)
		return process_has_thread(pid, tid);
	return process_read_status(tid, &status) ? !status.exited : errno == EMFILE;
}

/* Its fork record may have been lost: if its parent is in the target, it has inherited. */
static bool has_inherited(struct target_threads *threads, const struct target_task *task)
{
	return threads->lost_sideband &&
	       target_threads_has_process(
		       threads, task->pid != task->tid ? task->pid : parent_of(threads, task->pid));
}

/* Candidates were found a drain ago. Had they inherited, their fork record would be in by now. */
static void add_candidates(struct target_threads *threads)
{
	array_each(task, &threads->candidates.all) {
		if (has_thread(threads, task->tid) || !is_alive(task->pid, task->tid))
			continue;
		announce(threads, task,
			 has_inherited(threads, task) ? THREAD_FORKED : THREAD_JOINED);
		/* It may have forked meanwhile. */
		threads->must_scan |= filter_names_tasks(threads->filter);
	}
	threads->candidates.all.count = 0;
}

/*
 * An exit goes unrecorded if it came before the sideband was opened, or if the record was lost.
 * Unless it is thorough, this stops at a living thread, which shows that the target has not gone.
 */
static void sweep_dead_threads(struct target_threads *threads, bool thorough)
{
	for (size_t i = threads->pids_by_tid.entries.count; i-- > 0;) {
		const struct idmap_entry thread = threads->pids_by_tid.entries.items[i];

		if (!is_alive((int)thread.number, (int)thread.key))
			array_push(&threads->dead.all, (int)thread.key);
		else if (!thorough)
			return;
	}
}

/* They were found a drain ago, so their last records and samples are in by now. */
static void remove_dead_threads(struct target_threads *threads)
{
	array_each(tid, &threads->dead.all) {
		const struct idmap_entry *thread = idmap_find(&threads->pids_by_tid, *tid);

		if (thread && !is_alive((int)thread->number, *tid))
			note_exit(threads, *tid, threads->last_update);
	}
	threads->dead.all.count = 0;
}

static void forget_older(struct idmap *times, uint64_t time)
{
	for (size_t i = times->entries.count; i-- > 0;)
		if (times->entries.items[i].number < time)
			idmap_remove(times, times->entries.items[i].key);
}

void target_threads_update(struct target_threads *threads, uint64_t now)
{
	const uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);

	attach_log_expire(&threads->joined, now);
	check_exited_leaders(threads);
	remove_dead_threads(threads);
	add_candidates(threads);
	threads->scanned = now >= threads->next_scan;
	if (threads->scanned) {
		if (threads->must_scan || (threads->polls && target_is_by_owner(threads->target)))
			scan_proc(threads, threads->must_scan, &threads->candidates);
		sweep_dead_threads(threads, threads->must_scan);
		forget_older(&threads->exit_times, now - MIN(now, LINGER));
		forget_older(&threads->owners, now - MIN(now, LINGER));
		idmap_deinit(&threads->parents);
		threads->must_scan = false;
		threads->next_scan =
			now + MAX(SCAN_PERIOD,
				  IDLE_PER_BUSY * (clock_read(CLOCK_THREAD_CPUTIME_ID) - began));
	}
	threads->last_update = now;
}
