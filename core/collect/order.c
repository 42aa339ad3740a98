#include "core/collect/order.h"

#include "core/model/user_state.h"

#include <assert.h>

enum {
	CHUNK_BYTES = 64 * 1024
};

/* Records are copied into chunks, and a chunk goes when its last record does. */
struct chunk {
	size_t size, used, records;
	_Alignas(uint64_t) char bytes[];
};

struct held_record {
	struct chunk *chunk;
	struct record record; /* what it points to follows it */
};

static void retire(struct order *order, struct chunk *chunk)
{
	if (!chunk || chunk->records || chunk == order->filling)
		return;
	order->bytes -= chunk->size;
	free(order->spare);
	order->spare = chunk;
}

static struct held_record *allocate(struct order *order, size_t size)
{
	struct chunk *chunk = order->filling;

	if (!chunk || chunk->size - chunk->used < size) {
		struct chunk *full = chunk;

		if (order->spare && order->spare->size >= size) {
			chunk = TAKE(order->spare);
		} else {
			const size_t capacity = MAX(4 * size, CHUNK_BYTES);

			chunk = mem_resize(NULL, 1, sizeof(*chunk) + capacity);
			chunk->size = capacity;
		}
		chunk->used = chunk->records = 0;
		order->bytes += chunk->size;
		order->filling = chunk;
		retire(order, full);
	}

	struct held_record *held = (struct held_record *)(chunk->bytes + chunk->used);

	chunk->used += size;
	chunk->records++;
	held->chunk = chunk;
	return held;
}

/* Where the record keeps its one piece of text, if its kind has any. */
static const char **text_of(struct record *record)
{
	switch (record->kind) {
	case RECORD_SAMPLE:
		return &record->sample.waker;
	case RECORD_MMAP:
		return &record->map.path;
	case RECORD_COMM:
	case RECORD_EXEC:
		return &record->name;
	case RECORD_OWNER:
		return &record->owner.cgroup;
	default:
		return NULL;
	}
}

static void *append(char **end, const void *bytes, size_t size)
{
	void *copy = *end;

	*end += word_aligned(size);
	return size ? memcpy(copy, bytes, size) : NULL;
}

static struct held_record *hold(struct order *order, const struct record *record)
{
	const struct record_sample *sample = record->kind == RECORD_SAMPLE ? &record->sample : NULL;
	const struct user_state *user = sample ? sample->user : NULL;
	const char *const *text = text_of((struct record *)record);
	const size_t text_size = text && *text ? strlen(*text) + 1 : 0;
	const size_t callchain_size =
		sample ? ((size_t)sample->kernel_depth + sample->user_depth) * sizeof(uint64_t) : 0;
	const size_t user_size = user ? user_state_size(user) : 0;
	const struct user_state *waking = sample ? sample->waking.user : NULL;
	const size_t waking_size = waking ? user_state_size(waking) : 0;
	struct held_record *held =
		allocate(order, sizeof(*held) + word_aligned(text_size) + callchain_size +
					user_size + waking_size);
	char *end = (char *)(held + 1);

	held->record = *record;
	if (text_size)
		*text_of(&held->record) = append(&end, *text, text_size);
	if (callchain_size)
		held->record.sample.callchain = append(&end, sample->callchain, callchain_size);
	if (user)
		held->record.sample.user = user_state_copy(end, user);
	if (waking)
		held->record.sample.waking.user = user_state_copy(end + user_size, waking);
	return held;
}

static uint64_t waiting_key(enum record_kind kind, int id)
{
	return (uint64_t)kind << 32 | (uint32_t)id;
}

/* 0 for the records that order_has_queued is never asked about. */
static uint64_t key_of(const struct record *record)
{
	if (record->kind == RECORD_MMAP && !(record->map.flags & MAPPING_EXEC))
		return waiting_key(RECORD_MMAP, record->pid);
	if (record->kind == RECORD_EXEC || record->kind == RECORD_EXIT)
		return waiting_key(record->kind, record->tid);
	return 0;
}

