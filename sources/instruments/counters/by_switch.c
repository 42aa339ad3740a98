/*
 * Counts by thread without a descriptor for each: at every context switch, a BPF program charges
 * what that CPU's counters gained to the thread that leaves it.
 */
#include "core/pmu/counts/times.h"
#include "sources/bpf/loader.h"
#include "sources/instruments/counters/by_switch_types.h"
#include "sources/instruments/counters/by_thread.h"
#include "sources/procfs/process.h"

#include "sources/instruments/counters/by_switch.skel.h"

#include <assert.h>
#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>

#define POSSIBLE_CPUS "/sys/devices/system/cpu/possible"

enum {
	/* For the threads that run in one interval, and for their cgroups. */
	THREAD_CAPACITY = 8192,
	THREAD_CAPACITY_PER_CPU = 256,
	THREAD_CAPACITY_LIMIT = 65536,
	THREADS_PER_CGROUP = 4,
	/* The thread list is capped at this; the rest get a row once they run. */
	THREAD_LIST_LIMIT = 1024,
};

struct listed_thread {
	int pid;
	char *comm, *cgroup;
};

struct event_times {
	int fd; /* a duplicate; or -1 */
	uint64_t enabled, running;
};

struct by_switch {
	struct by_thread base;
	struct by_switch_bpf *bpf;
	struct cpuset cpus;		 /* of the target, online or not */
	int cpu_count;			 /* one more than the highest number that a CPU can have */
	const struct cpu_groups *groups; /* of whole CPUs, whatever the target is */
	struct cpu_groups own_groups;
	ARRAY(const struct counter_spec *) counters; /* by the program's numbers */
	unsigned active_map;			     /* the map that is being filled */
	uint64_t overflow_time;
	struct idmap thread_list; /* by tid: a named target's threads keep a row while idle */
	/*
	 * Some builds of Linux 6.12 let BPF read a counter's value but not its times. Then they are
	 * read here, and each thread gets the counter's share of running time over all CPUs.
	 */
	ARRAY(struct event_times) times; /* indexed like the program's events; else empty */
	bool values_only;
};

struct charge_reader {
	struct by_switch *self;
	struct counts *counts;
	double running_shares[CHARGE_COUNTER_LIMIT];
};

static void listed_thread_destroy(struct listed_thread *listed)
{
	if (!listed)
		return;
	free(listed->comm);
	free(listed->cgroup);
	free(listed);
}

static void thread_list_add(struct idmap *list, const struct counted_thread *thread)
{
	if (thread->tid == OTHER_THREADS ||
	    (list->entries.count >= THREAD_LIST_LIMIT && !idmap_find(list, thread->tid)))
		return;

	struct idmap_entry *entry = idmap_put(list, thread->tid);
	struct listed_thread *listed = NEW(struct listed_thread);

	*listed = (struct listed_thread){ thread->pid, mem_strdup(thread->comm),
					  mem_strdup(thread->cgroup) };
	listed_thread_destroy(entry->pointer);
	entry->pointer = listed;
}

static void thread_list_add_task(struct idmap *list, const struct target_task *task)
{
	if (list->entries.count >= THREAD_LIST_LIMIT)
		return;

	autofree char *comm = process_read_comm(task->pid, task->tid);
	autofree char *cgroup = process_read_cgroup(task->pid);

	thread_list_add(list, &(struct counted_thread){ task->pid, task->tid, comm, cgroup });
}

/* Adds a row of zeros for each thread that did not run, and forgets those that have gone. */
static void thread_list_add_rows(struct idmap *list, struct counts *counts)
{
	autofree struct count *zeros = mem_alloc(counts->columns.count, sizeof(*zeros));

	for (size_t column = COLUMN_BUSY; column < counts->columns.count; column++)
		zeros[column].counted =
			column < TIME_COLUMN_COUNT || counts_column_total(counts, column).counted;
	for (size_t i = list->entries.count; i-- > 0;) {
		struct listed_thread *listed = list->entries.items[i].pointer;
		const int tid = (int)list->entries.items[i].key;

		if (!process_has_thread(listed->pid, tid)) {
			idmap_remove(list, tid);
			listed_thread_destroy(listed);
			continue;
		}

		struct count *row = counts_thread_row(
			counts,
			&(struct counted_thread){ listed->pid, tid, listed->comm, listed->cgroup });

		if (!row[COLUMN_BUSY].counted)
			counts_add_row(counts, row, zeros);
	}
}

