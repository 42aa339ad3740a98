#include "sources/instruments/signals/threads.h"

#include "sources/instruments/signals/wchan.h"
#include "sources/procfs/files.h"
#include "sources/procfs/process.h"

#define SHORT_WHILE 0.3 /* seconds */
#define BUSY_SHARE 0.5	/* of a CPU, for a row */

enum {
	FEW_IDLE = 16,	   /* threads that seem idle, and are read all the same */
	MANY_IDLE = 256,   /* the same, while some of the CPU time is of no known thread */
	BUSY_LIMIT = 1024, /* of those that are read as busy at one time */
	LOOKS_FOR_SHARE = 4,
};

char status_state(const char *status)
{
	const char *state = status ? status_value(status, "\nState:\t") : NULL;

	return state ? *state : '\0';
}

struct watched_thread *threads_find(struct watched_threads *threads, int tid)
{
	const size_t at = array_bisect(thread, &threads->all, thread->tid < tid);

	return at < threads->all.count && threads->all.items[at].tid == tid
		       ? &threads->all.items[at]
		       : NULL;
}

static int by_tid(const void *a, const void *b)
{
	return COMPARE(((const struct watched_thread *)a)->tid,
		       ((const struct watched_thread *)b)->tid);
}

static struct watched_thread new_thread(const struct watched_threads *threads, int tid)
{
	const bool is_new = threads->new_since;

	return (struct watched_thread){ tid, .busy = is_new, .read_at = threads->new_since };
}

void threads_suspect(struct watched_threads *threads, int tid)
{
	if (!threads_find(threads, tid)) {
		array_push(&threads->all, new_thread(threads, tid));
		array_sort(&threads->all, by_tid);
		threads->outdated = true;
	}
	threads_find(threads, tid)->blocked = true;
}

static void list_threads(struct watched_threads *threads, size_t count)
{
	enum {
		ENTRIES_A_FILE = 6 /* cost as much as reading one */
	};
	struct watched_threads old = *threads;
	struct id_list tids = {};

	if (count == 1)
		array_push(&tids.all, threads->pid);
	else if (!directory_read_ids(&tids, "/proc/%d/task", threads->pid))
		return;
	threads->files_read += tids.all.count / ENTRIES_A_FILE;
	threads->all = (__typeof__(threads->all)){};
	threads->outdated = false;
	array_each(tid, &tids.all) {
		struct watched_thread *known = threads_find(&old, *tid);

		array_push(&threads->all, known ? *known : new_thread(threads, *tid));
		if (known)
			known->wchan = NULL;
	}
	array_sort(&threads->all, by_tid);
	array_free(&tids.all);
	threads_deinit(&old);
}

/* The thread is known not to have run since still_since. */
static void check_state(struct watched_threads *threads, struct watched_thread *thread,
			uint64_t still_since, uint64_t now)
{
	autofree char *status = file_read("/proc/%d/task/%d/status", threads->pid, thread->tid);
	const double switches = keyed_number(status, "voluntary_ctxt_switches:") +
				keyed_number(status, "nonvoluntary_ctxt_switches:");

	threads->files_read++;
	thread->unchecked = false;
	thread->blocked = status_state(status) == 'D';
	if (thread->blocked && (!thread->blocked_since || switches != thread->switches)) {
		free(thread->wchan);
		thread->wchan = wchan_read(threads->pid, thread->tid);
		thread->switches = switches;
		thread->blocked_since = still_since;
		thread->blocked = thread->wchan
					  ? wchan_cause(thread->wchan) != SLEEP_HARMLESS
					  : !thread_awaits_vfork(threads->pid, thread->tid, status);
		threads->files_read++;
	}
	thread->blocked_since = thread->blocked ? thread->blocked_since : 0;
	thread->blocked_until = now;
}

bool thread_may_wait_for_disk(const struct watched_threads *threads,
			      const struct watched_thread *thread)
{
	return thread->blocked ||
	       (thread->busy && (threads->has_traffic || thread->disk.share > 0));
}

