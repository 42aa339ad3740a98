#include "sources/bpf/snapshots.h"

#include "core/base/clock.h"
#include "sources/bpf/runtime_types.h"
#include "sources/perf/registers.h"

#include <linux/perf_event.h>
#include <sys/epoll.h>
#include <sys/mman.h>

/* A program takes microseconds to fill a record, unless its virtual CPU has been stopped. */
#define BUSY_TIMEOUT (20 * MILLISECOND)

enum {
	RECORD_LIMIT =
		BPF_RINGBUF_HDR_SZ + SNAPSHOT_OVERHEAD + HEAP_FRAMES_LIMIT + SNAPSHOT_BYTES_LIMIT,
	BUSY_PAUSE_MICROSECONDS = 20,
};

void snapshot_ring_set_size(struct bpf_map *map, size_t bytes)
{
	size_t size = getpagesize();

	while (size < bytes)
		size *= 2;
	bpf_map__set_max_entries(map, size);
}

/* The head's page, the data, and then its start again, so that no record wraps. */
static size_t mapped_size(const struct snapshot_ring *ring)
{
	return getpagesize() + ring->size + MIN(ring->size, RECORD_LIMIT);
}

bool snapshot_ring_open(struct snapshot_ring *ring, const struct bpf_map *map, int epoll_fd)
{
	const int fd = bpf_map__fd(map), page = getpagesize();

	ring->size = bpf_map__max_entries(map);
	ring->wake_fd = epoll_create1(EPOLL_CLOEXEC);

	void *tail = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	void *head = mmap(NULL, mapped_size(ring), PROT_READ, MAP_SHARED, fd, page);

	ring->tail = tail == MAP_FAILED ? NULL : tail;
	ring->head = head == MAP_FAILED ? NULL : head;
	if (!ring->tail || !ring->head)
		return false;
	ring->data = (const uint8_t *)head + page;
	/* The map itself is readable whenever it holds anything. Only its wake-ups matter. */
	return epoll_ctl(ring->wake_fd, EPOLL_CTL_ADD, fd,
			 &(struct epoll_event){ .events = EPOLLIN | EPOLLET }) == 0 &&
	       epoll_ctl(epoll_fd, EPOLL_CTL_ADD, ring->wake_fd,
			 &(struct epoll_event){ .events = EPOLLIN }) == 0;
}

void snapshot_ring_close(struct snapshot_ring *ring)
{
	if (ring->tail)
		munmap(ring->tail, getpagesize());
	if (ring->head)
		munmap((void *)ring->head, mapped_size(ring));
	if (ring->size)
		close(ring->wake_fd);
	*ring = (struct snapshot_ring){};
}

struct snapshot_span snapshot_ring_span(const struct snapshot_ring *ring)
{
	epoll_wait(ring->wake_fd, &(struct epoll_event){}, 1, 0);
	return (struct snapshot_span){ *ring->tail, __atomic_load_n(ring->head, __ATOMIC_ACQUIRE) };
}

/* Other CPUs' records behind it may be needed now, so this waits for one that is being filled. */
static uint32_t read_length(const uint32_t *header)
{
	uint32_t length;

	for (uint64_t deadline = 0;
	     (length = __atomic_load_n(header, __ATOMIC_ACQUIRE)) & BPF_RINGBUF_BUSY_BIT;
	     usleep(BUSY_PAUSE_MICROSECONDS)) {
		deadline = deadline ?: clock_now() + BUSY_TIMEOUT;
		if (clock_now() > deadline)
			break;
	}
	return length;
}

const struct snapshot *snapshot_ring_next(const struct snapshot_ring *ring,
					  struct snapshot_span *span)
{
	if (span->next >= span->end)
		return NULL;

	const uint8_t *record = ring->data + (span->next & (ring->size - 1));
	const uint32_t length = read_length((const uint32_t *)record);

	if (length & BPF_RINGBUF_BUSY_BIT)
		return NULL;
	span->next += roundup(BPF_RINGBUF_HDR_SZ + length, sizeof(uint64_t));
	return (const struct snapshot *)(record + BPF_RINGBUF_HDR_SZ);
}

void snapshot_ring_release(struct snapshot_ring *ring, uint64_t position)
{
	__atomic_store_n(ring->tail, position, __ATOMIC_RELEASE);
}

static void decode_registers(struct user_state *user, const struct snapshot *snapshot)
{
	uint64_t values[REGISTER_WORDS];

#if SNAPSHOT_X86
	/* Where pt_regs keeps ax, bx, cx, dx, si, di, bp, sp, ip and r8 to r15: perf's order. */
	static const uint8_t words[] = { 10, 5, 11, 12, 13, 14, 4, 19, 16, 9, 8, 7, 6, 3, 2, 1, 0 };

	for (size_t i = 0; i < COUNT_OF(words); i++)
		values[i] = snapshot->registers[words[i]];
#else
	memcpy(values, snapshot->registers, sizeof(values));
#endif
	registers_decode(user, registers_machine(),
			 snapshot->is_32_bit ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64,
			 registers_mask(), values);
	user->ip = snapshot->registers[WORD_IP];
}

void snapshot_decode(const struct snapshot *snapshot, struct decoded_snapshot *decoded)
{
	struct user_state *user = &decoded->user;
	const uint8_t *bytes = (const uint8_t *)(snapshot + 1) + snapshot->heap_frames_size;
	size_t page = 0;

	*user = (struct user_state){ .ranges = decoded->ranges,
				     .goroutine_sp = snapshot->goroutine_sp,
				     .heap_frames = snapshot + 1,
				     .heap_frames_size = snapshot->heap_frames_size };
	if (snapshot->has_registers)
		decode_registers(user, snapshot);
	for (size_t i = 0; i < snapshot->stack_count; i++) {
		const uint64_t end = snapshot->stacks[i].start + snapshot->stacks[i].size;
		struct stack_range *range = NULL;

		for (uint64_t address = snapshot->stacks[i].start; address < end; page++) {
			const size_t size = MIN(PAGE - address % PAGE, end - address);

			if (snapshot->holes[page / 64] >> page % 64 & 1) {
				range = NULL;
			} else if (range) {
				range->size += size;
			} else {
				range = &decoded->ranges[user->range_count++];
				*range = (struct stack_range){ address, bytes, size };
			}
			address += size;
			bytes += size;
		}
	}
}
