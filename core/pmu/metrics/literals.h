/* The facts about the machine that an expression can ask for: #num_cpus, #smt_on. */
#pragma once

#include "core/pmu/events/machine.h"
#include "core/topology/topology.h"

/* The name has its '#'. The value is NAN if it is unknown here, as some are with no topology. */
bool literal_value(struct machine *machine, const struct topology *topology, const char *name,
		   double *value, struct error *error);
