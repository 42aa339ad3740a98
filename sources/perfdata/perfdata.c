#include "sources/perfdata/perfdata.h"

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/base/timestamp.h"
#include "sources/perfdata/clip.h"
#include "sources/perfdata/ordering.h"
#include "sources/perfdata/reader.h"
#include "sources/perfdata/replay.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#define HOW_TO_DATE "record with `perf record -k mono`, or choose a part with -n or --window"

/* One file or pipe of records. perf record --threads writes a folder of them. */
struct perfdata_stream {
	struct perfdata_reader reader;	/* the stream owns its descriptor */
	struct perfdata_reader scanner; /* for the pre-scan */
	struct perfdata_ordering ordering;
	bool pipe_mode;
	uint64_t end; /* of its records in the file; 0 for a pipe */
	enum {
		STREAM_PRESCANNING,
		STREAM_READING,
		STREAM_ENDED
	} state;
};

struct perfdata_source {
	struct source source;
	char *name, *host;
	struct topology *topology;
	struct perfdata_header header;
	ARRAY(struct perfdata_stream) streams;
	uint64_t modified; /* Unix time; 0 for a pipe */
	struct perfdata_replay replay;
	/* The rest is for a part of its time. */
	const char *part_flag; /* or NULL, for the whole */
	uint64_t since, until;
	struct perfdata_clip clip;
};

static struct perfdata_source *recording_of(struct source *source)
{
	return CONTAINER_OF(source, struct perfdata_source, source);
}

/* Takes the descriptor. */
static struct perfdata_stream *add_stream(struct perfdata_source *recording, int fd,
					  struct error *error)
{
	autoclose int owned = fd;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0) {
		error_set(error, "%m");
		return NULL;
	}

	const bool is_pipe = !S_ISREG(status.st_mode);
	const struct perfdata_input input = { take_fd(&owned), is_pipe, .limit = INPUT_UNBOUNDED };
	struct perfdata_stream *stream = array_extend(&recording->streams, 1);

	*stream = (struct perfdata_stream){
		.reader.input = input,
		.scanner.input = input,
		.end = is_pipe ? 0 : status.st_size,
		.state = is_pipe ? STREAM_READING : STREAM_PRESCANNING,
	};
	if (!is_pipe)
		recording->modified = MAX(recording->modified,
					  status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec);
	return stream;
}

static void set_extent(struct perfdata_stream *stream, uint64_t start, uint64_t limit)
{
	struct perfdata_input *input = &stream->reader.input;

	perfdata_reader_deinit(&stream->reader);
	input->offset = MIN(start, stream->end);
	input->limit = limit;
	stream->scanner.input = *input;
	stream->end = MIN(stream->end, limit);
}

static bool explain_other_format(const struct perfdata_buffer *start, struct error *error)
{
	static const struct {
		const char *magic, *meaning;
	} formats[] = {
		{ "\x1f\x8b", "compressed with gzip: unpack it first" },
		{ "\xfd"
		  "7zXZ",
		  "compressed with xz: unpack it first" },
		{ "\x28\xb5\x2f\xfd", "compressed with zstd as a whole: unpack it first" },
		{ "BZh", "compressed with bzip2: unpack it first" },
		{ "PK\3\4", "a zip archive: unpack it first" },
		{ "\177ELF", "a program, not a recording of one" },
		{ "PERFFILE", "in the format of perf before Linux 3.4, which ptop does not read" },
		{ "2ELIFREP", "from a machine of the other byte order, which ptop does not read" },
	};

	if (!buffer_size(start))
		return error_set(error, "the file is empty");
	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		const size_t length = strlen(formats[i].magic);

		if (buffer_size(start) >= length && !memcmp(start->bytes, formats[i].magic, length))
			return error_set(error, "it is %s", formats[i].meaning);
	}
	return error_set(error, "not a perf.data file, nor a .ptop file");
}

static bool read_file_header(struct perfdata_input *input, struct perf_file_header *file_header,
			     struct error *error)
{
	const struct perfdata_buffer *buffer = &input->buffer;
	enum perfdata_result result = READ_AGAIN;

