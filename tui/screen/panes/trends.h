/* Sparklines of the recent load of the visible rows, all to one scale. */
#pragma once

#include "core/query/query.h"
#include "tui/screen/state/period.h"
#include "tui/screen/terminal/pen.h"

/* An interval's rates are kept while it stays in the span, unless its frames change. */
struct trend_slice {
	uint64_t start, end;
	unsigned version; /* of its answers */
	double *rates;	  /* for each id */
};

struct trends {
	ARRAY(uint64_t) ids;
	struct idmap indices; /* into the ids */
	ARRAY(struct trend_slice) slices;
	ARRAY(double) cells; /* width for each id */
	size_t width;
	double peak;
};

/* Leaves them empty and ready for use. */
void trends_deinit(struct trends *trends);
/* Only before the first trends_follow. */
void trends_add_row(struct trends *trends, uint64_t id);
/* All but the query's span must be as it was at the last call. */
void trends_follow(struct trends *trends, const struct query *query);
void trends_draw(const struct trends *trends, uint64_t id, struct pen *pen);
