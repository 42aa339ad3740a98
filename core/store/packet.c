#include "core/store/packet.h"

#include "core/base/hash.h"

#include <err.h>
#include <inttypes.h>
#include <zstd.h>
#include <zstd_errors.h>

#define PACKET_MAGIC "ptop"

/* The bodies' fields, from enum packet_kind, lie between these. */
enum {
	PACKET_MAGIC_FIELD = 1,
	PACKET_VERSION,
	PACKET_RUN,
	PACKET_CHUNK = PACKET_INDEX + 1,
	PACKET_MARK,
	PACKET_PADDING,
	PACKET_FIELDS
};

enum {
	COMPRESSION_LEVEL = 5,
	FRAME_HAS_CHECKSUM = 4, /* in the byte after the signature */
};

static bool expands_too_far(uint64_t content, size_t frame)
{
	return content > PACKET_FREE_CONTENT + (uint64_t)frame * PACKET_EXPANSION_LIMIT;
}

/* Puts the frame after the end of out, and returns its size. */
static size_t compress(struct packet_writer *writer, const struct message *content,
		       struct message *out)
{
	const size_t bound = ZSTD_compressBound(content->bytes.count);

	if (!writer->context) {
		writer->context = ZSTD_createCCtx();
		if (!writer->context)
			errx(EXIT_FAILURE, "out of memory");
		ZSTD_CCtx_setParameter(writer->context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
		ZSTD_CCtx_setParameter(writer->context, ZSTD_c_checksumFlag, 1);
	}
	array_reserve(&out->bytes, out->bytes.count + bound);

	const size_t size = ZSTD_compress2(writer->context, out->bytes.items + out->bytes.count,
					   bound, content->bytes.items, content->bytes.count);

	if (ZSTD_isError(size))
		errx(EXIT_FAILURE, "cannot compress: %s", ZSTD_getErrorName(size));
	return size;
}

/* Bytes that do not compress keep a very regular packet within what a reader accepts. */
static void pad(struct message *content)
{
	struct message padding = {};

	while (padding.bytes.count < 2 * content->bytes.count / PACKET_EXPANSION_LIMIT)
		message_add_varint(&padding, hash_mix(0, padding.bytes.count));
	message_nest(content, PACKET_PADDING, &padding);
}

void packet_write(struct packet_writer *writer, const struct packet *packet, struct message *out)
{
	CLEANUP(message_deinit) struct message content = {};

	message_add_text(&content, PACKET_MAGIC_FIELD, PACKET_MAGIC);
	message_add_number(&content, PACKET_VERSION, FORMAT_VERSION);
	message_add_number(&content, PACKET_RUN, packet->run);
	message_add_number(&content, PACKET_CHUNK, packet->chunk);
	if (packet->kind == PACKET_INTERVAL) {
		struct message mark = {};

		mark_encode(&packet->mark, &(struct mark){}, &mark);
		message_nest(&content, PACKET_MARK, &mark);
	}
	message_add_bytes(&content, packet->kind, packet->body.at, packet->body.left);

	size_t size = compress(writer, &content, out);

	if (expands_too_far(content.bytes.count, size)) {
		pad(&content);
		size = compress(writer, &content, out);
	}
	out->bytes.count += size;
}

void packet_writer_deinit(struct packet_writer *writer)
{
	ZSTD_freeCCtx(TAKE(writer->context));
}

bool packet_has_signature(struct cursor bytes)
{
	return cursor_u32(&bytes) == ZSTD_MAGICNUMBER;
}

static enum packet_result damaged(struct error *error, const char *cause)
{
	error_set(error, "%s", cause);
	return PACKET_DAMAGED;
}

static enum packet_result measure(struct cursor bytes, size_t *size, struct error *error)
{
	if (bytes.left <= PACKET_SIGNATURE_SIZE)
		return PACKET_INCOMPLETE;
	if (!packet_has_signature(bytes))
		return damaged(error, "no zstd frame starts there");
	if (!(bytes.at[PACKET_SIGNATURE_SIZE] & FRAME_HAS_CHECKSUM))
		return damaged(error, "a zstd frame has no checksum");
	*size = ZSTD_findFrameCompressedSize(bytes.at, bytes.left);
	if (ZSTD_getErrorCode(*size) == ZSTD_error_srcSize_wrong &&
	    bytes.left <= ZSTD_compressBound(PACKET_LIMIT))
		return PACKET_INCOMPLETE;
	return ZSTD_isError(*size) ? damaged(error, "a zstd frame is malformed") : PACKET_READ;
}

static enum packet_result decompress(struct packet_reader *reader, const uint8_t *frame,
				     size_t size, struct error *error)
{
	const unsigned long long expected = ZSTD_getFrameContentSize(frame, size);

	if (expected >= ZSTD_CONTENTSIZE_ERROR)
		return damaged(error, "a zstd frame does not state its size");
	if (expected > PACKET_LIMIT || expands_too_far(expected, size)) {
		error_set(
			error,
			"a frame of %zu bytes claims to hold %llu; the limits are %d MiB, and %d times its size",
			size, expected, PACKET_LIMIT >> 20, PACKET_EXPANSION_LIMIT);
		return PACKET_DAMAGED;
	}
	reader->context = reader->context ?: ZSTD_createDCtx();
	if (!reader->context)
		errx(EXIT_FAILURE, "out of memory");
	array_reserve(&reader->content, expected);
	reader->content.count = expected;
	if (ZSTD_decompressDCtx(reader->context, reader->content.items, expected, frame, size) !=
	    expected)
		return damaged(error, "a frame fails its checksum");
	return PACKET_READ;
}

static enum packet_result parse(struct cursor content, struct packet *packet, struct error *error)
{
	struct message_field fields[PACKET_FIELDS];
	const struct cursor *magic = &fields[PACKET_MAGIC_FIELD].bytes;

	if (!message_parse(content, fields, PACKET_FIELDS) || magic->left != strlen(PACKET_MAGIC) ||
	    memcmp(magic->at, PACKET_MAGIC, magic->left) != 0)
		return damaged(error, "a zstd frame is not ptop's");
	if (fields[PACKET_VERSION].number > FORMAT_VERSION) {
		error_set(error,
			  "it is of format version %" PRIu64
			  ", and this ptop reads up to %d; use a later ptop",
			  fields[PACKET_VERSION].number, FORMAT_VERSION);
		return PACKET_REFUSED;
	}
	*packet = (struct packet){ .run = fields[PACKET_RUN].number,
				   .chunk = fields[PACKET_CHUNK].number };
	for (enum packet_kind kind = PACKET_HEADER; kind <= PACKET_INDEX; kind++) {
		if (fields[kind].bytes.at) {
			packet->kind = kind;
			packet->body = fields[kind].bytes;
		}
	}
	if (packet->kind == PACKET_INTERVAL &&
	    !mark_decode(&packet->mark, &(struct mark){}, fields[PACKET_MARK].bytes))
		return damaged(error, "an interval's times are malformed");
	return PACKET_READ;
}

enum packet_result packet_read(struct packet_reader *reader, struct cursor bytes,
			       struct packet *packet, size_t *size, struct error *error)
{
	enum packet_result result = measure(bytes, size, error);

	if (result == PACKET_READ)
		result = decompress(reader, bytes.at, *size, error);
	if (result == PACKET_READ)
		result = parse(cursor_over(reader->content.items, reader->content.count), packet,
			       error);
	if (result == PACKET_READ)
		packet->frame_size = *size;
	return result;
}

void packet_reader_deinit(struct packet_reader *reader)
{
	ZSTD_freeDCtx(TAKE(reader->context));
	array_free(&reader->content);
}
