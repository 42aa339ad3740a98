#include "sources/symbolize/v8/heap.h"

#include "core/base/clock.h"
#include "sources/symbolize/runtime/remote.h"

enum {
	PAGE_LIMIT = 256,
	TYPE_LIMIT = 1024,
	READ_LIMIT = 1 << 15,
	ARRAY_LIMIT = 1 << 20, /* bytes */
	WEAK_TAG = 2,
	/* A process that makes all its frames look new gets no more calls than this. */
	CALL_SPACING = 100000, /* nanoseconds */
	CALL_BURST = 20000,
};

static bool read_ranges(struct v8_heap *heap, struct remote_range *ranges, size_t count)
{
	const uint64_t now = clock_now();
	size_t pages = 0;

	heap->busy_until = MAX(heap->busy_until, now);
	if (heap->busy_until - now > (uint64_t)CALL_BURST * CALL_SPACING)
		return false;
	for (size_t i = 0; i < count; i++)
		pages += ranges[i].size / V8_HEAP_PAGE;
	/* Copying a page, or looking up a range, costs a small part of what a call does. */
	heap->busy_until += CALL_SPACING + (pages + count) * CALL_SPACING / 32;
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
}

bool v8_heap_abandon(struct v8_heap *heap)
{
	heap->reads.count = 0;
	heap->failed = false;
	return false;
}

bool v8_heap_confirm(struct v8_heap *heap)
{
	const size_t count = heap->reads.count;
	autofree struct remote_range *ranges = mem_alloc(count, sizeof(*ranges));
	autofree uint64_t *values = mem_alloc(count, sizeof(*values));

	for (size_t i = 0; i < count; i++)
		ranges[i] = (struct remote_range){ heap->reads.items[i].address, &values[i],
						   .size = heap->reads.items[i].size };

	bool holds = !heap->failed && read_ranges(heap, ranges, count);

	for (size_t i = 0; holds && i < count; i++)
		holds = ranges[i].got == ranges[i].size && values[i] == heap->reads.items[i].value;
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

void v8_heap_prefetch(struct v8_heap *heap, uint64_t address, size_t size)
{
	const uint64_t first = address & -(uint64_t)V8_HEAP_PAGE;
	const size_t pages = MIN((address - first + size - 1) / V8_HEAP_PAGE + 1, PAGE_LIMIT);
	struct remote_range ranges[PAGE_LIMIT];
	size_t count = 0;

	if (heap->pages.entries.count + pages > PAGE_LIMIT)
		v8_heap_flush(heap);
	for (size_t i = 0; i < pages; i++)
		if (!idmap_find(&heap->pages, first + i * V8_HEAP_PAGE))
			ranges[count++] = (struct remote_range){ first + i * V8_HEAP_PAGE,
								 mem_resize(NULL, V8_HEAP_PAGE, 1),
								 .size = V8_HEAP_PAGE };
	if (count)
		read_ranges(heap, ranges, count);
	for (size_t i = 0; i < count; i++) {
		const bool is_read = ranges[i].got == V8_HEAP_PAGE;

		idmap_put(&heap->pages, ranges[i].address)->pointer = is_read ? ranges[i].to : NULL;
		if (!is_read)
			free(ranges[i].to);
	}
}

const uint8_t *v8_heap_page(struct v8_heap *heap, uint64_t address)
{
	const uint64_t page = address & -(uint64_t)V8_HEAP_PAGE;

	if (!idmap_find(&heap->pages, page))
		v8_heap_prefetch(heap, page, 1);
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
