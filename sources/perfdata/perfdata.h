/* perf.data as a source. */
#pragma once

#include "core/base/cursor.h"
#include "core/base/notices.h"
#include "core/model/source.h"
#include "sources/symbolize/symbolizers.h"

/* A pipe that the caller has opened and looked into. The source borrows it while it opens. */
struct perfdata_pipe {
	int fd;
	struct cursor start; /* what has been read from it */
};

struct perfdata_options {
	const char *path;		/* "-" is standard input */
	const char *const *event_lists; /* as -e has them; none takes every event */
	size_t event_list_count;
	/* The source borrows these two. */
	struct symbolizers *symbolizers;
	struct notices *notices;
	uint64_t since, until; /* in Unix time; or 0 */
	const char
		*part_flag; /* one that asks for only a part of its time, for messages; or NULL */
	const struct perfdata_pipe *pipe; /* that the path names; or NULL, to open the path */
};

struct source *perfdata_open(const struct perfdata_options *options, struct error *error);
