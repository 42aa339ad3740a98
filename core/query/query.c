#include "core/query/query.h"

#include "core/base/clock.h"
#include "core/base/sort.h"
#include "core/query/scan.h"

#include <math.h>

struct pairing {
	uint64_t id, weight;
};

/* A table while it is being filled. */
struct filling {
	struct table *table;
	struct scan scan;
	ARRAY(const struct cell *) last_cells; /* for each row, so that recursion counts once */
	/* For the hottest: each function's weight in each row. */
	ARRAY(struct pairing) pairings;
	struct hash_index pairing_index;
};

/* A cell whose look-ups have been started, and are finished a few cells later. */
struct pending {
	const struct cell *cell;
	uint32_t leaf;
	uint64_t row, pairing;
};

void amount_add(struct amount *amount, const struct cell *cell)
{
	amount->samples += cell->samples;
	amount->weight += cell->weight;
	amount->cpu_seconds += cell->cpu_seconds < 0 ? NAN : cell->cpu_seconds;
}

static inline struct row *find_row(const struct table *table, uint64_t id)
{
	struct hash_probe probe = hash_probe(&table->index, id);
	uint32_t position;

	while (hash_next(&probe, &position))
		if (table->rows.items[position].id == id)
			return &table->rows.items[position];
	return NULL;
}

const struct row *table_find(const struct table *table, uint64_t id)
{
	return find_row(table, id);
}

static inline struct row *row_for(struct filling *filling, uint64_t id, const struct cell *cell,
				  uint32_t frame)
{
	struct table *table = filling->table;
	struct row *row = find_row(table, id);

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
	struct row *row = row_for(filling, scan_row_id(&filling->scan, cell, frame), cell, frame);
	const size_t position = row - filling->table->rows.items;

	while (filling->last_cells.count <= position)
		array_push(&filling->last_cells, NULL);
	if (filling->last_cells.items[position] == cell)
		return NULL;
	filling->last_cells.items[position] = cell;
	return row;
}

static struct pairing *pairing_for(struct filling *filling, uint64_t id)
{
	struct hash_probe probe = hash_probe(&filling->pairing_index, id);
	uint32_t position;

	while (hash_next(&probe, &position))
		if (filling->pairings.items[position].id == id)
			return &filling->pairings.items[position];
	hash_insert(&filling->pairing_index, id, filling->pairings.count);
	array_push(&filling->pairings, (struct pairing){ .id = id });
	return &filling->pairings.items[filling->pairings.count - 1];
}

