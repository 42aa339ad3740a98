#include "core/query/query.h"

#include "core/base/clock.h"
#include "core/base/sort.h"
#include "core/query/keys.h"
#include "core/query/scan.h"

#include <math.h>

enum {
	CACHED_ROWS = 8192 /* that many stay in a core's own cache */
};

struct function_weight {
	uint64_t id, weight;
};

/* A deep stack has few locations, many times over, and the first time is enough. */
struct location_visit {
	const struct cell *cell;
	uint32_t caller; /* the location that called it then, where that matters */
};

/* A stack of the interval at hand, with the cells that are in it or in its callees. */
struct subtree {
	const struct cell *cell; /* one of them; or NULL */
	uint64_t weight;
	uint32_t first_callee, next_sibling; /* plus one */
};

/* Where a location's rows are in a list, which has one for each frame that the scope takes. */
struct location_rows {
	uint32_t first, end; /* plus one */
};

/* A table while it is being filled. */
struct table_builder {
	struct table *table;
	struct scan scan;
	struct hash_index index;	       /* of its rows */
	ARRAY(const struct cell *) last_cells; /* for each row, so that recursion counts once */
	ARRAY(struct location_visit) visits;   /* the last to each of the interval's locations */
	/* One for each of the interval's stacks, if a row goes by its frame alone; else NULL. */
	struct subtree *subtrees;
	ARRAY(uint32_t) depths; /* how often each row is in the stack at hand */
	/* For each stack, the innermost part that is in the relative or is called by it. */
	ARRAY(uint32_t) nearest_calls;
	/* For query.hottest: the weight of each pair of a row and a function. */
	ARRAY(struct function_weight) pairings;
	struct hash_index pairing_index;
	bool is_past_newest; /* so its waits in progress have been counted by a later part */
};

/* A cell whose look-ups have been started, and are finished a few cells later. */
struct pending_cell {
	const struct cell *cell;
	struct frame_ref leaf;
	uint64_t row, pairing;
};

void amount_add(struct amount *amount, const struct cell *cell)
{
	const double seconds =
		cell->flags & CELL_WAIT ? clock_seconds(cell->weight) : cell->cpu_seconds;

	amount_add_amount(amount, (struct amount){ cell->samples, cell->weight,
						   seconds < 0 ? NAN : seconds });
}

void amount_add_amount(struct amount *amount, struct amount other)
{
	amount->samples += other.samples;
	amount->weight += other.weight;
	amount->cpu_seconds += other.cpu_seconds;
}

static inline struct row *row_for(struct table_builder *builder, uint64_t id,
				  const struct cell *cell, struct frame_ref frame)
{
	struct table *table = builder->table;
	struct hash_probe probe = hash_probe(&builder->index, id);
	const enum copy_kind copy = frame_is_inlined(frame) ? COPY_INLINED : COPY_COMPILED;
	uint32_t position;

	while (hash_next(&probe, &position)) {
		if (table->rows.items[position].id == id) {
			table->rows.items[position].copies |= copy;
			return &table->rows.items[position];
		}
	}
	hash_insert(&builder->index, id, table->rows.count);

	struct row *row = array_extend(&table->rows, 1);
	*row = (struct row){ id,
			     .interval = builder->scan.interval,
			     .cell = cell,
			     .groups = builder->scan.groups,
			     .frame = frame,
			     .copies = copy };
	return row;
}

/* The frame's row, unless this cell has been charged to it already. */
static struct row *row_once(struct table_builder *builder, const struct cell *cell,
			    struct frame_ref frame)
{
	struct row *row = row_for(builder, scan_row_id(&builder->scan, cell, frame), cell, frame);
	const size_t position = row - builder->table->rows.items;

	while (builder->last_cells.count <= position)
		array_push(&builder->last_cells, NULL);
	if (builder->last_cells.items[position] == cell)
		return NULL;
	builder->last_cells.items[position] = cell;
	return row;
}

