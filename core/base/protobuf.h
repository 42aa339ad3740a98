/* Protocol buffers. A zeroed message is empty, and fields may come in any order. */
#pragma once

#include "core/base/array.h"
#include "core/base/cursor.h"

struct message {
	ARRAY(uint8_t) bytes;
};

/* A bare number: an item of a packed list, which is then nested like a message. */
void message_add_varint(struct message *message, uint64_t number);
/* The same for a number that may be negative: protobuf's sint64. */
void message_add_signed(struct message *message, int64_t number);
/* Zero is every field's default, so it takes no room. */
void message_add_number(struct message *message, unsigned field, uint64_t number);
void message_add_double(struct message *message, unsigned field, double number);
void message_add_bytes(struct message *message, unsigned field, const void *bytes, size_t size);
/* NULL adds nothing. */
void message_add_text(struct message *message, unsigned field, const char *text);
/* Frees the inner message, which leaves it empty. */
void message_nest(struct message *message, unsigned field, struct message *inner);
/* Makes it a copy of those bytes. */
void message_assign(struct message *message, struct cursor bytes);
void message_write_gzip(const struct message *message, FILE *out);
void message_deinit(struct message *message);

static inline struct cursor message_cursor(const struct message *message)
{
	return cursor_over(message->bytes.items, message->bytes.count);
}

static inline uint64_t zigzag(int64_t number)
{
	return (uint64_t)number << 1 ^ (uint64_t)(number >> 63);
}

static inline int64_t unzigzag(uint64_t number)
{
	return (int64_t)(number >> 1 ^ -(number & 1));
}

uint64_t cursor_long_varint(struct cursor *cursor);

static inline uint64_t cursor_varint(struct cursor *cursor)
{
	if (!cursor->left || *cursor->at & 0x80)
		return cursor_long_varint(cursor);
	cursor->left--;
	return *cursor->at++;
}

static inline int64_t cursor_signed(struct cursor *cursor)
{
	return unzigzag(cursor_varint(cursor));
}

/* One that is not in the message is zeroed, which reads as 0 or as no bytes. */
struct message_field {
	uint64_t tag;
	uint64_t number;
	struct cursor bytes; /* its `at` is NULL unless the field has bytes */
};

/* False at the end, and if the message is malformed, which fails the cursor. */
bool message_next_field(struct cursor *message, struct message_field *field);
/* Puts the last field of each tag below count at that index, and skips the rest. */
bool message_parse(struct cursor message, struct message_field *fields, size_t count);
double message_field_double(const struct message_field *field);
/* A copy, up to its first NUL, to be freed; NULL if the field is not there. */
char *message_field_text(const struct message_field *field);