static void track_hottest(struct filling *filling, struct row *row, const struct pending *pending)
{
	struct pairing *pairing = pairing_for(filling, pending->pairing);

	pairing->weight += pending->cell->weight;
	if (pairing->weight > row->hottest_weight) {
		row->hottest_weight = pairing->weight;
		row->hottest_interval = filling->scan.interval;
		row->hottest_frame = pending->leaf;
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

static struct pending start_charge(const struct filling *filling, const struct cell *cell)
{
	const struct interval *interval = filling->scan.interval;
	struct pending pending = { cell, .leaf = cell_leaf(interval, cell) };

	pending.row = scan_row_id(&filling->scan, cell, pending.leaf);
	hash_prefetch(&filling->table->index, pending.row);
	if (filling->table->query.hottest) {
		pending.pairing = hash_mix(pending.row, frame_function_id(interval, pending.leaf));
		hash_prefetch(&filling->pairing_index, pending.pairing);
	}
	return pending;
}

static void charge(struct filling *filling, const struct pending *pending)
{
	const struct cell *cell = pending->cell;
	struct table *table = filling->table;

	amount_add(&table->total, cell);
	table->stack_weight += cell->flags & CELL_HAS_STACK ? cell->weight : 0;
	table->cut_weight += cell->flags & CELL_STACK_CUT ? cell->weight : 0;
	if (table->query.relation != RELATION_NONE) {
		charge_relatives(filling, cell);
		return;
	}

	struct row *row = row_for(filling, pending->row, cell, pending->leaf);

	amount_add(&row->self, cell);
	if (table->query.hottest)
		track_hottest(filling, row, pending);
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
	table->seconds += clock_seconds(interval->events.items[filling->scan.event].duration);
	table->lost += interval->events.items[filling->scan.event].lost;
	table->throttled += interval->events.items[filling->scan.event].throttled;
	for (size_t left = interval->cells.count; left;) {
		struct pending batch[32];
		size_t count = 0;

		while (left && count < COUNT_OF(batch)) {
			const struct cell *cell = &interval->cells.items[--left];

			table->taken += cell->event == filling->scan.event ? cell->samples : 0;
			if (scan_takes_cell(&filling->scan, cell))
				batch[count++] = start_charge(filling, cell);
		}
		for (size_t i = 0; i < count; i++)
			charge(filling, &batch[i]);
	}
}

/* Growing an index step by step would cost as much as filling it. */
static void make_room(struct filling *filling)
{
	const struct query *query = &filling->table->query;
	size_t frames = 0;

	array_each(interval, &query->span->intervals)
		frames += (*interval)->frames.count;
	if (query->scope->dso || query->scope->function)
		return;
	if (query->hottest)
		hash_index_reserve(&filling->pairing_index, frames);
	if (query->keys & KEY_BIT(KEY_SYMBOL))
		hash_index_reserve(&filling->table->index, frames);
}

struct rank {
	uint64_t key, position;
};

/* Sorts by the first key, and each run of equals by the next. The position settles the rest. */
static void rank_rows(const struct row *rows, struct rank *ranks, size_t count, int level)
{
	for (size_t i = 0; i < count; i++) {
		const struct row *row = &rows[ranks[i].position];

		ranks[i].key = level == 0   ? ~row->self.weight
			       : level == 1 ? ~row->children_weight
					    : ranks[i].position;
	}
	sort_by_key(ranks, count, sizeof(*ranks));
	for (size_t first = 0, end; level < 2 && first < count; first = end) {
		for (end = first + 1; end < count && ranks[end].key == ranks[first].key;)
			end++;
		if (end - first > 1)
			rank_rows(rows, ranks + first, end - first, level + 1);
	}
}

static void sort_rows(struct table *table)
{
	const size_t count = table->rows.count;
	autofree struct rank *ranks = mem_resize(NULL, count, sizeof(*ranks));
	autofree uint32_t *moved = mem_resize(NULL, count, sizeof(*moved));
	autofree struct row *unsorted = TAKE(table->rows.items);

	for (size_t i = 0; i < count; i++)
		ranks[i].position = i;
	rank_rows(unsorted, ranks, count, 0);
	table->rows.items = mem_resize(NULL, count, sizeof(*table->rows.items));
	table->rows.capacity = count;
	for (uint32_t i = 0; i < count; i++) {
		table->rows.items[i] = unsorted[ranks[i].position];
		moved[ranks[i].position] = i;
	}
	hash_index_renumber(&table->index, moved);
}

void table_init(struct table *table, const struct query *query)
{
	struct filling filling = { .table = table };

	*table = (struct table){ .query = *query };
	scan_init(&filling.scan, query);
	make_room(&filling);
	/* The newest first, so that a row shows a process by its latest name. */
	for (size_t i = query->span->intervals.count; i--;)
		fill_from(&filling, query->span->intervals.items[i]);
	table->has_cpu_time = query->event && query->event->unit != WEIGHT_COUNT &&
			      !isnan(table->total.cpu_seconds);
	sort_rows(table);
	table->groups = TAKE(filling.scan.groups);
	scan_deinit(&filling.scan);
	array_free(&filling.last_cells);
	array_free(&filling.pairings);
	hash_index_deinit(&filling.pairing_index);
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
	/* Few cells are of a wanted row, and this says so with no search. */
	bool maybe_wanted[1 << 14] = {};
	struct idmap wanted = {};
	struct scan scan;

	for (size_t i = 0; i < count * intervals; i++)
		trends[i] = 0;
	for (size_t i = 0; i < count; i++) {
		idmap_put(&wanted, ids[i])->number = i;
		maybe_wanted[ids[i] % COUNT_OF(maybe_wanted)] = true;
	}
	scan_init(&scan, query);
	for (size_t j = 0; count && j < intervals; j++) {
		const struct interval *interval = query->span->intervals.items[j];

		if (!scan_enter(&scan, interval))
			continue;

		const double seconds =
			clock_seconds(MAX(interval->events.items[scan.event].duration, 1));

		array_each(cell, &interval->cells) {
			if (!scan_takes_cell(&scan, cell))
				continue;
			const uint64_t id = scan_row_id(&scan, cell, cell_leaf(interval, cell));
			const struct idmap_entry *row = maybe_wanted[id % COUNT_OF(maybe_wanted)]
								? idmap_find(&wanted, id)
								: NULL;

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
