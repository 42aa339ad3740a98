#include "core/model/builder.h"

#include "core/base/text.h"

#include <assert.h>

void builder_init(struct builder *builder, uint64_t start)
{
	*builder = (struct builder){ .interval = NEW(struct interval) };
	builder->interval->references = 1;
	builder->interval->start = start;
}

void builder_reserve(struct builder *builder, size_t cells)
{
	struct interval *interval = builder->interval;

	array_reserve(&interval->cells, interval->cells.count + cells);
	hash_index_reserve(&builder->cells, interval->cells.count + cells);
	hash_index_reserve(&builder->locations, interval->locations.count + cells);
}

/* What a DSO keeps after its tables are freed is charged to the interval of its first sample. */
static size_t new_dso_bytes(const struct interval *interval)
{
	enum {
		BYTES_A_DSO = 2048
	};
	size_t bytes = 0;

	array_each(dso, &interval->dsos)
		bytes += (*dso)->first_time >= interval->start ? BYTES_A_DSO : 0;
	return bytes;
}

struct interval *builder_seal(struct builder *builder, uint64_t end,
			      const struct topology *topology)
{
	struct interval *interval = TAKE(builder->interval);

	idmap_deinit(&builder->dsos);
	array_free(&builder->flat_stacks);
	hash_index_deinit(&builder->locations);
	hash_index_deinit(&builder->stacks);
	hash_index_deinit(&builder->threads);
	hash_index_deinit(&builder->details);
	hash_index_deinit(&builder->cells);

	interval->end = MAX(end, interval->start);
	interval->topology = topology;
	interval->answers = NEW(struct interval_answers);
	interval->dso_bytes = new_dso_bytes(interval);
	array_trim(&interval->dsos);
	array_trim(&interval->locations);
	array_trim(&interval->stacks);
	array_trim(&interval->threads);
	array_trim(&interval->details);
	array_trim(&interval->cells);
	return interval;
}

static uint64_t pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

uint32_t builder_dso(struct builder *builder, struct dso *dso)
{
	struct interval *interval = builder->interval;
	struct idmap_entry *entry = idmap_put(&builder->dsos, dso->serial);

	if (builder->dsos.entries.count > interval->dsos.count) {
		entry->number = interval->dsos.count;
		array_push(&interval->dsos, dso_hold(dso));
	}
	return entry->number;
}

uint32_t builder_location(struct builder *builder, struct dso *dso, struct location location)
{
	struct interval *interval = builder->interval;
	const uint64_t hash = hash_mix(pair(location.tick, dso->serial), location.offset);
	struct hash_probe probe = hash_probe(&builder->locations, hash);
	uint32_t index;

	while (hash_next(&probe, &index)) {
		const struct location *known = &interval->locations.items[index];

		if (known->offset == location.offset && known->tick == location.tick &&
		    known->is_data == location.is_data && interval->dsos.items[known->dso] == dso)
			return index;
	}
	hash_insert(&builder->locations, hash, interval->locations.count);
	location.dso = builder_dso(builder, dso);
	array_push(&interval->locations, location);
	array_push(&builder->flat_stacks, NO_INDEX);
	return interval->locations.count - 1;
}

static uint32_t new_stack(struct interval *interval, uint32_t parent, uint32_t location)
{
	assert(parent == NO_INDEX || parent < interval->stacks.count);
	array_push(&interval->stacks, (struct stack){ parent, location });
	return interval->stacks.count - 1;
}

uint32_t builder_stack(struct builder *builder, uint32_t parent, uint32_t location)
{
	struct interval *interval = builder->interval;

	if (parent == NO_INDEX) {
		uint32_t *flat = &builder->flat_stacks.items[location];

		if (*flat == NO_INDEX)
			*flat = new_stack(interval, parent, location);
		return *flat;
	}

	const uint64_t hash = hash_mix(parent, location);
	struct hash_probe probe = hash_probe(&builder->stacks, hash);
	uint32_t index;

	while (hash_next(&probe, &index)) {
		const struct stack *stack = &interval->stacks.items[index];

		if (stack->parent == parent && stack->location == location)
			return index;
	}
	hash_insert(&builder->stacks, hash, interval->stacks.count);
	return new_stack(interval, parent, location);
}

/* Both threads' strings are interned in the interval, so pointers can be compared. */
static bool same_thread(const struct thread *a, const struct thread *b)
{
	return a->tid == b->tid && a->pid == b->pid && a->life == b->life && a->uid == b->uid &&
	       a->comm == b->comm && a->process_comm == b->process_comm && a->cgroup == b->cgroup &&
	       a->cmdline == b->cmdline;
}

/* Neighbouring threads mostly share their texts, and comparing is cheaper than hashing. */
static const char *intern_text(struct interval *interval, const char *text, const char *likely)
{
	return text_equal(text, likely) ? likely : stringset_intern(&interval->texts, text);
}

