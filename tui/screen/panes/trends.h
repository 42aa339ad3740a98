/* The recent course of the rows that are in sight, all to one scale. */
#pragma once

#include "core/query/query.h"
#include "tui/screen/period.h"
#include "tui/screen/terminal/pen.h"

struct trends {
	struct idmap by_id;  /* to a row's place in cells */
	ARRAY(double) cells; /* width for each row */
	size_t width;
	double peak;
};

/* Leaves them empty and ready for use. */
void trends_deinit(struct trends *trends);
/* Replaces them with those of these rows, over the query's span. */
void trends_fetch(struct trends *trends, const struct query *query, const uint64_t *ids,
		  size_t count);
void trends_draw(const struct trends *trends, uint64_t id, struct pen *pen);
