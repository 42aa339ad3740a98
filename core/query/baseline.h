/* How rows have changed since an earlier span. */
#pragma once

#include "core/query/query.h"

enum measure {
	MEASURE_CPU,   /* CPU%, or wait% */
	MEASURE_RATE,  /* events a second, for those that are not time */
	MEASURE_SHARE, /* where neither is known */
};

/* The first measure that both tables have. */
enum measure measure_for(const struct table *now, const struct table *before);
double table_measure(const struct table *table, const struct amount *amount, enum measure measure);
/* What the query needs and its span did not measure, such as "call stacks"; or NULL. */
const char *table_lacks(const struct table *table, bool needs_stacks);

struct change {
	const struct row *row; /* of the present table or, if it vanished, of the baseline's */
	bool is_new, vanished;
	double before, now;
};

struct comparison {
	enum measure measure;
	ARRAY(struct change) changes; /* the present table's rows in order, then the vanished */
};

/*
 * The tables are of one query over two spans. Rows are matched by row_match_id. Borrows both. There
 * are no changes if either lacks something, since what was not measured is not zero.
 */
void comparison_init(struct comparison *comparison, const struct table *now,
		     const struct table *before);
void comparison_deinit(struct comparison *comparison);
