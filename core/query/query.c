#include "core/query/query.h"

#include "core/base/clock.h"
#include "core/query/ranking.h"
#include "core/query/scan.h"

#include <math.h>

enum {
	CACHED_ROWS = 8192 /* that many stay in a core's own cache */
};

struct pairing {
	uint64_t id, weight;
};

/* A table while it is being filled. */
struct filling {
	struct table *table;
	struct scan scan;
	struct hash_index index;	       /* of its rows */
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

static inline struct row *row_for(struct filling *filling, uint64_t id, const struct cell *cell,
				  uint32_t frame)
{
	struct table *table = filling->table;
	struct hash_probe probe = hash_probe(&filling->index, id);
	uint32_t position;

	while (hash_next(&probe, &position))
		if (table->rows.items[position].id == id)
			return &table->rows.items[position];
	hash_insert(&filling->index, id, table->rows.count);

	struct row *row = array_extend(&table->rows, 1);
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

		if (scan_is_relative(&filling->scan, callers ? callee : caller))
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
	hash_prefetch(&filling->index, pending.row);
	if (filling->table->query.hottest) {
		pending.pairing = hash_mix(pending.row, frame_function_id(interval, pending.leaf));
		hash_prefetch(&filling->pairing_index, pending.pairing);
	}
	return pending;
}

/* By now its slots have come, and tell which row and pairing to fetch. */
static void fetch_ahead(const struct filling *filling, const struct pending *pending)
{
	struct hash_probe probe = hash_probe(&filling->index, pending->row);
	uint32_t position;

	if (hash_next(&probe, &position)) {
		__builtin_prefetch(&filling->table->rows.items[position]);
		__builtin_prefetch(&filling->table->rows.items[position].children_weight);
	}
	probe = hash_probe(&filling->pairing_index, pending->pairing);
	if (hash_next(&probe, &position))
		__builtin_prefetch(&filling->pairings.items[position]);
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
		const bool is_large = table->rows.count + filling->pairings.count > CACHED_ROWS;
		struct pending batch[32];
		size_t count = 0;

		while (left && count < COUNT_OF(batch)) {
			const struct cell *cell = &interval->cells.items[--left];

			table->taken += cell->event == filling->scan.event ? cell->samples : 0;
			if (scan_takes_cell(&filling->scan, cell))
				batch[count++] = start_charge(filling, cell);
		}
		for (size_t i = 0; is_large && i < count; i++)
			fetch_ahead(filling, &batch[i]);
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
		hash_index_reserve(&filling->index, frames);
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
	hash_index_deinit(&filling.index);
	rank_rows(table);
	table->groups = TAKE(filling.scan.groups);
	scan_deinit(&filling.scan);
	array_free(&filling.last_cells);
	array_free(&filling.pairings);
	hash_index_deinit(&filling.pairing_index);
}

void table_deinit(struct table *table)
{
	if (table->rows.capacity)
		free(table->rows.items);
	memset(&table->rows, 0, sizeof(table->rows));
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
