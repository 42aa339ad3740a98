/* A few rows' weights, interval by interval. */
#include "core/base/clock.h"
#include "core/query/scan.h"

#include <math.h>

struct trend_rows {
	struct idmap rows;   /* their places, by id */
	bool maybe[1 << 14]; /* a filter by id, which spares most cells the search */
};

static void add_rate(const struct trend_rows *wanted, uint64_t id, double rate, double *rates,
		     size_t stride)
{
	const struct idmap_entry *row =
		wanted->maybe[id % COUNT_OF(wanted->maybe)] ? idmap_find(&wanted->rows, id) : NULL;

	if (row)
		rates[row->number * stride] += rate;
}

static void weigh_interval(struct scan *scan, const struct trend_rows *wanted, double *rates,
			   size_t stride)
{
	const struct interval *interval = scan->interval;
	const double seconds = clock_seconds(MAX(interval->events.items[scan->event].duration, 1));

	if (scan->query->keys == KEY_BIT(KEY_DSO)) {
		autofree uint64_t *weights = mem_alloc(interval->dsos.count, sizeof(*weights));

		array_each(cell, &interval->cells)
			if (scan_takes_cell(scan, cell))
				weights[interval->locations.items[scan_leaf(scan, cell).location]
						.dso] += cell->weight;
		for (size_t i = 0; i < interval->dsos.count; i++)
			add_rate(wanted, scan_dso_id(interval->dsos.items[i]),
				 (double)weights[i] / seconds, rates, stride);
		return;
	}
	array_each(cell, &interval->cells)
		if (scan_takes_cell(scan, cell))
			add_rate(wanted, scan_row_id(scan, cell, scan_leaf(scan, cell)),
				 (double)cell->weight / seconds, rates, stride);
}

void query_trends(const struct query *query, const uint64_t *ids, size_t count, double *trends)
{
	const size_t intervals = query->span->intervals.count;
	struct trend_rows wanted = {};
	struct scan scan;

	for (size_t i = 0; i < count; i++) {
		idmap_put(&wanted.rows, ids[i])->number = i;
		wanted.maybe[ids[i] % COUNT_OF(wanted.maybe)] = true;
	}
	scan_init(&scan, query);
	for (size_t i = 0; count && i < intervals; i++) {
		const bool sampled = scan_enter(&scan, query->span->intervals.items[i]);

		for (size_t id = 0; id < count; id++)
			trends[id * intervals + i] = sampled ? 0 : NAN;
		if (sampled)
			weigh_interval(&scan, &wanted, trends + i, intervals);
	}
	scan_deinit(&scan);
	idmap_deinit(&wanted.rows);
}
