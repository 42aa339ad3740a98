#include "core/model/merge.h"

#include "core/base/clock.h"
#include "core/model/builder.h"
#include "core/model/resample.h"

/* Copies cells into a builder, with only the stacks, threads and DSOs that they need. */
struct copy {
	struct builder *to;
	const struct interval *from;
	bool consult_symbols;
	uint32_t *stacks, *threads; /* the new index plus one, or 0 */
	ARRAY(uint32_t) path;
};

static uint32_t copy_frame(const struct copy *copy, uint32_t index)
{
	const struct frame *frame = &copy->from->frames.items[index];
	struct dso *dso = copy->from->dsos.items[frame->dso];
	uint32_t tick = frame->tick;
	struct symbol symbol;

	if (tick && copy->consult_symbols && dso->main.symbols) {
		const bool named =
			symtab_find(dso->main.symbols->functions, frame->offset, tick, &symbol);

		tick = named ? symbol.born : clock_tick(copy->to->interval->start);
	}
	return builder_frame(copy->to, dso, frame->offset, tick);
}

static uint32_t copy_stack(struct copy *copy, uint32_t index)
{
	const struct stack *stacks = copy->from->stacks.items;
	uint32_t at = index;

	for (; at != NO_INDEX && !copy->stacks[at]; at = stacks[at].parent)
		array_push(&copy->path, at);

	uint32_t parent = at == NO_INDEX ? NO_INDEX : copy->stacks[at] - 1;

	while (copy->path.count) {
		at = copy->path.items[--copy->path.count];
		parent = builder_stack(copy->to, parent, copy_frame(copy, stacks[at].frame));
		copy->stacks[at] = parent + 1;
	}
	return parent;
}

static uint32_t copy_thread(const struct copy *copy, uint32_t index)
{
	if (!copy->threads[index])
		copy->threads[index] =
			builder_thread(copy->to, &copy->from->threads.items[index]) + 1;
	return copy->threads[index] - 1;
}

static uint32_t copy_detail(const struct copy *copy, uint32_t index)
{
	if (index == NO_INDEX)
		return NO_INDEX;
	struct detail detail = copy->from->details.items[index];

	if (detail.dso != NO_INDEX)
		detail.dso = builder_dso(copy->to, copy->from->dsos.items[detail.dso]);
	return builder_detail(copy->to, &detail);
}

static void copy_cells(struct builder *to, const struct interval *from, size_t limit,
		       bool consult_symbols)
{
	const double part = (double)limit / (double)interval_bytes(from);
	/* Frames and threads thin out more slowly than the cells that share them. */
	size_t count =
		part < 1 ? (size_t)(0.7 * part * (double)from->cells.count) : from->cells.count;
	autofree struct cell *resampled = part < 1 ? interval_resample(from, &count) : NULL;
	const struct cell *cells = resampled ?: from->cells.items;
	autofree uint32_t *stacks = mem_alloc(from->stacks.count, sizeof(*stacks));
	autofree uint32_t *threads = mem_alloc(from->threads.count, sizeof(*threads));
	struct copy copy = { to, from, consult_symbols, stacks, .threads = threads };
	int events[INTERVAL_EVENT_LIMIT] = {};

	for (size_t i = 0; i < from->events.count; i++) {
		const struct interval_event *entry = &from->events.items[i];

		events[i] = builder_event(to, entry->event);
		if (events[i] < 0)
			continue;

		struct interval_event *sum = &to->interval->events.items[events[i]];

		sum->duration += entry->duration;
		sum->lost += entry->lost;
		sum->throttled += entry->throttled;
	}
	builder_reserve(to, count);
	for (size_t i = 0; i < count; i++) {
		struct cell cell = cells[i];

		if (events[cell.event] < 0)
			continue;
		cell.event = events[cell.event];
		cell.stack = copy_stack(&copy, cell.stack);
		cell.thread = copy_thread(&copy, cell.thread);
		cell.detail = copy_detail(&copy, cell.detail);
		builder_add(to, &cell);
	}
	array_free(&copy.path);
}

struct interval *interval_merge(const struct interval *older, const struct interval *newer,
				size_t limit, bool consult_symbols)
{
	enum {
		BYTES_A_COUNTED_THREAD = 512
	};
	const double older_part =
		(double)(older->end - older->start + 1) / (double)(newer->end - older->start + 2);
	const bool fits = interval_bytes(older) + interval_bytes(newer) <= limit;
	const struct counts *const counts[] = { older->counts, newer->counts };
	struct builder builder;

	builder_init(&builder, older->start);
	copy_cells(&builder, older, fits ? SIZE_MAX : (size_t)((double)limit * older_part),
		   consult_symbols);
	copy_cells(&builder, newer, fits ? SIZE_MAX : (size_t)((double)limit * (1 - older_part)),
		   consult_symbols);

	struct interval *merged = builder_seal(&builder, newer->end, newer->topology);

	merged->counts = counts_merge(counts, COUNT_OF(counts));
	if (merged->counts && limit != SIZE_MAX)
		counts_limit_threads(merged->counts, limit / BYTES_A_COUNTED_THREAD);
	return merged;
}
