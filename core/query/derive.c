/* Tables that follow from the one by function, which spares them a pass over the samples. */
#include "core/query/ranking.h"
#include "core/query/scan.h"

bool query_follows_from_functions(const struct query *query)
{
	return !query->children && !query->relation &&
	       (query->keys == KEY_BIT(KEY_DSO) ||
		(query_is_by_function(query) && !query->hottest));
}

/* A DSO's first function is its hottest. */
static void sum_dsos(struct table *table, const struct table *functions)
{
	struct idmap positions = {};

	array_each(function, &functions->rows) {
		const struct dso *dso = frame_dso(function->interval, function->frame);
		struct idmap_entry *position = idmap_put(&positions, dso->serial);

		if (positions.entries.count > table->rows.count) {
			struct row row = *function;

			row.id = scan_dso_id(dso);
			row.hottest_interval = function->interval;
			row.hottest_frame = function->frame;
			row.hottest_weight = function->self.weight;
			position->number = table->rows.count;
			array_push(&table->rows, row);
			continue;
		}

		struct row *row = &table->rows.items[position->number];

		row->self.samples += function->self.samples;
		row->self.cpu_seconds += function->self.cpu_seconds;
		row->children_weight = row->self.weight += function->self.weight;
	}
	idmap_deinit(&positions);
	rank_rows(table);
}

void table_derive(struct table *table, const struct query *query, const struct table *functions)
{
	*table = *functions;
	table->query = *query;
	table->groups = NULL;
	table->rows.capacity = 0;
	if (query->keys == KEY_BIT(KEY_DSO)) {
		memset(&table->rows, 0, sizeof(table->rows));
		sum_dsos(table, functions);
	}
}
