#include "core/base/protobuf.h"

#define ZLIB_CONST
#include <zlib.h>

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_64_BITS = 1,
	WIRE_BYTES = 2,
	WIRE_32_BITS = 5,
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

void message_add_signed(struct message *message, int64_t number)
{
	message_add_varint(message, zigzag(number));
}

void message_add_number(struct message *message, unsigned field, uint64_t number)
{
	if (!number)
		return;
	message_add_varint(message, field << 3 | WIRE_VARINT);
	message_add_varint(message, number);
}

void message_add_double(struct message *message, unsigned field, double number)
{
	if (number == 0)
		return;
	message_add_varint(message, field << 3 | WIRE_64_BITS);
	memcpy(array_extend(&message->bytes, sizeof(number)), &number, sizeof(number));
}

void message_add_bytes(struct message *message, unsigned field, const void *bytes, size_t size)
{
	message_add_varint(message, field << 3 | WIRE_BYTES);
	message_add_varint(message, size);
	if (size)
		memcpy(array_extend(&message->bytes, size), bytes, size);
}

void message_add_text(struct message *message, unsigned field, const char *text)
{
	if (text)
		message_add_bytes(message, field, text, strlen(text));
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

void message_assign(struct message *message, struct cursor bytes)
{
	array_reserve(&message->bytes, bytes.left);
	message->bytes.count = bytes.left;
	cursor_copy(&bytes, message->bytes.items, bytes.left);
}

void message_deinit(struct message *message)
{
	array_free(&message->bytes);
}

uint64_t cursor_long_varint(struct cursor *cursor)
{
	uint64_t number = 0;

	for (unsigned shift = 0; shift < 64 && cursor->left; shift += 7) {
		const uint8_t byte = *cursor->at++;

		cursor->left--;
		number |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return number;
	}
	cursor_bytes(cursor, UINT64_MAX);
	return 0;
}

bool message_next_field(struct cursor *message, struct message_field *field)
{
	if (!message->left)
		return false;

	const uint64_t key = cursor_varint(message);

	*field = (struct message_field){ .tag = key >> 3 };
	switch (key & 7) {
	case WIRE_VARINT:
		field->number = cursor_varint(message);
		break;
	case WIRE_64_BITS:
		field->number = cursor_u64(message);
		break;
	case WIRE_BYTES:
		field->bytes = cursor_slice(message, cursor_varint(message));
		break;
	case WIRE_32_BITS:
		field->number = cursor_u32(message);
		break;
	default:
		cursor_bytes(message, UINT64_MAX);
	}
	return !message->failed;
}

bool message_parse(struct cursor message, struct message_field *fields, size_t count)
{
	memset(fields, 0, count * sizeof(*fields));
	for (struct message_field field; message_next_field(&message, &field);)
		if (field.tag < count)
			fields[field.tag] = field;
	return !message.failed;
}

double message_field_double(const struct message_field *field)
{
	double number;

	memcpy(&number, &field->number, sizeof(number));
	return number;
}

char *message_field_text(const struct message_field *field)
{
	return field->bytes.at ? mem_strndup((const char *)field->bytes.at, field->bytes.left)
			       : NULL;
}
