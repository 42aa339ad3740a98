#include "sources/stored/input.h"

#include "core/base/clock.h"

#include <errno.h>
#include <poll.h>

enum {
	READ_SIZE = 64 << 10, /* two of them must fit in the buffer of the perf.data reader */
	FIRST_WINDOW = 256,
	/* A stretch that has failed as a part of so many packets is passed over whole. */
	MOST_OVERLAPS = 8,
	/* Each try at a packet walks all of its blocks, so a large one is not tried on every read.
	 */
	LARGE_PACKET = 1 << 20,
	LARGE_PACKET_PATIENCE_MS = 100,
	LARGEST_INDEX = 16 << 20,
};

static struct cursor buffered(const struct packet_input *input)
{
	const size_t size = input->buffer.count - input->used;

	return cursor_over(size ? input->buffer.items + input->used : NULL, size);
}

static void advance(struct packet_input *input, size_t size)
{
	input->used += size;
	input->offset += size;
}

static void note_flaw(struct packet_input *input, uint64_t offset, const struct error *cause)
{
	if (!input->flaw.kind)
		input->flaw = (struct flaw){ FLAW_DAMAGE, input->name, offset, *cause };
}

/* False at the end, and if a pipe has nothing within the timeout. */
static bool read_more(struct packet_input *input, int timeout)
{
	const uint64_t end = input->offset + buffered(input).left;
	const size_t most = MAX(READ_SIZE, buffered(input).left);
	const size_t wanted = input->limit ? MIN(most, MAX(input->limit, end) - end) : most;
	struct pollfd writer = { .fd = input->fd, .events = POLLIN };
	struct error cause;

	if (!wanted || input->closed || (input->is_pipe && poll(&writer, 1, timeout) <= 0))
		return false;
	if (input->used >= buffered(input).left) {
		array_remove(&input->buffer, 0, input->used);
		input->used = 0;
	}
	array_reserve(&input->buffer, input->buffer.count + wanted);

	uint8_t *to = input->buffer.items + input->buffer.count;
	const ssize_t count = input->is_pipe ? read(input->fd, to, wanted)
					     : pread(input->fd, to, wanted, (off_t)end);

	if (count > 0) {
		input->buffer.count += count;
		return true;
	}
	if (count < 0 && (errno == EINTR || errno == EAGAIN))
		return false;
	if (count < 0) {
		error_set(&cause, "%m");
		note_flaw(input, end, &cause);
	}
	input->closed = true;
	return false;
}

static bool fill(struct packet_input *input, size_t wanted, int timeout)
{
	while (buffered(input).left < wanted)
		if (!read_more(input, timeout))
			return false;
	return true;
}

static bool may_grow(const struct packet_input *input)
{
	return input->is_pipe && !input->closed;
}

struct cursor input_peek(struct packet_input *input, size_t wanted, int timeout)
{
	const uint64_t deadline = timeout < 0 ? UINT64_MAX : clock_now() + timeout * MILLISECOND;

	while (!fill(input, wanted, 0) && may_grow(input) && clock_now() < deadline)
		read_more(input, timeout);
	return buffered(input);
}

/*
 * Offers ever more bytes, so that a failure's cost is known. The size is then how many it is sure
 * to have claimed.
 */
static enum packet_result try_packet(struct packet_input *input, struct packet *packet,
				     size_t *size, struct error *cause)
{
	*size = 0;
	for (size_t window = FIRST_WINDOW; window <= 2 * (size_t)PACKET_LIMIT; window *= 2) {
		const bool filled =
			fill(input, window, window > LARGE_PACKET ? LARGE_PACKET_PATIENCE_MS : 0);
		struct cursor bytes = buffered(input);
		size_t read_size;

		bytes.left = MIN(bytes.left, window);

		const enum packet_result result =
			bytes.left ? packet_read(&input->reader, bytes, packet, &read_size, cause)
				   : PACKET_INCOMPLETE;

		if (result == PACKET_READ)
			*size = read_size;
		if (result != PACKET_INCOMPLETE)
			return result;
		*size = bytes.left;
		if (!filled)
			return PACKET_INCOMPLETE;
	}
	error_set(cause, "a frame has no end");
	return PACKET_DAMAGED;
}

