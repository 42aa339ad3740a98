#include "sources/perf/ring.h"

#include "core/base/memory.h"

#include <string.h>
#include <sys/mman.h>

bool ring_map(struct ring *ring, int fd, size_t size)
{
	/* Writable, or the kernel would overwrite what we have not read. */
	void *pages = mmap(NULL, getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (pages == MAP_FAILED)
		return false;
	*ring = (struct ring){ pages, (uint8_t *)pages + getpagesize(), .size = size };
	return true;
}

void ring_unmap(struct ring *ring)
{
	if (ring->control)
		munmap(TAKE(ring->control), getpagesize() + ring->size);
}

size_t ring_mark(struct ring *ring)
{
	ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	return ring->size - (ring->head - ring->control->data_tail);
}

static void *join_wrapped(const struct ring *ring, size_t at, size_t size)
{
	const size_t to_end = ring->size - at;
	void *joined = mem_resize(NULL, size, 1);

	memcpy(mempcpy(joined, ring->data + at, to_end), ring->data, size - to_end);
	return joined;
}

void ring_read(struct ring *ring, void (*take)(const void *record, size_t size, void *context),
	       void *context)
{
	uint64_t tail = ring->control->data_tail;

	if (tail == ring->head)
		return;
	while (tail < ring->head) {
		/* Records are multiples of 8 bytes, so a header itself never wraps. */
		const size_t at = tail & (ring->size - 1);
		const size_t size = ((const struct perf_event_header *)(ring->data + at))->size;

		if (size < sizeof(struct perf_event_header) || size > ring->head - tail)
			break;

		autofree void *joined =
			at + size > ring->size ? join_wrapped(ring, at, size) : NULL;

		take(joined ?: ring->data + at, size, context);
		tail += size;
	}
	__atomic_store_n(&ring->control->data_tail, ring->head, __ATOMIC_RELEASE);
}
