#include "core/model/builder.h"

#include "core/base/text.h"

void builder_init(struct builder *builder, uint64_t start)
{
	*builder = (struct builder){ .interval = NEW(struct interval) };
	builder->interval->references = 1;
	builder->interval->start = start;
	builder->interval->memo = NEW(struct interval_memo);
}

void builder_reserve(struct builder *builder, size_t cells)
{
	struct interval *interval = builder->interval;

	array_reserve(&interval->cells, interval->cells.count + cells);
	hash_index_reserve(&builder->cells, interval->cells.count + cells);
	hash_index_reserve(&builder->frames, interval->frames.count + cells);
}

/* A DSO's smallest remains are charged to the interval that brought it. */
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
	hash_index_deinit(&builder->frames);
	hash_index_deinit(&builder->stacks);
	hash_index_deinit(&builder->threads);
	hash_index_deinit(&builder->details);
	hash_index_deinit(&builder->cells);

	interval->end = MAX(end, interval->start);
	interval->topology = topology;
	interval->dso_bytes = new_dso_bytes(interval);
	array_trim(&interval->dsos);
	array_trim(&interval->frames);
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

uint32_t builder_frame(struct builder *builder, struct dso *dso, uint64_t offset, uint32_t tick)
{
	struct interval *interval = builder->interval;
	const uint64_t hash = hash_mix(pair(tick, dso->serial), offset);
	struct hash_probe probe = hash_probe(&builder->frames, hash);
	uint32_t index;

	while (hash_next(&probe, &index)) {
		const struct frame *frame = &interval->frames.items[index];

		if (frame->offset == offset && frame->tick == tick &&
		    interval->dsos.items[frame->dso] == dso)
			return index;
	}
	hash_insert(&builder->frames, hash, interval->frames.count);
	array_push(&interval->frames, (struct frame){ builder_dso(builder, dso), tick, offset });
	array_push(&builder->flat_stacks, NO_INDEX);
	return interval->frames.count - 1;
}

static uint32_t new_stack(struct interval *interval, uint32_t parent, uint32_t frame)
{
	array_push(&interval->stacks, (struct stack){ parent, frame });
	return interval->stacks.count - 1;
}

uint32_t builder_stack(struct builder *builder, uint32_t parent, uint32_t frame)
{
	struct interval *interval = builder->interval;

	if (parent == NO_INDEX) {
		uint32_t *flat = &builder->flat_stacks.items[frame];

		if (*flat == NO_INDEX)
			*flat = new_stack(interval, parent, frame);
		return *flat;
	}

	const uint64_t hash = hash_mix(parent, frame);
	struct hash_probe probe = hash_probe(&builder->stacks, hash);
	uint32_t index;

	while (hash_next(&probe, &index)) {
		const struct stack *stack = &interval->stacks.items[index];

		if (stack->parent == parent && stack->frame == frame)
			return index;
	}
	hash_insert(&builder->stacks, hash, interval->stacks.count);
	return new_stack(interval, parent, frame);
}

/* Of threads whose texts are the interval's own. */
static bool same_thread(const struct thread *a, const struct thread *b)
{
	return a->tid == b->tid && a->pid == b->pid && a->life == b->life && a->uid == b->uid &&
	       a->comm == b->comm && a->process_comm == b->process_comm && a->cgroup == b->cgroup;
}

/* Neighbouring threads mostly share their texts, and comparing is cheaper than hashing. */
static const char *own_text(struct interval *interval, const char *text, const char *likely)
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

	own.comm = own_text(interval, thread->comm, last.comm);
	own.process_comm = own_text(interval, thread->process_comm, last.process_comm);
	own.cgroup = own_text(interval, thread->cgroup, last.cgroup);

	const uint64_t hash = hash_mix(pair(own.tid, own.life), (uintptr_t)own.comm);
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
	       a->image_offset == b->image_offset && a->in_image == b->in_image &&
	       a->level == b->level && a->reason == b->reason && text_equal(a->waker, b->waker);
}

uint32_t builder_detail(struct builder *builder, const struct detail *detail)
{
	struct interval *interval = builder->interval;
	const uint64_t place = hash_mix(pair(detail->dso, detail->pid), detail->offset);
	const uint64_t hash = hash_text(place + detail->reason, detail->waker);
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

static uint32_t cell_kind(const struct cell *cell)
{
	return (uint32_t)(uint16_t)cell->cpu << 16 | (uint32_t)cell->event << 8 | cell->flags;
}

void builder_add(struct builder *builder, const struct cell *cell)
{
	struct interval *interval = builder->interval;
	const uint64_t hash =
		hash_mix(pair(cell->stack, cell->thread), pair(cell->detail, cell_kind(cell)));
	struct hash_probe probe = hash_probe(&builder->cells, hash);
	uint32_t index;

	while (hash_next(&probe, &index)) {
		struct cell *known = &interval->cells.items[index];

		if (known->stack == cell->stack && known->thread == cell->thread &&
		    known->detail == cell->detail && cell_kind(known) == cell_kind(cell) &&
		    (known->cpu_seconds < 0) == (cell->cpu_seconds < 0) &&
		    known->samples <= UINT32_MAX - cell->samples) {
			cell_absorb(known, cell);
			return;
		}
	}
	hash_insert(&builder->cells, hash, interval->cells.count);
	array_push(&interval->cells, *cell);
}