static void read_times(struct event_times *event)
{
	enum {
		READING_WORDS = 2048, /* the kernel limits a group's reading to this */
		ENABLED_WORD = 1,     /* with or without PERF_FORMAT_GROUP */
		RUNNING_WORD = 2,
	};
	uint64_t words[READING_WORDS];

	if (event->fd >= 0 &&
	    read(event->fd, words, sizeof(words)) > RUNNING_WORD * (ssize_t)sizeof(*words)) {
		event->enabled = words[ENABLED_WORD];
		event->running = words[RUNNING_WORD];
	}
}

/* From 0 to 1, since the last call for this counter. */
static double read_running_share(struct by_switch *self, size_t counter)
{
	uint64_t enabled = 0, running = 0;

	for (size_t i = counter; i < self->times.count; i += self->counters.count) {
		struct event_times *event = &self->times.items[i];
		const struct event_times before = *event;

		read_times(event);
		enabled += event->enabled - before.enabled;
		running += event->running - before.running;
	}
	return running < enabled ? (double)running / (double)enabled : 1;
}

static struct bpf_map *charges_of(const struct by_switch *self, unsigned active_map)
{
	return active_map ? self->bpf->maps.charges_1 : self->bpf->maps.charges_0;
}

/* It fails on a CPU that is offline, where there is nothing to charge. */
static void charge_current(const struct by_switch *self, int cpu)
{
	program_run(self->bpf->progs.charge_current, cpu, self->active_map);
}

/* The map keeps the event open until it is replaced. False and errno on failure. */
static bool set_event(struct by_switch *self, size_t counter, int cpu, int fd)
{
	const int events = bpf_map__fd(self->bpf->maps.events);
	const uint32_t index = cpu * self->counters.count + counter;

	assert(counter < self->counters.count);

	/* The program must see the old event go, or it would subtract its reading from the new. */
	charge_current(self, cpu);
	if (bpf_map_delete_elem(events, &index) == 0)
		charge_current(self, cpu);
	if (self->values_only) {
		struct event_times *event = &self->times.items[index];

		close_on_exit(&event->fd);
		*event = (struct event_times){ .fd = fcntl(fd, F_DUPFD_CLOEXEC, 0) };
		if (event->fd < 0)
			return false;
		read_times(event);
	}
	if (bpf_map_update_elem(events, &index, &fd, BPF_ANY) != 0)
		return false;
	charge_current(self, cpu);
	return true;
}

static void set_events(struct by_switch *self, int cpu)
{
	const struct counter_group *group = cpu_groups_find(self->groups, cpu);

	for (size_t i = 0; group && i < self->counters.count; i++) {
		const int fd = counter_group_fd(group, self->counters.items[i]->column);

		if (fd >= 0 && !set_event(self, i, cpu, fd))
			notices_post(self->base.context->notices, NOTICE_WARNING, BY_THREAD_TOPIC,
				     "'%s' is not counted by thread: BPF cannot read it: %m",
				     self->counters.items[i]->event->name);
	}
}

static void attach(struct by_thread *base, const struct target_task *task,
		   enum thread_origin origin)
{
	struct by_switch *self = CONTAINER_OF(base, struct by_switch, base);

	if (origin_is_fork(origin))
		return;
	scope_attach(self->bpf->obj, task);
	thread_list_add_task(&self->thread_list, task);
}

static void reopen_cpu(struct by_thread *base, int cpu)
{
	struct by_switch *self = CONTAINER_OF(base, struct by_switch, base);

	cpu_groups_reopen(&self->own_groups, cpu);
	set_events(self, cpu);
}

