/* Which of a folder's files are a recorder's own segments, and how old each is. */
#pragma once

#include "core/base/array.h"
#include "core/store/segment_name.h"

#include <sys/stat.h>

struct segment_file {
	struct segment_name name;
	uint64_t number;
	ino_t inode;
	uint64_t size;
	int64_t end; /* on this run's clock, so it may be negative */
};

struct segments {
	ARRAY(struct segment_file) all; /* oldest first */
	uint64_t next_number;
};

/* Whether its name still leads to the same file. */
bool segment_is_there(int folder, const struct segment_file *segment);

/*
 * Lists those of earlier runs. Where the clock cannot be trusted, the time from one's end to the
 * next counts as no more than segment_length. False and errno on failure.
 */
bool segments_find(struct segments *segments, int folder, uint64_t segment_length);
