#include "core/pmu/metrics/literals.h"

#include "core/pmu/events/inventory.h"
#include "core/topology/grouping.h"

#include <math.h>

enum literal {
	CPUS,
	CPUS_ONLINE,
	CORES,
	DIES,
	PACKAGES,
	SMT_ON,
	CORE_WIDE,
	TSC_FREQUENCY,
	SLOTS,
	HAS_PMEM,
};

static const char *const names[] = {
	[CPUS] = "#num_cpus",	    [CPUS_ONLINE] = "#num_cpus_online",	  [CORES] = "#num_cores",
	[DIES] = "#num_dies",	    [PACKAGES] = "#num_packages",	  [SMT_ON] = "#smt_on",
	[CORE_WIDE] = "#core_wide", [TSC_FREQUENCY] = "#system_tsc_freq", [SLOTS] = "#slots",
	[HAS_PMEM] = "#has_pmem",
};

static double count_groups(const struct topology *topology, enum grouping grouping)
{
	struct group_map map;

	group_map_init(&map, topology, grouping);
	const size_t count = map.groups.count;

	group_map_deinit(&map);
	return (double)count;
}

static double from_topology(const struct topology *topology, enum literal literal)
{
	switch (literal) {
	case CPUS:
		return cpuset_count(&topology->present);
	case CPUS_ONLINE:
		return cpuset_count(&topology->cpus);
	case CORES:
		return count_groups(topology, GROUP_CORE);
	case DIES:
		return count_groups(topology, GROUP_DIE);
	case PACKAGES:
		return count_groups(topology, GROUP_SOCKET);
	case SMT_ON:
		return from_topology(topology, CORES) < from_topology(topology, CPUS_ONLINE);
	default:
		/* Any row can be one CPU or one thread, so with SMT it need not cover a core. */
		return from_topology(topology, SMT_ON) == 0;
	}
}

static double value_of(struct machine *machine, const struct topology *topology,
		       enum literal literal)
{
	switch (literal) {
	case TSC_FREQUENCY:
		return machine->tsc_frequency(machine);
	case SLOTS:
		return machine->pipeline_slots(machine);
	case HAS_PMEM:
		return machine->has_persistent_memory(machine);
	default:
		return topology ? from_topology(topology, literal) : NAN;
	}
}

bool literal_value(struct machine *machine, const struct topology *topology, const char *name,
		   double *value, struct error *error)
{
	struct suggestion suggestion = { .typed = name };

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		if (strcasecmp(names[i], name) == 0) {
			*value = value_of(machine, topology, i);
			return true;
		}
		suggestion_consider(&suggestion, names[i]);
	}
	if (suggestion.best)
		return error_usage(error, "unknown literal '%.80s'; did you mean %s?", name,
				   suggestion.best);
	return error_usage(
		error,
		"unknown literal '%.80s'; there are #num_cpus, #num_cpus_online, #num_cores, "
		"#num_dies, #num_packages, #smt_on, #core_wide, #system_tsc_freq, #slots "
		"and #has_pmem",
		name);
}