static bool has_signature_at(struct cursor bytes, size_t place)
{
	return packet_has_signature(cursor_over(bytes.at + place, bytes.left - place));
}

/* Goes on to the next signature, or to the last few bytes that have come. */
static void pass_failure(struct packet_input *input, size_t claimed)
{
	input->overlaps = input->offset < input->failed ? input->overlaps + 1 : 0;
	input->failed = MAX(input->failed, input->offset + claimed);
	advance(input, input->overlaps > MOST_OVERLAPS ? MAX(claimed, 1) : 1);

	const struct cursor bytes = buffered(input);
	size_t place = 0;

	while (place + PACKET_SIGNATURE_SIZE <= bytes.left && !has_signature_at(bytes, place))
		place++;
	advance(input, place);
}

/* After a power cut, a file may have its size and not its last blocks. */
static bool ends_in_zeros(const struct packet_input *input)
{
	uint32_t last = 1;

	return !input->is_pipe && input->offset >= sizeof(last) &&
	       pread(input->fd, &last, sizeof(last), (off_t)(input->offset - sizeof(last))) ==
		       sizeof(last) &&
	       !last;
}

enum input_result input_next(struct packet_input *input, struct packet *packet)
{
	bool is_cut = false;

	for (;;) {
		struct error cause;
		size_t size;
		const enum packet_result result = try_packet(input, packet, &size, &cause);

		if (result == PACKET_READ) {
			input->packet_offset = input->offset;
			advance(input, size);
			return INPUT_PACKET;
		}
		if (result == PACKET_INCOMPLETE && may_grow(input))
			return INPUT_WAIT;
		if (!buffered(input).left)
			break;
		/* A wrong length looks the same, so it is a cut only if no packet follows. */
		is_cut |= result == PACKET_INCOMPLETE && !input->flaw.kind;
		if (result == PACKET_INCOMPLETE)
			error_set(&cause, "a frame is shorter than it claims");
		note_flaw(input, input->offset, &cause);
		pass_failure(input, size);
	}
	if (input->flaw.kind && (is_cut || ends_in_zeros(input)))
		input->flaw.kind = FLAW_CUT;
	return INPUT_END;
}

void input_reject(struct packet_input *input, const struct error *cause)
{
	note_flaw(input, input->packet_offset, cause);
}

void input_note_cut(struct packet_input *input)
{
	if (!input->flaw.kind)
		input->flaw = (struct flaw){
			FLAW_CUT, input->name, input->offset, { .text = "the file ends there" }
		};
}

void input_seek(struct packet_input *input, uint64_t offset, uint64_t limit)
{
	input->offset = offset;
	input->limit = limit;
	input->buffer.count = input->used = 0;
	input->closed = false;
	input->failed = 0;
	input->flaw.kind = FLAW_NONE;
}

bool input_last(struct packet_input *input, uint64_t size, struct packet *packet)
{
	unsigned tries = 0;

	for (size_t searched = 0, length = 16 << 10; searched < MIN(size, LARGEST_INDEX);
	     length *= 4) {
		length = MIN(length, size);
		input_seek(input, size - length, size);

		const struct cursor tail = input_peek(input, length, 0);
		struct error error;
		size_t packet_size;

		if (tail.left < length)
			return false;
		while (searched < length) {
			const struct cursor last =
				cursor_over(tail.at + length - searched - 1, searched + 1);

			searched++;
			if (!packet_has_signature(last))
				continue;
			input->packet_offset = size - searched;
			if (packet_read(&input->reader, last, packet, &packet_size, &error) ==
			    PACKET_READ)
				return packet_size == searched;
			if (++tries > MOST_OVERLAPS)
				return false;
		}
	}
	return false;
}

void input_deinit(struct packet_input *input)
{
	array_free(&input->buffer);
	packet_reader_deinit(&input->reader);
}
