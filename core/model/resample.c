#include "core/model/resample.h"

#include "core/base/sort.h"
#include "core/model/builder.h"

/* A run never mixes cells that differ in this. */
static unsigned class_of(const struct cell *cell)
{
	return (unsigned)cell->event << 9 | (unsigned)cell->flags << 1 | (cell->cpu_seconds < 0);
}

struct place {
	uint64_t key, cell;
};

/* By class, DSO and offset. A part that overflows its bits only makes the runs less alike. */
static struct place *order_cells(const struct interval *interval)
{
	struct place *places = mem_resize(NULL, interval->cells.count, sizeof(*places));

	for (size_t i = 0; i < interval->cells.count; i++) {
		const struct cell *cell = &interval->cells.items[i];
		const struct frame *leaf = &interval->frames.items[cell_leaf(interval, cell)];

		places[i].key = (uint64_t)class_of(cell) << 47 |
				(uint64_t)(leaf->dso & 0x7fff) << 32 | (uint32_t)leaf->offset;
		places[i].cell = i;
	}
	sort_by_key(places, interval->cells.count, sizeof(*places));
	return places;
}

static bool has_room(const struct cell *run, const struct cell *cell, uint64_t enough)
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

struct cell *interval_resample(const struct interval *interval, size_t *count)
{
	autofree struct place *places = order_cells(interval);
	uint64_t quantum[INTERVAL_EVENT_LIMIT] = {};
	ARRAY(struct cell) kept = {};
	size_t run = SIZE_MAX;

	array_each(cell, &interval->cells)
		quantum[cell->event] += cell->weight;
	for (size_t i = 0; i < interval->events.count; i++)
		quantum[i] = quantum[i] / (*count / interval->events.count + 1) + 1;

	for (size_t i = 0; i < interval->cells.count; i++) {
		const struct cell *cell = &interval->cells.items[places[i].cell];
		const uint64_t enough = quantum[cell->event];
		const bool light = cell->weight < enough;

		if (light && run < kept.count && has_room(&kept.items[run], cell, enough)) {
			join(&kept.items[run], cell, hash_mix(interval->end, i));
		} else {
			run = light ? kept.count : run;
			array_push(&kept, *cell);
		}
	}
	*count = kept.count;
	return kept.items;
}
