#include "sources/stored/stored.h"

#include "core/base/stringset.h"
#include "core/base/text.h"
#include "sources/perfdata/event_names.h"
#include "sources/stored/archive.h"
#include "sources/stored/playback.h"

#include <poll.h>

#define FOLLOW_PAUSE (SECOND / 2)
/* An interval that ended this recently comes from a run that is still going on. */
#define RECENT (60 * SECOND)

/* How far the reading of an excerpt has come. */
struct excerpt_reader {
	struct excerpt excerpt;
	size_t first, chunk;	/* indices; the scanner is in the latter, if it has a descriptor */
	uint64_t reached;	/* all time before it has been read, or told of as lost */
	uint64_t chunk_reached; /* the same, or 0 before the chunk's first interval */
	bool is_done;
	struct scanner scanner;
};

struct stored_source {
	struct source source;
	struct stored_options options;
	struct opening opening;
	struct losses losses;
	struct time_axis axis;
	struct playback playback;
	struct stream_header *first_header; /* the source's host, topology and selection */
	struct stream_header *later_header; /* or NULL */
	bool capture_changed;
	char *target;
	union {
		struct {
			struct archive archive;
			struct excerpt_reader reader;
			uint64_t followed; /* when it last looked for news */
		} files;
		struct {
			struct message header; /* that has yet to take effect */
			bool has_index;	       /* as its last packet */
			bool has_ended;
		} pipe;
	};
};

static struct stored_source *stored_of(struct source *source)
{
	return CONTAINER_OF(source, struct stored_source, source);
}

static struct stream_header *header_in_effect(const struct stored_source *stored)
{
	return stored->later_header ?: stored->first_header;
}

/* What stopped the recorded run does not stop this one. */
static void post_notices(struct notices *notices, const struct stream_header *header,
			 const struct stream_header *earlier)
{
	struct stringset topics = {};
	uint32_t number;

	array_each(notice, &header->notices.all) {
		stringset_add(&topics, notice->topic);
		notices_post(notices, MIN(notice->level, NOTICE_WARNING), notice->topic, "%s",
			     notice->text);
	}
	for (size_t i = 0; earlier && i < earlier->notices.all.count; i++)
		if (!stringset_find(&topics, earlier->notices.all.items[i].topic, &number))
			notices_withdraw(notices, earlier->notices.all.items[i].topic);
	stringset_deinit(&topics);
}

/* Empties the message. One that is malformed is reported as its chunk is read. */
static void apply_header(struct stored_source *stored, struct message *body)
{
	struct error error;
	struct stream_header *header =
		body->bytes.count ? header_decode(message_cursor(body), &error) : NULL;

	message_deinit(body);
	if (!header)
		return;
	post_notices(stored->options.notices, header, header_in_effect(stored));
	if (!stored->first_header) {
		stored->first_header = header;
		return;
	}
	if (stored->later_header)
		header_destroy(stored->later_header);
	stored->later_header = header;
	stored->capture_changed = true;
}

/* Where damage has taken every header, the samples are still worth showing. */
static void ensure_header(struct stored_source *stored)
{
	if (!stored->first_header) {
		stored->first_header = NEW(struct stream_header);
		stored->first_header->topology = NEW(struct topology);
	}
	stored->playback.topology = stored->playback.topology ?: stored->first_header->topology;
}

static void start_playback(struct stored_source *stored)
{
	const struct stored_options *options = &stored->options;
	const enum grouping grouping = options->grouping == GROUPING_COUNT && stored->first_header
					       ? grouping_default(stored->first_header->topology)
					       : options->grouping;

	playback_init(&stored->playback,
		      &(struct decoder_options){ .without_cpus = grouping == GROUP_GLOBAL },
		      options->event_lists, options->event_list_count);
	stored->playback.joins_chunks = options->joins_chunks;
}

static void play(struct stored_source *stored, struct scanner *scanner, const struct packet *packet,
		 const struct mark *mark, bool is_wanted)
{
	struct error error;

	if (!(is_wanted ? playback_add(&stored->playback, packet, mark, &error)
			: playback_skip(&stored->playback, packet, &error)))
		scanner_reject(scanner, &error);
}

static void play_header(struct stored_source *stored, struct scanner *scanner,
			const struct packet *packet)
{
	struct error error;

	if (!playback_take_header(&stored->playback, packet->body, &error))
		scanner_reject(scanner, &error);
}

static void end_pipe(struct stored_source *stored)
{
	time_axis_end_file(&stored->axis, &stored->opening.scanner.flaw);
	stored->pipe.has_ended = true;
	stored->source.growing = false;
}

