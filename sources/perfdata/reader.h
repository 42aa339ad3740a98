/* Cuts a recording's data into records, unpacking the compressed ones. */
#pragma once

#include "core/base/error.h"
#include "sources/perfdata/format.h"
#include "sources/perfdata/input.h"

#include <zstd.h>

/* Start with the input set and the rest zero. */
struct reader {
	struct input input;
	uint64_t skip; /* what is left of the trace data that follows some records */
	/*
	 * All compressed records are one zstd stream, so a record can begin in one and end later.
	 */
	ZSTD_DCtx *zstd;
	ZSTD_inBuffer packed; /* in the input's buffer */
	bool more_to_unpack;
	struct buffer unpacked;
	struct raw_record returned; /* the caller may put the last record here, to get it again */
};

enum read_result {
	READ_RECORD,
	READ_AGAIN, /* nothing yet; the caller may have other things to do first */
	READ_END,
	READ_CUT,
	READ_FAILED,
};

/* The record lasts until the next call. Only READ_FAILED sets the error. */
enum read_result reader_next(struct reader *reader, struct raw_record *raw, struct error *error);
void reader_deinit(struct reader *reader);
