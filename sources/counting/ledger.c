#include "sources/counting/ledger.h"

#include "sources/counting/accounts.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

struct ledger_entry {
	int pid, tid; /* tid is 0 for a whole process */
	int parent;
	uint64_t cpu_time; /* of the process, when the times were read */
	struct mode_times times;
};

struct gain {
	int64_t user, system;
};

static void add_change(struct gain *gain, struct mode_times before, struct mode_times after)
{
	gain->user += (int64_t)(after.user - before.user);
	gain->system += (int64_t)(after.system - before.system);
}

static struct mode_times times_of(const struct rusage *usage)
{
	return (struct mode_times){
		usage->ru_utime.tv_sec * SECOND + usage->ru_utime.tv_usec * 1000,
		usage->ru_stime.tv_sec * SECOND + usage->ru_stime.tv_usec * 1000
	};
}

static struct mode_times read_reaped(void)
{
	struct rusage usage = {};

	getrusage(RUSAGE_CHILDREN, &usage);
	return times_of(&usage);
}

/* A brief command has no whole tick. The system call, unlike its wrapper, gives microseconds. */
static void read_own_zombie(struct ledger_entry *entry)
{
	struct rusage usage;
	siginfo_t exit = {};

	if (syscall(SYS_waitid, P_PID, entry->pid, &exit, WEXITED | WNOHANG | WNOWAIT, &usage) ==
		    0 &&
	    exit.si_pid)
		entry->times = times_of(&usage);
}

/* A process's clock costs a tenth of its file, and most processes have not run. */
static bool has_run(struct ledger_entry *entry)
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
static bool update(struct ledger_entry *entry)
{
	struct task_account account;

	if (!task_account_read(&account, entry->pid, entry->tid))
		return false;
	entry->parent = account.parent;
	entry->times = account.own;
	if (!entry->tid) {
		entry->times.user += account.children.user;
		entry->times.system += account.children.system;
	}
	if (!entry->tid && account.exited)
		read_own_zombie(entry);
	return true;
}

static struct ledger_entry *put_entry(struct ledger *ledger, int pid, int tid)
{
	struct idmap_entry *place = idmap_put(&ledger->entries, tid ?: pid);
	struct ledger_entry *entry = place->pointer = place->pointer ?: NEW(struct ledger_entry);

	*entry = (struct ledger_entry){ .pid = pid, .tid = tid };
	return entry;
}

static bool has_whole(const struct ledger *ledger, int pid)
{
	const struct ledger_entry *entry = idmap_pointer(&ledger->entries, pid);

	return entry && !entry->tid;
}

static void add_with_past(struct ledger *ledger, int pid, int tid)
{
	struct ledger_entry *entry = put_entry(ledger, pid, tid);

	update(entry);
	ledger->past.user += entry->times.user;
	ledger->past.system += entry->times.system;
}

void ledger_add_existing(struct ledger *ledger, const struct target_task *tasks, size_t count)
{
	struct idmap named = {}; /* by pid: how many of its threads */
	struct task_account account;

	for (size_t i = 0; i < count; i++) {
		idmap_put(&named, tasks[i].pid)->number++;
		if (tasks[i].from_exec) {
			ledger->launched = true;
			ledger->reaped = read_reaped();
		}
	}
	array_each(process, &named.entries)
		if (!has_whole(ledger, (int)process->key) &&
		    task_account_read(&account, (int)process->key, 0) &&
		    process->number >= (uint64_t)account.thread_count)
			add_with_past(ledger, (int)process->key, 0);
	for (size_t i = 0; i < count; i++)
		if (!has_whole(ledger, tasks[i].pid))
			add_with_past(ledger, tasks[i].pid, tasks[i].tid);
	idmap_deinit(&named);
}

void ledger_add_newborn(struct ledger *ledger, int pid, int tid)
{
	if (pid == tid)
		put_entry(ledger, pid, 0);
	else if (!has_whole(ledger, pid))
		put_entry(ledger, pid, tid);
}

/* Whether what it had used is about to show again, in the account of the parent that waited. */
static bool is_handed_on(const struct ledger *ledger, const struct ledger_entry *entry)
{
	return !entry->tid && (has_whole(ledger, entry->parent) ||
			       (ledger->launched && entry->parent == getpid()));
}

struct mode_times ledger_read(struct ledger *ledger)
{
	ARRAY(uint64_t) gone = {};
	struct gain gain = {};

	array_each(place, &ledger->entries.entries) {
		struct ledger_entry *entry = place->pointer;
		const struct mode_times before = entry->times;

		if (has_run(entry) && !update(entry)) {
			array_push(&gone, place->key);
			if (is_handed_on(ledger, entry))
				entry->times = (struct mode_times){};
		}
		add_change(&gain, before, entry->times);
	}
	array_each(key, &gone) {
		free(idmap_pointer(&ledger->entries, *key));
		idmap_remove(&ledger->entries, *key);
	}
	array_free(&gone);
	if (ledger->launched) {
		const struct mode_times reaped = read_reaped();

		add_change(&gain, ledger->reaped, reaped);
		ledger->reaped = reaped;
	}
	return (struct mode_times){ MAX(gain.user, 0), MAX(gain.system, 0) };
}

void ledger_deinit(struct ledger *ledger)
{
	array_each(place, &ledger->entries.entries)
		free(place->pointer);
	idmap_deinit(&ledger->entries);
}
