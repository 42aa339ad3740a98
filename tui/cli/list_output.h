/* One event or metric, as ptop list prints it. */
#pragma once

#include "core/pmu/events/catalog.h"
#include "core/pmu/metrics/metric.h"

enum list_style {
	LIST_BRIEF,
	LIST_DETAILED, /* with the numbers or the expression, for what was asked for by name */
	LIST_JSON,
};

struct listed {
	struct catalog_entry entry;
	bool available;
	const char *problem; /* why it could not be resolved, or NULL */

	const struct event *event; /* NULL for a metric, and for an event whose PMU is absent */
	const char *terms;	   /* a vendor's, or NULL */

	const struct metric_definition *definition; /* NULL for an event */
	const struct metric *metric;		    /* NULL also if the expression is wrong */
};

void list_print_heading(void);
void list_print(const struct listed *item, enum list_style style);
