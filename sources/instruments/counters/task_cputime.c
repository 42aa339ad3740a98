#include "sources/instruments/counters/task_cputime.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

struct cputime_entry {
	int pid, tid; /* tid is 0 for a whole process */
	int parent;
	uint64_t cpu_time; /* of the process, when the times were read */
	struct mode_times times;
};

struct cputime_delta {
	int64_t user, system, guest;
};

static void add_change(struct cputime_delta *gain, struct mode_times before,
		       struct mode_times after)
{
	gain->user += (int64_t)(after.user - before.user);
	gain->system += (int64_t)(after.system - before.system);
	gain->guest += (int64_t)(after.guest - before.guest);
}

/* An rusage has no guest time. */
static struct mode_times times_of(const struct rusage *usage, uint64_t guest)
{
	return (struct mode_times){
		usage->ru_utime.tv_sec * SECOND + usage->ru_utime.tv_usec * 1000,
		usage->ru_stime.tv_sec * SECOND + usage->ru_stime.tv_usec * 1000, guest
	};
}

/* A brief command gets no whole tick. The raw waitid, unlike libc's, gives microseconds. */
static void read_own_zombie(struct cputime_entry *entry)
{
	struct rusage usage;
	siginfo_t exit = {};

	if (syscall(SYS_waitid, P_PID, entry->pid, &exit, WEXITED | WNOHANG | WNOWAIT, &usage) ==
		    0 &&
	    exit.si_pid)
		entry->times = times_of(&usage, entry->times.guest);
}

/* Reading a process's CPU clock costs a tenth of reading its stat, and most have not run. */
static bool has_run(struct cputime_entry *entry)
{
	struct timespec time;
	clockid_t clock;

	if (clock_getcpuclockid(entry->pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
		return true;

	const uint64_t before = entry->cpu_time;

	entry->cpu_time = time.tv_sec * SECOND + time.tv_nsec;
	return entry->cpu_time != before;
}

/* False if it has gone. */
static bool update(struct cputime_entry *entry)
{
	struct process_stat stat;

	if (!process_read_stat(entry->pid, entry->tid, &stat))
		return errno == ETIMEDOUT;
	entry->parent = stat.parent;
	entry->times = stat_times(&stat);
	if (!entry->tid) {
		entry->times.user += stat.child_user_ticks * TICK;
		entry->times.system += stat.child_system_ticks * TICK;
		entry->times.guest += stat.child_guest_ticks * TICK;
	}
	if (!entry->tid && stat.exited)
		read_own_zombie(entry);
	return true;
}

static struct cputime_entry *put_entry(struct task_cputime *cputime, int pid, int tid)
{
	struct idmap_entry *item = idmap_put(&cputime->entries, tid ?: pid);
	struct cputime_entry *entry = item->pointer = item->pointer ?: NEW(struct cputime_entry);

	*entry = (struct cputime_entry){ .pid = pid, .tid = tid };
	return entry;
}

static bool has_process(const struct task_cputime *cputime, int pid)
{
	const struct cputime_entry *entry = idmap_pointer(&cputime->entries, pid);

	return entry && !entry->tid;
}

static void add_with_prior_time(struct task_cputime *cputime, int pid, int tid)
{
	struct cputime_entry *entry = put_entry(cputime, pid, tid);

	update(entry);
	cputime->prior.user += entry->times.user;
	cputime->prior.system += entry->times.system;
	cputime->prior.guest += entry->times.guest;
}

void task_cputime_add_existing(struct task_cputime *cputime, const struct task_list *tasks)
{
	struct idmap named = {}; /* by pid: how many of its threads */
	struct process_stat stat;

	array_each(task, &tasks->all)
		idmap_put(&named, task->pid)->number++;
	array_each(process, &named.entries)
		if (!has_process(cputime, (int)process->key) &&
		    process_read_stat((int)process->key, 0, &stat) &&
		    process->number >= (uint64_t)stat.thread_count)
			add_with_prior_time(cputime, (int)process->key, 0);
	array_each(task, &tasks->all)
		if (!has_process(cputime, task->pid))
			add_with_prior_time(cputime, task->pid, task->tid);
	idmap_deinit(&named);
}

void task_cputime_add_forked(struct task_cputime *cputime, int pid, int tid)
{
	if (pid == tid)
		put_entry(cputime, pid, 0);
	else if (!has_process(cputime, pid))
		put_entry(cputime, pid, tid);
}

/* Whether its time is about to show again, among the child times of the parent that waited. */
static bool passes_to_parent(const struct task_cputime *cputime, const struct cputime_entry *entry)
{
	return !entry->tid && has_process(cputime, entry->parent);
}

struct mode_times task_cputime_read(struct task_cputime *cputime)
{
	ARRAY(uint64_t) gone = {};
	struct cputime_delta gain = {};

	array_each(item, &cputime->entries.entries) {
		struct cputime_entry *entry = item->pointer;
		const struct mode_times before = entry->times;

		if (has_run(entry) && !update(entry)) {
			array_push(&gone, item->key);
			if (passes_to_parent(cputime, entry))
				entry->times = (struct mode_times){};
		}
		add_change(&gain, before, entry->times);
	}
	array_each(key, &gone) {
		free(idmap_pointer(&cputime->entries, *key));
		idmap_remove(&cputime->entries, *key);
	}
	array_free(&gone);
	return (struct mode_times){ MAX(gain.user, 0), MAX(gain.system, 0), MAX(gain.guest, 0) };
}

void task_cputime_deinit(struct task_cputime *cputime)
{
	array_each(item, &cputime->entries.entries)
		free(item->pointer);
	idmap_deinit(&cputime->entries);
}