/* Builds the path from its end, and returns its start. NULL if the cgroup has no known name. */
static const char *cgroup_path(const struct by_switch *self, uint64_t id,
			       char buffer[CGROUP_NAMES_SIZE + 1])
{
	struct cgroup_names names;
	char *path = buffer + CGROUP_NAMES_SIZE;

	if (bpf_map_lookup_elem(bpf_map__fd(self->bpf->maps.cgroups), &id, &names) != 0)
		return NULL;
	*path = '\0';
	for (const char *name = names.text; *name; name += strlen(name) + 1) {
		path -= strlen(name);
		memcpy(path, name, strlen(name));
		*--path = '/';
	}
	return *path ? path : "/";
}

/* What one thread did in one cgroup. Tid 0 is the sum of all tasks outside our pid namespace. */
static void add_charge(void *context, const void *key_bytes, const void *value)
{
	const struct charge_reader *reader = context;
	struct by_switch *self = reader->self;
	const struct charge_key *key = key_bytes;
	const struct charge *charge = value;
	char path[CGROUP_NAMES_SIZE + 1], comm[COMM_SIZE + 1] = "";

	memcpy(comm, charge->comm, COMM_SIZE);

	const struct counted_thread thread =
		key->tid ? (struct counted_thread){ key->pid, key->tid, comm,
						    cgroup_path(self, key->cgroup, path) }
			 : OTHER_THREADS_ROW;
	struct count *row = counts_thread_row(reader->counts, &thread);
	struct count busy = count_exact((double)charge->cpu_time);
	struct mode_times last = {};

	busy.estimated = charge->uncounted_slices > 0;
	if (self->base.context->target.by_task)
		thread_list_add(&self->thread_list, &thread);
	count_add(&row[COLUMN_BUSY], &busy);
	times_divide(busy.value, &(struct mode_times){ charge->user_time, charge->system_time },
		     &last, row);
	for (size_t i = 0; i < self->counters.count; i++) {
		const struct counter_spec *spec = self->counters.items[i];
		const uint64_t enabled = charge->counters[i].enabled;
		const uint64_t running =
			self->values_only ? (uint64_t)((double)enabled * reader->running_shares[i])
					  : charge->counters[i].running;
		struct count count = count_scaled(
			(double)charge->counters[i].value * spec->event->scale, enabled, running);

		count.estimated |= busy.estimated;
		/* Otherwise no CPU that the thread ran on had this counter. */
		if (enabled)
			count_add(&row[spec->column], &count);
	}
}

/*
 * Takes the charges since the last call, also of threads that still run or have exited; without
 * counts, drops them. Returns the CPU time of the threads that did not fit into the map.
 */
static uint64_t drain_charges(struct by_switch *self, struct counts *counts)
{
	struct charge_reader reader = { self, .counts = counts };
	const uint64_t reported = self->overflow_time;

	self->active_map = !self->active_map;
	cpuset_each(cpu, &self->cpus)
		charge_current(self, cpu);
	for (size_t i = 0; i < self->counters.count; i++)
		reader.running_shares[i] = read_running_share(self, i);
	map_drain(charges_of(self, !self->active_map), counts ? add_charge : NULL, &reader);
	self->overflow_time = __atomic_load_n(&self->bpf->bss->overflow_time, __ATOMIC_RELAXED);
	return self->overflow_time - reported;
}

static void read_threads(struct by_thread *base, struct counts *counts)
{
	struct by_switch *self = CONTAINER_OF(base, struct by_switch, base);
	const struct count overflow = count_exact((double)drain_charges(self, counts));

	thread_list_add_rows(&self->thread_list, counts);
	if (overflow.value == 0)
		return;
	count_add(&counts_thread_row(counts, &OTHER_THREADS_ROW)[COLUMN_BUSY], &overflow);
	notices_post(
		base->context->notices, NOTICE_WARNING, BY_THREAD_TOPIC,
		"More threads ran in one refresh than can be counted apart: the time of the rest is in the row 'others'; shorten the refresh with -d");
}

static void destroy(struct by_thread *base)
{
	struct by_switch *self = CONTAINER_OF(base, struct by_switch, base);

	by_switch_bpf__destroy(self->bpf);
	array_each(event, &self->times)
		close_on_exit(&event->fd);
	array_free(&self->times);
	cpu_groups_deinit(&self->own_groups);
	array_each(entry, &self->thread_list.entries)
		listed_thread_destroy(entry->pointer);
	idmap_deinit(&self->thread_list);
	array_free(&self->counters);
	free(self);
}

