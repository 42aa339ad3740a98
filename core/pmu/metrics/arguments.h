/* The arguments of -M: names and groups with commas between, or NAME=EXPR. */
#pragma once

#include "core/pmu/metrics/table.h"
#include "core/topology/topology.h"

struct metric_arguments {
	const char *const *texts;
	size_t count;
	/* Where a name stands for several metrics, leaves out those that cannot work, with a
	 * notice. */
	bool only_working;
	const struct topology *topology; /* for that; or NULL */
};

/* Defines each argument that is NAME=EXPR, then adds what every argument names. */
bool metric_arguments_choose(struct metric_table *table, const struct metric_arguments *arguments,
			     struct metric_choice *choice, struct error *error);
