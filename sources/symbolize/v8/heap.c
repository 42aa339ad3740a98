#include "sources/symbolize/v8/heap.h"

#include "core/base/clock.h"
#include "core/base/sort.h"
#include "sources/symbolize/runtime/remote.h"

enum {
	PAGE_LIMIT = 512,
	WANTED_LIMIT = 32,
	OBJECT_SIZE = 128,    /* enough for most */
	MERGE_DISTANCE = 256, /* copying that much costs less than one more range */
	TYPE_LIMIT = 1024,
	READ_LIMIT = 1 << 15,
	ARRAY_LIMIT = 1 << 20, /* bytes */
	WEAK_TAG = 2,
	/* Processes that make all their frames look new get no more calls than this. */
	CALL_SPACING = 100000, /* nanoseconds */
	CALL_BURST = 20000,
};

static bool read_ranges(struct v8_heap *heap, struct remote_range *ranges, size_t count)
{
	const uint64_t now = clock_now();
	size_t pages = 0;

	*heap->busy_until = MAX(*heap->busy_until, now);
	if (*heap->busy_until - now > (uint64_t)CALL_BURST * CALL_SPACING)
		return false;
	for (size_t i = 0; i < count; i++)
		pages += ranges[i].size / V8_HEAP_PAGE;
	/* Copying a page, or looking up a range, costs a small part of what a call does. */
	*heap->busy_until += CALL_SPACING + (pages + count) * CALL_SPACING / 32;
	return remote_read_ranges(heap->process, ranges, count);
}

void v8_heap_flush(struct v8_heap *heap)
{
	if (!heap->pages.entries.count)
		return;
	array_each(entry, &heap->pages.entries)
		free(entry->pointer);
	idmap_deinit(&heap->pages);
}

void v8_heap_deinit(struct v8_heap *heap)
{
	v8_heap_flush(heap);
	idmap_deinit(&heap->types);
	array_free(&heap->reads);
	array_free(&heap->wanted);
}

bool v8_heap_abandon(struct v8_heap *heap)
{
	heap->reads.count = heap->wanted.count = 0;
	heap->failed = false;
	return false;
}

static bool reads_hold(struct v8_heap *heap)
{
	autofree struct remote_range *ranges = mem_alloc(heap->reads.count + 1, sizeof(*ranges));
	autofree uint8_t *bytes =
		mem_resize(NULL, heap->reads.count, MERGE_DISTANCE + sizeof(uint64_t));
	struct remote_range *last = ranges; /* the first stays empty */

	last->to = bytes;
	array_sort_by_key(&heap->reads);
	array_each(read, &heap->reads) {
		if (last == ranges || read->address - last->address > last->size + MERGE_DISTANCE) {
			last[1] = (struct remote_range){ read->address,
							 .to = (uint8_t *)last->to + last->size };
			last++;
		}
		last->size = MAX(last->size, read->address - last->address + read->size);
	}
	if (!read_ranges(heap, ranges + 1, last - ranges))
		return false;

	const struct remote_range *range = ranges + 1;

	array_each(read, &heap->reads) {
		range += read->address - range->address >= range->size;
		if (range->got < range->size ||
		    memcmp((const uint8_t *)range->to + (read->address - range->address),
			   &read->value, read->size) != 0)
			return false;
	}
	return true;
}

bool v8_heap_confirm(struct v8_heap *heap)
{
	const bool holds = !heap->failed && reads_hold(heap);

	v8_heap_abandon(heap);
	if (!holds)
		v8_heap_flush(heap);
	return holds;
}

bool v8_heap_require(struct v8_heap *heap, bool condition)
{
	heap->failed |= !condition;
	return !heap->failed;
}

void v8_heap_expect(struct v8_heap *heap, struct v8_heap_read read)
{
	if (v8_heap_require(heap, heap->reads.count < READ_LIMIT))
		array_push(&heap->reads, read);
}

void v8_heap_want(struct v8_heap *heap, uint64_t address, size_t size)
{
	const uint64_t first = address & -(uint64_t)V8_HEAP_PAGE;

	for (uint64_t at = 0; at < address - first + size && heap->wanted.count < WANTED_LIMIT;
	     at += V8_HEAP_PAGE)
		if (!idmap_find(&heap->pages, first + at))
			array_push(&heap->wanted, first + at);
}

uint64_t v8_want_object(struct v8_heap *heap, uint64_t word)
{
	if (v8_is_object(word))
		v8_heap_want(heap, word, OBJECT_SIZE);
	return word;
}