/* One for each event: on hybrid CPUs, each CPU gives that of its own PMU. */
static void choose_counters(struct by_switch *self, const struct plan *plan)
{
	array_each(spec, &plan->specs) {
		if (!spec->event || spec->part->uncore || spec->part != spec->event->parts.items)
			continue;
		if (self->counters.count < CHARGE_COUNTER_LIMIT)
			array_push(&self->counters, spec);
		else
			notices_post(plan->notices, NOTICE_WARNING, BY_THREAD_TOPIC,
				     "Only the first %d events are counted by thread; choose fewer",
				     CHARGE_COUNTER_LIMIT);
	}
}

static void size_maps(const struct by_switch *self, size_t task_count)
{
	const size_t capacity = MIN(THREAD_CAPACITY + THREAD_CAPACITY_PER_CPU * self->cpu_count,
				    THREAD_CAPACITY_LIMIT) +
				task_count;

	for (unsigned active_map = 0; active_map < 2; active_map++) {
		bpf_map__set_max_entries(charges_of(self, active_map), capacity);
		bpf_map__set_value_size(charges_of(self, active_map),
					offsetof(struct charge, counters[self->counters.count]));
	}
	bpf_map__set_max_entries(self->bpf->maps.cgroups, capacity / THREADS_PER_CGROUP);
	bpf_map__set_max_entries(self->bpf->maps.events,
				 MAX(self->cpu_count * self->counters.count, 1));
}

static bool find_cpus(struct by_switch *self, struct error *error)
{
	autofree char *possible = file_read(POSSIBLE_CPUS);

	if (!possible)
		return error_set(error, "cannot read " POSSIBLE_CPUS ": %m");
	if (!cpuset_parse(&self->cpus, possible, error))
		return false;
	self->cpu_count = cpuset_last(&self->cpus) + 1;
	self->cpus = target_cpus_among(&self->base.context->target, &self->cpus);
	return true;
}

static bool load(struct by_switch *self, const struct task_list *tasks)
{
	by_switch_bpf__destroy(self->bpf);
	self->bpf = by_switch_bpf__open();
	if (!self->bpf)
		return false;
	size_maps(self, tasks->all.count);
	self->bpf->rodata->counter_count = self->counters.count;
	self->bpf->rodata->values_only = self->values_only;
	return scope_start(self->bpf->skeleton, &self->bpf->rodata->config,
			   &self->base.context->target, tasks);
}

static bool load_either_way(struct by_switch *self, const struct task_list *tasks,
			    struct error *error)
{
	if (load(self, tasks))
		return true;
	/* Trying is the only test: libbpf's probe misreads those kernels' refusal of a helper. */
	if (errno != EINVAL)
		return loader_fail(error);
	self->values_only = true;
	while (self->times.count < self->counters.count * self->cpu_count)
		array_push(&self->times, (struct event_times){ .fd = -1 });
	return load(self, tasks) || loader_fail(error);
}

struct by_thread *by_switch_open(const struct instrument_context *context, struct plan *plan,
				 const struct task_list *tasks, const struct cpu_groups *whole_cpus,
				 struct error *error)
{
	const struct cpuset cpus = target_cpus_among(&context->target, &context->online);
	struct by_switch *self = NEW(struct by_switch);

	self->base = (struct by_thread){ context, attach, .reopen_cpu = reopen_cpu,
					 .read = read_threads, .destroy = destroy };
	choose_counters(self, plan);
	if (!loader_prepare(error) || !find_cpus(self, error) ||
	    !load_either_way(self, tasks, error)) {
		destroy(&self->base);
		return NULL;
	}
	/* Gives each CPU its first readings, and drops what was charged while loading. */
	drain_charges(self, NULL);
	if (!whole_cpus)
		cpu_groups_init(&self->own_groups, plan,
				&(struct counter_target){ .kind = COUNT_ON_CPU }, &cpus);
	self->groups = whole_cpus ?: &self->own_groups;
	cpuset_each(cpu, &cpus)
		set_events(self, cpu);
	array_each(task, &tasks->all)
		thread_list_add_task(&self->thread_list, task);
	return &self->base;
}
