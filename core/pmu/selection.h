/* The chosen counters and metrics: the events to open, and the columns to show. */
#pragma once

#include "core/pmu/catalog.h"
#include "core/pmu/counts/aggregate.h"

enum {
	SELECTION_LIMIT = 1024 /* of columns */
};

enum stat_style {
	STAT_COUNT,   /* an event's count: shown as a rate a second on the screen */
	STAT_PERCENT, /* 0 to 100 */
	STAT_RATE,    /* already divided by seconds */
	STAT_NUMBER,
	STAT_STYLE_COUNT
};

/* One column of the counter pane. */
struct stat_column {
	const char *name;  /* in JSON and for -M: "ipc" */
	const char *title; /* its heading: "IPC" */
	const char *unit;  /* or NULL */
	enum stat_style style;
	bool metric; /* else a counter */
	bool named;  /* the user asked for it, so it is shown even where it has no value */
	const char *description; /* of a metric; or NULL */
	int importance;		 /* narrow screens drop the lowest first */
};

struct selection;

/* Starts with those built-in metrics that are on by default and work here. Borrows the catalog. */
struct selection *selection_create(struct catalog *catalog, const struct topology *topology);
void selection_destroy(struct selection *selection);

/* All that it takes to show a column on another machine. */
struct linked_column {
	struct stat_column column;
	const char *metric_name; /* without the PMU that the column's name may have; or NULL */
	struct metric *metric;	 /* NULL for a counter */
	bool if_it_matters;
};

struct linked_column selection_linked(const struct selection *selection, size_t column);
/* One with no catalog and no columns, which only the next call can change. Copies the events. */
struct selection *selection_create_fixed(const struct event_list *events);
/* Copies the texts, and takes over the metric. */
void selection_add_linked(struct selection *selection, const struct linked_column *linked);

/*
 * Removes the default columns that would take turns on the PMU with these events, or with cycles if
 * there are none. False if the events do not fit even alone.
 */
bool selection_make_room(struct selection *selection, const struct event_list *sampled);

/* A list, as for --counters. */
bool selection_add_counters(struct selection *selection, const char *events, struct error *error);
/* NAME=EXPR, or a list of names and groups, as for -M. A failure changes nothing. */
bool selection_add_metric(struct selection *selection, const char *metric, struct error *error);
/* Several at once, so that each can use the others whatever their order. */
bool selection_add_metrics(struct selection *selection, const char *const *metrics, size_t count,
			   struct error *error);
/* False for a default that is still hidden. */
bool selection_has(const struct selection *selection, const char *name);
void selection_remove(struct selection *selection, const char *name);

/* Every event that the columns need. It and the columns last until the selection changes. */
const struct event_list *selection_events(const struct selection *selection);
const struct stat_column *selection_columns(const struct selection *selection, size_t *count);
/* The value of the column at that index, for one row. */
struct reading selection_evaluate(struct selection *selection, size_t column,
				  const struct aggregate *aggregate,
				  const struct aggregate_row *row);
/*
 * Whether to show people that column. Unless they are named, iowait, steal and interrupts are
 * hidden until they matter in a row; from then on they are shown wherever they have a value.
 */
bool selection_shows(struct selection *selection, size_t column, const struct aggregate *aggregate);