static struct function_weight *pairing_for(struct table_builder *builder, uint64_t id)
{
	struct hash_probe probe = hash_probe(&builder->pairing_index, id);
	uint32_t position;

	while (hash_next(&probe, &position))
		if (builder->pairings.items[position].id == id)
			return &builder->pairings.items[position];
	hash_insert(&builder->pairing_index, id, builder->pairings.count);
	array_push(&builder->pairings, (struct function_weight){ .id = id });
	return &builder->pairings.items[builder->pairings.count - 1];
}

static void track_hottest(struct table_builder *builder, struct row *row,
			  const struct pending_cell *pending)
{
	struct function_weight *pairing = pairing_for(builder, pending->pairing);

	pairing->weight += pending->cell->weight;
	if (pairing->weight > row->hottest_weight) {
		row->hottest_weight = pairing->weight;
		row->hottest_interval = builder->scan.interval;
		row->hottest_location = pending->leaf.location;
	}
}

/* Any waker says more than none, and for a lock the function that released it says most. */
static void track_waker(struct table_builder *builder, struct row *row,
			const struct pending_cell *pending)
{
	const struct row sample = { .interval = builder->scan.interval, .cell = pending->cell };
	const struct detail *detail = row_detail(&sample);
	const bool released = row_was_released(&sample);
	const uint64_t rank = released + (detail && detail->waker);
	struct function_weight *pairing = pairing_for(
		builder, hash_mix(row->id, row_keys_id(&sample, KEY_BIT(released ? KEY_WAKER_CALLER
										 : KEY_WAKER))));

	pairing->weight += pending->cell->weight;
	if ((rank << 62 | pairing->weight) > row->hottest_weight) {
		row->hottest_weight = rank << 62 | pairing->weight;
		row->interval = sample.interval;
		row->cell = sample.cell;
		row->frame = pending->leaf;
	}
}

static void count_waits(const struct table_builder *builder, struct row *row,
			const struct cell *cell)
{
	if (!(cell->flags & (CELL_CONTINUED | (builder->is_past_newest ? CELL_PENDING : 0))))
		row->waits += cell->samples;
	row->longest = MAX(row->longest, cell->longest);
}

static bool is_new_visit(struct table_builder *builder, const struct cell *cell, uint32_t location,
			 uint32_t caller)
{
	struct location_visit *last = &builder->visits.items[location];

	if (last->cell == cell && last->caller == caller)
		return false;
	*last = (struct location_visit){ cell, caller };
	return true;
}

static bool takes_all_frames(const struct scan *scan)
{
	return !scan->filters_frames && !scan->query->scope->hide_kernel &&
	       !scan->query->scope->hide_user;
}

struct subtree_walk {
	struct table_builder *builder;
	struct location_rows *locations;
	ARRAY(uint32_t) rows;
};

static void list_rows(struct subtree_walk *walk, uint32_t location, const struct cell *cell)
{
	struct table_builder *builder = walk->builder;
	struct scan *scan = &builder->scan;
	struct frame_ref frame = scan_innermost(scan, location);

	walk->locations[location].first = walk->rows.count + 1;
	do {
		if (!takes_all_frames(scan) && !scan_takes_frame(scan, frame))
			continue;

		const struct row *row =
			row_for(builder, scan_row_id(scan, cell, frame), cell, frame);

		array_push(&walk->rows, row - builder->table->rows.items);
	} while (frame_step_out(&frame));
	walk->locations[location].end = walk->rows.count + 1;
}

/* Callees come after their callers, so one pass adds them up. Returns the first root, plus one. */
static uint32_t sum_subtrees(struct subtree_walk *walk)
{
	const struct interval *interval = walk->builder->scan.interval;
	struct subtree *subtrees = walk->builder->subtrees, top = {};

	for (uint32_t i = interval->stacks.count; i--;) {
		const struct stack stack = interval->stacks.items[i];
		struct subtree *own = &subtrees[i];
		struct subtree *caller = stack.parent == NO_INDEX ? &top : &subtrees[stack.parent];

		if (!own->cell)
			continue;
		if (!walk->locations[stack.location].first)
			list_rows(walk, stack.location, own->cell);
		caller->cell = own->cell;
		caller->weight += own->weight;
		own->next_sibling = caller->first_callee;
		caller->first_callee = i + 1;
	}
	return top.first_callee;
}