static void read_wanted(struct v8_heap *heap)
{
	struct remote_range ranges[WANTED_LIMIT + 1];
	size_t count = 0;

	if (heap->pages.entries.count >= PAGE_LIMIT)
		v8_heap_flush(heap);
	if (!heap->pages.entries.count)
		heap->pages_time = clock_now();
	array_each(address, &heap->wanted) {
		struct idmap_entry *entry = idmap_put(&heap->pages, *address);

		if (!entry->pointer) {
			entry->pointer = mem_resize(NULL, V8_HEAP_PAGE, 1);
			ranges[count++] = (struct remote_range){ *address, entry->pointer,
								 .size = V8_HEAP_PAGE };
		}
	}
	heap->wanted.count = 0;
	read_ranges(heap, ranges, count);
	for (size_t i = 0; i < count; i++)
		if (ranges[i].got < V8_HEAP_PAGE)
			free(TAKE(idmap_find(&heap->pages, ranges[i].address)->pointer));
}

const uint8_t *v8_heap_page(struct v8_heap *heap, uint64_t address)
{
	const uint64_t page = address & -(uint64_t)V8_HEAP_PAGE;

	if (!idmap_find(&heap->pages, page)) {
		array_push(&heap->wanted, page);
		read_wanted(heap);
	}
	return idmap_pointer(&heap->pages, page);
}

static bool copy_from_pages(struct v8_heap *heap, uint64_t address, uint8_t *to, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		const size_t skipped = (address + done) % V8_HEAP_PAGE;
		const uint8_t *page = v8_heap_page(heap, address + done);

		if (!page)
			return false;
		part = MIN(size - done, V8_HEAP_PAGE - skipped);
		memcpy(to + done, page + skipped, part);
	}
	return true;
}

void v8_heap_copy(struct v8_heap *heap, uint64_t address, void *to, size_t size)
{
	struct remote_range range = { address, to, .size = size };

	if (!heap->failed)
		heap->failed = size > V8_HEAP_PAGE
				       ? !read_ranges(heap, &range, 1) || range.got < size
				       : !copy_from_pages(heap, address, to, size);
	if (heap->failed && size)
		memset(to, 0, size);
}

static uint64_t read_field(struct v8_heap *heap, uint64_t object, uint64_t offset, size_t size)
{
	struct v8_heap_read read = { object - V8_HEAP_TAG + offset, .size = size };

	v8_heap_require(heap, v8_is_object(object));
	v8_heap_copy(heap, read.address, &read.value, size);
	v8_heap_expect(heap, read);
	return read.value;
}

uint64_t v8_word(struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	return read_field(heap, object, offset, sizeof(uint64_t));
}

uint32_t v8_u32(struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	return read_field(heap, object, offset, sizeof(uint32_t));
}

int32_t v8_smi(struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	const uint64_t word = v8_word(heap, object, offset);

	return v8_heap_require(heap, v8_is_smi(word)) ? (int32_t)(word >> 32) : 0;
}

uint64_t v8_item(struct v8_heap *heap, uint64_t array, uint64_t index)
{
	v8_heap_require(heap, index < (uint32_t)v8_smi(heap, array, V8_ARRAY_LENGTH));
	return v8_word(heap, array, V8_ARRAY_ITEMS + index * sizeof(uint64_t)) &
	       ~(uint64_t)WEAK_TAG;
}

void v8_read_bytes(struct v8_heap *heap, uint64_t array, uint64_t offset, v8_bytes *bytes)
{
	const uint32_t size = v8_smi(heap, array, V8_ARRAY_LENGTH);

	bytes->count = 0;
	if (size && v8_heap_require(heap, size <= ARRAY_LIMIT))
		v8_heap_copy(heap, array - V8_HEAP_TAG + offset, array_extend(bytes, size), size);
}

/* The maps of all that is read here are in V8's read-only space, and last as long as the process.
 */
uint32_t v8_map_type(struct v8_heap *heap, uint64_t map)
{
	const struct idmap_entry *known = idmap_find(&heap->types, map);
	uint16_t type;

	if (known)
		return known->number;
	if (!v8_is_object(map) ||
	    !copy_from_pages(heap, map - V8_HEAP_TAG + V8_MAP_TYPE, (void *)&type, sizeof(type)))
		return V8_NO_TYPE;
	if (heap->types.entries.count == TYPE_LIMIT)
		idmap_deinit(&heap->types);
	return idmap_put(&heap->types, map)->number = type;
}

uint32_t v8_type(struct v8_heap *heap, uint64_t word)
{
	return v8_is_object(word) ? v8_map_type(heap, v8_word(heap, word, 0)) : V8_NO_TYPE;
}
