/* The bytes of a file or a pipe. A file is read, not mapped: it may shrink, or outgrow memory. */
#pragma once

#include "core/base/common.h"

#define INPUT_UNBOUNDED UINT64_MAX

/* Bytes that have arrived and are not yet used. A zeroed one is empty. */
struct buffer {
	uint8_t *bytes;
	size_t start, end;
};

static inline size_t buffer_size(const struct buffer *buffer)
{
	return buffer->end - buffer->start;
}

/* Returns how many bytes fit after the end: with no whole record in it, more than any record. */
size_t buffer_make_room(struct buffer *buffer);

struct input {
	int fd; /* borrowed; several inputs can share a file */
	bool is_pipe;
	uint64_t offset, limit; /* of the next byte to read, and of the first that is not ours */
	struct buffer buffer;
};

enum input_result {
	INPUT_READ,
	INPUT_IDLE, /* a pipe had nothing for a moment */
	INPUT_END,
	INPUT_FAILED, /* see errno */
};

/* Adds to the buffer. */
enum input_result input_fill(struct input *input);
/* Of the first unused byte. */
uint64_t input_position(const struct input *input);
void input_deinit(struct input *input);