uint32_t builder_thread(struct builder *builder, const struct thread *thread)
{
	struct interval *interval = builder->interval;
	const size_t count = interval->threads.count;
	const struct thread last = count ? interval->threads.items[count - 1] : (struct thread){};
	struct thread own = *thread;
	uint32_t index;

	own.comm = intern_text(interval, thread->comm, last.comm);
	own.process_comm = intern_text(interval, thread->process_comm, last.process_comm);
	own.cgroup = intern_text(interval, thread->cgroup, last.cgroup);
	own.cmdline = intern_text(interval, thread->cmdline, last.cmdline);

	const uint64_t names = hash_mix((uintptr_t)own.comm, (uintptr_t)own.process_comm);
	const uint64_t setting = hash_mix((uintptr_t)own.cgroup, (uintptr_t)own.cmdline);
	const uint64_t ids = hash_mix(pair(own.tid, own.life), pair(own.pid, own.uid));
	const uint64_t hash = hash_mix(names ^ ids, setting);
	struct hash_probe probe = hash_probe(&builder->threads, hash);

	while (hash_next(&probe, &index))
		if (same_thread(&interval->threads.items[index], &own))
			return index;
	hash_insert(&builder->threads, hash, count);
	array_push(&interval->threads, own);
	return count;
}

static bool same_detail(const struct detail *a, const struct detail *b)
{
	return a->offset == b->offset && a->dso == b->dso && a->pid == b->pid &&
	       a->location == b->location && a->level == b->level && a->reason == b->reason &&
	       a->uninterruptible == b->uninterruptible && a->waker_stack == b->waker_stack &&
	       text_equal(a->waker, b->waker);
}

uint32_t builder_detail(struct builder *builder, const struct detail *detail)
{
	struct interval *interval = builder->interval;
	const uint64_t place = hash_mix(pair(detail->dso, detail->pid), detail->offset);
	const uint32_t kind = detail->reason << 8 | (uint8_t)detail->level;
	const uint64_t hash = hash_text(
		hash_mix(place + kind, pair(detail->waker_stack, detail->location)), detail->waker);
	struct hash_probe probe = hash_probe(&builder->details, hash);
	struct detail own = *detail;
	uint32_t index;

	while (hash_next(&probe, &index))
		if (same_detail(&interval->details.items[index], detail))
			return index;
	own.waker = stringset_intern(&interval->texts, detail->waker);
	hash_insert(&builder->details, hash, interval->details.count);
	array_push(&interval->details, own);
	return interval->details.count - 1;
}

int builder_event(struct builder *builder, const struct sampled_event *event)
{
	struct interval *interval = builder->interval;
	const int index = interval_find_event(interval, event);

	if (index >= 0 || interval->events.count == INTERVAL_EVENT_LIMIT)
		return index;
	array_push(&interval->events, (struct interval_event){ .event = event });
	return (int)interval->events.count - 1;
}

int builder_add_event(struct builder *builder, const struct interval_event *entry)
{
	const int index = builder_event(builder, entry->event);

	if (index < 0)
		return index;

	struct interval_event *sum = &builder->interval->events.items[index];

	sum->duration += entry->duration;
	sum->lost += entry->lost;
	sum->throttled += entry->throttled;
	sum->scaled |= entry->scaled;
	return index;
}

static uint32_t cell_kind(const struct cell *cell)
{
	return (uint32_t)cell->cpu << 18 | (uint32_t)cell->event << 8 | cell->flags;
}

/* A full cell leaves the index, or each later one would have to pass it. */
static void absorb_or_replace(struct interval *interval, struct cell *known,
			      const struct cell *cell)
{
	if (known->samples <= UINT32_MAX - cell->samples) {
		cell_absorb(known, cell);
		return;
	}

	const struct cell full = *known;

	*known = *cell;
	array_push(&interval->cells, full);
}

static uint64_t cell_hash(const struct cell *cell)
{
	return hash_mix(pair(cell->stack, cell->thread), pair(cell->detail, cell_kind(cell)));
}

static inline void add_hashed(struct builder *builder, const struct cell *cell, uint64_t hash)
{
	struct interval *interval = builder->interval;
	struct hash_probe probe = hash_probe(&builder->cells, hash);
	uint32_t index;

	while (hash_next(&probe, &index)) {
		struct cell *known = &interval->cells.items[index];

		if (known->stack == cell->stack && known->thread == cell->thread &&
		    known->detail == cell->detail && cell_kind(known) == cell_kind(cell) &&
		    (known->cpu_seconds < 0) == (cell->cpu_seconds < 0)) {
			absorb_or_replace(interval, known, cell);
			return;
		}
	}
	hash_insert(&builder->cells, hash, interval->cells.count);
	array_push(&interval->cells, *cell);
}

void builder_add(struct builder *builder, const struct cell *cell)
{
	add_hashed(builder, cell, cell_hash(cell));
}

/* A batch's slots are fetched from memory together, and then the cells that they point to. */
void builder_add_all(struct builder *builder, const struct cell *cells, size_t count)
{
	uint64_t hashes[32];
	uint32_t index;

	hash_index_reserve(&builder->cells, builder->cells.count + count);
	for (size_t size; (size = MIN(count, COUNT_OF(hashes))); cells += size, count -= size) {
		for (size_t i = 0; i < size; i++)
			hash_prefetch(&builder->cells, hashes[i] = cell_hash(&cells[i]));
		for (size_t i = 0; i < size; i++) {
			struct hash_probe probe = hash_probe(&builder->cells, hashes[i]);

			if (hash_next(&probe, &index))
				__builtin_prefetch(&builder->interval->cells.items[index]);
		}
		for (size_t i = 0; i < size; i++)
			add_hashed(builder, &cells[i], hashes[i]);
	}
}