	if (isatty(input->fd))
		return error_usage(error, "that is a terminal; try: perf record -o - | ptop -i -");
	while (result != READ_END && buffer_size(buffer) < sizeof(*file_header))
		if ((result = perfdata_input_fill(input)) == READ_FAILED)
			return error_set(error, "%m");

	const size_t size = MIN(buffer_size(buffer), sizeof(*file_header));

	memcpy(file_header, buffer->bytes, size);
	if (!size || memcmp(file_header, &(uint64_t){ PERFDATA_MAGIC },
			    MIN(size, sizeof(file_header->magic))) != 0)
		return explain_other_format(buffer, error);
	if (size <
	    (file_header->size == PIPE_HEADER_SIZE ? PIPE_HEADER_SIZE : sizeof(*file_header)))
		return error_set(error, "cut short inside its header, after %zu bytes", size);
	if (file_header->size != PIPE_HEADER_SIZE && file_header->size < sizeof(*file_header))
		return error_set(error, "damaged: its header claims a size of %" PRIu64,
				 file_header->size);
	return true;
}

/* In pipe mode the header comes as records, before the kernel's first. */
static bool start_pipe_mode(struct perfdata_stream *stream, struct perfdata_header *header,
			    struct error *error)
{
	struct perfdata_record raw;

	stream->pipe_mode = true;
	stream->reader.input.buffer.start = stream->scanner.input.offset = PIPE_HEADER_SIZE;
	for (;;) {
		const enum perfdata_result result =
			perfdata_reader_next(&stream->reader, &raw, error);

		if (result == READ_AGAIN)
			continue;
		if (result != READ_RECORD)
			return result != READ_FAILED;
		if (raw.header.type < PERF_RECORD_USER_TYPE_START) {
			stream->reader.unread = raw;
			return true;
		}
		if (!perfdata_read_user_record(header, &raw, error))
			return false;
	}
}

static bool start_file_mode(struct perfdata_stream *stream,
			    const struct perf_file_header *file_header,
			    struct perfdata_header *header, struct error *error)
{
	const struct perf_file_section data = file_header->data;

	if (stream->reader.input.is_pipe)
		return error_set(error, "a pipe can carry only what perf record -o - writes; "
					"save this recording to a file first");
	if (data.offset < sizeof(*file_header) || data.offset > INT64_MAX / 2 ||
	    data.size > INT64_MAX / 2)
		return error_set(error, "damaged: its header points to no place in the file");
	/* perf fills in the size when it finishes. */
	set_extent(stream, data.offset, data.size ? data.offset + data.size : INPUT_UNBOUNDED);
	return perfdata_read_header(header, stream->reader.input.fd, file_header, error);
}

static int open_in(int folder, const char *name)
{
	return openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
}

/* data.0, data.1 and so on hold nothing but records. */
static bool add_thread_streams(struct perfdata_source *recording, int folder, struct error *error)
{
	for (unsigned number = 0;; number++) {
		autofree char *name = mem_printf("data.%u", number);
		const int fd = open_in(folder, name);

		if (fd < 0 && errno == ENOENT)
			return number || error_set(error, "data.0 is missing from the folder");
		if (!add_stream(recording, fd, error))
			return error_prefix(error, "%s", name);
	}
}

