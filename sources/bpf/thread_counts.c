#include "sources/bpf/thread_counts.h"

#include "sources/bpf/running_shares.h"
#include "sources/bpf/scope.h"
#include "sources/bpf/thread_counts_types.h"
#include "sources/procfs/files.h"

#include "sources/bpf/thread_counts.skel.h"

#include <bpf/bpf.h>
#include <errno.h>

#define POSSIBLE_CPUS "/sys/devices/system/cpu/possible"

/* Room for the threads that run in one interval, and for their cgroups. */
enum {
	THREAD_ROOM = 8192,
	THREAD_ROOM_A_CPU = 256,
	THREAD_ROOM_LIMIT = 65536,
	THREADS_A_CGROUP = 4,
};

_Static_assert((int)THREAD_COUNTER_LIMIT == (int)CHARGE_COUNTER_LIMIT, "one limit");

struct thread_counts {
	struct thread_counts_bpf *bpf;
	size_t counter_count;
	int cpu_count;	    /* one more than the highest number that a CPU can have */
	struct cpuset cpus; /* of the target, online or not */
	unsigned side;	    /* the map that is being filled */
	uint64_t time_without_room;
	struct running_shares *shares; /* or NULL, if the program reads the times itself */
};

static struct bpf_map *charges_of(const struct thread_counts *counts, unsigned side)
{
	return side ? counts->bpf->maps.charges_1 : counts->bpf->maps.charges_0;
}

static void size_maps(const struct thread_counts *counts, size_t task_count)
{
	const size_t room =
		MIN(THREAD_ROOM + THREAD_ROOM_A_CPU * counts->cpu_count, THREAD_ROOM_LIMIT) +
		task_count;

	for (unsigned side = 0; side < 2; side++) {
		bpf_map__set_max_entries(charges_of(counts, side), room);
		bpf_map__set_value_size(charges_of(counts, side),
					offsetof(struct charge, counters[counts->counter_count]));
	}
	bpf_map__set_max_entries(counts->bpf->maps.cgroups, room / THREADS_A_CGROUP);
	bpf_map__set_max_entries(counts->bpf->maps.events,
				 MAX(counts->cpu_count * counts->counter_count, 1));
}

/* It fails on a CPU that is offline, where there is nothing to charge. */
static void charge_current(const struct thread_counts *counts, int cpu)
{
	program_run(counts->bpf->progs.charge_current, cpu, counts->side);
}

static void charge_all_current(const struct thread_counts *counts)
{
	cpuset_each(cpu, &counts->cpus)
		charge_current(counts, cpu);
}

static bool find_cpus(struct thread_counts *counts, const struct target *target,
		      struct error *error)
{
	autofree char *possible = file_read(POSSIBLE_CPUS);

	if (!possible)
		return error_set(error, "cannot read " POSSIBLE_CPUS ": %m");
	if (!cpuset_parse(&counts->cpus, possible, error))
		return false;
	cpuset_each(cpu, &counts->cpus)
		counts->cpu_count = cpu + 1;
	if (!target->all_cpus)
		cpuset_intersect(&counts->cpus, &target->cpus);
	return true;
}

static bool load(struct thread_counts *counts, const struct thread_counts_request *request)
{
	const struct scope_request scope = { request->target, request->tasks, request->task_count };

	thread_counts_bpf__destroy(counts->bpf);
	counts->bpf = thread_counts_bpf__open();
	if (!counts->bpf)
		return false;
	size_maps(counts, request->task_count);
	counts->bpf->rodata->counter_count = counts->counter_count;
	counts->bpf->rodata->values_only = counts->shares;
	return scope_start(counts->bpf->skeleton, &counts->bpf->rodata->rules, &scope);
}

static bool start(struct thread_counts *counts, const struct thread_counts_request *request,
		  struct error *error)
{
	counts->counter_count = request->counter_count;
	if (!find_cpus(counts, request->target, error))
		return false;
	if (load(counts, request))
		return true;
	/* Trying is the only test: libbpf's probe misreads those kernels' refusal of a helper. */
	if (errno != EINVAL)
		return loader_fail(error);
	counts->shares = running_shares_create(counts->counter_count, counts->cpu_count);
	return load(counts, request) || loader_fail(error);
}

static void forget(UNUSED struct charge_visitor *visitor, UNUSED const struct thread_charge *charge)
{
}

