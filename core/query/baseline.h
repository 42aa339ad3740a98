/* How rows have changed since an earlier span. */
#pragma once

#include "core/query/query.h"

/* In CPU%, or in share where the event has no CPU time. */
struct change {
	const struct row *row; /* of the present table or, if it vanished, of the baseline's */
	bool is_new, vanished;
	double before, now;
};

struct comparison {
	ARRAY(struct change) changes; /* the present table's rows in order, then the vanished */
};

/* The tables are of one query over two spans. Rows meet by row_match_id. Borrows both. */
void comparison_init(struct comparison *comparison, const struct table *now,
		     const struct table *before);
void comparison_deinit(struct comparison *comparison);
