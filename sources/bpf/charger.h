/* User space's side of an object that includes charge.bpf.h. This header needs no libbpf. */
#pragma once

#include "core/base/error.h"
#include "sources/bpf/charge_types.h"
#include "sources/perf/target.h"

struct event_times {
	int fd; /* a duplicate; or -1 */
	uint64_t enabled, running;
};

struct charger {
	/* Opens the object anew, sets it up with CHARGER_PREPARE, and calls scope_start. */
	bool (*load)(struct charger *self, const struct task_list *tasks);
	const struct target *target;
	size_t counter_limit;

	struct bpf_object *object;
	__u32 *counter_count;
	ARRAY(struct bpf_link *) links;
	struct cpuset cpus;  /* of the target, online or not */
	int cpu_count;	     /* one more than the highest number that a CPU can have */
	unsigned active_map; /* the one that is being filled */
	/*
	 * Some builds of Linux 6.12 let BPF read a counter's value but not its times. Then they are
	 * read here, and each charge gets the counter's share of running time over all CPUs.
	 */
	bool values_only;
	ARRAY(struct event_times) times; /* indexed like the program's events; else empty */
};

#define CHARGER_PREPARE(self, bpf)                                                                 \
	((self)->object = (bpf)->obj, (self)->counter_count = &(bpf)->bss->counter_count,          \
	 (bpf)->rodata->counter_limit = (self)->counter_limit,                                     \
	 (bpf)->rodata->values_only = (self)->values_only,                                         \
	 bpf_map__set_max_entries((bpf)->maps.events,                                              \
				  MAX((self)->cpu_count * (self)->counter_limit, 1)))

/* Set the first three fields, and zero the rest. Deinitialise it also after a failure. */
bool charger_start(struct charger *self, const struct task_list *tasks, struct error *error);
/* Before its object is destroyed. */
void charger_deinit(struct charger *self);

/* Lets go of every event, and makes room for so many on each CPU. */
void charger_reset_events(struct charger *self, size_t count);
/* It keeps the event open until it is replaced. False and errno on failure. */
bool charger_set_event(struct charger *self, size_t counter, int cpu, int fd);
/* Charges the tasks that are running, and turns to the other map. Returns the one that is full. */
unsigned charger_swap(struct charger *self);
/* With values_only: from 0 to 1, since the last call for this counter. */
double charger_running_share(struct charger *self, size_t counter);
