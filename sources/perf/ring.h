/* The ring buffer of a perf event. */
#pragma once

#include "core/base/common.h"

#include <linux/perf_event.h>

struct ring {
	struct perf_event_mmap_page *control; /* NULL if it is not mapped */
	const uint8_t *data;
	size_t size;
	uint64_t head; /* where reading stops */
};

/* The size is a power of two, a page at least. False and errno on failure. */
bool ring_map(struct ring *ring, int fd, size_t size);
void ring_unmap(struct ring *ring);

/* Notes how far the kernel has written, and returns how much room that leaves it. */
size_t ring_mark(struct ring *ring);
/* Gives each record up to the mark, in one piece, and hands the room back. */
void ring_read(struct ring *ring, void (*take)(const void *record, size_t size, void *context),
	       void *context);
