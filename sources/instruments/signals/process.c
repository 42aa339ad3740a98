#include "sources/instruments/signals/process.h"

#include "core/base/text.h"
#include "core/pmu/counts/times.h"
#include "sources/procfs/files.h"
#include "sources/procfs/locked.h"
#include "sources/procfs/process.h"

#include <fcntl.h>
#include <pwd.h>

/* A process is moved to another cgroup mostly as it starts. */
#define CGROUPS_PERIOD (2900 * MILLISECOND)
#define TRAFFIC_TIME (1500 * MILLISECOND) /* for which disk traffic counts as recent */
#define USER_RETRY_PAUSE (10 * SECOND)
/* Memory that has fallen by this much is read more often for this long. */
#define CHURN_BYTES (1024.0 * KIBIBYTE)
#define CHURN_TIME (5 * SECOND)

enum {
	CMDLINE_LIMIT = 4096,
	EARLY_READINGS = 3,
	/* A pid owns the lock of its exec. These stand for the other locks. */
	OWNER_CGROUPS = -1,
	OWNER_USERS = -2,
	OWNER_MAPPINGS = -3, /* less the pid */
};

struct user_name {
	char *name; /* NULL until the look-up has answered */
	char number[12];
	uint64_t asked_at;
};

static char *read_stat(int pid)
{
	return file_read("/proc/%d/stat", pid);
}

static char *read_io(int pid)
{
	return file_read("/proc/%d/io", pid);
}

static char *read_cgroups(int pid)
{
	return file_read("/proc/%d/cgroup", pid);
}

static char *read_cmdline(int pid)
{
	autofree char *path = mem_printf("/proc/%d/cmdline", pid);
	autoclose const int fd = open(path, O_RDONLY | O_CLOEXEC);
	char text[CMDLINE_LIMIT];
	ssize_t length = fd < 0 ? 0 : read(fd, text, sizeof(text));

	for (ssize_t i = 0; i < length; i++)
		text[i] = (char)(text[i] ?: ' ');
	/* One that rewrites its arguments pads them. */
	while (length > 0 && text[length - 1] == ' ')
		length--;
	return length > 0 ? mem_strndup(text, length) : NULL;
}

static char *look_up_user(int uid)
{
	struct passwd entry, *found = NULL;
	char buffer[4096];

	getpwuid_r(uid, &entry, buffer, sizeof(buffer), &found);
	return found ? mem_strdup(found->pw_name) : mem_printf("%u", (unsigned)uid);
}

static void ask_user_name(struct process_reader *reader, int uid, uint64_t now)
{
	struct idmap_entry *entry = idmap_put(&reader->users, (unsigned)uid);
	struct user_name *user = entry->pointer = entry->pointer ?: NEW(struct user_name);

	if (user->name || (user->asked_at && now < user->asked_at + USER_RETRY_PAUSE))
		return;
	user->asked_at = now;
	snprintf(user->number, sizeof(user->number), "%u", (unsigned)uid);
	array_push(&reader->batch.reads,
		   (struct batch_read){ look_up_user, uid, OWNER_USERS, .text = &user->name });
}

void process_reader_deinit(struct process_reader *reader)
{
	array_each(entry, &reader->users.entries) {
		free(((struct user_name *)entry->pointer)->name);
		free(entry->pointer);
	}
	idmap_deinit(&reader->users);
	locked_batch_deinit(&reader->batch);
}