static void take_piped_interval(struct stored_source *stored, const struct packet *packet)
{
	struct scanner *scanner = &stored->opening.scanner;
	struct mark mark = packet->mark;
	const bool is_wanted = time_axis_add(&stored->axis, packet->run, &mark, &scanner->flaw);

	if (is_wanted) {
		apply_header(stored, &stored->pipe.header);
		ensure_header(stored);
	}
	play(stored, scanner, packet, &mark, is_wanted);
	if (scanner->flaw.kind && is_wanted)
		time_axis_lose(&stored->axis, &scanner->flaw, mark.start, mark.end);
	/* Saved runs may come back into the span after a step of the clock. A live one never ends.
	 */
	if (stored->options.until && mark_wall_end(&mark) >= stored->options.until &&
	    mark_wall_end(&mark) + RECENT > wall_now() &&
	    mark_wall_end(&mark) < wall_now() + RECENT)
		end_pipe(stored);
}

static enum stored_state read_pipe(struct stored_source *stored)
{
	struct scanner *scanner = &stored->opening.scanner;
	struct packet packet;

	if (stored->pipe.has_ended)
		return STORED_ENDED;
	switch (scanner_next(scanner, &packet)) {
	case SCANNER_WAIT:
		return STORED_WAITING;
	case SCANNER_END:
		if (!stored->pipe.has_index)
			scanner_note_cut(scanner);
		end_pipe(stored);
		return STORED_ENDED;
	default:
		break;
	}
	stored->pipe.has_index = packet.kind == PACKET_INDEX;
	if (packet.kind == PACKET_HEADER) {
		message_assign(&stored->pipe.header, packet.body);
		play_header(stored, scanner, &packet);
	} else if (packet.kind == PACKET_INTERVAL) {
		take_piped_interval(stored, &packet);
	}
	return STORED_READING;
}

static void close_chunk(struct excerpt_reader *reader)
{
	if (reader->scanner.fd >= 0)
		close(take_fd(&reader->scanner.fd));
}

