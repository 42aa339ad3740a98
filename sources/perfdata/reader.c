#include "sources/perfdata/reader.h"

#include "core/base/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>

enum {
	BUFFER_BYTES = 2 * (RECORD_SIZE_LIMIT + 1),
	PIPE_TIMEOUT_MS = 100 /* bounds the delay in seeing a request to quit */
};

/* Returns the free space at the end. With no whole record in the buffer, any record fits. */
static size_t compact_buffer(struct perfdata_buffer *buffer)
{
	if (!buffer->bytes)
		buffer->bytes = mem_resize(NULL, 1, BUFFER_BYTES);
	memmove(buffer->bytes, buffer->bytes + buffer->start, buffer_size(buffer));
	buffer->end -= buffer->start;
	buffer->start = 0;
	return BUFFER_BYTES - buffer->end;
}

void perfdata_input_prime(struct perfdata_input *input, struct cursor start)
{
	const size_t space = compact_buffer(&input->buffer);

	input->offset = input->buffer.end = MIN(start.left, space);
	cursor_copy(&start, input->buffer.bytes, input->buffer.end);
}

enum perfdata_result perfdata_input_fill(struct perfdata_input *input)
{
	struct perfdata_buffer *buffer = &input->buffer;
	const size_t space = compact_buffer(buffer);
	const size_t wanted = MIN(space, input->limit - input->offset);
	struct pollfd writer = { .fd = input->fd, .events = POLLIN };

	if (input->is_pipe && poll(&writer, 1, PIPE_TIMEOUT_MS) <= 0)
		return READ_AGAIN;

	uint8_t *to = buffer->bytes + buffer->end;
	const ssize_t count = input->is_pipe ? read(input->fd, to, wanted)
					     : pread(input->fd, to, wanted, (off_t)input->offset);

	if (count < 0)
		return errno == EINTR || errno == EAGAIN ? READ_AGAIN : READ_FAILED;
	buffer->end += count;
	input->offset += count;
	return count ? READ_AGAIN : READ_END;
}

static enum perfdata_result damaged(const struct perfdata_reader *reader, const char *cause,
				    struct error *error)
{
	error_set(error, "damaged at byte %" PRIu64 ": %s",
		  reader->input.offset - buffer_size(&reader->input.buffer), cause);
	return READ_FAILED;
}

/* READ_AGAIN unless a whole record has arrived. */
static enum perfdata_result take_record(const struct perfdata_reader *reader,
					struct perfdata_buffer *buffer, struct perfdata_record *raw,
					struct error *error)
{
	if (buffer_size(buffer) < sizeof(raw->header))
		return READ_AGAIN;
	raw->bytes = buffer->bytes + buffer->start;
	memcpy(&raw->header, raw->bytes, sizeof(raw->header));
	if (raw->header.size < sizeof(raw->header))
		return damaged(reader, "a record is shorter than its own header", error);
	if (raw->header.size > buffer_size(buffer))
		return READ_AGAIN;
	buffer->start += raw->header.size;
	return READ_RECORD;
}

static enum perfdata_result decompress(struct perfdata_reader *reader, struct error *error)
{
	const size_t space = compact_buffer(&reader->decompressed);
	ZSTD_outBuffer out = { reader->decompressed.bytes + reader->decompressed.end,
			       .size = space };
	const size_t status = ZSTD_decompressStream(reader->zstd, &out, &reader->compressed);

	if (ZSTD_isError(status)) {
		autofree char *cause = mem_printf("zstd says \"%s\"", ZSTD_getErrorName(status));

		return damaged(reader, cause, error);
	}
	reader->decompressed.end += out.pos;
	reader->more_to_decompress =
		reader->compressed.pos < reader->compressed.size || out.pos == space;
	return READ_AGAIN;
}

static enum perfdata_result start_decompressing(struct perfdata_reader *reader,
						const struct perfdata_record *raw,
						struct error *error)
{
	struct cursor body = perfdata_record_body(raw);
	const uint64_t size =
		raw->header.type == PERF_RECORD_COMPRESSED2 ? cursor_u64(&body) : body.left;

	reader->compressed = (ZSTD_inBuffer){ cursor_bytes(&body, size), .size = size };
	if (body.failed)
		return damaged(reader, "a compressed record is shorter than its contents", error);
	if (!reader->zstd && !(reader->zstd = ZSTD_createDCtx())) {
		error_set(error, "no memory to decompress it");
		return READ_FAILED;
	}
	reader->more_to_decompress = size > 0;
	return READ_AGAIN;
}

static enum perfdata_result handle_payload(struct perfdata_reader *reader,
					   const struct perfdata_record *raw, struct error *error)
{
	struct cursor body = perfdata_record_body(raw);

	switch (raw->header.type) {
	case PERF_RECORD_COMPRESSED:
	case PERF_RECORD_COMPRESSED2:
		return start_decompressing(reader, raw, error);
	case PERF_RECORD_HEADER_TRACING_DATA:
		reader->skip = cursor_u32(&body);
		break;
	case PERF_RECORD_AUXTRACE:
		reader->skip = cursor_u64(&body);
		break;
	default:
		break;
	}
	return READ_RECORD;
}

static enum perfdata_result classify_end(const struct perfdata_reader *reader, struct error *error)
{
	const struct perfdata_input *input = &reader->input;
	const bool inside_record = reader->skip || buffer_size(&input->buffer);

	if (input->limit == INPUT_UNBOUNDED ? inside_record : input->offset < input->limit)
		return READ_TRUNCATED;
	if (inside_record)
		return damaged(reader, "a record runs past the end of the data", error);
	return buffer_size(&reader->decompressed) ? READ_TRUNCATED : READ_END;
}

static enum perfdata_result fill(struct perfdata_reader *reader, struct error *error)
{
	const enum perfdata_result result = perfdata_input_fill(&reader->input);

	if (result == READ_FAILED)
		error_set(error, "cannot read byte %" PRIu64 ": %m", reader->input.offset);
	return result == READ_END ? classify_end(reader, error) : result;
}

enum perfdata_result perfdata_reader_next(struct perfdata_reader *reader,
					  struct perfdata_record *raw, struct error *error)
{
	struct perfdata_buffer *buffer = &reader->input.buffer;

	if (reader->unread.bytes) {
		*raw = reader->unread;
		reader->unread.bytes = NULL;
		return READ_RECORD;
	}

	enum perfdata_result result = take_record(reader, &reader->decompressed, raw, error);

	if (result != READ_AGAIN)
		return result;
	if (reader->more_to_decompress)
		return decompress(reader, error);

	const size_t skipped = MIN(reader->skip, buffer_size(buffer));

	buffer->start += skipped;
	reader->skip -= skipped;
	result = take_record(reader, buffer, raw, error);
	if (result == READ_AGAIN)
		return fill(reader, error);
	return result == READ_RECORD ? handle_payload(reader, raw, error) : result;
}

void perfdata_reader_deinit(struct perfdata_reader *reader)
{
	free(reader->input.buffer.bytes);
	reader->input.buffer = (struct perfdata_buffer){};
	ZSTD_freeDCtx(reader->zstd);
	free(reader->decompressed.bytes);
	*reader = (struct perfdata_reader){ .input = reader->input };
}
