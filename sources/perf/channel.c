#include "sources/perf/channel.h"

#include "sources/perf/attr.h"
#include "sources/procfs/kernel_clock.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <time.h>

struct reading {
	struct channel *channel;
	struct channel_reader *reader;
	struct perf_decoded decoded;
};

static size_t largest_record(const struct channel *channel)
{
	const struct perf_event_attr *attr = &channel->layout.attr;

	return 512 + MAX(PATH_MAX, attr->sample_max_stack * sizeof(uint64_t)) +
	       attr->sample_stack_user;
}

static void close_rings(struct channel *channel)
{
	array_each(ring, &channel->rings) {
		ring_unmap(&ring->ring);
		close(ring->holder);
	}
	array_free(&channel->rings);
}

static bool open_rings(struct channel *channel, const struct cpuset *cpus, size_t bytes, bool eager,
		       int epoll_fd)
{
	struct perf_event_attr holder = attr_dummy();

	holder.use_clockid = 1;
	holder.clockid = CLOCK_MONOTONIC;
	holder.watermark = 1;
	holder.wakeup_watermark = eager ? 1 : bytes / 2;
	cpuset_each(cpu, cpus) {
		const int fd = attr_open(&holder, getpid(), cpu, -1, 0);

		if (fd < 0)
			return false;
		array_push(&channel->rings, (struct channel_ring){ cpu, .holder = fd });
		if (!ring_map(&channel->rings.items[channel->rings.count - 1].ring, fd, bytes) ||
		    epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd,
			      &(struct epoll_event){ .events = EPOLLIN }) < 0)
			return false;
	}
	return true;
}

bool channel_open(struct channel *channel, const struct cpuset *cpus, size_t ring_bytes, bool eager,
		  int epoll_fd, struct error *error)
{
	const size_t smallest = MAX((size_t)getpagesize(), largest_record(channel));

	channel->clock_offset = kernel_clock_offset();
	for (size_t bytes = MAX(ring_bytes, (size_t)getpagesize());; bytes /= 2) {
		if (open_rings(channel, cpus, bytes, eager, epoll_fd))
			return true;

		const int cause = errno;

		close_rings(channel);
		errno = cause;
		if (cause != EPERM && cause != ENOMEM)
			return error_set(error, "cannot open a ring for each CPU: %m%s",
					 cause == EMFILE ? "; raise `ulimit -n`" : "");
		if (bytes / 2 < smallest)
			return error_set(
				error,
				"too little locked memory for the sample rings: raise `ulimit -l`, or run `sudo sysctl kernel.perf_event_mlock_kb=2048`");
	}
}

bool channel_add_writer(struct channel *channel, const struct channel_ring *ring,
			const struct perf_event_attr *attr, int pid, unsigned long flags)
{
	struct perf_event_attr idle = *attr;

	/* Until it has a ring, its samples would vanish uncounted. */
	idle.disabled = 1;

	autoclose int fd = attr_open(&idle, pid, ring->cpu, -1, flags);

	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->holder) < 0 ||
	    (!attr->enable_on_exec && ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0))
		return false;
	array_push(&channel->writers,
		   (struct channel_writer){ take_fd(&fd), ring->cpu, .tid = flags ? NO_ID : pid });
	return true;
}

/* The ring tells of a loss only with its next record, which may never come. The events know now. */
static void count_losses(struct channel *channel, struct channel_writer *writer)
{
	struct {
		uint64_t value, enabled, lost;
	} counts;

	if (read(writer->fd, &counts, sizeof(counts)) == sizeof(counts)) {
		channel->lost += counts.lost - writer->lost;
		writer->lost = counts.lost;
	}
}

static void close_writers(struct channel *channel)
{
	array_each(writer, &channel->writers)
		close(writer->fd);
	array_free(&channel->writers);
}

void channel_close_writers(struct channel *channel)
{
	array_each(writer, &channel->writers)
		count_losses(channel, writer);
	close_writers(channel);
}

void channel_close(struct channel *channel)
{
	close_writers(channel);
	close_rings(channel);
}

void channel_prune(struct channel *channel)
{
	for (size_t i = channel->writers.count; i--;) {
		struct channel_writer *writer = &channel->writers.items[i];
		struct pollfd state = { .fd = writer->fd };

		if (writer->tid != NO_ID && poll(&state, 1, 0) > 0 && (state.revents & POLLHUP)) {
			count_losses(channel, writer);
			close(writer->fd);
			*writer = channel->writers.items[--channel->writers.count];
		}
	}
}

void channel_mark(struct channel *channel)
{
	array_each(ring, &channel->rings)
		ring->was_full = ring_mark(&ring->ring) < largest_record(channel);
}

static void take(const void *bytes, size_t size, void *context)
{
	struct reading *reading = context;
	struct channel *channel = reading->channel;
	const enum perf_decoded_kind kind =
		perf_decode(&channel->layout, bytes, size, &reading->decoded);
	struct perf_event_header header;

	memcpy(&header, bytes, sizeof(header));
	/* What the hardware drops, in PERF_RECORD_LOST_SAMPLES, is no part of an event's count. */
	if (header.type == PERF_RECORD_LOST &&
	    (channel->layout.attr.read_format & READ_FORMAT_LOST)) {
		channel->has_lost = true;
	} else if (kind == DECODED_RECORD || kind == DECODED_KERNEL_CODE) {
		channel->records++;
		channel->last_time = reading->decoded.record.time += channel->clock_offset;
		if (kind == DECODED_KERNEL_CODE)
			reading->decoded.kernel_code.time = channel->last_time;
		reading->reader->take(reading->reader, kind, &reading->decoded);
	}
}

void channel_read(struct channel *channel, uint64_t now, struct channel_reader *reader)
{
	struct reading reading;
	struct record *loss = &reading.decoded.record;
	uint64_t since = now;

	reading.channel = channel;
	reading.reader = reader;
	array_each(ring, &channel->rings) {
		ring_read(&ring->ring, take, &reading);
		if (ring->was_full) {
			channel->has_lost = true;
			since = MIN(since, channel->last_time);
		}
	}
	if (channel->has_lost)
		array_each(writer, &channel->writers)
			count_losses(channel, writer);
	channel->has_lost = false;
	if (!channel->lost)
		return;
	*loss = (struct record){
		channel->layout.event ? RECORD_LOST_SAMPLES : RECORD_LOST_SIDEBAND,
		NO_ID,
		NO_ID,
		NO_ID,
		since,
		.lost = { channel->layout.event, channel->lost },
	};
	channel->lost = 0;
	reader->take(reader, DECODED_RECORD, &reading.decoded);
}