/* A row that recurs is charged at its outermost frame alone. */
static inline void cross_stack(const struct subtree_walk *walk, uint32_t stack, bool enters)
{
	struct table_builder *builder = walk->builder;
	const struct location_rows rows =
		walk->locations[builder->scan.interval->stacks.items[stack].location];

	for (uint32_t i = rows.first; i < rows.end; i++) {
		const uint32_t row = walk->rows.items[i - 1];

		if (!enters)
			builder->depths.items[row]--;
		else if (!builder->depths.items[row]++)
			builder->table->rows.items[row].children_weight +=
				builder->subtrees[stack].weight;
	}
}

/* It costs a step for each stack, where charge_callers costs one for each frame of each cell. */
static void charge_subtrees(struct table_builder *builder)
{
	const struct interval *interval = builder->scan.interval;
	const struct subtree *subtrees = builder->subtrees;
	struct subtree_walk walk = { builder, .locations = mem_alloc(interval->locations.count,
								     sizeof(*walk.locations)) };
	uint32_t next = sum_subtrees(&walk), at = NO_INDEX;

	while (builder->depths.count < builder->table->rows.count)
		array_push(&builder->depths, 0);
	while (next || at != NO_INDEX) {
		if (next) {
			at = next - 1;
			cross_stack(&walk, at, true);
			next = subtrees[at].first_callee;
		} else {
			cross_stack(&walk, at, false);
			next = subtrees[at].next_sibling;
			at = interval->stacks.items[at].parent;
		}
	}
	free(walk.locations);
	array_free(&walk.rows);
}

static void charge_callers(struct table_builder *builder, const struct pending_cell *pending)
{
	const struct cell *cell = pending->cell;
	const bool takes_all = takes_all_frames(&builder->scan);

	if (builder->subtrees && (takes_all || scan_takes_frame(&builder->scan, pending->leaf))) {
		struct subtree *own =
			&builder->subtrees[scan_stack(&builder->scan, cell).next_stack];

		own->cell = cell;
		own->weight += cell->weight;
		return;
	}
	for (struct stack_iter iter = scan_stack(&builder->scan, cell); stack_next(&iter);) {
		if (!is_new_visit(builder, cell, iter.location, NO_INDEX))
			continue;

		struct frame_ref frame = scan_innermost(&builder->scan, iter.location);
		bool is_leaf = iter.location == pending->leaf.location;

		do {
			struct row *row =
				takes_all || is_leaf || scan_takes_frame(&builder->scan, frame)
					? row_once(builder, cell, frame)
					: NULL;

			if (row)
				row->children_weight += cell->weight;
			is_leaf = false;
		} while (frame_step_out(&frame));
	}
}

static void charge_call(struct table_builder *builder, const struct cell *cell,
			struct frame_ref caller, struct frame_ref callee)
{
	const bool callers = builder->table->query.relation == RELATION_CALLERS;
	struct row *row = scan_is_relative(&builder->scan, callers ? callee : caller)
				  ? row_once(builder, cell, callers ? caller : callee)
				  : NULL;

	if (row) {
		amount_add(&row->self, cell);
		row->children_weight += cell->weight;
	}
}

static bool has_relative(struct scan *scan, uint32_t location)
{
	struct frame_ref frame = scan_innermost(scan, location);

	while (!scan_is_relative(scan, frame))
		if (!frame_step_out(&frame))
			return false;
	return true;
}

static uint32_t nearest_call(const struct table_builder *builder, uint32_t stack)
{
	return stack == NO_INDEX ? NO_INDEX : builder->nearest_calls.items[stack];
}

