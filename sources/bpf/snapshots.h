/* Reads the snapshots that a program with user_stack.bpf.h sends. */
#pragma once

#include "core/model/record.h"
#include "sources/bpf/snapshot_types.h"

#include <bpf/libbpf.h>

/* Read in place, which libbpf's reader does not allow past its callback. A zeroed one is closed. */
struct snapshot_ring {
	uint64_t *tail; /* shared with the kernel, as head is */
	const uint64_t *head;
	const uint8_t *data;
	size_t size;
	int wake_fd;
};

enum {
	WHOLE_STACKS_RING_MIN = 4 * SNAPSHOT_BYTES_LIMIT /* a few of the largest snapshots */
};

/* Before its object is loaded. The size is rounded up. */
void snapshot_ring_set_size(struct bpf_map *map, size_t bytes);
/* The epoll descriptor becomes readable as the ring fills. False and errno on failure. */
bool snapshot_ring_open(struct snapshot_ring *ring, const struct bpf_map *map, int epoll_fd);
void snapshot_ring_close(struct snapshot_ring *ring);

/* Positions in the ring. They grow for ever. */
struct snapshot_span {
	uint64_t next, end;
};

/* All that has been sent and not released. */
struct snapshot_span snapshot_ring_span(const struct snapshot_ring *ring);
/* NULL at the span's end. The snapshot stays valid until it is released. */
const struct snapshot *snapshot_ring_next(const struct snapshot_ring *ring,
					  struct snapshot_span *span);
/* Frees what lies before the position. */
void snapshot_ring_release(struct snapshot_ring *ring, uint64_t position);

struct decoded_snapshot {
	struct user_state user; /* with an ip of 0 if the thread has no user space */
	struct stack_range ranges[SNAPSHOT_PAGE_LIMIT / 2 + SNAPSHOT_STACK_LIMIT];
};

/* The result points into itself and into the snapshot. */
void snapshot_decode(const struct snapshot *snapshot, struct decoded_snapshot *decoded);
