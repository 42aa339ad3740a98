#include "tui/screen/state/episodes.h"

/* A cause near its threshold comes and goes. A pause ends its episode only if it passes both. */
#define LONGEST_PAUSE (12 * SECOND)
#define LONGEST_PAUSE_IN_MARKS 6

static bool goes_on(uint64_t seen, const struct mark *mark)
{
	return seen && mark->start - seen <= MAX(LONGEST_PAUSE, LONGEST_PAUSE_IN_MARKS *
									(mark->end - mark->start));
}

uint32_t episodes_begun(struct episode_scan *scan, const struct mark *mark)
{
	uint32_t begun = 0;

	for (unsigned kind = 0; mark->findings >> kind && kind < FINDING_KIND_COUNT; kind++) {
		if (!(mark->findings & 1U << kind))
			continue;
		if (!goes_on(scan->seen[kind], mark))
			begun |= 1U << kind;
		scan->seen[kind] = mark->end;
	}
	return begun;
}

struct episode episode_find(const struct marks *marks, uint64_t time, bool backwards)
{
	struct episode_scan scan = {};
	struct episode found = {};
	uint32_t lasting = 0;
	size_t total = 0;

	array_each(mark, &marks->all) {
		const uint32_t begun = episodes_begun(&scan, mark);

		total += begun != 0;
		lasting &= ~begun;
		if (begun && (backwards ? mark->end < time : mark->end > time && !found.mark)) {
			found = (struct episode){ mark, begun, .number = total };
			lasting = begun;
		}
		if (mark->findings & lasting)
			found.end = mark->end;
	}
	found.total = total;
	return found;
}

static struct mark mark_of(const struct span *span, size_t index)
{
	struct interval **all = span->intervals.items;
	size_t first = index;

	while (first && all[index]->end - all[first]->start < SECOND - SECOND / 20 &&
	       all[first - 1]->end == all[first]->start)
		first--;
	return findings_mark(&(struct span){ { all + first, index - first + 1, 0 } });
}

void marks_follow_span(struct marks *marks, const struct span *span)
{
	struct marks before = *marks;
	size_t next = 0;

	*marks = (struct marks){};
	for (size_t i = 0; i < span->intervals.count; i++) {
		const struct interval *interval = span->intervals.items[i];

		while (next < before.all.count && before.all.items[next].end < interval->end)
			next++;

		const bool known = next < before.all.count &&
				   before.all.items[next].start == interval->start &&
				   before.all.items[next].end == interval->end;

		array_push(&marks->all, known ? before.all.items[next] : mark_of(span, i));
	}
	array_free(&before.all);
}