/* So that a cell costs a step for each call of the relative, and not one for each frame. */
static void find_nearest_calls(struct table_builder *builder)
{
	const struct interval *interval = builder->scan.interval;
	const struct stack *stacks = interval->stacks.items;
	autofree bool *is_relative = mem_alloc(interval->locations.count, sizeof(*is_relative));

	for (uint32_t i = 0; i < interval->locations.count; i++)
		is_relative[i] = has_relative(&builder->scan, i);
	builder->nearest_calls.count = 0;

	uint32_t *nearest = array_extend(&builder->nearest_calls, interval->stacks.count);

	for (uint32_t i = 0; i < interval->stacks.count; i++) {
		const uint32_t parent = stacks[i].parent;
		const bool is_call = is_relative[stacks[i].location] ||
				     (parent != NO_INDEX && is_relative[stacks[parent].location]);

		nearest[i] = is_call ? i : parent == NO_INDEX ? NO_INDEX : nearest[parent];
	}
}

static void charge_relatives(struct table_builder *builder, const struct cell *cell)
{
	const struct scan *scan = &builder->scan;
	const struct stack *stacks = scan->interval->stacks.items;

	for (uint32_t at = nearest_call(builder, scan_stack(scan, cell).next_stack); at != NO_INDEX;
	     at = nearest_call(builder, stacks[at].parent)) {
		const uint32_t parent = stacks[at].parent;
		const uint32_t caller = parent == NO_INDEX ? NO_INDEX : stacks[parent].location;

		if (!is_new_visit(builder, cell, stacks[at].location, caller))
			continue;

		struct frame_ref outer = scan_innermost(scan, stacks[at].location);

		for (struct frame_ref inner = outer; frame_step_out(&outer); inner = outer)
			charge_call(builder, cell, outer, inner);
		if (caller != NO_INDEX)
			charge_call(builder, cell, scan_innermost(scan, caller), outer);
	}
}

static void charge_itself(struct table_builder *builder, const struct cell *cell)
{
	const struct stack *stacks = builder->scan.interval->stacks.items;
	const uint32_t leaf = scan_stack(&builder->scan, cell).next_stack;

	for (uint32_t at = nearest_call(builder, leaf); at != NO_INDEX; at = stacks[at].parent) {
		struct frame_ref frame = scan_innermost(&builder->scan, stacks[at].location);
		bool is_leaf = at == leaf;

		do {
			if (scan_is_relative(&builder->scan, frame)) {
				struct row *row = row_for(builder, 0, cell, frame);

				if (is_leaf)
					amount_add(&row->self, cell);
				row->children_weight += cell->weight;
				return;
			}
			is_leaf = false;
		} while (frame_step_out(&frame));
	}
}

static struct pending_cell start_charge(struct table_builder *builder, const struct cell *cell)
{
	const struct interval *interval = builder->scan.interval;
	const struct frame_ref leaf = scan_leaf(&builder->scan, cell);
	const uint64_t row = scan_row_id(&builder->scan, cell, leaf);
	uint64_t pairing = 0;

	hash_prefetch(&builder->index, row);
	if (builder->table->query.hottest) {
		pairing = hash_mix(row, interval->answers->function_ids[leaf.location]);
		hash_prefetch(&builder->pairing_index, pairing);
	}
	return (struct pending_cell){ cell, leaf, row, pairing };
}

/* Its hash slots are in the cache by now, and say which row and pairing to prefetch. */
static void prefetch_row(const struct table_builder *builder, const struct pending_cell *pending)
{
	struct hash_probe probe = hash_probe(&builder->index, pending->row);
	uint32_t position;

	if (hash_next(&probe, &position)) {
		__builtin_prefetch(&builder->table->rows.items[position]);
		__builtin_prefetch(&builder->table->rows.items[position].children_weight);
	}
	probe = hash_probe(&builder->pairing_index, pending->pairing);
	if (hash_next(&probe, &position))
		__builtin_prefetch(&builder->pairings.items[position]);
}

