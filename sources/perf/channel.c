#include "sources/perf/channel.h"

#include "sources/perf/attr.h"
#include "sources/procfs/system.h"

#include <assert.h>
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>

struct channel_pass {
	struct channel *channel;
	size_t ring;
	struct channel_reader *reader;
	struct perf_decoded decoded;
};

/* The size is a power of two, a page at least. False and errno on failure. */
static bool ring_map(struct ring *ring, int fd, size_t size)
{
	assert(powerof2(size));

	/* Writable, or the kernel would overwrite what we have not read. */
	void *pages = mmap(NULL, getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (pages == MAP_FAILED)
		return false;
	*ring = (struct ring){ pages, (uint8_t *)pages + getpagesize(), .size = size };
	return true;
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

static size_t largest_record(const struct channel *channel)
{
	const struct perf_event_attr *attr = &channel->layout.attr;

	return 512 + MAX(PATH_MAX, attr->sample_max_stack * sizeof(uint64_t)) +
	       attr->sample_stack_user;
}

static void close_rings(struct channel *channel)
{
	array_each(ring, &channel->rings) {
		if (ring->ring.control)
			munmap(ring->ring.control, getpagesize() + ring->ring.size);
		if (!channel->host)
			close(ring->ring_fd);
	}
	array_free(&channel->rings);
}

static bool open_rings(struct channel *channel, const struct cpuset *cpus, size_t bytes, bool eager,
		       int epoll_fd)
{
	struct perf_event_attr attr = attr_dummy();

	attr.use_clockid = 1;
	attr.clockid = CLOCK_MONOTONIC;
	attr.watermark = 1;
	attr.wakeup_watermark = eager ? 1 : bytes / 2;
	cpuset_each(cpu, cpus) {
		const int fd = attr_open(&attr, getpid(), cpu, -1, 0);

		if (fd < 0)
			return false;
		array_push(&channel->rings, (struct channel_ring){ cpu, .ring_fd = fd });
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

void channel_join(struct channel *channel, struct channel *host)
{
	channel->host = host;
	channel->clock_offset = host->clock_offset;
	array_each(ring, &host->rings)
		array_push(&channel->rings,
			   (struct channel_ring){ ring->cpu, .ring_fd = ring->ring_fd });
}

void channel_set_polled(const struct channel *channel, int epoll_fd, bool polled)
{
	array_each(ring, &channel->rings)
		epoll_ctl(epoll_fd, polled ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, ring->ring_fd,
			  &(struct epoll_event){ .events = EPOLLIN });
}

bool channel_open_on_thread(struct channel *channel, int tid, size_t ring_bytes)
{
	const int fd = attr_open(&channel->layout.attr, tid, -1, -1, 0);

	if (fd < 0)
		return false;
	channel->clock_offset = kernel_clock_offset();
	array_push(&channel->rings, (struct channel_ring){ NO_ID, .ring_fd = fd });
	return ring_map(&channel->rings.items->ring, fd, ring_bytes) &&
	       (!channel->filter_fd || ioctl(fd, PERF_EVENT_IOC_SET_BPF, channel->filter_fd) == 0);
}

struct channel_writer *channel_add_writer(struct channel *channel, struct channel_ring *ring,
					  struct perf_event_attr *attr, int pid, int group_fd,
					  unsigned long flags)
{
	/* Until it has a ring, its samples would vanish uncounted. */
	attr->disabled = 1;

	autoclose int fd = attr_open(attr, pid, ring->cpu, group_fd, flags);
	const bool filters =
		channel->filter_fd && !(channel->filters_user_mode && attr->exclude_user);
	uint64_t id = 0;

	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->ring_fd) < 0 ||
	    (channel->host && ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0) ||
	    (filters && ioctl(fd, PERF_EVENT_IOC_SET_BPF, channel->filter_fd) < 0) ||
	    (!attr->enable_on_exec && ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0))
		return NULL;
	array_push(&channel->writers,
		   (struct channel_writer){ take_fd(&fd), flags ? NO_ID : pid, ring, .id = id });
	if (channel->host)
		idmap_put(&channel->host->guests, id)->pointer = channel;
	return &channel->writers.items[channel->writers.count - 1];
}

void channel_set_filter(struct channel *channel, int program_fd)
{
	channel->filter_fd = program_fd;
	array_each(writer, &channel->writers)
		ioctl(writer->fd, PERF_EVENT_IOC_SET_BPF, program_fd);
}

/* Twins are a group, so their timers start together and then share each interrupt. */
bool channel_restart_clock(const struct channel_writer *writer, uint64_t period)
{
	if (!writer->leads_twin)
		return ioctl(writer->fd, PERF_EVENT_IOC_PERIOD, &period) == 0;
	ioctl(writer->fd, PERF_EVENT_IOC_DISABLE, 0);

	const bool changed = ioctl(writer[0].fd, PERF_EVENT_IOC_PERIOD, &period) == 0 &&
			     ioctl(writer[1].fd, PERF_EVENT_IOC_PERIOD, &period) == 0;

	return ioctl(writer->fd, PERF_EVENT_IOC_ENABLE, 0) == 0 && changed;
}

/* The ring reports a loss only with its next record, which may never come. read() has it now. */
static void read_writer(struct channel *channel, struct channel_writer *writer)
{
	struct writer_counts now = writer->last;
	const ssize_t size = read(writer->fd, &now, sizeof(now));

	channel->evicted |= size == 0;
	if (size <= 0 || writer->only_leads)
		return;
	writer->ring->unsampled += (int64_t)(now.value - writer->last.value);
	writer->ring->enabled += now.enabled - MIN(writer->last.enabled, now.enabled);
	writer->ring->running += now.running - MIN(writer->last.running, now.running);
	channel->lost += now.lost - writer->last.lost;
	writer->last = now;
}

void channel_count(struct channel *channel)
{
	array_each(writer, &channel->writers)
		read_writer(channel, writer);
}

void channel_discard(struct channel *channel)
{
	array_each(ring, &channel->rings) {
		ring->unsampled = 0;
		if (channel->host)
			continue;
		ring_mark(&ring->ring);
		__atomic_store_n(&ring->ring.control->data_tail, ring->ring.head, __ATOMIC_RELEASE);
	}
}

static void close_writer(const struct channel *channel, const struct channel_writer *writer)
{
	close(writer->fd);
	if (channel->host)
		array_push(&channel->host->retired, writer->id);
}

static void close_writers(struct channel *channel)
{
	array_each(writer, &channel->writers)
		close_writer(channel, writer);
	array_free(&channel->writers);
}

void channel_close_writers(struct channel *channel)
{
	channel_count(channel);
	close_writers(channel);
}

void channel_close(struct channel *channel)
{
	close_writers(channel);
	close_rings(channel);
	idmap_deinit(&channel->guests);
	array_free(&channel->retired);
}

void channel_prune(struct channel *channel)
{
	for (size_t i = channel->writers.count; i--;) {
		struct channel_writer *writer = &channel->writers.items[i];
		struct pollfd state = { .fd = writer->fd };

		if (writer->tid != NO_ID && poll(&state, 1, 0) > 0 && (state.revents & POLLHUP)) {
			read_writer(channel, writer);
			close_writer(channel, writer);
			*writer = channel->writers.items[--channel->writers.count];
		}
	}
}

double channel_mark(struct channel *channel)
{
	double fullest = 0;

	if (channel->host)
		return 0;
	array_each(ring, &channel->rings) {
		const size_t room = ring_mark(&ring->ring);

		ring->was_full = room < largest_record(channel);
		fullest = MAX(fullest, 1 - (double)room / (double)ring->ring.size);
	}
	return fullest;
}

static struct channel *owner_of(struct channel *host, const void *bytes, size_t size)
{
	uint64_t id;

	return host->guests.entries.count && perf_decode_id(&host->layout.attr, bytes, size, &id)
		       ? idmap_pointer(&host->guests, id) ?: host
		       : host;
}

static void take(const void *bytes, size_t size, void *context)
{
	struct channel_pass *pass = context;
	struct channel *channel = owner_of(pass->channel, bytes, size);
	struct channel_ring *ring = &channel->rings.items[pass->ring];
	const enum perf_decoded_kind kind =
		perf_decode(&channel->layout, bytes, size, &pass->decoded);
	struct perf_event_header header;

	memcpy(&header, bytes, sizeof(header));
	/* read_writer covers PERF_RECORD_LOST, but not the hardware's LOST_SAMPLES. */
	if (header.type == PERF_RECORD_LOST &&
	    (channel->layout.attr.read_format & READ_FORMAT_LOST)) {
		pass->channel->has_lost = true;
	} else if (kind == DECODED_RECORD || kind == DECODED_KERNEL_CODE) {
		if (kind == DECODED_RECORD && pass->decoded.record.kind == RECORD_SAMPLE) {
			const uint64_t weight = pass->decoded.record.sample.weight;

			channel->samples++;
			channel->weight += weight;
			ring->unsampled -= (int64_t)weight;
			pass->decoded.record.sample.weight = ring_scaled(ring, weight);
		}
		channel->last_time = pass->decoded.record.time += channel->clock_offset;
		if (kind == DECODED_KERNEL_CODE)
			pass->decoded.kernel_code.time = channel->last_time;
		pass->reader->take(pass->reader, kind, &pass->decoded);
	}
}

void channel_read(struct channel *channel, uint64_t now, struct channel_reader *reader)
{
	struct channel_pass pass;
	struct record *loss = &pass.decoded.record;
	uint64_t since = now;

	pass.channel = channel;
	pass.reader = reader;
	array_each(ring, &channel->rings) {
		pass.ring = ring - channel->rings.items;
		if (!channel->host)
			ring_read(&ring->ring, take, &pass);
		if (ring->was_full) {
			channel->has_lost = true;
			since = MIN(since, channel->last_time);
		}
	}
	array_each(id, &channel->retired)
		idmap_remove(&channel->guests, *id);
	channel->retired.count = 0;
	channel->was_losing = channel->has_lost || (channel->host && channel->host->was_losing);
	if (channel->was_losing)
		channel_count(channel);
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
	reader->take(reader, DECODED_RECORD, &pass.decoded);
}
