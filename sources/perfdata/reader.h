/* Splits a file or a pipe into records, and decompresses those of perf record -z. */
#pragma once

#include "core/base/error.h"
#include "sources/perfdata/format.h"

#include <zstd.h>

#define INPUT_UNBOUNDED UINT64_MAX

/* Bytes that have been read and not yet consumed. A zeroed one is empty. */
struct perfdata_buffer {
	uint8_t *bytes;
	size_t start, end;
};

static inline size_t buffer_size(const struct perfdata_buffer *buffer)
{
	return buffer->end - buffer->start;
}

/* A file is read, not mapped: it may shrink, or be larger than memory. */
struct perfdata_input {
	int fd; /* borrowed; several inputs can share a file */
	bool is_pipe;
	uint64_t offset, limit; /* of the next byte to read, and of the end of the data */
	struct perfdata_buffer buffer;
};

/* Set the input and zero the rest. */
struct perfdata_reader {
	struct perfdata_input input;
	uint64_t skip; /* bytes left of the trace data that follows some records */
	/* All compressed records form one zstd stream, so a record can span several of them. */
	ZSTD_DCtx *zstd;
	ZSTD_inBuffer compressed; /* points into the input's buffer */
	bool more_to_decompress;
	struct perfdata_buffer decompressed;
	struct perfdata_record unread; /* set it to the last record to get that again */
};

enum perfdata_result {
	READ_RECORD,
	READ_AGAIN, /* no record yet; the caller may do other work first */
	READ_END,
	READ_TRUNCATED,
	READ_FAILED,
};

/* Gives it the bytes that were read from its pipe before. They must fit, if it is to read on. */
void perfdata_input_prime(struct perfdata_input *input, struct cursor start);
/* Appends to the buffer. Returns READ_AGAIN, READ_END, or READ_FAILED with errno set. */
enum perfdata_result perfdata_input_fill(struct perfdata_input *input);
/* The record is valid until the next call. Only READ_FAILED sets the error. */
enum perfdata_result perfdata_reader_next(struct perfdata_reader *reader,
					  struct perfdata_record *raw, struct error *error);
void perfdata_reader_deinit(struct perfdata_reader *reader);