static void charge(struct table_builder *builder, const struct pending_cell *pending)
{
	const struct cell *cell = pending->cell;
	struct table *table = builder->table;

	amount_add(&table->total, cell);
	table->stack_weight += cell->flags & CELL_HAS_STACK ? cell->weight : 0;
	table->cut_weight += cell->flags & CELL_STACK_CUT ? cell->weight : 0;
	if (table->query.relation != RELATION_NONE) {
		(table->query.relation == RELATION_ITSELF ? charge_itself
							  : charge_relatives)(builder, cell);
		return;
	}

	struct row *row = row_for(builder, pending->row, cell, pending->leaf);

	amount_add(&row->self, cell);
	if (table->query.hottest)
		track_hottest(builder, row, pending);
	else if (table->query.usual_waker)
		track_waker(builder, row, pending);
	if (cell->flags & CELL_WAIT)
		count_waits(builder, row, cell);
	/* With no key that depends on the frame, every caller is in this same row. */
	if (table->query.children && builder->scan.frame_keys && cell->flags & CELL_HAS_STACK)
		charge_callers(builder, pending);
	else
		row->children_weight += cell->weight;
}

static void fill_from(struct table_builder *builder, const struct interval *interval)
{
	struct table *table = builder->table;

	if (!scan_enter(&builder->scan, interval))
		return;
	builder->visits.count = 0;
	while ((table->query.children || table->query.relation) &&
	       builder->visits.count < interval->locations.count)
		array_push(&builder->visits, (struct location_visit){});
	if (table->query.relation)
		find_nearest_calls(builder);
	else if (table->query.children && table->query.keys &&
		 table->query.keys == builder->scan.frame_keys)
		builder->subtrees = mem_alloc(interval->stacks.count, sizeof(*builder->subtrees));
	table->seconds += clock_seconds(interval->events.items[builder->scan.event].duration);
	table->lost += interval->events.items[builder->scan.event].lost;
	table->throttled += interval->events.items[builder->scan.event].throttled;
	table->scaled |= interval->events.items[builder->scan.event].scaled;
	for (size_t left = interval->cells.count; left;) {
		const bool is_large = table->rows.count + builder->pairings.count > CACHED_ROWS;
		struct pending_cell batch[32];
		size_t count = 0;

		while (left && count < COUNT_OF(batch)) {
			const struct cell *cell = &interval->cells.items[--left];

			table->taken += cell->event == builder->scan.event ? cell->samples : 0;
			if (scan_takes_cell(&builder->scan, cell))
				batch[count++] = start_charge(builder, cell);
		}
		for (size_t i = 0; is_large && i < count; i++)
			prefetch_row(builder, &batch[i]);
		for (size_t i = 0; i < count; i++)
			charge(builder, &batch[i]);
	}
	if (builder->subtrees)
		charge_subtrees(builder);
	free(TAKE(builder->subtrees));
	builder->is_past_newest = true;
}

/* Growing an index step by step would cost as much as filling it. */
static void reserve_indexes(struct table_builder *builder)
{
	const struct query *query = &builder->table->query;
	size_t locations = 0;

	array_each(interval, &query->span->intervals)
		locations += (*interval)->locations.count;
	if (query->scope->dso || query->scope->function)
		return;
	if (query->hottest)
		hash_index_reserve(&builder->pairing_index, locations);
	if (query->keys & FUNCTION_KEYS && !query->relation)
		hash_index_reserve(&builder->index, locations);
}

enum rank_level {
	BY_SELF,
	BY_CHILDREN,
	BY_ARRIVAL
};

struct row_rank {
	uint64_t key, position;
};

