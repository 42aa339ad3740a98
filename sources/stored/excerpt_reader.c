#include "sources/stored/excerpt_reader.h"

static void close_chunk(struct excerpt_reader *reader)
{
	if (reader->scanner.fd >= 0)
		close(take_fd(&reader->scanner.fd));
}

static void take_interval(struct excerpt_reader *reader, const struct archive_chunk *chunk,
			  const struct packet *packet)
{
	struct scanner *scanner = &reader->scanner;
	struct mark mark = mark_shifted(packet->mark, chunk->shift);
	struct error error;

	if (packet->run != chunk->run || packet->chunk != chunk->number || mark.end < mark.start ||
	    (mark.start < reader->reached && mark.end > chunk->start) ||
	    (mark.start < chunk->end && mark.end > chunk->end)) {
		error_set(&error, "an interval is not where the index has it");
		scanner_reject(scanner, &error);
		return;
	}
	if (scanner->flaw.kind)
		time_axis_lose(reader->archive->axis, &scanner->flaw, reader->reached,
			       CLAMP(mark.start, reader->reached, chunk->end));
	if (mark.end > chunk->end) {
		reader->reached = reader->chunk_reached = chunk->end;
		return;
	}
	if (mark.start >= reader->excerpt.to && mark.end > chunk->start) {
		reader->is_done = true;
		return;
	}
	/* The packet's own mark knows nothing of other runs, nor of damage. */
	mark.gap = time_axis_gap_at(reader->archive->axis, mark.start);
	playback_take_interval(reader->playback, scanner, packet, &mark,
			       mark.start >= reader->reached && mark.end > reader->excerpt.from &&
				       time_axis_takes(reader->archive->axis, &mark));
	if (!scanner->flaw.kind)
		reader->reached = MAX(mark.end, reader->reached);
	if (!scanner->flaw.kind && mark.end > chunk->start)
		reader->chunk_reached = mark.end;
}

/* In thousandths. Chunks are near enough of one size. */
static unsigned progress_of(const struct excerpt_reader *reader, const struct archive_chunk *chunk)
{
	const size_t end =
		array_bisect(one, &reader->archive->chunks, one->start < reader->excerpt.to);
	const double part = (double)(reader->scanner.offset - chunk->offset) /
			    (double)(chunk->limit - chunk->offset + 1);

	return (unsigned)MIN(1000 * ((double)(reader->chunk - reader->first) + part) /
				     (double)MAX(end - reader->first, 1),
			     999);
}

static void read_in_chunk(struct excerpt_reader *reader, const struct archive_chunk *chunk)
{
	struct scanner *scanner = &reader->scanner;
	struct packet packet;

	scanner->limit = chunk->limit;
	if (scanner_next(scanner, &packet) == SCANNER_PACKET) {
		if (packet.kind == PACKET_HEADER)
			playback_take_header(reader->playback, scanner, &packet);
		else if (packet.kind == PACKET_INTERVAL)
			take_interval(reader, chunk, &packet);
		reader->progress = progress_of(reader, chunk);
		return;
	}
	/* It was whole once, so it was not merely cut while it was written. */
	if (scanner->flaw.kind || reader->reached < chunk->end) {
		scanner_note_cut(scanner);
		if (scanner->flaw.kind == FLAW_CUT)
			scanner->flaw.kind = FLAW_DAMAGE;
		time_axis_lose(reader->archive->axis, &scanner->flaw, reader->reached, chunk->end);
	}
	scanner_seek(scanner, chunk->limit, chunk->limit);
	reader->reached = reader->chunk_reached = chunk->end;
}

bool excerpt_reader_step(struct excerpt_reader *reader)
{
	struct archive *archive = reader->archive;

	if (reader->is_done || reader->chunk == archive->chunks.count)
		return false;

	const struct archive_chunk *chunk = &archive->chunks.items[reader->chunk];

	if (reader->scanner.fd < 0) {
		if (chunk->start >= reader->excerpt.to)
			return false;
		reader->reached = MAX(reader->reached, chunk->start);
		reader->chunk_reached = 0;
		reader->chunk += !archive_open_chunk(archive, chunk, &reader->scanner);
	} else if (reader->chunk_reached < chunk->end) {
		read_in_chunk(reader, chunk);
	} else if (reader->chunk + 1 < archive->chunks.count) {
		close_chunk(reader);
		reader->chunk++;
	} else {
		/* It stays open, since the last chunk may grow. */
		return false;
	}
	return true;
}

void excerpt_reader_init(struct excerpt_reader *reader, struct archive *archive,
			 struct playback *playback)
{
	*reader = (struct excerpt_reader){ archive, playback, .is_done = true, .scanner.fd = -1 };
}

void excerpt_reader_start(struct excerpt_reader *reader, struct excerpt excerpt)
{
	const size_t first =
		array_bisect(chunk, &reader->archive->chunks, chunk->end <= excerpt.from);

	playback_discard(reader->playback);
	close_chunk(reader);
	/* The last chunk may yet grow into the excerpt. */
	reader->first = reader->chunk = MIN(first, reader->archive->chunks.count - 1);
	reader->excerpt = excerpt;
	reader->reached = 0;
	reader->progress = 0;
	reader->is_done = false;
}

void excerpt_reader_forget(struct excerpt_reader *reader, size_t chunks)
{
	if (chunks > reader->chunk)
		close_chunk(reader);
	reader->chunk -= MIN(chunks, reader->chunk);
	reader->first -= MIN(chunks, reader->first);
}

void excerpt_reader_deinit(struct excerpt_reader *reader)
{
	close_chunk(reader);
	scanner_deinit(&reader->scanner);
}
