/* Has a BPF program share out the counters of whole CPUs, and turns its charges into counts. */
#pragma once

#include "core/pmu/counts/times.h"
#include "sources/bpf/charger.h"
#include "sources/instruments/counters/group.h"

struct charged_counters {
	struct charger *charger;
	const struct cpu_groups *groups;
	ARRAY(const struct counter_spec *) specs; /* by the program's numbers */
	double running_shares[CHARGE_COUNTER_LIMIT];
};

/* How many of the plan's events a program would have to read. */
size_t charged_counters_needed(const struct plan *plan);
/* Hands the charger the events of these groups, as many as it takes. */
void charged_counters_init(struct charged_counters *self, struct charger *charger,
			   const struct cpu_groups *groups);
/* A zeroed one is allowed. */
void charged_counters_deinit(struct charged_counters *self);
/* After that CPU's group has been opened again. */
void charged_counters_set_cpu(struct charged_counters *self, int cpu);
/* Once after each swap of the charger's maps, and before its charges are added. */
void charged_counters_update(struct charged_counters *self);
/* Adds the busy time and the events of a charge from one CPU, or from ANY_CPU. */
void charged_counters_add(const struct charged_counters *self, const struct charge *charge, int cpu,
			  struct count *row);

static inline struct mode_times charge_times(const struct charge *charge)
{
	return (struct mode_times){ charge->user_time, charge->system_time, charge->guest_time };
}
