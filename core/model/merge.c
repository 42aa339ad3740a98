/* Makes one interval of two, and makes one smaller. */
#include "core/model/interval.h"

#include "core/base/clock.h"
#include "core/base/sort.h"
#include "core/model/builder.h"
#include "core/model/stack.h"

#include <assert.h>

/* A run never mixes cells that differ in this. */
static unsigned class_of(const struct cell *cell)
{
	return (unsigned)cell->event << 9 | (unsigned)cell->flags << 1 | (cell->cpu_seconds < 0);
}

struct cell_order {
	uint64_t key, cell;
};

/* A package's offset is a function and a line, and has the function in its high half. */
static uint32_t short_offset(const struct interval *interval, const struct location *location)
{
	return interval->dsos.items[location->dso]->kind == DSO_PACKAGE
		       ? (uint32_t)(location->offset >> 32 << 12 | (location->offset & 0xfff))
		       : (uint32_t)location->offset;
}

/* By class, DSO and offset. A part that overflows its bits only makes the runs less alike. */
static struct cell_order *order_cells(const struct interval *interval)
{
	struct cell_order *order = mem_resize(NULL, interval->cells.count, sizeof(*order));

	for (size_t i = 0; i < interval->cells.count; i++) {
		const struct cell *cell = &interval->cells.items[i];
		const struct location *leaf =
			&interval->locations.items[cell_leaf(interval, cell).location];

		order[i].key = (uint64_t)class_of(cell) << 45 |
			       (uint64_t)(leaf->dso & 0x1fff) << 32 | short_offset(interval, leaf);
		order[i].cell = i;
	}
	sort_by_key(order, interval->cells.count, sizeof(*order));
	return order;
}

static bool can_join(const struct cell *run, const struct cell *cell, uint64_t enough)
{
	return run->weight < enough && class_of(run) == class_of(cell) &&
	       run->samples <= UINT32_MAX - cell->samples;
}

static void join(struct cell *run, const struct cell *cell, uint64_t random)
{
	const uint64_t weight = run->weight + cell->weight;

	if (weight && random % weight < cell->weight) {
		const struct cell earlier = *run;

		*run = *cell;
		cell_absorb(run, &earlier);
	} else {
		cell_absorb(run, cell);
	}
}

/*
 * Gives about that many cells of the interval, to be freed, and sets how many exactly. Heavy ones
 * stay as they are. Light ones are taken in runs, in order of address, and each run's weight goes
 * to one of its members, drawn by weight. So no figure is biased, and a function's is off by about
 * one run at most.
 */
static struct cell *resample(const struct interval *interval, size_t *count)
{
	autofree struct cell_order *order = order_cells(interval);
	uint64_t quantum[INTERVAL_EVENT_LIMIT] = {};
	ARRAY(struct cell) kept = {};
	size_t run = SIZE_MAX;

	array_each(cell, &interval->cells)
		quantum[cell->event] += cell->weight;
	for (size_t i = 0; i < interval->events.count; i++)
		quantum[i] = quantum[i] / (*count / interval->events.count + 1) + 1;

	for (size_t i = 0; i < interval->cells.count; i++) {
		const struct cell *cell = &interval->cells.items[order[i].cell];
		const uint64_t enough = quantum[cell->event];
		const bool light = cell->weight < enough;

		if (light && run < kept.count && can_join(&kept.items[run], cell, enough)) {
			join(&kept.items[run], cell, hash_mix(interval->end, i));
		} else {
			run = light ? kept.count : run;
			array_push(&kept, *cell);
		}
	}
	*count = kept.count;
	return kept.items;
}

struct merge {
	struct builder builder;
	ARRAY(const struct frame *) frames; /* of the new locations, as far as any has one */
};

/* Copies cells into a builder, with only the stacks, threads and DSOs that they need. */
struct cell_copy {
	struct merge *merge;
	struct builder *to;
	const struct interval *from;
	uint32_t *stacks, *threads; /* the new index plus one, or 0 */
	ARRAY(uint32_t) path;
};

/* The frame goes along, since the symbol table that gave it may have been freed. */
static uint32_t copy_location(const struct cell_copy *copy, uint32_t index)
{
	const struct frame *const *known = copy->from->answers->frames;
	const struct frame *frame = known ? known[index] : NULL;
	struct location location = copy->from->locations.items[index];
	struct merge *merge = copy->merge;

	/* All samples of one piece of generated code get one tick, so that their cells merge. */
	if (location.tick && frame && dso_is_generated(interval_dso(copy->from, index)))
		location.tick = frame->kind == FUNCTION_ADDRESS
					? clock_tick(copy->to->interval->start)
					: frame->born;

	const uint32_t copied =
		builder_location(copy->to, interval_dso(copy->from, index), location);

	while (frame && merge->frames.count <= copied)
		array_push(&merge->frames, NULL);
	if (frame)
		merge->frames.items[copied] = frame;
	return copied;
}

