#include "sources/perfdata/recording.h"

#include "core/base/text.h"
#include "sources/perfdata/replay.h"
#include "sources/perfdata/streams.h"

struct recording {
	struct source source;
	char *name, *host;
	struct topology *topology;
	struct header header;
	struct streams streams;
	struct replay replay;
};

static struct recording *recording_of(struct source *source)
{
	return CONTAINER_OF(source, struct recording, source);
}

static void end_survey(struct stream *stream, bool whole)
{
	ordering_end_survey(&stream->ordering, whole);
	reader_deinit(&stream->scout);
	stream->state = STREAM_READING;
}

/* The pipe form is surveyed to its end: perf inject -b puts a build id long after its mapping. */
static void survey_record(struct recording *recording, struct stream *stream,
			  const struct raw_record *raw)
{
	if (raw->header.type < TOOL_RECORD_ATTR)
		ordering_survey(&stream->ordering, raw->header.size,
				replay_peek_time(&recording->replay, raw));
	else if (raw->header.type == TOOL_RECORD_BUILD_ID)
		recorded_files_add(&recording->header.files,
				   cursor_over(raw->bytes, raw->header.size));
	else if (raw->header.type == TOOL_RECORD_FINISHED_ROUND && !stream->is_pipe_form &&
		 ordering_can_stop_survey(&stream->ordering))
		end_survey(stream, false);
}

/* Damage is left for the reader to find and tell of. */
static void survey_batch(struct recording *recording, struct stream *stream)
{
	struct raw_record raw;
	struct error error;
	enum read_result result;

	while ((result = reader_next(&stream->scout, &raw, &error)) == READ_RECORD) {
		survey_record(recording, stream, &raw);
		if (stream->state != STREAM_SURVEYING)
			return;
	}
	if (result != READ_AGAIN)
		end_survey(stream, true);
}

static bool take_record(struct recording *recording, struct stream *stream,
			const struct raw_record *raw, struct record_sink *sink, struct error *error)
{
	struct header *header = &recording->header;

	if (raw->header.type < TOOL_RECORD_ATTR) {
		recorded_events_settle(&header->events, header->arch);
		ordering_add(&stream->ordering, raw->header.size,
			     replay_put(&recording->replay, raw, sink));
	} else if (raw->header.type == TOOL_RECORD_FINISHED_ROUND) {
		ordering_mark_round(&stream->ordering);
	} else {
		return header_read_record(header, raw, error);
	}
	return true;
}

/* A batch is what the reader has at hand, so it is never larger than the reader's buffers. */
static void read_batch(struct recording *recording, struct stream *stream, struct record_sink *sink)
{
	struct raw_record raw;
	struct error error;
	enum read_result result;

	do {
		result = reader_next(&stream->reader, &raw, &error);
		if (result == READ_RECORD && !take_record(recording, stream, &raw, sink, &error))
			result = READ_FAILED;
	} while (result == READ_RECORD);

	if (result == READ_CUT)
		header_note_cut(&recording->header, "it ends in the middle of a record");
	if (result == READ_FAILED)
		notices_post(recording->header.notices, NOTICE_BLOCKER, "recording damaged",
			     "%s: %s; this is what came before", recording->name, error.text);
	if (result != READ_AGAIN) {
		stream->state = STREAM_ENDED;
		reader_deinit(&stream->reader);
	}
}

/* The one that holds the others back. NULL when all have ended. */
static struct stream *slowest_stream(const struct recording *recording)
{
	struct stream *slowest = NULL;

	array_each(stream, &recording->streams.all)
		if (stream->state != STREAM_ENDED &&
		    (!slowest || stream->ordering.horizon < slowest->ordering.horizon))
			slowest = stream;
	return slowest;
}

static enum source_state drain(struct source *source, UNUSED bool closing, struct record_sink *sink,
			       uint64_t *horizon)
{
	struct recording *recording = recording_of(source);
	struct stream *stream = slowest_stream(recording);

	if (stream && stream->state == STREAM_SURVEYING)
		survey_batch(recording, stream);
	else if (stream)
		read_batch(recording, stream, sink);
	replay_confess(&recording->replay);
	symbolizers_note_recorded_time(recording->replay.symbolizers, recording->replay.newest,
				       source->wall_offset);

	stream = slowest_stream(recording);
	source->progress = stream ? MIN(streams_progress(&recording->streams), 999) : 1000;
	*horizon = stream ? stream->ordering.horizon : recording->replay.newest + 1;
	return stream ? SOURCE_RUNNING : SOURCE_ENDED;
}

static void report(struct source *source, struct source_report *report)
{
	const struct recorded_events *events = &recording_of(source)->header.events;

	*report = (struct source_report){
		.topology = source->topology,
		.events = events->shown.items,
		.event_count = events->shown.count,
	};
}

static const struct capture *capture(struct source *source)
{
	return &recording_of(source)->header.events.capture;
}

static void destroy(struct source *source)
{
	struct recording *recording = recording_of(source);

	replay_deinit(&recording->replay);
	streams_deinit(&recording->streams);
	header_deinit(&recording->header);
	topology_destroy(recording->topology);
	free(recording->host);
	free(recording->name);
	free(recording);
}

static bool check_events(struct header *header, struct error *error)
{
	if (header->only_counts)
		return error_set(error, "it holds counts, not samples: perf stat report reads it");
	if (!header->events.all.count)
		return error_set(error, "cut short or damaged: it describes no event");
	recorded_events_settle(&header->events, header->arch);

	const struct perf_event_attr *first = &header->events.all.items[0]->layout.attr;

	if (header->events.all.count > 1 &&
	    !(first->sample_type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)))
		return error_set(error, "it has several events, and no ids that tell them apart");
	if (!header->events.capture.sampled.all.count)
		return error_set(error, "it has no samples: perf record ran only the dummy event");
	if (!(first->sample_type & PERF_SAMPLE_TIME))
		notices_post(header->notices, NOTICE_HINT, "untimed recording",
			     "%s has no time stamps, so no rewind and no CPU%%: use perf record -T",
			     header->name);
	return true;
}

struct source *recording_open(const char *path, struct symbolizers *symbolizers,
			      struct notices *notices, struct error *error)
{
	struct recording *recording = NEW(struct recording);
	struct header *header = &recording->header;

	recording->name = mem_strdup(text_equal(path, "-") ? "standard input" : path);
	header->name = recording->name;
	header->notices = notices;
	recording->replay.header = header;
	recording->replay.symbolizers = symbolizers;
	if (!streams_open(&recording->streams, path, header, error) ||
	    !check_events(header, error)) {
		error_prefix(error, "cannot read %s", recording->name);
		destroy(&recording->source);
		return NULL;
	}
	symbolizers_note_origin(symbolizers,
				&(struct recording_origin){ header->host, header->release,
							    recording->streams.modified });
	/* A copy, since later records can still change the header. */
	recording->host = mem_strdup(header->host);
	recording->topology = survey_finish(&header->survey);
	recording->source = (struct source){
		.host = recording->host,
		.target = recording->name,
		.topology = recording->topology,
		.wall_offset = header->wall_offset,
		.fd = -1,
		.drain = drain,
		.report = report,
		.capture = capture,
		.destroy = destroy,
	};
	return &recording->source;
}
