/* A meter on each CPU: for everything, for a cgroup, or for the uncore. */
#pragma once

#include "sources/counting/meter.h"

struct cpu_meters {
	struct plan *plan;
	struct site site;	    /* but for its CPU */
	ARRAY(struct meter *) open; /* by CPU number; NULL where there is none */
};

/* Leaves out the last events, with a notice, if there are too few descriptors for all. */
void cpu_meters_init(struct cpu_meters *meters, struct plan *plan, const struct site *site,
		     const struct cpuset *cpus, struct notices *notices);
void cpu_meters_deinit(struct cpu_meters *meters);
/* Does nothing for meters that were never initialised. */
void cpu_meters_reopen(struct cpu_meters *meters, int cpu);
/* NULL if there is none. */
struct meter *cpu_meters_find(const struct cpu_meters *meters, int cpu);
