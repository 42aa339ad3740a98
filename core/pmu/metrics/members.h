/* What a selection is made of: figures, each with the metric or the event behind it. */
#pragma once

#include "core/pmu/metrics/metric.h"
#include "core/pmu/metrics/selection.h"

/* Its strings are the catalog's. */
struct member {
	struct figure figure;
	const char *request;	   /* the metric's name, which the figure's may add its PMU to */
	struct metric *metric;	   /* or NULL, and then there is */
	struct event_list counter; /* one event */
	bool spare;		   /* shown only because the PMU had room for it */
};

struct member_list {
	ARRAY(struct member) all;
};

struct member member_of_counter(struct catalog *catalog, const struct event *event);
/* Takes over the metric. */
struct member member_of_metric(struct catalog *catalog, const struct metric_definition *definition,
			       struct metric *metric);
const struct event_list *member_events(const struct member *member);
void member_deinit(struct member *member);

/* The figures that are worth showing unasked on this machine. */
void member_list_init(struct member_list *list, struct catalog *catalog);
void member_list_deinit(struct member_list *list);