/* Reads the header, and leaves each stream at its first record. On a pipe it blocks until then. */
static bool open_streams(struct perfdata_source *recording, const char *path,
			 const struct perfdata_pipe *pipe, struct error *error)
{
	const bool is_stdin = text_equal(path, "-");
	autoclose int folder = is_stdin ? -1 : open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	const int fd = is_stdin || pipe ? fcntl(pipe ? pipe->fd : STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
		       : folder >= 0	? open_in(folder, "data")
					: open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (fd < 0 && folder >= 0 && errno == ENOENT)
		return error_set(
			error,
			"it is a folder with no .ptop files, and not one that perf record made");

	struct perfdata_stream *first = add_stream(recording, fd, error);
	struct perf_file_header file_header = {};

	if (first && pipe)
		perfdata_input_prime(&first->reader.input, pipe->start);
	if (!first || !read_file_header(&first->reader.input, &file_header, error))
		return false;
	if (file_header.size == PIPE_HEADER_SIZE)
		return start_pipe_mode(first, &recording->header, error);
	if (!start_file_mode(first, &file_header, &recording->header, error))
		return false;
	if (!(file_header.features[0] >> HEADER_DIR_FORMAT & 1))
		return true;
	if (folder < 0)
		return error_set(error, "it is one part of a recording: name its folder instead");
	return add_thread_streams(recording, folder, error);
}

/* In thousandths. */
static unsigned read_progress(const struct perfdata_source *recording)
{
	double done = 0, all = 0;

	array_each(stream, &recording->streams) {
		/* The pre-scan is a separate pass, but a quick one. */
		const double prescan_part = stream->ordering.oldest.count ? 0.125 : 0;
		const uint64_t scanned = stream->state == STREAM_PRESCANNING
						 ? stream->scanner.input.offset
						 : stream->end;

		all += (double)stream->end;
		done += prescan_part * (double)MIN(scanned, stream->end) +
			(1 - prescan_part) * (double)MIN(stream->reader.input.offset, stream->end);
	}
	return all > 0 ? (unsigned)(1000 * done / all) : 0;
}

static void end_prescan(struct perfdata_stream *stream, bool complete)
{
	ordering_end_prescan(&stream->ordering, complete);
	perfdata_reader_deinit(&stream->scanner);
	stream->state = STREAM_READING;
}

/* Pipe mode is pre-scanned to its end: perf inject -b puts a build id long after its mapping. */
static void prescan_record(struct perfdata_source *recording, struct perfdata_stream *stream,
			   const struct perfdata_record *raw)
{
	if (raw->header.type < PERF_RECORD_USER_TYPE_START)
		ordering_prescan(&stream->ordering, raw->header.size,
				 replay_peek_time(&recording->replay, raw));
	else if (raw->header.type == PERF_RECORD_HEADER_BUILD_ID)
		perfdata_dsos_add(&recording->header.dsos,
				  cursor_over(raw->bytes, raw->header.size));
	else if (raw->header.type == PERF_RECORD_FINISHED_ROUND && !stream->pipe_mode &&
		 ordering_can_skip_prescan(&stream->ordering))
		end_prescan(stream, false);
}

/* Damage is left for the main pass to report. */
static void prescan_batch(struct perfdata_source *recording, struct perfdata_stream *stream)
{
	struct perfdata_record raw;
	struct error error;
	enum perfdata_result result;

	while ((result = perfdata_reader_next(&stream->scanner, &raw, &error)) == READ_RECORD) {
		prescan_record(recording, stream, &raw);
		if (stream->state != STREAM_PRESCANNING)
			return;
	}
	if (result != READ_AGAIN)
		end_prescan(stream, true);
}

static bool take_record(struct perfdata_source *recording, struct perfdata_stream *stream,
			const struct perfdata_record *raw, struct record_sink *sink,
			struct error *error)
{
	struct perfdata_header *header = &recording->header;

	if (raw->header.type < PERF_RECORD_USER_TYPE_START) {
		perfdata_events_finalize(&header->events, header->arch);
		ordering_add(&stream->ordering, raw->header.size,
			     replay_put(&recording->replay, raw, sink));
	} else if (raw->header.type == PERF_RECORD_FINISHED_ROUND) {
		ordering_finish_round(&stream->ordering);
	} else {
		return perfdata_read_user_record(header, raw, error);
	}
	return true;
}

/* A batch is what the reader has buffered, which bounds its size. */
static void read_batch(struct perfdata_source *recording, struct perfdata_stream *stream,
		       struct record_sink *sink)
{
	struct perfdata_record raw;
	struct error error;
	enum perfdata_result result;

	do {
		result = perfdata_reader_next(&stream->reader, &raw, &error);
		if (result == READ_RECORD && !take_record(recording, stream, &raw, sink, &error))
			result = READ_FAILED;
	} while (result == READ_RECORD);

	if (result == READ_TRUNCATED)
		perfdata_warn_truncated(&recording->header, "it ends in the middle of a record");
	if (result == READ_FAILED)
		notices_post(recording->header.notices, NOTICE_BLOCKER, "recording damaged",
			     "%s: %s; this is what came before", recording->name, error.text);
	if (result != READ_AGAIN) {
		stream->state = STREAM_ENDED;
		perfdata_reader_deinit(&stream->reader);
	}
}

/* The stream with the lowest horizon. NULL when all have ended. */
static struct perfdata_stream *slowest_stream(const struct perfdata_source *recording)
{
	struct perfdata_stream *slowest = NULL;

	array_each(stream, &recording->streams)
		if (stream->state != STREAM_ENDED &&
		    (!slowest || stream->ordering.horizon < slowest->ordering.horizon))
			slowest = stream;
	return slowest;
}

static bool is_dated_by_boot(const struct perfdata_source *recording)
{
	return recording->source.wall_offset && !recording->header.wall_offset;
}

/* Returns whether there is no need to read on. */
static bool check_part(const struct perfdata_source *recording, uint64_t horizon, bool ended)
{
	/* perf's clock starts before the others, by longer on a large machine. */
	const uint64_t slack = 10 * SECOND, written = recording->modified ?: wall_now();
	const struct perfdata_clip *clip = &recording->clip;
	const int64_t offset = recording->source.wall_offset;
	struct notices *notices = recording->header.notices;
	struct error error;

	if (is_dated_by_boot(recording) && clip->last + offset > written + slack) {
		notices_post(notices, NOTICE_BLOCKER, "dating",
			     "'%s' needs the time of day, and %s has none and does not fit this "
			     "boot's clock; " HOW_TO_DATE,
			     recording->part_flag, recording->name);
		return true;
	}
	if (ended && !clip->has_samples && clip->last && (recording->since || recording->until)) {
		timestamp_explain_miss(recording->since, recording->until, clip->first + offset,
				       clip->last + offset + 1, &error);
		notices_post(notices, NOTICE_BLOCKER, "dating", "%s", error.text);
	}
	/* A wait that began within the part may end any time after it. */
	return clip->has_to && horizon > clip->to && !recording->header.events.has_waits;
}

static enum source_state drain(struct source *source, UNUSED bool closing, struct record_sink *sink,
			       uint64_t *horizon)
{
	struct perfdata_source *recording = recording_of(source);
	struct perfdata_stream *stream = slowest_stream(recording);

	if (recording->part_flag) {
		recording->clip.next = sink;
		sink = &recording->clip.sink;
	}
	if (stream && stream->state == STREAM_PRESCANNING)
		prescan_batch(recording, stream);
	else if (stream)
		read_batch(recording, stream, sink);
	replay_post_notices(&recording->replay);
	symbolizers_note_recorded_time(recording->replay.symbolizers, recording->replay.newest,
				       source->wall_offset);

	stream = slowest_stream(recording);
	if (!stream)
		deferred_flush(&recording->replay.deferred, sink);
	*horizon = deferred_advance(
		&recording->replay.deferred,
		stream ? stream->ordering.horizon : recording->replay.newest + 1, sink);
	if (recording->part_flag && check_part(recording, *horizon, !stream))
		stream = NULL;
	source->progress = stream ? MIN(read_progress(recording), 999) : 1000;
	return stream ? SOURCE_RUNNING : SOURCE_ENDED;
}

static void report(struct source *source, struct source_report *report)
{
	const struct perfdata_events *events = &recording_of(source)->header.events;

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
	struct perfdata_source *recording = recording_of(source);

	replay_deinit(&recording->replay);
	array_each(stream, &recording->streams) {
		perfdata_reader_deinit(&stream->reader);
		perfdata_reader_deinit(&stream->scanner);
		ordering_deinit(&stream->ordering);
		close(stream->reader.input.fd);
	}
	array_free(&recording->streams);
	perfdata_header_deinit(&recording->header);
	topology_destroy(recording->topology);
	free(recording->host);
	free(recording->name);
	free(recording);
}

static bool check_events(struct perfdata_header *header, struct error *error)
{
	if (header->only_counts)
		return error_set(error, "it holds counts, not samples: perf stat report reads it");
	if (!header->events.all.count)
		return error_set(error, "cut short or damaged: it describes no event");
	perfdata_events_finalize(&header->events, header->arch);

	const struct perf_event_attr *first = &header->events.all.items[0]->layout.attr;

	if (header->events.all.count > 1 &&
	    !(first->sample_type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)))
		return error_set(error, "it has several events, and no ids that tell them apart");
	if (!perfdata_events_check_wanted(&header->events, error))
		return false;
	if (!header->events.leaders.count)
		return error_set(error, "it has no samples: perf record ran only the dummy event");
	if (!(first->sample_type & PERF_SAMPLE_TIME))
		notices_post(header->notices, NOTICE_HINT, "untimed recording",
			     "%s has no time stamps, so no rewind and no CPU%%: use perf record -T",
			     header->name);
	return true;
}

