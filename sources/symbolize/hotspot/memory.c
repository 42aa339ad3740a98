#include "sources/symbolize/hotspot/memory.h"

#include "core/base/clock.h"

enum {
	LINE_SIZE = 256,
	LINE_LIMIT = 32768,
	LOWEST_ADDRESS = 4096,
	/* A call costs as much as renewing a line some dozens of times. */
	REGULAR_ROUNDS = 16,
	SWEEP_ROUNDS = 256,
	/* Estimates, in nanoseconds. A JVM may take a fifth of the collector's time for long. */
	CALL_COST = 20000,
	RANGE_COST = 400,
	WORK_SHARE = 5,
};

#define WORK_BURST (WORK_SHARE * SECOND * 2)
/* Code that had a sample this recently may well have had the one at hand. */
#define RECENT_USE SECOND
/* While a JVM cannot be read, as after its exit, what was seen this recently counts as unchanged.
 */
#define GRACE (2 * SECOND)

struct memory_line {
	uint64_t address;
	uint64_t read, queued, used; /* rounds */
	bool is_mapped, is_regular;
	uint8_t bytes[LINE_SIZE];
};

static void sweep(struct jvm_memory *memory, uint64_t rounds_kept)
{
	memory->regular.count = 0;
	for (size_t i = memory->lines.entries.count; i--;) {
		struct memory_line *line = memory->lines.entries.items[i].pointer;

		if (memory->round - line->used > rounds_kept) {
			idmap_remove(&memory->lines, line->address);
			free(line);
		} else if (line->is_regular) {
			array_push(&memory->regular, line);
		}
	}
}

bool memory_advance(struct jvm_memory *memory, uint64_t time)
{
	if (memory->round && time <= memory->round_time)
		return false;

	const uint64_t now = clock_now();

	memory->round++;
	memory->round_time = MAX(now, time);
	memory->unreadable = memory_is_overworked(memory);
	memory->queued.count = 0;
	if (memory->round % SWEEP_ROUNDS == 0)
		sweep(memory, SWEEP_ROUNDS);
	if (memory->lines.entries.count > LINE_LIMIT / 2)
		sweep(memory, 1);
	if (memory->lines.entries.count > LINE_LIMIT / 2)
		sweep(memory, 0);
	return true;
}

void memory_charge(struct jvm_memory *memory, uint64_t nanoseconds)
{
	memory->busy_until = MAX(memory->busy_until, memory->round_time) + WORK_SHARE * nanoseconds;
	memory->unreadable |= memory_is_overworked(memory);
}

bool memory_is_overworked(const struct jvm_memory *memory)
{
	return memory->busy_until > memory->round_time + WORK_BURST;
}

static void enqueue(struct jvm_memory *memory, struct memory_line *line)
{
	if (line->queued == memory->round || memory->unreadable)
		return;
	line->queued = memory->round;
	array_push(&memory->queued, line);
}

static const struct memory_line *use_line(struct jvm_memory *memory, uint64_t address)
{
	static const struct memory_line none;
	struct memory_line *line = idmap_pointer(&memory->lines, address);

	if (!line && (memory->unreadable || memory->lines.entries.count >= LINE_LIMIT)) {
		memory->misses++;
		return &none;
	}
	if (!line) {
		line = idmap_put(&memory->lines, address)->pointer = NEW(struct memory_line);
		line->address = address;
	} else if (!line->is_regular && line->used != memory->round &&
		   memory->round - line->used <= REGULAR_ROUNDS) {
		line->is_regular = true;
		array_push(&memory->regular, line);
	}
	line->used = memory->round;
	if (line->read != memory->round) {
		memory->misses++;
		enqueue(memory, line);
	}
	return line;
}

bool memory_read(struct jvm_memory *memory, uint64_t address, void *to, size_t size)
{
	bool whole = true;

	if (address < LOWEST_ADDRESS || address + size < address) {
		memset(to, 0, size);
		return false;
	}
	for (size_t done = 0; done < size;) {
		const size_t skipped = (address + done) % LINE_SIZE;
		const size_t part = MIN(size - done, LINE_SIZE - skipped);
		const struct memory_line *line = use_line(memory, address + done - skipped);

		memcpy((uint8_t *)to + done, line->bytes + skipped, part);
		whole &= line->is_mapped && line->read == memory->round;
		done += part;
	}
	return whole;
}

