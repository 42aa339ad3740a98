/* Perf events of one layout, and the ring on each CPU that they write to. */
#pragma once

#include "core/base/idmap.h"
#include "core/topology/cpuset.h"
#include "sources/perf/decode.h"

struct ring {
	struct perf_event_mmap_page *control; /* NULL if it is not mapped */
	const uint8_t *data;
	size_t size;
	uint64_t head; /* where reading stops */
};

/* A dummy event owns each ring, so that the ring outlives the tasks that write to it. */
struct channel_ring {
	int cpu, ring_fd;
	struct ring ring;
	bool was_full;
	int64_t unsampled; /* what its writers have counted, less the weight of their samples */
	uint64_t enabled, running; /* what their times have gained; the owner may reset them */
	double scale; /* of its samples' weights, for an event that takes turns on the PMU; or 0 */
};

/* As read() gives them. */
struct writer_counts {
	uint64_t value, enabled, running, lost;
};

struct channel_writer {
	int fd;
	int tid; /* that it was attached to, or NO_ID */
	struct channel_ring *ring;
	bool only_leads; /* it is there for the sake of its group */
	/* Of a clock that is split by mode: the writer for kernel mode follows that for user mode.
	 */
	bool leads_twin, is_twin;
	struct writer_counts last;
	uint64_t id; /* in its records, if its channel has a host */
};

struct channel {
	struct perf_layout layout;
	ARRAY(struct channel_ring) rings;
	ARRAY(struct channel_writer) writers;
	int64_t clock_offset;
	uint64_t last_time;
	uint64_t samples, weight; /* that have been read; its owner may reset them */
	uint64_t lost;		  /* counted, and not yet reported */
	bool has_lost;
	bool evicted;  /* a pinned writer has lost its counter, and will never get it back */
	int filter_fd; /* a BPF program for each new writer, which may drop its samples; or 0 */
	bool filters_user_mode; /* a writer that excludes user mode does not get it */

	struct channel *host;	 /* whose rings it writes to, having none of its own; or NULL */
	struct idmap guests;	 /* the channels that write to its rings, by their writers' ids */
	ARRAY(uint64_t) retired; /* such ids, whose last records may not have been read */
	bool was_losing;	 /* at its last reading */
};

struct channel_reader {
	void (*take)(struct channel_reader *reader, enum perf_decoded_kind kind,
		     struct perf_decoded *decoded);
};

/*
 * Sets up the rings of a channel whose layout is filled in, smaller ones if locked memory is short.
 * The epoll descriptor becomes readable when one is half full or, if eager, holds anything.
 */
bool channel_open(struct channel *channel, const struct cpuset *cpus, size_t ring_bytes, bool eager,
		  int epoll_fd, struct error *error);
/*
 * In place of channel_open: shares the rings of a channel that has the same layout, with
 * PERF_SAMPLE_IDENTIFIER. Reading the host gives the records of both, so read it first.
 */
void channel_join(struct channel *channel, struct channel *host);
/* Takes its rings out of that descriptor, or puts them back. */
void channel_set_polled(const struct channel *channel, int epoll_fd, bool polled);
/* Opens the layout's own event on one thread, with one ring and no writer. */
bool channel_open_on_thread(struct channel *channel, int tid, size_t ring_bytes);
void channel_close(struct channel *channel);
/* The rings stay, with what they hold. */
void channel_close_writers(struct channel *channel);

/* Opens an event that writes to that ring, as attr_open does. NULL and errno on failure. */
struct channel_writer *channel_add_writer(struct channel *channel, struct channel_ring *ring,
					  struct perf_event_attr *attr, int pid, int group_fd,
					  unsigned long flags);
/* Gives a channel that has none its filter_fd, also for the writers that it has. */
void channel_set_filter(struct channel *channel, int program_fd);
/* Starts a clock's timer afresh, with a period in nanoseconds, and its twin's in step with it. */
bool channel_restart_clock(const struct channel_writer *writer, uint64_t period);
/* Reads each writer, to bring the rings' unsampled weights and times up to date. */
void channel_count(struct channel *channel);
/* Drops what the rings hold, and their unsampled weights. */
void channel_discard(struct channel *channel);
/* Closes the writers whose task, and every task that inherited from it, has exited. */
void channel_prune(struct channel *channel);

static inline uint64_t ring_scaled(const struct channel_ring *ring, uint64_t weight)
{
	return ring->scale > 1 ? (uint64_t)((double)weight * ring->scale) : weight;
}

/* Notes how far the kernel has written, and returns how many bytes are still free. */
size_t ring_mark(struct ring *ring);
/* Gives each record up to the mark, in one piece, then frees their space. */
void ring_read(struct ring *ring, void (*take)(const void *record, size_t size, void *context),
	       void *context);

/* Notes how far each ring is filled; channel_read goes that far. Returns the fullest one's share.
 */
double channel_mark(struct channel *channel);
void channel_read(struct channel *channel, uint64_t now, struct channel_reader *reader);
