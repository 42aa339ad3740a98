#include "core/query/query.h"

#include "core/base/clock.h"
#include "core/query/scan.h"

#include <math.h>

/* A table while it is being filled. */
struct filling {
	struct table *table;
	struct scan scan;
	ARRAY(const struct cell *) last_cells; /* for each row, so that recursion counts once */
	struct idmap function_weights;	       /* by row and function, to find the hottest */
};

void amount_add(struct amount *amount, const struct cell *cell)
{
	amount->samples += cell->samples;
	amount->weight += cell->weight;
	amount->cpu_seconds += cell->cpu_seconds < 0 ? NAN : cell->cpu_seconds;
}

const struct row *table_find(const struct table *table, uint64_t id)
{
	struct hash_probe probe = hash_probe(&table->index, id);
	uint32_t position;

	while (hash_next(&probe, &position))
		if (table->rows.items[position].id == id)
			return &table->rows.items[position];
	return NULL;
}

static struct row *row_for(struct filling *filling, const struct cell *cell, uint32_t frame)
{
	struct table *table = filling->table;
	const uint64_t id = scan_row_id(&filling->scan, cell, frame);
	struct row *row = (struct row *)table_find(table, id);

	if (row)
		return row;
	hash_insert(&table->index, id, table->rows.count);
	row = array_extend(&table->rows, 1);
	*row = (struct row){ id, .interval = filling->scan.interval, .cell = cell,
			     .groups = filling->scan.groups, .frame = frame };
	return row;
}

/* The frame's row, unless this cell has been charged to it already. */
static struct row *row_once(struct filling *filling, const struct cell *cell, uint32_t frame)
{
	struct row *row = row_for(filling, cell, frame);
	const size_t position = row - filling->table->rows.items;

	while (filling->last_cells.count <= position)
		array_push(&filling->last_cells, NULL);
	if (filling->last_cells.items[position] == cell)
		return NULL;
	filling->last_cells.items[position] = cell;
	return row;
}

static void track_hottest(struct filling *filling, struct row *row, const struct cell *cell,
			  uint32_t leaf)
{
	const struct interval *interval = filling->scan.interval;
	struct idmap_entry *entry =
		idmap_put(&filling->function_weights, row->id ^ frame_function_id(interval, leaf));

	entry->number += cell->weight;
	if (entry->number > row->hottest_weight) {
		row->hottest_weight = entry->number;
		row->hottest_interval = interval;
		row->hottest_frame = leaf;
	}
}

static void charge_callers(struct filling *filling, const struct cell *cell)
{
	const struct stack *stacks = filling->scan.interval->stacks.items;

	for (uint32_t at = cell->stack; at != NO_INDEX; at = stacks[at].parent) {
		const uint32_t frame = stacks[at].frame;
		struct row *row = at == cell->stack || scan_takes_frame(&filling->scan, frame)
					  ? row_once(filling, cell, frame)
					  : NULL;

		if (row)
			row->children_weight += cell->weight;
	}
}

static void charge_relatives(struct filling *filling, const struct cell *cell)
{
	const struct query *query = &filling->table->query;
	const struct interval *interval = filling->scan.interval;
	const struct stack *stacks = interval->stacks.items;
	const bool callers = query->relation == RELATION_CALLERS;

	for (uint32_t at = cell->stack; stacks[at].parent != NO_INDEX; at = stacks[at].parent) {
		const uint32_t callee = stacks[at].frame, caller = stacks[stacks[at].parent].frame;
		struct row *row = NULL;

		if (frame_function_id(interval, callers ? callee : caller) == query->relative)
			row = row_once(filling, cell, callers ? caller : callee);
		if (row) {
			amount_add(&row->self, cell);
			row->children_weight += cell->weight;
		}
	}
}

static void charge(struct filling *filling, const struct cell *cell)
{
	struct table *table = filling->table;

	amount_add(&table->total, cell);
	table->stack_weight += cell->flags & CELL_HAS_STACK ? cell->weight : 0;
	table->cut_weight += cell->flags & CELL_STACK_CUT ? cell->weight : 0;
	if (table->query.relation != RELATION_NONE) {
		charge_relatives(filling, cell);
		return;
	}

	const uint32_t leaf = cell_leaf(filling->scan.interval, cell);
	struct row *row = row_for(filling, cell, leaf);

	amount_add(&row->self, cell);
	if (table->query.hottest)
		track_hottest(filling, row, cell, leaf);
	if (table->query.children)
		charge_callers(filling, cell);
	else
		row->children_weight += cell->weight;
}

