#include "tui/screen/panes/trends.h"

#include <assert.h>
#include <math.h>

static void free_slices(struct trends *trends)
{
	array_each(slice, &trends->slices)
		free(slice->rates);
	array_free(&trends->slices);
}

void trends_deinit(struct trends *trends)
{
	free_slices(trends);
	idmap_deinit(&trends->indices);
	array_free(&trends->ids);
	array_free(&trends->cells);
}

void trends_add_row(struct trends *trends, uint64_t id)
{
	assert(!trends->slices.count);
	if (idmap_find(&trends->indices, id))
		return;
	idmap_put(&trends->indices, id)->number = trends->ids.count;
	array_push(&trends->ids, id);
}

static double *query_rates(const struct trends *trends, struct query query,
			   struct interval *interval)
{
	double *rates = mem_alloc(trends->ids.count, sizeof(*rates));

	query.span = &(struct span){ { &interval, 1, 1 } };
	query_trends(&query, trends->ids.items, trends->ids.count, rates);
	return rates;
}

/* Returns whether anything is new. */
static bool renew_slices(struct trends *trends, const struct query *query)
{
	struct trends before = { .slices = trends->slices };
	bool changed = before.slices.count != query->span->intervals.count;
	size_t next = 0;

	memset(&trends->slices, 0, sizeof(trends->slices));
	array_each(interval, &query->span->intervals) {
		interval_symbolize(*interval);

		/* A process moves to another row when it turns out to be short-lived. */
		const unsigned moves =
			query->keys & KEY_BIT(KEY_PROCESS) || query->scope->short_lived
				? (*interval)->marked_threads
				: 0;
		struct trend_slice slice = { (*interval)->start, (*interval)->end,
					     .version = (*interval)->answers->version + moves };

		for (; next < before.slices.count && before.slices.items[next].end <= slice.end;
		     next++)
			if (before.slices.items[next].start == slice.start &&
			    before.slices.items[next].end == slice.end &&
			    before.slices.items[next].version == slice.version)
				slice.rates = TAKE(before.slices.items[next].rates);
		changed |= !slice.rates;
		slice.rates = slice.rates ?: query_rates(trends, *query, *interval);
		array_push(&trends->slices, slice);
	}
	free_slices(&before);
	return changed;
}

/* A run's last interval may be so short that a single sample in it would show as a spike. */
static bool is_sliver(const struct trends *trends, size_t index)
{
	const struct trend_slice *slice = &trends->slices.items[index];

	return index && slice->end - slice->start < (slice[-1].end - slice[-1].start) / 20;
}

void trends_follow(struct trends *trends, const struct query *query)
{
	if (!renew_slices(trends, query))
		return;

	const size_t count = trends->slices.count;
	autofree double *rates = mem_alloc(count, sizeof(*rates));

	trends->width = MIN(count, TREND_CELLS);
	trends->cells.count = 0;
	for (size_t row = 0; row < trends->ids.count; row++) {
		double *cells = array_extend(&trends->cells, trends->width);

		for (size_t i = 0; i < count; i++)
			rates[i] = is_sliver(trends, i) ? NAN : trends->slices.items[i].rates[row];
		if (count > trends->width)
			span_resample(query->span, rates, cells, trends->width);
		else
			memcpy(cells, rates, count * sizeof(*cells));
	}
	trends->peak = 0;
	array_each(cell, &trends->cells)
		trends->peak = fmax(trends->peak, *cell);
}

void trends_draw(const struct trends *trends, uint64_t id, struct pen *pen)
{
	const struct idmap_entry *index = idmap_find(&trends->indices, id);

	pen_take(pen, pen_remaining(pen) - (int)trends->width);
	for (size_t i = 0; index && i < trends->width; i++)
		pen_text(pen, STYLE_ACCENT,
			 glyph_of_load(trends->cells.items[index->number * trends->width + i],
				       trends->peak));
}
