/*
 * A metric made ready for this machine: what it uses is folded in, and only events are left open.
 */
#pragma once

#include "core/pmu/counts/aggregate.h"
#include "core/pmu/events/machine.h"
#include "core/pmu/metrics/definitions.h"
#include "core/pmu/metrics/expr.h"

enum {
	METRIC_NESTING_LIMIT = 32, /* of metrics that use metrics */
	METRIC_STEP_LIMIT = 100000,
};

struct catalog;

/* Where an id is first written, for messages. The texts are the catalog's. */
struct metric_place {
	const char *metric, *text;
	uint32_t at;
};

/* How an id gets its value from a aggregate. */
struct metric_input {
	char *event;
	double unit; /* how much of a reading makes 1 in an expression */
};

struct metric {
	double scale;
	const char *unit; /* the catalog's; or NULL */
	struct expr expr;
	ARRAY(struct metric_place) places; /* one for each of the expression's names */
	struct expr_ids ids;

	/* Empty until it is resolved. */
	ARRAY(struct metric_input) inputs; /* one for each id */
	struct event_list events;	   /* those that must be opened */
};

/* Adds what the arguments of -M ask for, after defining all those that are NAME=EXPR. */
bool metric_choose(struct catalog *catalog, const char *const *arguments, size_t count,
		   struct metric_choice *choice, struct error *error);

/* Parses it and gathers its ids. The topology may be NULL. */
struct metric *metric_create(struct catalog *catalog, const struct topology *topology,
			     const struct metric_definition *definition, struct error *error);
void metric_destroy(struct metric *metric);

/* Finds the event for each id, which the rest needs. With a NULL error it fails faster. */
bool metric_resolve(struct metric *metric, struct catalog *catalog, struct error *error);
/* The least access that any of its events has. */
enum event_access metric_access(const struct metric *metric, struct catalog *catalog);
/* Both in one, for a metric that may be NULL. */
bool metric_works(struct metric *metric, struct catalog *catalog);
struct reading metric_evaluate(struct metric *metric, const struct aggregate *aggregate,
			       const struct aggregate_row *row);