static void fill_from(struct filling *filling, const struct interval *interval)
{
	struct table *table = filling->table;

	if (!scan_enter(&filling->scan, interval))
		return;
	table->seconds += clock_seconds(interval->end - interval->start);
	table->lost += interval->events.items[filling->scan.event].lost;
	table->throttled += interval->events.items[filling->scan.event].throttled;
	for (size_t i = interval->cells.count; i--;) {
		const struct cell *cell = &interval->cells.items[i];

		table->taken += cell->event == filling->scan.event ? cell->samples : 0;
		if (scan_takes_cell(&filling->scan, cell))
			charge(filling, cell);
	}
}

struct rank {
	uint64_t weight, children_weight;
	uint32_t position;
};

static int compare_ranks(const void *left, const void *right)
{
	const struct rank *a = left, *b = right;

	if (a->weight != b->weight)
		return COMPARE(b->weight, a->weight);
	return COMPARE(b->children_weight, a->children_weight) ?: COMPARE(a->position, b->position);
}

static void sort_rows(struct table *table)
{
	const size_t count = table->rows.count;
	autofree struct rank *ranks = mem_resize(NULL, count, sizeof(*ranks));
	autofree struct row *unsorted = TAKE(table->rows.items);

	for (uint32_t i = 0; i < count; i++)
		ranks[i] = (struct rank){ unsorted[i].self.weight, unsorted[i].children_weight, i };
	qsort(ranks, count, sizeof(*ranks), compare_ranks);
	table->rows.items = mem_resize(NULL, count, sizeof(*table->rows.items));
	table->rows.capacity = count;
	hash_index_clear(&table->index);
	for (size_t i = 0; i < count; i++) {
		table->rows.items[i] = unsorted[ranks[i].position];
		hash_insert(&table->index, table->rows.items[i].id, i);
	}
}

void table_init(struct table *table, const struct query *query)
{
	struct filling filling = { .table = table };

	*table = (struct table){ .query = *query };
	scan_init(&filling.scan, query);
	/* The newest first, so that a row shows a process by its latest name. */
	for (size_t i = query->span->intervals.count; i--;)
		fill_from(&filling, query->span->intervals.items[i]);
	table->has_cpu_time = query->event && query->event->unit != WEIGHT_COUNT &&
			      !isnan(table->total.cpu_seconds);
	sort_rows(table);
	table->groups = TAKE(filling.scan.groups);
	scan_deinit(&filling.scan);
	array_free(&filling.last_cells);
	idmap_deinit(&filling.function_weights);
}

void table_deinit(struct table *table)
{
	array_free(&table->rows);
	hash_index_deinit(&table->index);
	scan_groups_destroy(TAKE(table->groups));
}

double table_share(const struct table *table, uint64_t weight)
{
	return table->total.weight ? 100.0 * (double)weight / (double)table->total.weight : 0;
}

double table_cpu_percent(const struct table *table, const struct amount *amount)
{
	const struct sampled_event *event = table->query.event;

	if (!event || event->unit == WEIGHT_COUNT || table->seconds <= 0)
		return NAN;
	return 100 * amount->cpu_seconds / table->seconds;
}

void query_trends(const struct query *query, const uint64_t *ids, size_t count, double *trends)
{
	const size_t intervals = query->span->intervals.count;
	struct idmap wanted = {};
	struct scan scan;

	for (size_t i = 0; i < count * intervals; i++)
		trends[i] = 0;
	for (size_t i = 0; i < count; i++)
		idmap_put(&wanted, ids[i])->number = i;
	scan_init(&scan, query);
	for (size_t j = 0; count && j < intervals; j++) {
		const struct interval *interval = query->span->intervals.items[j];
		const double seconds = clock_seconds(MAX(interval->end - interval->start, 1));

		if (!scan_enter(&scan, interval))
			continue;
		array_each(cell, &interval->cells) {
			if (!scan_takes_cell(&scan, cell))
				continue;
			const struct idmap_entry *row = idmap_find(
				&wanted, scan_row_id(&scan, cell, cell_leaf(interval, cell)));

			if (row)
				trends[row->number * intervals + j] +=
					(double)cell->weight / seconds;
		}
	}
	scan_deinit(&scan);
	idmap_deinit(&wanted);
}

void query_each_cell(const struct query *query,
		     void (*visit)(const struct interval *interval, const struct cell *cell,
				   void *context),
		     void *context)
{
	struct scan scan;

	scan_init(&scan, query);
	array_each(interval, &query->span->intervals) {
		if (!scan_enter(&scan, *interval))
			continue;
		array_each(cell, &(*interval)->cells)
			if (scan_takes_cell(&scan, cell))
				visit(*interval, cell, context);
	}
	scan_deinit(&scan);
}
