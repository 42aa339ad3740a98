#include "core/query/ranking.h"

#include "core/base/sort.h"

enum level {
	BY_SELF,
	BY_CHILDREN,
	BY_ARRIVAL
};

struct rank {
	uint64_t key, position;
};

/* Sorts by one key, and each run of equals by the next. */
static void sort_ranks(const struct table *table, struct rank *ranks, size_t count,
		       enum level level)
{
	const struct row *rows = table->rows.items;
	const enum level next =
		level == BY_SELF && table->query.children ? BY_CHILDREN : BY_ARRIVAL;

	for (size_t i = 0; i < count; i++)
		ranks[i].key = level == BY_SELF	      ? ~rows[ranks[i].position].self.weight
			       : level == BY_CHILDREN ? ~rows[ranks[i].position].children_weight
						      : ranks[i].position;
	sort_by_key(ranks, count, sizeof(*ranks));
	for (size_t first = 0, end; level != BY_ARRIVAL && first < count; first = end) {
		for (end = first + 1; end < count && ranks[end].key == ranks[first].key;)
			end++;
		if (end - first > 1)
			sort_ranks(table, ranks + first, end - first, next);
	}
}

void rank_rows(struct table *table)
{
	const size_t count = table->rows.count;

	if (!count)
		return;

	autofree struct rank *ranks = mem_resize(NULL, count, sizeof(*ranks));

	for (size_t i = 0; i < count; i++)
		ranks[i].position = i;
	sort_ranks(table, ranks, count, BY_SELF);

	autofree struct row *unsorted = TAKE(table->rows.items);

	table->rows.items = mem_resize(NULL, count, sizeof(*table->rows.items));
	table->rows.capacity = count;
	for (size_t i = 0; i < count; i++)
		table->rows.items[i] = unsorted[ranks[i].position];
}
