/* A recorder's folder of segments, kept within its limits. Any call may wait for the disk. */
#pragma once

#include "core/base/error.h"
#include "core/base/protobuf.h"

struct folder_limits {
	uint64_t keep; /* a segment goes once its end is this old */
	uint64_t max_size;
	uint64_t segment_length; /* the most time that a segment covers */
};

/* Whole packets, to be appended to a segment. */
struct segment_part {
	struct message packets;
	uint64_t segment; /* numbered within the run, from 1 */
	bool is_first;
	uint64_t wall_start, end; /* in Unix time, and on the run's clock */
};

struct folder;

/* Makes it if it is not there, and locks it against other recorders. */
struct folder *folder_open(const char *path, const struct folder_limits *limits,
			   struct error *error);
void folder_close(struct folder *folder);

enum append_result {
	APPEND_DONE,   /* it is on the disk */
	APPEND_FULL,   /* it can be tried again */
	APPEND_FAILED, /* so can this */
	APPEND_LOST,   /* neither it nor the rest of its segment can be written */
};

/* First deletes what the limits leave no room for. */
enum append_result folder_append(struct folder *folder, const struct segment_part *part,
				 struct error *error);
