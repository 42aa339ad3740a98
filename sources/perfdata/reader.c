#include "sources/perfdata/reader.h"

#include "core/base/memory.h"

#include <inttypes.h>

static enum read_result damaged(const struct reader *reader, const char *cause, struct error *error)
{
	error_set(error, "damaged at byte %" PRIu64 ": %s", input_position(&reader->input), cause);
	return READ_FAILED;
}

/* READ_AGAIN unless a whole record has arrived. */
static enum read_result take(const struct reader *reader, struct buffer *buffer,
			     struct raw_record *raw, struct error *error)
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

static enum read_result unpack(struct reader *reader, struct error *error)
{
	const size_t room = buffer_make_room(&reader->unpacked);
	ZSTD_outBuffer out = { reader->unpacked.bytes + reader->unpacked.end, .size = room };
	const size_t status = ZSTD_decompressStream(reader->zstd, &out, &reader->packed);

	if (ZSTD_isError(status)) {
		autofree char *cause = mem_printf("zstd says \"%s\"", ZSTD_getErrorName(status));

		return damaged(reader, cause, error);
	}
	reader->unpacked.end += out.pos;
	reader->more_to_unpack = reader->packed.pos < reader->packed.size || out.pos == room;
	return READ_AGAIN;
}

static enum read_result start_unpacking(struct reader *reader, const struct raw_record *raw,
					struct error *error)
{
	struct cursor body = raw_record_body(raw);
	const uint64_t size =
		raw->header.type == TOOL_RECORD_COMPRESSED2 ? cursor_u64(&body) : body.left;

	reader->packed = (ZSTD_inBuffer){ cursor_bytes(&body, size), .size = size };
	if (body.failed)
		return damaged(reader, "a compressed record is shorter than its contents", error);
	if (!reader->zstd && !(reader->zstd = ZSTD_createDCtx())) {
		error_set(error, "no memory to decompress it");
		return READ_FAILED;
	}
	reader->more_to_unpack = size > 0;
	return READ_AGAIN;
}

static enum read_result look_inside(struct reader *reader, const struct raw_record *raw,
				    struct error *error)
{
	struct cursor body = raw_record_body(raw);

	switch (raw->header.type) {
	case TOOL_RECORD_COMPRESSED:
	case TOOL_RECORD_COMPRESSED2:
		return start_unpacking(reader, raw, error);
	case TOOL_RECORD_TRACING_DATA:
		reader->skip = cursor_u32(&body);
		break;
	case TOOL_RECORD_AUXTRACE:
		reader->skip = cursor_u64(&body);
		break;
	default:
		break;
	}
	return READ_RECORD;
}

static enum read_result judge_end(const struct reader *reader, struct error *error)
{
	const struct input *input = &reader->input;
	const bool inside_record = reader->skip || buffer_size(&input->buffer);

	if (input->limit == INPUT_UNBOUNDED)
		return inside_record || buffer_size(&reader->unpacked) ? READ_CUT : READ_END;
	if (input->offset < input->limit)
		return READ_CUT;
	if (inside_record)
		return damaged(reader, "a record runs past the end of the data", error);
	return buffer_size(&reader->unpacked) ? READ_CUT : READ_END;
}

static enum read_result fill(struct reader *reader, struct error *error)
{
	switch (input_fill(&reader->input)) {
	case INPUT_END:
		return judge_end(reader, error);
	case INPUT_FAILED:
		error_set(error, "cannot read byte %" PRIu64 ": %m", reader->input.offset);
		return READ_FAILED;
	default:
		return READ_AGAIN;
	}
}

enum read_result reader_next(struct reader *reader, struct raw_record *raw, struct error *error)
{
	struct buffer *buffer = &reader->input.buffer;

	if (reader->returned.bytes) {
		*raw = reader->returned;
		reader->returned.bytes = NULL;
		return READ_RECORD;
	}

	enum read_result result = take(reader, &reader->unpacked, raw, error);

	if (result != READ_AGAIN)
		return result;
	if (reader->more_to_unpack)
		return unpack(reader, error);

	const size_t skipped = MIN(reader->skip, buffer_size(buffer));

	buffer->start += skipped;
	reader->skip -= skipped;
	result = take(reader, buffer, raw, error);
	if (result == READ_AGAIN)
		return fill(reader, error);
	return result == READ_RECORD ? look_inside(reader, raw, error) : result;
}

void reader_deinit(struct reader *reader)
{
	input_deinit(&reader->input);
	ZSTD_freeDCtx(reader->zstd);
	free(reader->unpacked.bytes);
	*reader = (struct reader){ .input = reader->input };
}
