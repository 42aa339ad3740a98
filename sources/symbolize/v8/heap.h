/*
 * Reads objects from a heap that is changing. Each read is noted, and v8_heap_confirm repeats them
 * all at once. If none has changed, the pointers that were followed held at one and the same time.
 *
 * A read that fails gives zeros and makes the confirmation fail, so a reader checks only that.
 */
#pragma once

#include "core/base/idmap.h"
#include "sources/symbolize/runtime/class.h"
#include "sources/symbolize/v8/layout.h"

#define V8_NO_TYPE UINT32_MAX

enum {
	V8_HEAP_PAGE = 4096
};

typedef ARRAY(uint8_t) v8_bytes;

/* A zeroed one is ready once its three pointers are set. */
struct v8_heap {
	struct runtime_process *process;
	const struct v8_layout *layout;
	struct idmap pages; /* by address; NULL for one that cannot be read */
	struct idmap types; /* by the address of a map */
	ARRAY(struct v8_heap_read {
		uint64_t address;
		uint64_t value;
		size_t size;
	}) reads;
	bool failed;
	ARRAY(uint64_t) wanted; /* pages to get along with the next one that is missing */
	uint64_t pages_time;	/* when the oldest of them was read */
	size_t cached_bytes;	/* of what has been made of its objects */
	uint64_t *busy_until;	/* for the limit on the rate of calls, which its processes share */
};

/* Forgets the pages that were read, which soon go stale. */
void v8_heap_flush(struct v8_heap *heap);
void v8_heap_deinit(struct v8_heap *heap);
/* Whether all reads since the last call worked, and still give the same. */
bool v8_heap_confirm(struct v8_heap *heap);
/* Forgets those reads instead. Returns false. */
bool v8_heap_abandon(struct v8_heap *heap);
/* Fails the confirmation unless the condition holds, and returns whether all is well so far. */
bool v8_heap_require(struct v8_heap *heap, bool condition);

/* Notes a word that was read earlier. */
void v8_heap_expect(struct v8_heap *heap, struct v8_heap_read read);

/* These say what is about to be read, so that it takes fewer calls. The second returns the word. */
void v8_heap_want(struct v8_heap *heap, uint64_t address, size_t size);
uint64_t v8_want_object(struct v8_heap *heap, uint64_t word);
/* Neither noted nor a failure. NULL if it cannot be read. Valid until the next read. */
const uint8_t *v8_heap_page(struct v8_heap *heap, uint64_t address);
/* For what never changes while the pointer to it holds, so it is not noted. */
void v8_heap_copy(struct v8_heap *heap, uint64_t address, void *to, size_t size);

/* These take an object's tagged address, and the offset of a field. */
uint64_t v8_word(struct v8_heap *heap, uint64_t object, uint64_t offset);
uint32_t v8_u32(struct v8_heap *heap, uint64_t object, uint64_t offset);
int32_t v8_smi(struct v8_heap *heap, uint64_t object, uint64_t offset);
/* Of a FixedArray or the like. A weak pointer comes as a strong one. */
uint64_t v8_item(struct v8_heap *heap, uint64_t array, uint64_t index);
/* The contents of an array that has its length first, and its bytes at that offset. */
void v8_read_bytes(struct v8_heap *heap, uint64_t array, uint64_t offset, v8_bytes *bytes);

/* V8_NO_TYPE, and no failure, for what is not a map or not an object. */
uint32_t v8_map_type(struct v8_heap *heap, uint64_t map);
uint32_t v8_type(struct v8_heap *heap, uint64_t word);
