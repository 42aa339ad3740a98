/* Writes protocol buffers. A zeroed message is empty, and fields may come in any order. */
#pragma once

#include "core/base/array.h"

struct message {
	ARRAY(uint8_t) bytes;
};

/* A bare number: an item of a packed list, which is then nested like a message. */
void message_add_varint(struct message *message, uint64_t number);
/* Zero is every field's default, so it takes no room. */
void message_add_number(struct message *message, unsigned field, uint64_t number);
void message_add_bytes(struct message *message, unsigned field, const void *bytes, size_t size);
/* Frees the inner message, which leaves it empty. */
void message_nest(struct message *message, unsigned field, struct message *inner);
void message_write_gzip(const struct message *message, FILE *out);
void message_deinit(struct message *message);