static bool choose_part(struct perfdata_source *recording, const struct perfdata_options *options,
			struct error *error)
{
	const struct perfdata_header *header = &recording->header;
	const struct perf_event_attr *attr = &header->events.all.items[0]->layout.attr;
	int64_t *offset = &recording->source.wall_offset;

	if (!(attr->sample_type & PERF_SAMPLE_TIME))
		return error_usage(error,
				   "'%s' needs time stamps, and %s has none; use perf record -T",
				   options->part_flag, recording->name);
	if (!*offset && (options->since || options->until)) {
		/* With -k, the time of day is in a part that a cut file has lost. */
		*offset = attr->use_clockid ? 0 : symbolizers_boot_offset(options->symbolizers);
		if (!*offset)
			return error_usage(error,
					   "'%s' needs the time of day, and %s has none and is not "
					   "known to be from this boot; " HOW_TO_DATE,
					   options->part_flag, recording->name);
		notices_post(header->notices, NOTICE_ASIDE, "dating",
			     "%s is dated by this boot's clock, to about a second: "
			     "`perf record -k mono` keeps the time of day",
			     recording->name);
	}
	if (header->events.has_waits)
		notices_post(header->notices, NOTICE_WARNING, "totals of waits",
			     "most waits are left out, since perf gives only their totals: "
			     "leave out %s to see them",
			     options->part_flag);
	recording->part_flag = options->part_flag;
	recording->since = options->since;
	recording->until = options->until;
	clip_init(&recording->clip, options->since, options->until, *offset);
	return true;
}

