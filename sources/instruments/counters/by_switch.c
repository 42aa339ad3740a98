/*
 * Counts by thread without a descriptor for each: at every context switch, a BPF program charges
 * what that CPU's counters gained to the thread that leaves it.
 */
#include "core/pmu/counts/times.h"
#include "sources/bpf/kernel_types.h"
#include "sources/bpf/loader.h"
#include "sources/instruments/counters/by_switch_types.h"
#include "sources/instruments/counters/by_thread.h"
#include "sources/instruments/counters/charges.h"
#include "sources/procfs/process.h"

#include "sources/instruments/counters/by_switch.skel.h"

#include <bpf/bpf.h>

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

struct by_switch {
	struct by_thread base;
	struct by_switch_bpf *bpf;
	struct charger charger;
	struct charged_counters counters;
	struct cpu_groups own_groups;
	uint64_t overflow_time;
	struct idmap thread_list; /* by tid: a named target's threads keep a row while idle */
};

struct charge_reader {
	struct by_switch *self;
	struct counts *counts;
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

static struct bpf_map *charges_of(const struct by_switch *self, unsigned active_map)
{
	return active_map ? self->bpf->maps.charges_1 : self->bpf->maps.charges_0;
}

static void attach(struct by_thread *base, const struct target_task *task,
		   enum thread_origin origin)
{
	struct by_switch *self = CONTAINER_OF(base, struct by_switch, base);

	if (origin == THREAD_FORKED)
		return;
	scope_attach(self->bpf->obj, task);
	thread_list_add_task(&self->thread_list, task);
}

static void reopen_cpu(struct by_thread *base, int cpu)
{
	struct by_switch *self = CONTAINER_OF(base, struct by_switch, base);

	cpu_groups_reopen(&self->own_groups, cpu);
	charged_counters_set_cpu(&self->counters, cpu);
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
	const struct mode_times ticks = charge_times(charge);
	struct mode_times last = {};

	if (self->base.context->target.by_task)
		thread_list_add(&self->thread_list, &thread);
	charged_counters_add(&self->counters, charge, ANY_CPU, row);
	times_divide((double)charge->cpu_time, &ticks, &last, row);
}

/*
 * Takes the charges since the last call, also of threads that still run or have exited.
 * Returns the CPU time of the threads that did not fit into the map.
 */
static uint64_t drain_charges(struct by_switch *self, struct counts *counts)
{
	struct charge_reader reader = { self, .counts = counts };
	const uint64_t reported = self->overflow_time;
	const unsigned full_map = charger_swap(&self->charger);

	charged_counters_update(&self->counters);
	map_drain(charges_of(self, full_map), add_charge, &reader);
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

	charged_counters_deinit(&self->counters);
	charger_deinit(&self->charger);
	by_switch_bpf__destroy(self->bpf);
	cpu_groups_deinit(&self->own_groups);
	array_each(entry, &self->thread_list.entries)
		listed_thread_destroy(entry->pointer);
	idmap_deinit(&self->thread_list);
	free(self);
}

static void size_maps(const struct by_switch *self, size_t task_count)
{
	const size_t capacity =
		MIN(THREAD_CAPACITY + THREAD_CAPACITY_PER_CPU * self->charger.cpu_count,
		    THREAD_CAPACITY_LIMIT) +
		task_count;

	for (unsigned active_map = 0; active_map < 2; active_map++) {
		bpf_map__set_max_entries(charges_of(self, active_map), capacity);
		bpf_map__set_value_size(
			charges_of(self, active_map),
			offsetof(struct charge, counters[self->charger.counter_limit]));
	}
	bpf_map__set_max_entries(self->bpf->maps.cgroups, capacity / THREADS_PER_CGROUP);
}

static bool load(struct charger *charger, const struct task_list *tasks)
{
	struct by_switch *self = CONTAINER_OF(charger, struct by_switch, charger);

	by_switch_bpf__destroy(self->bpf);
	self->bpf = by_switch_bpf__open_opts(kernel_types_options());
	if (!self->bpf)
		return false;
	CHARGER_PREPARE(charger, self->bpf);
	size_maps(self, tasks->all.count);
	return scope_start(self->bpf->skeleton, &self->bpf->rodata->config, charger->target, tasks);
}

struct by_thread *by_switch_open(const struct instrument_context *context, struct plan *plan,
				 const struct task_list *tasks, const struct cpu_groups *whole_cpus,
				 struct error *error)
{
	const struct cpuset cpus = target_cpus_among(&context->target, &context->online);
	const size_t needed = charged_counters_needed(plan);
	struct by_switch *self = NEW(struct by_switch);

	self->base = (struct by_thread){ context, attach, .reopen_cpu = reopen_cpu,
					 .read = read_threads, .destroy = destroy };
	self->charger = (struct charger){ load, &context->target,
					  .counter_limit = MIN(needed, CHARGE_COUNTER_LIMIT) };
	if (!charger_start(&self->charger, tasks, error)) {
		destroy(&self->base);
		return NULL;
	}
	if (needed > CHARGE_COUNTER_LIMIT)
		notices_post(plan->notices, NOTICE_WARNING, BY_THREAD_TOPIC,
			     "Only the first %d events are counted by thread; choose fewer",
			     CHARGE_COUNTER_LIMIT);
	if (!whole_cpus)
		cpu_groups_init(&self->own_groups, plan,
				&(struct counter_target){ .kind = COUNT_ON_CPU }, &cpus);
	charged_counters_init(&self->counters, &self->charger, whole_cpus ?: &self->own_groups);
	array_each(task, &tasks->all)
		thread_list_add_task(&self->thread_list, task);
	return &self->base;
}
