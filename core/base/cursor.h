/*
 * Reads binary input, in this machine's byte order, without leaving its bounds. A read past the
 * end gives zeros or NULL and sets failed, which stays set: read a whole structure, then check
 * once.
 */
#pragma once

#include "core/base/common.h"

#include <string.h>

struct cursor {
	const uint8_t *at;
	size_t left;
	bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	return (struct cursor){ .at = bytes, .left = size };
}

static inline const void *cursor_bytes(struct cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = cursor->at;

	if (cursor->failed || !bytes || size > cursor->left) {
		cursor->failed = true;
		cursor->left = 0;
		return NULL;
	}
	cursor->at += size;
	cursor->left -= size;
	return bytes;
}

static inline const void *cursor_items(struct cursor *cursor, uint64_t count, size_t item_size)
{
	uint64_t size;

	return cursor_bytes(cursor, __builtin_mul_overflow(count, item_size, &size) ? ~0ULL : size);
}

static inline void cursor_copy(struct cursor *cursor, void *to, size_t size)
{
	const void *bytes = cursor_bytes(cursor, size);

	if (bytes)
		memcpy(to, bytes, size);
	else
		memset(to, 0, size);
}

/* The next size bytes as a cursor of their own. */
static inline struct cursor cursor_slice(struct cursor *cursor, uint64_t size)
{
	const void *bytes = cursor_bytes(cursor, size);

	return bytes ? cursor_over(bytes, size) : (struct cursor){ .failed = true };
}

/* Text that ends with a NUL inside the bounds. */
static inline const char *cursor_text(struct cursor *cursor)
{
	const size_t length = cursor->left ? strnlen((const char *)cursor->at, cursor->left) : 0;

	return cursor_bytes(cursor, length + 1);
}

#define CURSOR_READER(name, type)                                                                  \
	static inline type name(struct cursor *cursor)                                             \
	{                                                                                          \
		type value;                                                                        \
		cursor_copy(cursor, &value, sizeof(value));                                        \
		return value;                                                                      \
	}

CURSOR_READER(cursor_u8, uint8_t)
CURSOR_READER(cursor_u16, uint16_t)
CURSOR_READER(cursor_u32, uint32_t)
CURSOR_READER(cursor_u64, uint64_t)
