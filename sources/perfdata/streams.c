#include "sources/perfdata/streams.h"

#include "core/base/clock.h"
#include "core/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

/* Takes the descriptor. */
static struct stream *add_stream(struct streams *streams, int fd, struct error *error)
{
	autoclose int owned = fd;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0) {
		error_set(error, "%m");
		return NULL;
	}

	const bool is_pipe = !S_ISREG(status.st_mode);
	const struct input input = { take_fd(&owned), is_pipe, .limit = INPUT_UNBOUNDED };
	struct stream *stream = array_extend(&streams->all, 1);

	*stream = (struct stream){
		.reader.input = input,
		.scout.input = input,
		.end = is_pipe ? 0 : status.st_size,
		.state = is_pipe ? STREAM_READING : STREAM_SURVEYING,
	};
	if (!is_pipe)
		streams->modified = MAX(streams->modified,
					status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec);
	return stream;
}

static void set_extent(struct stream *stream, uint64_t start, uint64_t limit)
{
	struct input *input = &stream->reader.input;

	input_deinit(input);
	input->offset = MIN(start, stream->end);
	input->limit = limit;
	stream->scout.input = *input;
	stream->end = MIN(stream->end, limit);
}

static bool explain_other_format(const struct buffer *start, struct error *error)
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
	return error_set(error, "not a perf.data file: it does not start with PERFILE2");
}

static bool read_file_header(struct input *input, struct file_header *fixed, struct error *error)
{
	const struct buffer *buffer = &input->buffer;
	enum input_result result = INPUT_READ;

	if (isatty(input->fd))
		return error_usage(error, "that is a terminal; try: perf record -o - | ptop -i -");
	while (result != INPUT_END && buffer_size(buffer) < sizeof(*fixed))
		if ((result = input_fill(input)) == INPUT_FAILED)
			return error_set(error, "%m");

	const size_t size = MIN(buffer_size(buffer), sizeof(*fixed));

	memcpy(fixed, buffer->bytes, size);
	if (!size || memcmp(fixed, &(uint64_t){ FILE_MAGIC }, MIN(size, sizeof(fixed->magic))) != 0)
		return explain_other_format(buffer, error);
	if (size < (fixed->size == PIPE_HEADER_SIZE ? PIPE_HEADER_SIZE : sizeof(*fixed)))
		return error_set(error, "cut short inside its header, after %zu bytes", size);
	if (fixed->size != PIPE_HEADER_SIZE && fixed->size < sizeof(*fixed))
		return error_set(error, "damaged: its header claims a size of %" PRIu64,
				 fixed->size);
	return true;
}

/* The pipe form describes itself in the records before the kernel's first. */
static bool start_pipe_form(struct stream *stream, struct header *header, struct error *error)
{
	struct raw_record raw;

	stream->is_pipe_form = true;
	stream->reader.input.buffer.start = stream->scout.input.offset = PIPE_HEADER_SIZE;
	for (;;) {
		const enum read_result result = reader_next(&stream->reader, &raw, error);

		if (result == READ_AGAIN)
			continue;
		if (result != READ_RECORD)
			return result != READ_FAILED;
		if (raw.header.type < TOOL_RECORD_ATTR) {
			stream->reader.returned = raw;
			return true;
		}
		if (!header_read_record(header, &raw, error))
			return false;
	}
}

static bool start_file_form(struct stream *stream, const struct file_header *fixed,
			    struct header *header, struct error *error)
{
	const struct file_section data = fixed->data;

	if (stream->reader.input.is_pipe)
		return error_set(error, "a pipe can carry only what perf record -o - writes; "
					"save this recording to a file first");
	if (data.offset < sizeof(*fixed) || data.offset > INT64_MAX / 2 ||
	    data.size > INT64_MAX / 2)
		return error_set(error, "damaged: its header points to no place in the file");
	/* perf fills in the size when it finishes. */
	set_extent(stream, data.offset, data.size ? data.offset + data.size : INPUT_UNBOUNDED);
	return header_read_file(header, stream->reader.input.fd, fixed, error);
}

static int open_in(int folder, const char *name)
{
	return openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
}

/* data.0, data.1 and so on hold nothing but records. */
static bool add_thread_streams(struct streams *streams, int folder, struct error *error)
{
	for (unsigned number = 0;; number++) {
		autofree char *name = mem_printf("data.%u", number);
		const int fd = open_in(folder, name);

		if (fd < 0 && errno == ENOENT)
			return number || error_set(error, "data.0 is missing from the folder");
		if (!add_stream(streams, fd, error))
			return error_prefix(error, "%s", name);
	}
}

bool streams_open(struct streams *streams, const char *path, struct header *header,
		  struct error *error)
{
	const bool is_stdin = text_equal(path, "-");
	autoclose int folder = is_stdin ? -1 : open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	const int fd = is_stdin	     ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
		       : folder >= 0 ? open_in(folder, "data")
				     : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (fd < 0 && folder >= 0 && errno == ENOENT)
		return error_set(error, "it is a folder, and not one that perf record made");

	struct stream *first = add_stream(streams, fd, error);
	struct file_header fixed = {};

	if (!first || !read_file_header(&first->reader.input, &fixed, error))
		return false;
	if (fixed.size == PIPE_HEADER_SIZE)
		return start_pipe_form(first, header, error);
	if (!start_file_form(first, &fixed, header, error))
		return false;
	if (!(fixed.features[0] >> FEATURE_DIR_FORMAT & 1))
		return true;
	if (folder < 0)
		return error_set(error, "it is one part of a recording: name its folder instead");
	return add_thread_streams(streams, folder, error);
}

unsigned streams_progress(const struct streams *streams)
{
	double done = 0, all = 0;

	array_each(stream, &streams->all) {
		/* A survey is a pass of its own, but a quick one. */
		const double survey_part = stream->ordering.oldest.count ? 0.125 : 0;
		const uint64_t surveyed = stream->state == STREAM_SURVEYING
						  ? stream->scout.input.offset
						  : stream->end;

		all += (double)stream->end;
		done += survey_part * (double)MIN(surveyed, stream->end) +
			(1 - survey_part) * (double)MIN(stream->reader.input.offset, stream->end);
	}
	return all > 0 ? (unsigned)(1000 * done / all) : 0;
}

void streams_deinit(struct streams *streams)
{
	array_each(stream, &streams->all) {
		reader_deinit(&stream->reader);
		reader_deinit(&stream->scout);
		ordering_deinit(&stream->ordering);
		close(stream->reader.input.fd);
	}
	array_free(&streams->all);
}
