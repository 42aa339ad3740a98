/* Metrics as they are written down: built in, in vendors' files, or after -M. */
#pragma once

#include "core/base/error.h"
#include "core/base/stringset.h"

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
	const char *scale_unit; /* a factor and a label: "100%" */
	const char *description;
	const char *groups; /* "Power;Summary" */
	const char *pmu;    /* the kind of core that it is for */
	enum metric_origin origin;
};

struct metric_definitions {
	ARRAY(struct metric_definition) all;
	struct hash_index by_name;
	struct stringset texts; /* they last as long as the table */
	unsigned version;	/* goes up with each change */
};

/* Starts with the built-in ones. */
void metric_definitions_init(struct metric_definitions *table);
void metric_definitions_deinit(struct metric_definitions *table);
/* Copies it. Pointers to definitions are void afterwards. */
void metric_definitions_add(struct metric_definitions *table, struct metric_definition definition);
/* NAME=EXPR. The expression is not looked at. */
bool metric_definitions_add_text(struct metric_definitions *table, const char *text,
				 struct error *error);
/* Forgets all but the first count. */
void metric_definitions_truncate(struct metric_definitions *table, size_t count);

/* The metric that a name means inside another, or NULL. */
const struct metric_definition *metric_definitions_find(const struct metric_definitions *table,
							const char *name,
							const struct metric_definition *user);

struct metric_choice {
	ARRAY(const struct metric_definition *) all;
};

/*
 * Fills an empty choice with what a name means to -M: the latest metric of that name for each kind
 * of core, failing that the same with case ignored, failing that the members of a group.
 */
void metric_definitions_choose(const struct metric_definitions *table, const char *name,
			       struct metric_choice *choice);
/* "cpu_core/name" where other kinds of core have the name too, else the name. To be freed. */
char *metric_definitions_label(const struct metric_definitions *table,
			       const struct metric_definition *definition);