void thread_look_for_disk_wait(const struct watched_threads *threads, struct watched_thread *thread,
			       bool machine_waits)
{
	autofree char *status =
		machine_waits ? file_read("/proc/%d/task/%d/status", threads->pid, thread->tid)
			      : NULL;
	const char state = status_state(status);
	autofree char *wchan = state == 'D' ? wchan_read(threads->pid, thread->tid) : NULL;
	const enum sleep_cause cause = wchan_cause(wchan);

	thread->disk.fresh++;
	thread->disk.asleep += state != 'R';
	thread->disk.on_disk += state == 'D' && (cause == SLEEP_STORAGE ||
						 (cause == SLEEP_UNKNOWN && threads->has_traffic));
}

/* The time asleep is exact. The looks only say how much of it was for storage. */
static double disk_part(struct disk_looks *looks, double asleep)
{
	if (looks->fresh >= LOOKS_FOR_SHARE && looks->asleep >= 1) {
		looks->share = looks->on_disk < 0.25F ? 0 : looks->on_disk / looks->asleep;
		looks->has_share = true;
		looks->fresh = 0;
		looks->asleep /= 2;
		looks->on_disk /= 2;
	}
	asleep += looks->unassigned;
	looks->unassigned = looks->has_share ? 0 : fmin(asleep, 1);
	return asleep * looks->share;
}

/* Returns the CPU time that it has used since its last reading. */
static uint64_t read_thread(struct watched_threads *threads, struct watched_thread *thread,
			    uint64_t now, struct signal_row *row)
{
	enum {
		RUNTIME,
		DELAY,
		TIMESLICES,
		FIELD_COUNT
	};
	autofree char *text = file_read("/proc/%d/task/%d/schedstat", threads->pid, thread->tid);
	const bool was_watched = thread_may_wait_for_disk(threads, thread);
	uint64_t fields[FIELD_COUNT], used = 0;

	parse_numbers(text ?: "", fields, FIELD_COUNT);
	threads->files_read++;
	threads->outdated |= !text && !process_has_thread(threads->pid, thread->tid);

	/* Without scheduler statistics the file is missing, or has only zeros. */
	const bool compares = thread->read_at && fields[TIMESLICES] &&
			      fields[RUNTIME] >= thread->runtime && fields[DELAY] >= thread->delay;
	const bool ran =
		fields[RUNTIME] != thread->runtime || fields[TIMESLICES] != thread->timeslices;

	if (compares) {
		const double seconds = clock_seconds(now - MIN(thread->read_at, now));
		const double delay = clock_seconds(fields[DELAY] - thread->delay);

		used = fields[RUNTIME] - thread->runtime;
		thread->seconds += seconds;
		thread->cpu_time += clock_seconds(used);
		thread->run_delay += delay;
		row_add(row, SIGNAL_RUN_DELAY, delay);
		row_add(row, SIGNAL_TIMESLICES,
			fdim((double)fields[TIMESLICES], (double)thread->timeslices));
		if (!was_watched)
			thread->disk = (struct disk_looks){};
		/* Looks that begin now can speak only for a short while before. */
		row_add(row, SIGNAL_DISK_WAIT,
			was_watched || seconds < SHORT_WHILE
				? disk_part(&thread->disk,
					    fmax(seconds - clock_seconds(used) - delay, 0))
				: 0);
	}
	/* A thread can be stuck only once it has stopped running. */
	if (thread->blocked || (!ran && thread->unchecked) || !fields[TIMESLICES])
		check_state(threads, thread, compares && !ran ? thread->read_at : now, now);
	else
		thread->unchecked |= ran;
	thread->busy = ran && (compares || thread->sampled || threads->all.count <= FEW_IDLE);
	thread->sampled = false;
	thread->read_at = now;
	thread->runtime = fields[RUNTIME];
	thread->delay = fields[DELAY];
	thread->timeslices = fields[TIMESLICES];
	return used;
}

