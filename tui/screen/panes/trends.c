#include "tui/screen/panes/trends.h"

void trends_deinit(struct trends *trends)
{
	idmap_deinit(&trends->by_id);
	array_free(&trends->cells);
	trends->peak = 0;
}

void trends_fetch(struct trends *trends, const struct query *query, const uint64_t *ids,
		  size_t count)
{
	const size_t intervals = query->span->intervals.count;
	autofree double *rates = mem_alloc(count * intervals, sizeof(*rates));

	trends_deinit(trends);
	trends->width = MIN(intervals, TREND_CELLS);
	query_trends(query, ids, count, rates);
	for (size_t i = 0; i < count; i++) {
		idmap_put(&trends->by_id, ids[i])->number = trends->cells.count;

		double *cells = array_extend(&trends->cells, trends->width);

		if (intervals > trends->width)
			span_resample(query->span, &rates[i * intervals], cells, trends->width);
		else
			memcpy(cells, &rates[i * intervals], intervals * sizeof(*cells));
	}
	array_each(cell, &trends->cells)
		trends->peak = MAX(trends->peak, *cell);
}

void trends_draw(const struct trends *trends, uint64_t id, struct pen *pen)
{
	const struct idmap_entry *entry = idmap_find(&trends->by_id, id);

	pen_take(pen, pen_room(pen) - (int)trends->width);
	for (size_t i = 0; entry && i < trends->width; i++)
		pen_text(pen, STYLE_ACCENT,
			 glyph_of_level(trends->cells.items[entry->number + i] / trends->peak));
}
