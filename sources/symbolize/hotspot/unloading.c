#include "sources/symbolize/hotspot/unloading.h"

#include "core/base/clock.h"
#include "core/base/text.h"

enum {
	PERF_DATA_LIMIT = 256 * 1024,
};

/* A JVM that has unloaded a class this often on average may have done so just now. */
#define FREQUENT (10 * SECOND)

/* These two are fixed by version 2 of the format. */
struct perf_prologue {
	uint32_t magic;
	uint8_t byte_order, major_version, minor_version, accessible;
	uint32_t used, overflow;
	uint64_t modified;
	uint32_t first_entry, entry_count;
};

struct perf_entry {
	uint32_t size, name, vector_length, attributes, data;
};

/* The offset of its 64-bit value; or 0. */
static size_t find_counter(const uint8_t *bytes, size_t size, size_t first, const char *name)
{
	struct perf_entry entry;

	for (size_t at = first; at + sizeof(entry) <= size; at += entry.size) {
		memcpy(&entry, bytes + at, sizeof(entry));
		if (entry.size < sizeof(entry) || entry.size > size - at)
			break;

		struct cursor text = cursor_over(bytes + at, entry.size);

		cursor_bytes(&text, entry.name);
		if (entry.data <= entry.size - sizeof(uint64_t) &&
		    text_equal(cursor_text(&text), name))
			return at + entry.data;
	}
	return 0;
}

static bool watch_perf_counter(struct jvm *jvm)
{
	struct jvm_memory *memory = &jvm->memory;
	struct perf_prologue prologue;
	uint64_t start, count, began = 0;

	do {
		start = memory_u64(memory, jvm->structs.perf_data);
		memory_read(memory, start, &prologue, sizeof(prologue));
	} while (memory_fetch(memory));

	const size_t size = MIN(prologue.used, PERF_DATA_LIMIT);
	autofree uint8_t *bytes = mem_resize(NULL, size + 1, 1);

	if (prologue.major_version != 2 ||
	    !memory_read_once(memory, &(struct remote_range){ start, bytes, .size = size }, 1))
		return false;

	const size_t counter =
		find_counter(bytes, size, prologue.first_entry, "java.cls.unloadedClasses");
	const size_t milliseconds =
		find_counter(bytes, size, prologue.first_entry, "sun.rt.createVmBeginTime");

	if (!counter)
		return false;
	memcpy(&count, bytes + counter, sizeof(count));
	if (milliseconds)
		memcpy(&began, bytes + milliseconds, sizeof(began));
	memory->unload_counter = start + counter;
	memory->unloaded = count;
	if (count > (wall_now() - began * MILLISECOND) / FREQUENT)
		memory->last_unloading = clock_now();
	return true;
}

/* With -XX:-UsePerfData. The count of full collections follows that of all in CollectedHeap. */
static void watch_full_collections(struct jvm *jvm)
{
	struct jvm_memory *memory = &jvm->memory;
	uint64_t heap, counter;
	uint32_t count;

	do {
		heap = memory_u64(memory, jvm->structs.java_heap);
		counter = heap + jvm->structs.collections + sizeof(count);
		count = memory_u32(memory, counter);
	} while (memory_fetch(memory));
	if (!heap || memory->unreadable)
		return;
	memory->unload_counter = counter;
	memory->unloaded = count;
	if (count)
		memory->last_unloading = clock_now();
}

void watch_class_unloading(struct jvm *jvm)
{
	if (!jvm->memory.unload_counter && !watch_perf_counter(jvm) && !jvm->memory.unreadable)
		watch_full_collections(jvm);
}