static void take_filed_interval(struct stored_source *stored, const struct archive_chunk *chunk,
				const struct packet *packet)
{
	struct excerpt_reader *reader = &stored->files.reader;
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
		time_axis_lose(&stored->axis, &scanner->flaw, reader->reached,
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
	mark.gap = time_axis_gap_at(&stored->axis, mark.start);
	play(stored, scanner, packet, &mark,
	     mark.start >= reader->reached && mark.end > reader->excerpt.from &&
		     time_axis_takes(&stored->axis, &mark));
	if (!scanner->flaw.kind)
		reader->reached = MAX(mark.end, reader->reached);
	if (!scanner->flaw.kind && mark.end > chunk->start)
		reader->chunk_reached = mark.end;
}

/* In thousandths. Chunks are near enough of one size. */
static unsigned progress_of(const struct stored_source *stored, const struct archive_chunk *chunk)
{
	const struct excerpt_reader *reader = &stored->files.reader;
	const size_t end =
		array_bisect(one, &stored->files.archive.chunks, one->start < reader->excerpt.to);
	const double part = (double)(reader->scanner.offset - chunk->offset) /
			    (double)(chunk->limit - chunk->offset + 1);

	return (unsigned)MIN(1000 * ((double)(reader->chunk - reader->first) + part) /
				     (double)MAX(end - reader->first, 1),
			     999);
}

static void read_in_chunk(struct stored_source *stored, const struct archive_chunk *chunk)
{
	struct excerpt_reader *reader = &stored->files.reader;
	struct scanner *scanner = &reader->scanner;
	struct packet packet;

	scanner->limit = chunk->limit;
	if (scanner_next(scanner, &packet) == SCANNER_PACKET) {
		if (packet.kind == PACKET_HEADER)
			play_header(stored, scanner, &packet);
		else if (packet.kind == PACKET_INTERVAL)
			take_filed_interval(stored, chunk, &packet);
		stored->source.progress = progress_of(stored, chunk);
		return;
	}
	/* It was whole once, so it was not merely cut while it was written. */
	if (scanner->flaw.kind || reader->reached < chunk->end) {
		scanner_note_cut(scanner);
		scanner->flaw.kind = FLAW_DAMAGE;
		time_axis_lose(&stored->axis, &scanner->flaw, reader->reached, chunk->end);
	}
	scanner_seek(scanner, chunk->limit, chunk->limit);
	reader->reached = reader->chunk_reached = chunk->end;
}

static enum stored_state read_excerpt(struct stored_source *stored)
{
	struct archive *archive = &stored->files.archive;
	struct excerpt_reader *reader = &stored->files.reader;

	if (reader->is_done || reader->chunk == archive->chunks.count)
		return STORED_ENDED;

	const struct archive_chunk *chunk = &archive->chunks.items[reader->chunk];

	if (reader->scanner.fd < 0) {
		if (chunk->start >= reader->excerpt.to)
			return STORED_ENDED;
		reader->reached = MAX(reader->reached, chunk->start);
		reader->chunk_reached = 0;
		reader->chunk += !archive_open_chunk(archive, chunk, &reader->scanner);
	} else if (reader->chunk_reached < chunk->end) {
		read_in_chunk(stored, chunk);
	} else if (reader->chunk + 1 < archive->chunks.count) {
		close_chunk(reader);
		reader->chunk++;
	} else {
		/* It stays open, since the last chunk may grow. */
		return STORED_ENDED;
	}
	return STORED_READING;
}

static void follow(struct stored_source *stored)
{
	struct archive *archive = &stored->files.archive;
	struct excerpt_reader *reader = &stored->files.reader;
	const size_t dropped = archive_follow(archive);

	if (dropped > reader->chunk)
		close_chunk(reader);
	reader->chunk -= MIN(dropped, reader->chunk);
	reader->first -= MIN(dropped, reader->first);
	apply_header(stored, &archive->header);
	stored->source.growing = archive->is_growing;
	stored->files.followed = clock_now();
}

static enum stored_state read_files(struct stored_source *stored)
{
	const enum stored_state state = read_excerpt(stored);

	if (state != STORED_ENDED)
		return state;
	stored->source.progress = 1000;
	if (!stored->options.follows || clock_now() < stored->files.followed + FOLLOW_PAUSE)
		return STORED_ENDED;
	follow(stored);
	return STORED_READING;
}

static void read_stored(struct source *source, bool closing, struct stored_report *report)
{
	struct stored_source *stored = stored_of(source);
	struct playback *playback = &stored->playback;
	enum stored_state state = closing			    ? STORED_ENDED
				  : playback->sealed.count	    ? STORED_READING
				  : stored->opening.scanner.is_pipe ? read_pipe(stored)
								    : read_files(stored);

	if (state == STORED_ENDED)
		playback_seal(playback);
	*report = (struct stored_report){ .interval = playback_take(playback) };
	if (report->interval && stored->options.no_signals)
		signal_table_deinit(&report->interval->signals);
	report->state = playback->sealed.count ? STORED_READING : state;
	for (struct dso *dso; report->interval && (dso = decoder_take_changed(playback->decoder));)
		array_push(&report->changed, dso);
	report->capture_changed = stored->capture_changed;
	stored->capture_changed = false;
	/* They are many, and are copied whole. */
	if (stored->axis.changed && (report->state == STORED_ENDED || report->interval)) {
		report->marks = &stored->axis.marks;
		stored->axis.changed = false;
	}
}

static void load(struct source *source, struct excerpt excerpt)
{
	struct stored_source *stored = stored_of(source);
	struct excerpt_reader *reader = &stored->files.reader;

	playback_set_step(&stored->playback, excerpt.step);
	if (stored->opening.scanner.is_pipe)
		return;
	playback_discard(&stored->playback);
	close_chunk(reader);

	const size_t first =
		array_bisect(chunk, &stored->files.archive.chunks, chunk->end <= excerpt.from);

	/* The last chunk may yet grow into the excerpt. */
	reader->first = reader->chunk = MIN(first, stored->files.archive.chunks.count - 1);
	reader->excerpt = excerpt;
	reader->reached = 0;
	reader->is_done = false;
	source->progress = 0;
}

static const struct capture *capture(struct source *source)
{
	return &header_in_effect(stored_of(source))->capture;
}

static void destroy(struct source *source)
{
	struct stored_source *stored = stored_of(source);

	if (stored->opening.scanner.is_pipe) {
		message_deinit(&stored->pipe.header);
	} else {
		close_chunk(&stored->files.reader);
		scanner_deinit(&stored->files.reader.scanner);
		archive_deinit(&stored->files.archive);
	}
	playback_deinit(&stored->playback);
	if (stored->first_header)
		header_destroy(stored->first_header);
	if (stored->later_header)
		header_destroy(stored->later_header);
	time_axis_deinit(&stored->axis);
	losses_deinit(&stored->losses);
	opening_deinit(&stored->opening);
	free(stored->target);
	free(stored);
}

static bool open_pipe(struct stored_source *stored, struct error *error)
{
	struct pollfd writer = { .fd = stored->opening.scanner.fd, .events = POLLIN };

	stored->source.fd = writer.fd;
	stored->source.growing = true;
	start_playback(stored);
	while (!stored->first_header) {
		const enum stored_state state = read_pipe(stored);

		if (state == STORED_ENDED)
			return time_axis_explain_empty(&stored->axis, error);
		if (state == STORED_WAITING)
			poll(&writer, 1, -1);
	}
	stored->source.wall_offset = stored->axis.last.wall_offset;
	return true;
}

static bool open_files(struct stored_source *stored, struct error *error)
{
	enum {
		MOST_TRIED = 16 /* chunks, for a header that is not damaged */
	};
	const struct scanner *scanner = &stored->opening.scanner;
	struct archive *archive = &stored->files.archive;

	stored->files.reader = (struct excerpt_reader){ .is_done = true, .scanner.fd = -1 };
	archive->axis = &stored->axis;
	if (!archive_open(archive, scanner->name, scanner->fd, error))
		return false;

	const size_t count = archive->chunks.count;

	apply_header(stored, &archive->header);
	for (size_t i = 1; !stored->first_header && i <= MIN(count, MOST_TRIED); i++) {
		archive_read_header(archive, &archive->chunks.items[count - i], true);
		apply_header(stored, &archive->header);
	}
	start_playback(stored);
	ensure_header(stored);
	stored->source.marks = &stored->axis.marks;
	stored->axis.changed = false;
	stored->source.wall_offset = stored->axis.last.wall_offset;
	stored->source.growing = archive->is_growing;
	return true;
}

static void list_events(struct stringset *names, const struct capture *capture)
{
	array_each(event, &capture->sampled.all)
		stringset_add(names, event->name);
	if (capture->off_cpu)
		stringset_add(names, OFF_CPU_EVENT);
}

static bool has_event(const struct stringset *names, const char *wanted)
{
	array_each(name, &names->texts)
		if (recorded_name_matches(*name, wanted))
			return true;
	return false;
}

static bool explain_missing_event(const struct stringset *names, const char *wanted,
				  struct error *error)
{
	enum {
		MOST_LISTED = 6
	};
	autofree char *list = mem_strdup(names->texts.count ? "" : "none");

	for (size_t i = 0; i < MIN(names->texts.count, MOST_LISTED + 1); i++) {
		autofree char *earlier = list, *name = text_printable(names->texts.items[i]);

		list = mem_printf("%s%s%.60s", earlier, i ? ", " : "",
				  i < MOST_LISTED ? name : "and others");
	}
	return error_usage(error, "it has no event '%.100s'; it has %s", wanted, list);
}

/* Earlier runs may have sampled other events than the newest. */
static bool check_events(struct stored_source *stored, struct error *error)
{
	CLEANUP(stringset_deinit) struct stringset names = {};
	struct archive *archive = &stored->files.archive;
	size_t unseen = stored->opening.scanner.is_pipe ? 0 : archive->chunks.count;

	list_events(&names, &stored->first_header->capture);
	array_each(wanted, &stored->playback.wanted) {
		while (!has_event(&names, *wanted)) {
			if (!unseen || names.texts.count > EVENT_LIST_LIMIT)
				return explain_missing_event(&names, *wanted, error);
			archive_read_header(archive, &archive->chunks.items[--unseen], false);

			struct stream_header *header =
				header_decode(message_cursor(&archive->header), error);

			message_deinit(&archive->header);
			if (header) {
				list_events(&names, &header->capture);
				header_destroy(header);
			}
		}
	}
	return true;
}

struct source *stored_open(struct opening *opening, const struct stored_options *options,
			   struct error *error)
{
	struct stored_source *stored = NEW(struct stored_source);
	struct source *source = &stored->source;
	const char *name = opening->scanner.name;
	const bool is_pipe = opening->scanner.is_pipe;

	*source = (struct source){ .stored = true,
				   .fd = -1,
				   .load = load,
				   .read = read_stored,
				   .capture = capture,
				   .destroy = destroy };
	stored->options = *options;
	stored->opening = *opening;
	*opening = (struct opening){ .scanner.fd = -1 };
	stored->losses.notices = options->notices;
	stored->axis = (struct time_axis){ options->since, options->until, &stored->losses,
					   .keeps_marks = !is_pipe };
	if (!(is_pipe ? open_pipe : open_files)(stored, error) || !check_events(stored, error)) {
		error_prefix(error, "cannot read %s", name);
		destroy(source);
		return NULL;
	}

	const struct stream_header *header = stored->first_header;

	stored->target =
		header->target ? mem_printf("%s in %s", header->target, name) : mem_strdup(name);
	source->host = header->host;
	source->target = stored->target;
	source->stored_target = header->target;
	source->topology = header->topology;
	return source;
}

struct selection *stored_selection(struct source *source)
{
	return stored_of(source)->first_header->selection;
}