static bool is_unsettled(const struct watched_thread *thread)
{
	return thread->unchecked || thread->blocked;
}

void threads_read(struct watched_threads *threads, size_t count, uint64_t cpu_time, uint64_t now,
		  struct signal_row *row)
{
	const bool is_first = !threads->new_since;
	uint64_t explained = 0;
	size_t busy = 0, idle = 0;

	if (threads->outdated || count != threads->all.count)
		list_threads(threads, count);
	threads->new_since = now;
	count = threads->all.count;
	for (size_t i = 0; i < count && busy < BUSY_LIMIT; i++) {
		struct watched_thread *thread = &threads->all.items[(threads->next + i) % count];

		if (thread->sampled || thread->busy || is_unsettled(thread)) {
			explained += read_thread(threads, thread, now, row);
			busy++;
		}
	}
	if (explained != cpu_time || is_first || busy == BUSY_LIMIT)
		threads->unvisited = count;
	threads->next += busy == BUSY_LIMIT ? busy : 0;
	for (; threads->unvisited && count; threads->unvisited--, threads->next++) {
		struct watched_thread *thread = &threads->all.items[threads->next % count];
		const bool is_explained = !is_first && explained + explained / 32 >= cpu_time;

		if (thread->read_at == now)
			continue;
		if (idle++ >= (is_explained ? CLAMP(count / 8, FEW_IDLE, MANY_IDLE) : MANY_IDLE))
			break;
		explained += read_thread(threads, thread, now, row);
	}
}

bool threads_are_unsettled(const struct watched_threads *threads)
{
	array_each(thread, &threads->all)
		if (is_unsettled(thread))
			return true;
	return threads->all.count && threads->unvisited;
}

bool threads_any_blocked(const struct watched_threads *threads)
{
	array_each(thread, &threads->all)
		if (thread->blocked)
			return true;
	return false;
}

void threads_forget_blocked(struct watched_threads *threads)
{
	array_each(thread, &threads->all)
		thread->blocked_since = 0;
}

static void add_row(const struct watched_thread *thread, const struct signal_row *process,
		    bool blocked, struct signal_table *table)
{
	autofree char *comm = process_read_comm(process->pid, thread->tid);
	struct signal_row row = signal_row_of(SUBJECT_THREAD, thread->tid);

	row.pid = process->pid;
	row.uid = process->uid;
	row.birth = process->birth;
	row.in_target = process->in_target;
	row.state = blocked ? 'D' : thread->busy ? 'R' : 'S';
	row.seconds = thread->seconds;
	if (thread->seconds > 0) {
		row.values[SIGNAL_CPU_TIME] = thread->cpu_time;
		row.values[SIGNAL_RUN_DELAY] = thread->run_delay;
	}
	row.values[SIGNAL_STUCK_TIME] =
		blocked ? clock_seconds(thread->blocked_until - thread->blocked_since) : 0;
	row.texts[TEXT_COMM] = comm ?: process->texts[TEXT_COMM];
	row.texts[TEXT_CGROUP] = process->texts[TEXT_CGROUP];
	row.texts[TEXT_WCHAN] = blocked ? thread->wchan : NULL;
	signal_table_add(table, &row);
}

void threads_report(struct watched_threads *threads, const struct signal_row *process, bool excused,
		    struct signal_table *table)
{
	array_each(thread, &threads->all) {
		const bool blocked = thread->blocked_since && !excused;
		const bool busy =
			thread->seconds > 0 && thread->cpu_time >= BUSY_SHARE * thread->seconds;

		/* After a row that says it is stuck, one more says that it no longer is. */
		if (blocked || busy || thread->was_reported_blocked)
			add_row(thread, process, blocked, table);
		thread->was_reported_blocked = blocked;
		thread->seconds = thread->cpu_time = thread->run_delay = 0;
	}
}

void threads_deinit(struct watched_threads *threads)
{
	array_each(thread, &threads->all)
		free(thread->wchan);
	array_free(&threads->all);
}
