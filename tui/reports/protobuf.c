#include "tui/reports/protobuf.h"

#define ZLIB_CONST
#include <zlib.h>

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_BYTES = 2
};

enum {
	GZIP_WINDOW_BITS = MAX_WBITS + 16,
	GZIP_MEMORY_LEVEL = 8,
	GZIP_CHUNK = 16384
};

void message_add_varint(struct message *message, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		array_push(&message->bytes, (uint8_t)(number | 0x80));
	array_push(&message->bytes, (uint8_t)number);
}

void message_add_number(struct message *message, unsigned field, uint64_t number)
{
	if (!number)
		return;
	message_add_varint(message, field << 3 | WIRE_VARINT);
	message_add_varint(message, number);
}

void message_add_bytes(struct message *message, unsigned field, const void *bytes, size_t size)
{
	message_add_varint(message, field << 3 | WIRE_BYTES);
	message_add_varint(message, size);
	if (size)
		memcpy(array_extend(&message->bytes, size), bytes, size);
}

void message_nest(struct message *message, unsigned field, struct message *inner)
{
	message_add_bytes(message, field, inner->bytes.items, inner->bytes.count);
	message_deinit(inner);
}

static void *allocate(void *context UNUSED, unsigned count, unsigned size)
{
	return mem_alloc(count, size);
}

void message_write_gzip(const struct message *message, FILE *out)
{
	z_stream stream = { .next_in = message->bytes.items, .zalloc = allocate };
	int status = deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
				  GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY);

	while (status == Z_OK) {
		const size_t left = message->bytes.count - stream.total_in;
		uint8_t chunk[GZIP_CHUNK];

		stream.avail_in = MIN(left, UINT_MAX);
		stream.next_out = chunk;
		stream.avail_out = sizeof(chunk);
		status = deflate(&stream, stream.avail_in == left ? Z_FINISH : Z_NO_FLUSH);
		fwrite(chunk, 1, sizeof(chunk) - stream.avail_out, out);
	}
	deflateEnd(&stream);
}

void message_deinit(struct message *message)
{
	array_free(&message->bytes);
}
