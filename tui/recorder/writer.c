#include "tui/recorder/writer.h"

#include "core/base/clock.h"
#include "core/base/thread.h"
#include "tui/recorder/log.h"

#include <err.h>
#include <poll.h>
#include <sys/eventfd.h>

/* A write that takes this long has stalled. */
#define STALL_TIME (4 * SECOND)

enum {
	RETRY_MILLISECONDS = 1000,
	JOINED_SIZE = 256 << 10, /* a backlog is written in parts of this size, a sync for each */
};

struct writer {
	struct folder *folder; /* the thread's */
	const char *path;
	size_t queue_limit;
	pthread_t thread;
	int wake;

	pthread_mutex_t lock;
	ARRAY(struct segment_part) queue; /* the first is being written, and does not change */
	size_t queued_bytes;
	uint64_t busy_since; /* or 0 */
	uint64_t lost_segment;
	enum gap_cause trouble;
	bool dropping, stopping;
};

struct attempt {
	struct folder *folder;
	struct segment_part part;
	enum append_result result;
	struct error error;
};

static int append(void *context)
{
	struct attempt *attempt = context;

	attempt->result = folder_append(attempt->folder, &attempt->part, &attempt->error);
	return 0;
}

static void dequeue(struct writer *writer)
{
	writer->queued_bytes -= writer->queue.items[0].packets.bytes.count;
	message_deinit(&writer->queue.items[0].packets);
	array_remove(&writer->queue, 0, 1);
}

static void take_result(struct writer *writer, const struct attempt *attempt)
{
	const enum append_result result = attempt->result;
	const enum gap_cause trouble = result == APPEND_DONE   ? GAP_NONE
				       : result == APPEND_FULL ? GAP_DISK_FULL
							       : GAP_WRITE_FAILED;

	if (result == APPEND_DONE)
		dequeue(writer);
	if (result == APPEND_LOST)
		writer->lost_segment = attempt->part.segment;
	while (writer->queue.count && writer->queue.items[0].segment == writer->lost_segment)
		dequeue(writer);
	/* The trouble is not over until the backlog is gone. */
	if (trouble == writer->trouble || (!trouble && writer->queue.count > 1))
		return;
	if (trouble)
		log_line("cannot write to %s: %s; %s", writer->path, attempt->error.text,
			 result == APPEND_LOST ? "the recording has a gap"
					       : "intervals wait in memory");
	else
		log_line("writing to %s again", writer->path);
	writer->trouble = trouble;
	writer->dropping &= trouble != GAP_NONE;
}

/* False if it must be tried again later. Drops the lock meanwhile. */
static bool write_first(struct writer *writer)
{
	struct attempt attempt = { writer->folder,
				   writer->queue.items[0],
				   APPEND_LOST,
				   { .text = "the write was interrupted" } };

	writer->busy_since = clock_now();
	pthread_mutex_unlock(&writer->lock);
	thread_call_detachable(append, &attempt);
	pthread_mutex_lock(&writer->lock);
	writer->busy_since = 0;
	take_result(writer, &attempt);
	return attempt.result == APPEND_DONE || attempt.result == APPEND_LOST;
}

static void *write_queue(void *context)
{
	struct writer *writer = context;

	for (;;) {
		eventfd_t count;

		pthread_mutex_lock(&writer->lock);

		const bool is_last = writer->stopping;

		while (writer->queue.count && write_first(writer))
			;

		const int timeout = writer->queue.count ? RETRY_MILLISECONDS : -1;

		pthread_mutex_unlock(&writer->lock);
		if (is_last)
			return NULL;
		if (poll(&(struct pollfd){ writer->wake, POLLIN, 0 }, 1, timeout) > 0)
			eventfd_read(writer->wake, &count);
	}
}

struct writer *writer_start(struct folder *folder, const char *path, size_t queue_limit)
{
	struct writer *writer = NEW(struct writer);

	*writer = (struct writer){ folder, path, queue_limit, .wake = eventfd(0, EFD_CLOEXEC),
				   .lock = PTHREAD_MUTEX_INITIALIZER };
	if (writer->wake < 0)
		err(EXIT_FAILURE, "cannot start (see ulimit -n)");
	writer->thread = thread_start("ptop-writer", write_queue, writer);
	return writer;
}

static bool is_stalled(const struct writer *writer)
{
	return writer->busy_since && clock_now() > writer->busy_since + STALL_TIME;
}

enum gap_cause writer_refusal(struct writer *writer)
{
	pthread_mutex_lock(&writer->lock);

	const bool is_full = writer->queued_bytes >= writer->queue_limit;

	if (is_stalled(writer) ? writer->trouble != GAP_DISK_STALLED
			       : is_full && !writer->trouble) {
		writer->trouble = GAP_DISK_STALLED;
		log_line("cannot write to %s: the disk has stalled; intervals wait in memory",
			 writer->path);
	}
	if (is_full && !writer->dropping)
		log_line("no more intervals can wait for %s; the recording has a gap",
			 writer->path);
	writer->dropping |= is_full;

	const enum gap_cause cause = is_full ? writer->trouble : GAP_NONE;

	pthread_mutex_unlock(&writer->lock);
	return cause;
}

bool writer_has_lost(struct writer *writer, uint64_t segment)
{
	pthread_mutex_lock(&writer->lock);

	const bool lost = segment && writer->lost_segment == segment;

	pthread_mutex_unlock(&writer->lock);
	return lost;
}

static void enqueue(struct writer *writer, struct segment_part *part)
{
	struct segment_part *last =
		writer->queue.count > 1 ? &writer->queue.items[writer->queue.count - 1] : NULL;
	const size_t size = part->packets.bytes.count;

	writer->queued_bytes += size;
	if (last && !part->is_first && last->packets.bytes.count < JOINED_SIZE) {
		memcpy(array_extend(&last->packets.bytes, size), part->packets.bytes.items, size);
		last->end = part->end;
	} else {
		array_trim(&part->packets.bytes);
		array_push(&writer->queue, *part);
		part->packets = (struct message){};
	}
}

void writer_put(struct writer *writer, struct segment_part *part)
{
	pthread_mutex_lock(&writer->lock);
	if (part->packets.bytes.count && part->segment != writer->lost_segment)
		enqueue(writer, part);
	pthread_mutex_unlock(&writer->lock);
	message_deinit(&part->packets);
	eventfd_write(writer->wake, 1);
}

enum writer_end writer_stop(struct writer *writer)
{
	bool stalled = false;

	pthread_mutex_lock(&writer->lock);
	writer->stopping = true;
	pthread_mutex_unlock(&writer->lock);
	eventfd_write(writer->wake, 1);
	while (!stalled && !thread_join(writer->thread, 50 * MILLISECOND)) {
		pthread_mutex_lock(&writer->lock);
		stalled = is_stalled(writer);
		pthread_mutex_unlock(&writer->lock);
	}

	const enum writer_end end = stalled	      ? WRITER_STUCK
				    : writer->trouble ? WRITER_FAILED
						      : WRITER_DONE;

	if (end != WRITER_DONE)
		log_line("the end of the recording could not be written to %s", writer->path);
	if (end == WRITER_STUCK)
		return end;
	while (writer->queue.count)
		dequeue(writer);
	array_free(&writer->queue);
	folder_close(writer->folder);
	close(writer->wake);
	free(writer);
	return end;
}
