/* Metric definitions: built in, from vendors' JSON, or from -M. */
#pragma once

#include "core/base/notices.h"
#include "core/pmu/events/scale.h"
#include "core/pmu/events/table.h"

/* A metric can use those of its own origin and earlier ones, so no -M changes a built-in. */
enum metric_origin {
	METRIC_BUILT_IN,
	METRIC_VENDOR,
	METRIC_USER,
};

/* Only the name and the expression are required. */
struct metric_definition {
	const char *name;
	const char *title; /* over its column */
	const char *expr;
	struct scale scale; /* with a factor of 0 if it has none */
	const char *description;
	const char *groups; /* "Power;Summary" */
	const char *pmu;    /* the kind of core that it is for */
	enum metric_origin origin;
	bool whole_cores; /* it has a value only where all that a core does is counted */
};

/* Set the events, and zero the rest. */
struct metric_table {
	struct event_table *events; /* borrowed */
	struct notices *notices;    /* borrowed; or NULL */
	ARRAY(struct metric_definition) all;
	struct hash_index by_name;
	struct stringset texts; /* they last as long as the table */
	unsigned version;	/* goes up with each change */
};

void metric_table_deinit(struct metric_table *table);
/* Copies it. This invalidates all pointers to definitions. */
void metric_table_add(struct metric_table *table, struct metric_definition definition);
/* Removes all but the first count. */
void metric_table_truncate(struct metric_table *table, size_t count);

/* The metric that a name refers to in the referrer's expression, or NULL. */
const struct metric_definition *metric_table_find(const struct metric_table *table,
						  const char *name,
						  const struct metric_definition *referrer);

struct metric_choice {
	ARRAY(const struct metric_definition *) all;
};

/*
 * Fills an empty choice with what a name means to -M: the latest metric of that name for each kind
 * of core, failing that the same with case ignored, failing that the members of a group.
 */
void metric_table_choose(const struct metric_table *table, const char *name,
			 struct metric_choice *choice);
/* "cpu_core/name" where other kinds of core have the name too, else the name. To be freed. */
char *metric_table_label(const struct metric_table *table,
			 const struct metric_definition *definition);