struct thread_counts *thread_counts_open(const struct thread_counts_request *request,
					 struct error *error)
{
	if (request->counter_count > THREAD_COUNTER_LIMIT) {
		error_set(error, "at most %d events can be counted by thread, not %zu",
			  THREAD_COUNTER_LIMIT, request->counter_count);
		return NULL;
	}
	if (!loader_prepare(error))
		return NULL;
	struct thread_counts *counts = NEW(struct thread_counts);

	if (!start(counts, request, error)) {
		thread_counts_close(counts);
		return NULL;
	}
	/* Starts every CPU's meter, and drops what was charged while tasks were being enrolled. */
	thread_counts_read(counts, &(struct charge_visitor){ forget });
	return counts;
}

void thread_counts_close(struct thread_counts *counts)
{
	thread_counts_bpf__destroy(counts->bpf);
	running_shares_destroy(counts->shares);
	free(counts);
}

bool thread_counts_set(struct thread_counts *counts, size_t counter, int cpu, int fd)
{
	const int events = bpf_map__fd(counts->bpf->maps.events);
	const uint32_t slot = cpu * counts->counter_count + counter;

	/* The meter must see the old event go, or it would subtract its reading from the new. */
	charge_current(counts, cpu);
	if (bpf_map_delete_elem(events, &slot) == 0)
		charge_current(counts, cpu);
	if ((counts->shares && !running_shares_set(counts->shares, counter, cpu, fd)) ||
	    bpf_map_update_elem(events, &slot, &fd, BPF_ANY) != 0)
		return false;
	charge_current(counts, cpu);
	return true;
}

void thread_counts_attach(struct thread_counts *counts, const struct target_task *task)
{
	scope_attach(counts->bpf->obj, task);
}

/* Builds the path from its end, and returns its start. NULL if the cgroup has no known name. */
static const char *cgroup_path(const struct thread_counts *counts, uint64_t id,
			       char buffer[CGROUP_NAMES_SIZE + 1])
{
	struct cgroup_names names;
	char *path = buffer + CGROUP_NAMES_SIZE;

	if (bpf_map_lookup_elem(bpf_map__fd(counts->bpf->maps.cgroups), &id, &names) != 0)
		return NULL;
	*path = '\0';
	for (const char *name = names.text; *name; name += strlen(name) + 1) {
		path -= strlen(name);
		memcpy(path, name, strlen(name));
		*--path = '/';
	}
	return *path ? path : "/";
}

struct reading {
	struct map_visitor entries;
	const struct thread_counts *counts;
	struct charge_visitor *visitor;
	double shares[THREAD_COUNTER_LIMIT];
};

static void visit_entry(struct map_visitor *entries, const void *key_bytes, const void *value)
{
	const struct reading *reading = CONTAINER_OF(entries, struct reading, entries);
	const struct charge_key *key = key_bytes;
	const struct charge *charge = value;
	struct thread_counter counters[THREAD_COUNTER_LIMIT];
	char path[CGROUP_NAMES_SIZE + 1], comm[COMM_SIZE + 1] = "";

	memcpy(comm, charge->comm, COMM_SIZE);
	memcpy(counters, charge->counters, reading->counts->counter_count * sizeof(*counters));
	for (size_t i = 0; reading->counts->shares && i < reading->counts->counter_count; i++)
		counters[i].running = (uint64_t)((double)counters[i].enabled * reading->shares[i]);
	const struct thread_charge found = {
		.pid = key->pid,
		.tid = key->tid,
		.comm = key->tid ? comm : "[outside]",
		.cgroup = cgroup_path(reading->counts, key->cgroup, path),
		.cpu_time = charge->cpu_time,
		.user_time = charge->user_time,
		.system_time = charge->system_time,
		.counters = counters,
		.incomplete = charge->uncounted_slices,
	};

	reading->visitor->visit(reading->visitor, &found);
}

uint64_t thread_counts_read(struct thread_counts *counts, struct charge_visitor *visitor)
{
	struct reading reading = { .entries = { visit_entry },
				   .counts = counts,
				   .visitor = visitor };
	const uint64_t reported = counts->time_without_room;

	counts->side = !counts->side;
	charge_all_current(counts);
	for (size_t i = 0; counts->shares && i < counts->counter_count; i++)
		reading.shares[i] = running_shares_read(counts->shares, i);
	map_drain(charges_of(counts, !counts->side), &reading.entries);
	counts->time_without_room =
		__atomic_load_n(&counts->bpf->bss->time_without_room, __ATOMIC_RELAXED);
	return counts->time_without_room - reported;
}