void memory_text(struct jvm_memory *memory, uint64_t address, char *to, size_t size)
{
	for (size_t done = 0; done < size;) {
		const size_t part = MIN(size - done, LINE_SIZE - (address + done) % LINE_SIZE);

		memory_read(memory, address + done, to + done, part);
		if (memchr(to + done, '\0', part))
			return;
		done += part;
	}
	to[size - 1] = '\0';
}

static void enqueue_regular(struct jvm_memory *memory)
{
	size_t kept = 0;

	array_each(item, &memory->regular) {
		struct memory_line *line = *item;

		line->is_regular = memory->round - line->used <= REGULAR_ROUNDS;
		if (line->is_regular) {
			enqueue(memory, line);
			memory->regular.items[kept++] = line;
		}
	}
	memory->regular.count = kept;
}

static bool call(struct jvm_memory *memory, struct remote_range *ranges, size_t count)
{
	uint64_t cost = CALL_COST;

	if (memory->unreadable || !remote_read_ranges(memory->process, ranges, count)) {
		memory->unreadable = true;
		return false;
	}
	for (size_t i = 0; i < count; i++)
		cost += RANGE_COST + ranges[i].size;
	memory_charge(memory, cost);
	return true;
}

bool memory_fetch(struct jvm_memory *memory)
{
	if (!memory->queued.count)
		return false;
	if (memory->renewed_round != memory->round)
		enqueue_regular(memory);
	memory->renewed_round = memory->round;

	const size_t count = memory->queued.count;
	struct memory_line **lines = memory->queued.items;
	autofree struct remote_range *ranges = mem_alloc(count + 1, sizeof(*ranges));
	uint32_t unloaded = memory->unloaded;

	memory->queued.count = 0;
	memory->fetches++;
	for (size_t i = 0; i < count; i++)
		ranges[i] = (struct remote_range){ lines[i]->address, lines[i]->bytes,
						   .size = LINE_SIZE };
	/* It comes last, so that it is no older than any line. */
	ranges[count] = (struct remote_range){ memory->unload_counter, &unloaded,
					       .size = sizeof(unloaded) };
	if (!call(memory, ranges, count + !!memory->unload_counter))
		return true;
	if (unloaded != memory->unloaded)
		memory->last_unloading = clock_now();
	memory->unloaded = unloaded;
	for (size_t i = 0; i < count; i++) {
		lines[i]->read = memory->round;
		lines[i]->is_mapped = ranges[i].got == LINE_SIZE;
		if (!lines[i]->is_mapped)
			memset(lines[i]->bytes, 0, LINE_SIZE);
	}
	return true;
}

bool memory_read_once(struct jvm_memory *memory, struct remote_range *ranges, size_t count)
{
	bool whole = call(memory, ranges, count);

	for (size_t i = 0; i < count; i++)
		whole = whole && ranges[i].got == ranges[i].size;
	return whole;
}

void memory_deinit(struct jvm_memory *memory)
{
	array_each(entry, &memory->lines.entries)
		free(entry->pointer);
	idmap_deinit(&memory->lines);
	array_free(&memory->queued);
	array_free(&memory->regular);
}

enum verdict lifetime_judge(struct lifetime *life, struct jvm_memory *memory, uint64_t time,
			    uint64_t misses, bool unchanged)
{
	if (life->ended)
		return VERDICT_REPLACED;
	if (memory->misses != misses) {
		const bool is_calm = time > memory->last_unloading + GRACE;

		return memory->unreadable && is_calm && time < life->seen + GRACE ? VERDICT_VALID
										  : VERDICT_UNKNOWN;
	}
	life->seen = memory->round_time;
	life->ended = !unchanged;
	if (unchanged)
		return VERDICT_VALID;
	if (time >= life->used + RECENT_USE)
		return VERDICT_REPLACED;
	memory->last_unloading = MAX(memory->last_unloading, memory->round_time);
	return VERDICT_UNKNOWN;
}
