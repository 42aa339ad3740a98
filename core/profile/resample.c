#include "core/profile/resample.h"

#include "core/profile/builder.h"

/* A run never mixes cells that differ in this. */
static unsigned class_of(const struct cell *cell)
{
	return (unsigned)cell->event << 9 | (unsigned)cell->flags << 1 | (cell->cpu_seconds < 0);
}

static int compare_cells(const void *left, const void *right, void *context)
{
	const struct interval *interval = context;
	const struct cell *a = left, *b = right;
	const struct frame *a_leaf = &interval->frames.items[cell_leaf(interval, a)];
	const struct frame *b_leaf = &interval->frames.items[cell_leaf(interval, b)];

	if (class_of(a) != class_of(b))
		return COMPARE(class_of(a), class_of(b));
	if (a_leaf->dso != b_leaf->dso)
		return COMPARE(a_leaf->dso, b_leaf->dso);
	return COMPARE(a_leaf->offset, b_leaf->offset) ?: COMPARE(a->thread, b->thread);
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

void interval_resample(struct interval *interval, size_t cells)
{
	struct cell *const all = interval->cells.items;
	uint64_t quantum[INTERVAL_EVENT_LIMIT] = {};
	size_t kept = 0;
	struct cell *run = NULL;

	array_each(cell, &interval->cells)
		quantum[cell->event] += cell->weight;
	for (size_t i = 0; i < interval->events.count; i++)
		quantum[i] = quantum[i] / (cells / interval->events.count + 1) + 1;
	qsort_r(all, interval->cells.count, sizeof(*all), compare_cells, interval);

	for (size_t i = 0; i < interval->cells.count; i++) {
		const struct cell cell = all[i];
		const uint64_t enough = quantum[cell.event];

		if (cell.weight >= enough) {
			all[kept++] = cell;
		} else if (run && run->weight < enough && class_of(run) == class_of(&cell) &&
			   run->samples <= UINT32_MAX - cell.samples) {
			join(run, &cell, hash_mix(interval->end, i));
		} else {
			run = &all[kept++];
			*run = cell;
		}
	}
	interval->cells.count = kept;
}
