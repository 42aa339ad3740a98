/* A metric linked for this machine: only the values of its events are still unknown. */
#pragma once

#include "core/pmu/counts/aggregate.h"
#include "core/pmu/metrics/expr.h"
#include "core/pmu/metrics/table.h"

enum {
	METRIC_NESTING_LIMIT = 32, /* of metrics that use metrics */
	METRIC_STEP_LIMIT = 100000,
};

/* In a row of whole CPUs, the time in which they were counted and had no work. Else 0. */
#define METRIC_IDLE_TIME "idle_time"
/* How many CPUs, in any row, counted more cycles than their busy time explains. 0 for a target. */
#define METRIC_SPINNING_CPUS "spinning_cpus"

/* Where an id is first written, for messages. The texts are the table's. */
struct metric_location {
	const char *metric, *text;
	uint32_t at;
	bool built_in; /* so its text would not help */
};

/* How an id gets its value from an aggregate. */
struct metric_input {
	char *event;
	double unit; /* readings are divided by this */
};

/* A number in the expression that is a size of the machine, and is set anew for each row. */
struct metric_size {
	uint32_t step;
	double whole;
	bool by_socket; /* the part of it in the row's sockets; else the row's CPUs */
};

struct metric {
	struct metric_table *table;	 /* borrowed */
	const struct topology *topology; /* borrowed; or NULL */
	bool estimated;			 /* it takes a vendor's typical figure for a measured one */
	bool whole_cores;		 /* as in its definition, or in one that it uses */
	const char *name;		 /* the table's */
	const char *absent_core; /* the PMU that it is for, if this machine lacks it; or NULL */
	double scale;
	const char *unit; /* the table's; or NULL */
	struct expr expr;
	ARRAY(struct metric_location) locations; /* one for each of the expression's names */
	struct expr_ids ids;
	ARRAY(struct metric_size) sizes;

	/* Empty until it is resolved. */
	ARRAY(struct metric_input) inputs; /* one for each id */
	struct event_list events;	   /* those that must be opened */
};

/* Parses it and gathers its ids. The topology may be NULL. */
struct metric *metric_create(struct metric_table *table, const struct topology *topology,
			     const struct metric_definition *definition, struct error *error);
void metric_destroy(struct metric *metric);

/* Finds the event for each id; the functions below need that. A NULL error skips suggestions. */
bool metric_resolve(struct metric *metric, struct error *error);
/* The least access that any of its events has. */
enum event_access metric_access(const struct metric *metric);
/* Whether it resolves and its events open. False for NULL. */
bool metric_works(struct metric *metric);
struct reading metric_evaluate(struct metric *metric, const struct aggregate *aggregate,
			       const struct aggregate_row *row);