struct source *perfdata_open(const struct perfdata_options *options, struct error *error)
{
	const char *path = options->path;
	struct perfdata_source *recording = NEW(struct perfdata_source);
	struct perfdata_header *header = &recording->header;

	recording->name = mem_strdup(text_equal(path, "-") ? "standard input" : path);
	header->name = recording->name;
	header->notices = options->notices;
	recording->replay.header = header;
	recording->replay.symbolizers = options->symbolizers;
	for (size_t i = 0; i < options->event_list_count; i++)
		perfdata_events_want(&header->events, options->event_lists[i]);
	if (!open_streams(recording, path, options->pipe, error) || !check_events(header, error)) {
		error_prefix(error, "cannot read %s", recording->name);
		destroy(&recording->source);
		return NULL;
	}
	symbolizers_note_origin(
		options->symbolizers,
		&(struct recording_origin){ header->host, header->release, recording->modified });
	/* A copy, since later records can still change the header. */
	recording->host = mem_strdup(header->host);
	recording->topology = topology_builder_finish(&header->builder);
	recording->source = (struct source){
		.host = recording->host,
		.target = recording->name,
		.topology = recording->topology,
		.wall_offset = header->wall_offset,
		.late_samples = header->events.has_waits,
		.fd = -1,
		.drain = drain,
		.report = report,
		.capture = capture,
		.destroy = destroy,
	};
	if (options->part_flag && !choose_part(recording, options, error)) {
		destroy(&recording->source);
		return NULL;
	}
	return &recording->source;
}