static void put(struct record_sink *sink, const struct record *record)
{
	struct order *order = CONTAINER_OF(sink, struct order, sink);
	const size_t count = order->entries.count;
	const uint64_t key = key_of(record);

	if (!order->unsorted && count && order->entries.items[count - 1].time > record->time) {
		order->unsorted = true;
		order->oldest = order->entries.items[order->next].time;
	}
	order->oldest = MIN(order->oldest, record->time);
	if (key)
		idmap_put(&order->waiting, key)->number++;
	array_push(&order->entries, (struct order_entry){ record->time, hold(order, record) });
}

static size_t run_end(const struct order_entry *entries, size_t at, size_t count)
{
	if (at == count)
		return at;
	for (at++; at < count && entries[at - 1].time <= entries[at].time;)
		at++;
	return at;
}

/* Merges neighbouring runs, and returns how many are left. */
static size_t merge_runs(const struct order_entry *from, struct order_entry *to, size_t count)
{
	size_t runs = 0;

	for (size_t left = 0; left < count; runs++) {
		const size_t middle = run_end(from, left, count),
			     end = run_end(from, middle, count);
		size_t right = middle;

		while (left < middle && right < end) {
			const bool take_right = from[right].time < from[left].time;

			*to++ = from[take_right ? right : left];
			right += take_right;
			left += !take_right;
		}
		to = mempcpy(to, &from[left], (middle - left) * sizeof(*to));
		to = mempcpy(to, &from[right], (end - right) * sizeof(*to));
		left = end;
	}
	return runs;
}

/* Each ring is one sorted run already, which a general sort would not exploit. */
static void sort(struct order *order)
{
	struct order_entry *scratch = mem_resize(NULL, order->entries.capacity, sizeof(*scratch));
	size_t runs;

	array_remove(&order->entries, 0, order->next);
	order->next = 0;
	do {
		struct order_entry *merged = scratch;

		runs = merge_runs(order->entries.items, merged, order->entries.count);
		scratch = order->entries.items;
		order->entries.items = merged;
	} while (runs > 1);
	free(scratch);
	order->unsorted = false;
}

const struct record *order_peek(struct order *order, uint64_t horizon)
{
	if (order->unsorted && order->oldest > horizon)
		return NULL;
	if (order->unsorted)
		sort(order);
	if (order->next == order->entries.count || order->entries.items[order->next].time > horizon)
		return NULL;
	return &order->entries.items[order->next].held->record;
}

const struct record *order_upcoming(const struct order *order)
{
	enum {
		SOON = 6,
		LATER = 2 * SOON
	};

	if (order->next + LATER >= order->entries.count)
		return NULL;

	const char *later = (const char *)order->entries.items[order->next + LATER].held;

	__builtin_prefetch(later);
	__builtin_prefetch(later + sizeof(struct held_record) / 2);
	__builtin_prefetch(later + sizeof(struct held_record) - 1);
	return &order->entries.items[order->next + SOON].held->record;
}

void order_pop(struct order *order)
{
	assert(order->next < order->entries.count);

	const struct held_record *held = order->entries.items[order->next++].held;
	struct chunk *chunk = held->chunk;
	const uint64_t key = key_of(&held->record);

	if (key && !--idmap_put(&order->waiting, key)->number)
		idmap_remove(&order->waiting, key);
	if (!--chunk->records) {
		chunk->used = 0;
		retire(order, chunk);
	}
	if (order->next * 2 >= order->entries.count) {
		array_remove(&order->entries, 0, order->next);
		order->next = 0;
	}
}

bool order_has_queued(const struct order *order, enum record_kind kind, int id)
{
	return idmap_find(&order->waiting, waiting_key(kind, id));
}

const struct record *order_queued(const struct order *order, size_t index)
{
	index += order->next;
	return index < order->entries.count ? &order->entries.items[index].held->record : NULL;
}

void order_init(struct order *order)
{
	*order = (struct order){ .sink.put = put };
}

void order_deinit(struct order *order)
{
	while (order->next < order->entries.count)
		order_pop(order);
	array_free(&order->entries);
	idmap_deinit(&order->waiting);
	free(order->filling);
	free(order->spare);
}
