#include "sources/stored/stored.h"

#include "core/base/stringset.h"
#include "core/base/text.h"
#include "sources/perfdata/event_names.h"
#include "sources/stored/excerpt_reader.h"

#include <poll.h>

#define FOLLOW_PAUSE (SECOND / 2)
/* An interval that ended this recently comes from a run that is still going on. */
#define RECENT (60 * SECOND)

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
	playback_take_interval(&stored->playback, scanner, packet, &mark, is_wanted);
	if (scanner->flaw.kind && is_wanted)
		time_axis_lose(&stored->axis, &scanner->flaw, mark.start, mark.end);
	/* A saved run may step back into the span, but a live one would never end. */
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
		playback_take_header(&stored->playback, scanner, &packet);
	} else if (packet.kind == PACKET_INTERVAL) {
		take_piped_interval(stored, &packet);
	}
	return STORED_READING;
}

static void follow(struct stored_source *stored)
{
	struct archive *archive = &stored->files.archive;

	excerpt_reader_forget(&stored->files.reader, archive_follow(archive));
	apply_header(stored, &archive->header);
	stored->source.growing = archive->is_growing;
	stored->files.followed = clock_now();
}

static enum stored_state read_files(struct stored_source *stored)
{
	const bool has_more = excerpt_reader_step(&stored->files.reader);

	stored->source.progress = has_more ? stored->files.reader.progress : 1000;
	if (has_more)
		return STORED_READING;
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

	playback_set_step(&stored->playback, excerpt.step);
	stored->playback.anchor = excerpt.anchor;
	if (!stored->opening.scanner.is_pipe)
		excerpt_reader_start(&stored->files.reader, excerpt);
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
		excerpt_reader_deinit(&stored->files.reader);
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

	excerpt_reader_init(&stored->files.reader, archive, &stored->playback);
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
				return recorded_name_explain_missing(*wanted, &names, error);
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