bool process_read_cpu_time(int pid, uint64_t *cpu_time)
{
	enum {
		CPUCLOCK_SCHED = 2
	};
	/* As clock_getcpuclockid makes it, but for a second system call. */
	const clockid_t clock = (clockid_t)(~(unsigned)pid << 3 | CPUCLOCK_SCHED);
	struct timespec time;

	if (clock_gettime(clock, &time) < 0)
		return false;
	*cpu_time = (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
	return true;
}

struct process_signals *process_signals_create(int pid, bool is_new, uint64_t cpu_time,
					       uint64_t since)
{
	struct process_signals *process = NEW(struct process_signals);
	double *totals = process->last.values;

	*process = (struct process_signals){
		signal_row_of(SUBJECT_PROCESS, pid),
		reading_at(since),
		.is_new = is_new,
		.cpu_time = is_new ? 0 : cpu_time,
		.threads = { pid, .new_since = is_new ? since : 0 },
	};
	process->row.pid = pid;
	totals[SIGNAL_CPU_TIME] = is_new ? 0 : clock_seconds(cpu_time);
	if (is_new)
		totals[SIGNAL_MAJOR_FAULTS] = totals[SIGNAL_READ] = totals[SIGNAL_WRITTEN] = 0;
	return process;
}

static void free_texts(struct process_signals *process)
{
	free(TAKE(process->texts.status));
	free(TAKE(process->texts.stat));
	free(TAKE(process->texts.io));
	free(TAKE(process->texts.cmdline));
	free(TAKE(process->texts.cgroups));
}

void process_signals_destroy(struct process_signals *process)
{
	if (!process)
		return;
	threads_deinit(&process->threads);
	free(process->membership.text);
	free(process->cmdline);
	free(process->allowed_cpus);
	free(process);
}

static bool is_zombie(const char *status)
{
	return status_state(status) == 'Z' || status_state(status) == 'X';
}

/* Reads the status, and returns whose it is: a first thread that has exited shows no memory. */
static int read_status(struct process_signals *process)
{
	char **status = &process->texts.status;
	struct id_list tids = {};
	int tid = process->row.pid;

	*status = file_read("/proc/%d/status", tid);
	if (is_zombie(*status) && keyed_number(*status, "Threads:") > 1 &&
	    directory_read_ids(&tids, "/proc/%d/task", tid) && tids.all.count > 1) {
		char *other = file_read("/proc/%d/status", tids.all.items[1]);

		if (other) {
			free(*status);
			*status = other;
			tid = tids.all.items[1];
		}
	}
	array_free(&tids.all);
	return tid;
}

static bool wants_cgroups(const struct process_signals *process, uint64_t now)
{
	/* On some hierarchies a zombie shows as in the root. */
	if (is_zombie(process->texts.status))
		return false;
	return !process->membership.text ||
	       (!process->kernel_thread && (process->readings < EARLY_READINGS ||
					    now >= process->cgroups_at + CGROUPS_PERIOD));
}

/* A reader waits only behind a writer, which as a rule is in uninterruptible sleep. */
static bool may_hold_mmap_lock(const struct process_signals *process)
{
	enum {
		CHECKED_THREADS = 64
	};

	return threads_any_blocked(&process->threads) ||
	       (keyed_number(process->texts.status, "Threads:") <= CHECKED_THREADS &&
		process_is_blocked(process->row.pid));
}

static void ask(struct locked_batch *batch, char *(*read)(int id), int id, int owner, char **text)
{
	array_push(&batch->reads,
		   (struct batch_read){ read, id, owner, read == read_cmdline, text });
}

unsigned process_signals_prepare(struct process_signals *process, struct process_reader *reader,
				 bool ran, bool with_cmdline, uint64_t now)
{
	const int pid = process->row.pid, tid = read_status(process);
	const char *status = process->texts.status;
	struct locked_batch *batch = &reader->batch;
	const bool crowded = locked_batch_is_crowded(batch);
	const size_t before = batch->reads.count;

	if (!status)
		return 1;
	process->with_cmdline = with_cmdline;
	process->is_read_seldom = reader->slowness > 1;
	process->row.uid = status_number(status, "\nUid:", 1, NO_ID);
	process->kernel_thread = !is_zombie(status) && !status_value(status, "\nVmSize:") &&
				 (process->kernel_thread || !process->readings);
	ask_user_name(reader, process->row.uid, now);
	if (wants_cgroups(process, now))
		ask(batch, read_cgroups, tid, OWNER_CGROUPS, &process->texts.cgroups);
	if ((ran || !process->row.birth) && !(crowded && status_state(status) == 'D')) {
		ask(batch, read_stat, pid, pid, &process->texts.stat);
		if (!process->kernel_thread)
			ask(batch, read_io, pid, pid, &process->texts.io);
	}
	if ((ran || !process->cmdline) && with_cmdline && !process->kernel_thread &&
	    !(crowded && may_hold_mmap_lock(process)))
		ask(batch, read_cmdline, tid, OWNER_MAPPINGS - pid, &process->texts.cmdline);
	return 1 + batch->reads.count - before;
}

static void take_allowed_cpus(struct process_signals *process, const struct cpuset *online)
{
	const char *value = status_value(process->texts.status, "\nCpus_allowed_list:\t");
	autofree char *list = value ? mem_strndup(value, strcspn(value, "\n")) : NULL;
	struct cpuset allowed;
	struct error error;

	if (!list || !cpuset_parse(&allowed, list, &error))
		return;
	cpuset_intersect(&allowed, online);
	free(process->allowed_cpus);
	process->allowed_cpus = cpuset_equal(&allowed, online) ? NULL : cpuset_list(&allowed);
}

static void take_status(struct process_signals *process, double *values)
{
	const char *status = process->texts.status, *name = text_after(status, "Name:\t");

	process->row.state = status_state(status);
	/* The stat has the name with no escapes, but may be blocked. */
	if (name && !*process->comm)
		snprintf(process->comm, sizeof(process->comm), "%.*s", (int)strcspn(name, "\n"),
			 name);
	values[SIGNAL_MEMORY] = keyed_number(status, "VmRSS:") * KIBIBYTE;
	values[SIGNAL_ANON] = keyed_number(status, "RssAnon:") * KIBIBYTE;
	values[SIGNAL_SWAP] = keyed_number(status, "VmSwap:") * KIBIBYTE;
	values[SIGNAL_THREADS] = status_number(status, "\nThreads:", 0, 1);
}

static void take_stat(struct process_signals *process, const struct process_stat *stat,
		      double *values)
{
	const uint64_t start = stat->start_ticks * TICK, uptime = clock_read(CLOCK_BOOTTIME);
	const uint64_t now = clock_now();

	memcpy(process->comm, stat->comm, sizeof(process->comm));
	process->row.birth = stat->start_ticks + 1;
	process->start_time = (int64_t)now - (int64_t)(uptime - MIN(start, uptime));
	values[SIGNAL_MAJOR_FAULTS] = (double)stat->major_faults;
	values[SIGNAL_LAST_CPU] = stat->last_cpu;
	values[SIGNAL_READ] = keyed_number(process->texts.io, "read_bytes:");
	values[SIGNAL_WRITTEN] = keyed_number(process->texts.io, "write_bytes:");

	/* The kernel adds a child's traffic to that of the parent that waits for it. */
	const bool reaped = stat->child_minor_faults != process->child_faults;
	double *last = process->last.values;
	const bool moved = values[SIGNAL_READ] > fmax(last[SIGNAL_READ], 0) ||
			   values[SIGNAL_WRITTEN] > fmax(last[SIGNAL_WRITTEN], 0);

	if (moved)
		process->traffic_until = now + TRAFFIC_TIME;
	process->threads.has_traffic = now < process->traffic_until;
	if (reaped && moved)
		last[SIGNAL_READ] = last[SIGNAL_WRITTEN] = NAN;
	process->child_faults = stat->child_minor_faults;
}

/* Delay accounting is exact, but leaves out such waits as those for a journal's commit. */
static void add_disk_wait(struct process_signals *process, const struct process_stat *stat,
			  double by_looks, double asleep)
{
	const double total =
		stat ? clock_seconds(stat->block_delay_ticks * TICK) : process->disk_total;
	const bool compares = process->readings || process->is_new;
	const double accounted = compares ? fmin(total - process->disk_total, asleep) : 0;

	process->disk_total = total;
	if (!isnan(by_looks))
		row_add(&process->row, SIGNAL_DISK_WAIT, fmax(by_looks, accounted));
}

static void take_threads(struct process_signals *process, const struct process_stat *stat,
			 const struct signal_reading *reading, uint64_t cpu_time)
{
	const uint64_t used = cpu_time - MIN(process->cpu_time, cpu_time);
	struct signal_row sums = signal_row_of(SUBJECT_PROCESS, 0);

	if (process->row.state == 'D')
		threads_suspect(&process->threads, process->row.pid);
	threads_read(&process->threads, (size_t)fmax(reading->values[SIGNAL_THREADS], 1), used,
		     reading->time, &sums);
	row_add(&process->row, SIGNAL_RUN_DELAY, sums.values[SIGNAL_RUN_DELAY]);
	row_add(&process->row, SIGNAL_TIMESLICES, sums.values[SIGNAL_TIMESLICES]);
	add_disk_wait(process, stat, sums.values[SIGNAL_DISK_WAIT],
		      clock_seconds(reading->time - MIN(process->last.time, reading->time)));
	process->cpu_time = cpu_time;
}

void process_signals_note_size(struct process_signals *process, uint64_t time, double own_bytes)
{
	/* Our own history grows steadily, up to its budget. */
	if (isnan(own_bytes) || time <= process->sized_at || process->row.pid == getpid())
		return;
	/* Readings that are far apart can miss every fall. */
	if (own_bytes <= process->own_bytes - CHURN_BYTES ||
	    (process->is_read_seldom && process->sized_at &&
	     own_bytes >= process->own_bytes + CHURN_BYTES))
		process->churns_until = time + CHURN_TIME * (process->is_read_seldom ? 4 : 1);
	process->own_bytes = own_bytes;
	process->sized_at = time;
	growth_feed(&process->growth, clock_seconds(time), own_bytes);
}

static bool take_texts(struct process_signals *process, struct process_reader *reader,
		       uint64_t cpu_time)
{
	struct signal_reading reading = reading_at(clock_now());
	struct process_stat stat;
	const bool has_stat = process->texts.stat && process_parse_stat(process->texts.stat, &stat);

	if (has_stat && process->row.birth && process->row.birth != stat.start_ticks + 1)
		return false;
	reading.values[SIGNAL_CPU_TIME] = clock_seconds(cpu_time);
	take_status(process, reading.values);
	process_signals_note_size(process, reading.time,
				  reading.values[SIGNAL_ANON] + reading.values[SIGNAL_SWAP]);
	take_allowed_cpus(process, reader->online);
	if (has_stat)
		take_stat(process, &stat, reading.values);
	/* It has not run, or else the next reading will make up for this one. */
	for (enum signal signal = 0; signal < SIGNAL_FIRST_LEVEL; signal++)
		if (!has_stat && signal != SIGNAL_CPU_TIME)
			reading.values[signal] = process->last.values[signal];
	take_threads(process, has_stat ? &stat : NULL, &reading, cpu_time);
	reading_advance(&process->last, &reading, &process->row);
	if (process->texts.cmdline) {
		free(process->cmdline);
		process->cmdline = TAKE(process->texts.cmdline);
	}
	if (process->texts.cgroups) {
		membership_parse(&process->membership, TAKE(process->texts.cgroups),
				 reader->target_cgroup);
		process->cgroups_at = reading.time;
	}
	process->readings++;
	return true;
}

bool process_signals_finish(struct process_signals *process, struct process_reader *reader,
			    uint64_t *cpu_time)
{
	const bool found = process->texts.status &&
			   process_read_cpu_time(process->row.pid, cpu_time) &&
			   take_texts(process, reader, *cpu_time);

	free_texts(process);
	return found;
}

void process_signals_skip(struct process_signals *process, uint64_t time, bool counted)
{
	struct signal_reading same = process->last;

	if (time <= same.time)
		return;
	same.time = time;
	if (process->sized_at)
		process_signals_note_size(process, time, process->own_bytes);
	if (counted) {
		reading_advance(&process->last, &same, &process->row);
		if (process->threads.all.count && process->threads.all.items[0].timeslices) {
			row_add(&process->row, SIGNAL_RUN_DELAY, 0);
			row_add(&process->row, SIGNAL_DISK_WAIT, 0);
		}
	}
	process->last.time = process->threads.new_since = time;
	array_each(thread, &process->threads.all)
		thread->read_at = thread->read_at ? time : 0;
}

struct signal_row process_signals_row(const struct process_signals *process,
				      const struct process_reader *reader, bool in_target)
{
	const struct user_name *user = idmap_pointer(&reader->users, (unsigned)process->row.uid);
	struct signal_row row = process->row;

	row.in_target = in_target;
	/* Only the target's threads are looked at. */
	if (!in_target)
		row.values[SIGNAL_DISK_WAIT] = NAN;
	/* Its start is known only to a hundredth, and more digits would be stored for nothing. */
	if (row.birth)
		row.values[SIGNAL_AGE] =
			round((double)((int64_t)process->last.time - process->start_time) *
			      NANOSECONDS * 100) /
			100;
	if (process->sized_at) {
		row.values[SIGNAL_GROWTH] = process->growth.rate;
		row.values[SIGNAL_GROWTH_TIME] = process->growth.seconds;
	}
	row.texts[TEXT_COMM] = process->comm;
	row.texts[TEXT_CMDLINE] = in_target ? process->cmdline : NULL;
	row.texts[TEXT_USER] = user ? user->name ?: user->number : NULL;
	row.texts[TEXT_ALLOWED_CPUS] = process->allowed_cpus;
	row.texts[TEXT_CGROUP] = process->membership.own;
	row.texts[TEXT_CPU_CGROUP] = process->membership.paths[CONTROLLER_CPU];
	row.texts[TEXT_MEMORY_CGROUP] = process->membership.paths[CONTROLLER_MEMORY];
	return row;
}