static uint32_t copy_stack(struct cell_copy *copy, uint32_t index)
{
	const struct stack *stacks = copy->from->stacks.items;
	uint32_t at = index;

	for (; at != NO_INDEX && !copy->stacks[at]; at = stacks[at].parent)
		array_push(&copy->path, at);

	uint32_t parent = at == NO_INDEX ? NO_INDEX : copy->stacks[at] - 1;

	while (copy->path.count) {
		at = copy->path.items[--copy->path.count];
		parent = builder_stack(copy->to, parent, copy_location(copy, stacks[at].location));
		copy->stacks[at] = parent + 1;
	}
	return parent;
}

static uint32_t copy_thread(const struct cell_copy *copy, uint32_t index)
{
	if (!copy->threads[index])
		copy->threads[index] =
			builder_thread(copy->to, &copy->from->threads.items[index]) + 1;
	return copy->threads[index] - 1;
}

static uint32_t copy_detail(struct cell_copy *copy, uint32_t index)
{
	if (index == NO_INDEX)
		return NO_INDEX;
	struct detail detail = copy->from->details.items[index];

	if (detail.dso != NO_INDEX)
		detail.dso = builder_dso(copy->to, copy->from->dsos.items[detail.dso]);
	if (detail.location != NO_INDEX)
		detail.location = copy_location(copy, detail.location);
	if (detail.reason && detail.waker_stack != NO_INDEX)
		detail.waker_stack = copy_stack(copy, detail.waker_stack);
	return builder_detail(copy->to, &detail);
}

static void copy_cells(struct merge *merge, const struct interval *from, size_t limit,
		       bool is_older)
{
	struct builder *to = &merge->builder;
	const double part = (double)limit / (double)interval_bytes(from);
	/* Locations and threads thin out more slowly than the cells that share them. */
	size_t count =
		part < 1 ? (size_t)(0.7 * part * (double)from->cells.count) : from->cells.count;
	autofree struct cell *resampled = part < 1 ? resample(from, &count) : NULL;
	const struct cell *cells = resampled ?: from->cells.items;
	autofree uint32_t *stacks = mem_alloc(from->stacks.count, sizeof(*stacks));
	autofree uint32_t *threads = mem_alloc(from->threads.count, sizeof(*threads));
	struct cell_copy copy = { merge, to, from, stacks, .threads = threads };
	int events[INTERVAL_EVENT_LIMIT] = {};
	struct cell batch[128];
	size_t batched = 0;

	for (size_t i = 0; i < from->events.count; i++)
		events[i] = builder_add_event(to, &from->events.items[i]);
	builder_reserve(to, count);
	for (size_t i = 0; i < count; i++) {
		struct cell cell = cells[i];

		if (events[cell.event] < 0)
			continue;
		if (is_older && cell.flags & CELL_PENDING)
			cell.flags ^= CELL_PENDING | CELL_CONTINUED;
		cell.event = events[cell.event];
		cell.stack = copy_stack(&copy, cell.stack);
		cell.thread = copy_thread(&copy, cell.thread);
		cell.detail = copy_detail(&copy, cell.detail);
		batch[batched++] = cell;
		if (batched == COUNT_OF(batch)) {
			builder_add_all(to, batch, batched);
			batched = 0;
		}
	}
	builder_add_all(to, batch, batched);
	array_free(&copy.path);
}

struct interval *interval_merge(const struct interval *older, const struct interval *newer,
				size_t limit)
{
	enum {
		BYTES_A_COUNTED_THREAD = 512,
		BYTES_A_SIGNAL_ROW = 4 * sizeof(struct signal_row), /* so they take a quarter */
	};
	const double older_part =
		(double)(older->end - older->start + 1) / (double)(newer->end - older->start + 2);
	const bool fits = interval_bytes(older) + interval_bytes(newer) <= limit;
	const struct counts *const counts[] = { older->counts, newer->counts };
	struct merge merge = {};

	assert(older->start <= newer->start);
	builder_init(&merge.builder, older->start);
	copy_cells(&merge, older, fits ? SIZE_MAX : (size_t)((double)limit * older_part), true);
	copy_cells(&merge, newer, fits ? SIZE_MAX : (size_t)((double)limit * (1 - older_part)),
		   false);

	struct interval *merged = builder_seal(&merge.builder, newer->end, newer->topology);

	merged->wall_offset = newer->wall_offset;
	merged->gaps = older->gaps + newer->gaps + (newer->start - MIN(older->end, newer->start));
	merged->gap = older->gap;
	if (merge.frames.count) {
		while (merge.frames.count < merged->locations.count)
			array_push(&merge.frames, NULL);
		merged->answers->frames = array_trim(&merge.frames);
	}
	merged->counts = counts_merge(counts, COUNT_OF(counts));
	if (merged->counts && limit != SIZE_MAX)
		counts_limit_threads(merged->counts, limit / BYTES_A_COUNTED_THREAD);
	array_each(life, &older->short_lives.entries)
		idmap_put(&merged->short_lives, life->key)->number = life->number;
	array_each(life, &newer->short_lives.entries)
		idmap_put(&merged->short_lives, life->key)->number = life->number;
	signal_table_add_all(&merged->signals, &older->signals);
	signal_table_add_all(&merged->signals, &newer->signals);
	signal_table_limit(&merged->signals, limit / BYTES_A_SIGNAL_ROW + 1);
	return merged;
}
