/* The rows of counters that the screen and the reports show, and the samples that go with them. */
#pragma once

#include "core/pmu/counts/aggregate.h"
#include "core/query/query.h"
#include "core/session.h"

struct counter_rows {
	struct aggregate aggregate;
	struct table samples; /* by the same groups, with their hottest functions */
	/* For each of the aggregate's rows, its row of samples or NULL. */
	ARRAY(const struct row *) joined;
};

/* Sums the counts in the query's span and scope, by its grouping. It joins no samples yet. */
void counter_rows_init(struct counter_rows *rows, struct session *session,
		       const struct query *query);
void counter_rows_join_samples(struct counter_rows *rows, struct query query);
void counter_rows_deinit(struct counter_rows *rows);