/* Sorts by one key, and each run of equals by the next. */
static void sort_ranks(const struct table *table, struct row_rank *ranks, size_t count,
		       enum rank_level level)
{
	const struct row *rows = table->rows.items;
	const enum rank_level next =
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

/* The heaviest first; then by their children's weight, and last as they came. */
static void rank_rows(struct table *table)
{
	const size_t count = table->rows.count;

	if (!count)
		return;

	autofree struct row_rank *ranks = mem_resize(NULL, count, sizeof(*ranks));

	for (size_t i = 0; i < count; i++)
		ranks[i].position = i;
	sort_ranks(table, ranks, count, BY_SELF);

	autofree struct row *unsorted = TAKE(table->rows.items);

	table->rows.items = mem_resize(NULL, count, sizeof(*table->rows.items));
	table->rows.capacity = count;
	for (size_t i = 0; i < count; i++)
		table->rows.items[i] = unsorted[ranks[i].position];
}

void table_init(struct table *table, const struct query *query)
{
	struct table_builder builder = { .table = table };

	*table = (struct table){ .query = *query };
	scan_init(&builder.scan, query);
	reserve_indexes(&builder);
	/* The newest first, so that a row shows a process by its latest name. */
	for (size_t i = query->span->intervals.count; i--;)
		fill_from(&builder, query->span->intervals.items[i]);
	table->has_cpu_time = query->event && query->event->unit != WEIGHT_COUNT &&
			      !isnan(table->total.cpu_seconds);
	hash_index_deinit(&builder.index);
	rank_rows(table);
	if (query->signals)
		span_signals(query->span, &table->signals);
	table->groups = TAKE(builder.scan.groups);
	scan_deinit(&builder.scan);
	array_free(&builder.last_cells);
	array_free(&builder.visits);
	array_free(&builder.depths);
	array_free(&builder.nearest_calls);
	array_free(&builder.pairings);
	hash_index_deinit(&builder.pairing_index);
}

bool query_follows_from_functions(const struct query *query)
{
	return !query->children && !query->relation && !query_sees_inlined(query) &&
	       (query->keys == KEY_BIT(KEY_DSO) ||
		(query_is_by_function(query) && !query->hottest));
}

/* A DSO's first function is its hottest. */
static void sum_dsos(struct table *table, const struct table *functions)
{
	struct idmap positions = {};

	array_each(function, &functions->rows) {
		const struct dso *dso = interval_dso(function->interval, function->frame.location);
		struct idmap_entry *position = idmap_put(&positions, dso->serial);

		if (positions.entries.count > table->rows.count) {
			struct row row = *function;

			row.id = scan_dso_id(dso);
			row.hottest_interval = function->interval;
			row.hottest_location = function->frame.location;
			row.hottest_weight = function->self.weight;
			position->number = table->rows.count;
			array_push(&table->rows, row);
			continue;
		}

		struct row *row = &table->rows.items[position->number];

		amount_add_amount(&row->self, function->self);
		row->waits += function->waits;
		row->longest = MAX(row->longest, function->longest);
		row->children_weight = row->self.weight;
	}
	idmap_deinit(&positions);
	rank_rows(table);
}

void table_derive(struct table *table, const struct query *query, const struct table *functions)
{
	*table = *functions;
	table->query = *query;
	table->groups = NULL;
	table->signals = (struct signal_table){};
	table->rows.capacity = 0;
	if (query->keys == KEY_BIT(KEY_DSO)) {
		memset(&table->rows, 0, sizeof(table->rows));
		sum_dsos(table, functions);
	}
}

void table_deinit(struct table *table)
{
	if (table->rows.capacity)
		free(table->rows.items);
	memset(&table->rows, 0, sizeof(table->rows));
	scan_groups_destroy(TAKE(table->groups));
	signal_table_deinit(&table->signals);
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
		array_each(cell, &(*interval)->cells) {
			if (!scan_takes_cell(&scan, cell))
				continue;

			struct cell shown = *cell;

			shown.stack = scan_stack(&scan, cell).next_stack;
			visit(*interval, &shown, context);
		}
	}
	scan_deinit(&scan);
}
