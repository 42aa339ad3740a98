#include "sources/stored/scanner.h"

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

static struct cursor buffered(const struct scanner *scanner)
{
	const size_t size = scanner->buffer.count - scanner->used;

	return cursor_over(size ? scanner->buffer.items + scanner->used : NULL, size);
}

static void advance(struct scanner *scanner, size_t size)
{
	scanner->used += size;
	scanner->offset += size;
}

static void note_flaw(struct scanner *scanner, uint64_t offset, const struct error *cause)
{
	if (!scanner->flaw.kind)
		scanner->flaw = (struct flaw){ FLAW_DAMAGE, scanner->name, offset, *cause };
}

/* False at the end, and if a pipe has nothing within the timeout. */
static bool read_more(struct scanner *scanner, int timeout)
{
	const uint64_t end = scanner->offset + buffered(scanner).left;
	const size_t most = MAX(READ_SIZE, buffered(scanner).left);
	const size_t wanted = scanner->limit ? MIN(most, MAX(scanner->limit, end) - end) : most;
	struct pollfd writer = { .fd = scanner->fd, .events = POLLIN };
	struct error cause;

	if (!wanted || scanner->closed || (scanner->is_pipe && poll(&writer, 1, timeout) <= 0))
		return false;
	if (scanner->used >= buffered(scanner).left) {
		array_remove(&scanner->buffer, 0, scanner->used);
		scanner->used = 0;
	}
	array_reserve(&scanner->buffer, scanner->buffer.count + wanted);

	uint8_t *to = scanner->buffer.items + scanner->buffer.count;
	const ssize_t count = scanner->is_pipe ? read(scanner->fd, to, wanted)
					       : pread(scanner->fd, to, wanted, (off_t)end);

	if (count > 0) {
		scanner->buffer.count += count;
		return true;
	}
	if (count < 0 && (errno == EINTR || errno == EAGAIN))
		return false;
	if (count < 0) {
		error_set(&cause, "%m");
		note_flaw(scanner, end, &cause);
	}
	scanner->closed = true;
	return false;
}

static bool fill(struct scanner *scanner, size_t wanted, int timeout)
{
	while (buffered(scanner).left < wanted)
		if (!read_more(scanner, timeout))
			return false;
	return true;
}

static bool may_grow(const struct scanner *scanner)
{
	return scanner->is_pipe && !scanner->closed;
}

struct cursor scanner_peek(struct scanner *scanner, size_t wanted, int timeout)
{
	const uint64_t deadline = timeout < 0 ? UINT64_MAX : clock_now() + timeout * MILLISECOND;

	while (!fill(scanner, wanted, 0) && may_grow(scanner) && clock_now() < deadline)
		read_more(scanner, timeout);
	return buffered(scanner);
}

/*
 * Offers ever more bytes, so that a failure's cost is known. The size is then how many it is sure
 * to have claimed.
 */
static enum packet_result try_packet(struct scanner *scanner, struct packet *packet, size_t *size,
				     struct error *cause)
{
	*size = 0;
	for (size_t window = FIRST_WINDOW; window <= 2 * (size_t)PACKET_LIMIT; window *= 2) {
		const bool filled =
			fill(scanner, window, window > LARGE_PACKET ? LARGE_PACKET_PATIENCE_MS : 0);
		struct cursor bytes = buffered(scanner);
		size_t read_size;

		bytes.left = MIN(bytes.left, window);

		const enum packet_result result =
			bytes.left ? packet_read(&scanner->reader, bytes, packet, &read_size, cause)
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
static void pass_failure(struct scanner *scanner, size_t claimed)
{
	scanner->overlaps = scanner->offset < scanner->failed ? scanner->overlaps + 1 : 0;
	scanner->failed = MAX(scanner->failed, scanner->offset + claimed);
	advance(scanner, scanner->overlaps > MOST_OVERLAPS ? MAX(claimed, 1) : 1);

	const struct cursor bytes = buffered(scanner);
	size_t place = 0;

	while (place + PACKET_SIGNATURE_SIZE <= bytes.left && !has_signature_at(bytes, place))
		place++;
	advance(scanner, place);
}

/* After a power cut, a file may have its size and not its last blocks. */
static bool ends_in_zeros(const struct scanner *scanner)
{
	uint32_t last = 1;

	return !scanner->is_pipe && scanner->offset >= sizeof(last) &&
	       pread(scanner->fd, &last, sizeof(last), (off_t)(scanner->offset - sizeof(last))) ==
		       sizeof(last) &&
	       !last;
}

enum scanner_result scanner_next(struct scanner *scanner, struct packet *packet)
{
	bool is_cut = false;

	for (;;) {
		struct error cause;
		size_t size;
		const enum packet_result result = try_packet(scanner, packet, &size, &cause);

		if (result == PACKET_READ) {
			scanner->packet_offset = scanner->offset;
			advance(scanner, size);
			return SCANNER_PACKET;
		}
		if (result == PACKET_INCOMPLETE && may_grow(scanner))
			return SCANNER_WAIT;
		if (!buffered(scanner).left)
			break;
		/* A wrong length looks the same, so it is a cut only if no packet follows. */
		is_cut |= result == PACKET_INCOMPLETE && !scanner->flaw.kind;
		if (result == PACKET_INCOMPLETE)
			error_set(&cause, "a frame is shorter than it claims");
		if (result == PACKET_REFUSED && !scanner->flaw.kind)
			scanner->flaw = (struct flaw){ FLAW_REFUSED, scanner->name, scanner->offset,
						       cause };
		note_flaw(scanner, scanner->offset, &cause);
		pass_failure(scanner, size);
	}
	if (scanner->flaw.kind && (is_cut || ends_in_zeros(scanner)))
		scanner->flaw.kind = FLAW_CUT;
	return SCANNER_END;
}

void scanner_reject(struct scanner *scanner, const struct error *cause)
{
	note_flaw(scanner, scanner->packet_offset, cause);
}

void scanner_note_cut(struct scanner *scanner)
{
	if (!scanner->flaw.kind)
		scanner->flaw = (struct flaw){
			FLAW_CUT, scanner->name, scanner->offset, { .text = "the file ends there" }
		};
}

void scanner_seek(struct scanner *scanner, uint64_t offset, uint64_t limit)
{
	scanner->offset = offset;
	scanner->limit = limit;
	scanner->buffer.count = scanner->used = 0;
	scanner->closed = false;
	scanner->failed = 0;
	scanner->flaw.kind = FLAW_NONE;
}

bool scanner_last(struct scanner *scanner, uint64_t size, struct packet *packet)
{
	unsigned tries = 0;

	for (size_t searched = 0, length = 16 << 10; searched < MIN(size, LARGEST_INDEX);
	     length *= 4) {
		length = MIN(length, size);
		scanner_seek(scanner, size - length, size);

		const struct cursor tail = scanner_peek(scanner, length, 0);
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
			scanner->packet_offset = size - searched;
			if (packet_read(&scanner->reader, last, packet, &packet_size, &error) ==
			    PACKET_READ)
				return packet_size == searched;
			if (++tries > MOST_OVERLAPS)
				return false;
		}
	}
	return false;
}

void scanner_deinit(struct scanner *scanner)
{
	array_free(&scanner->buffer);
	packet_reader_deinit(&scanner->reader);
}
