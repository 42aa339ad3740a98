/* Turns a session's intervals into the segments of a folder. It never waits for the disk. */
#pragma once

#include "tui/recorder/writer.h"
#include "tui/reports/stream.h"

struct recorder_options {
	const char *path; /* borrowed */
	uint64_t keep, max_size, refresh;
};

struct recorder;

/* Takes the folder for itself. It starts no thread before the first interval. */
struct recorder *recorder_open(const struct recorder_options *options, struct error *error);
/* Each interval of the span should have its names by now. */
void recorder_add(struct recorder *recorder, struct session *session,
		  const struct selection *selection, const struct span *span);
enum writer_end recorder_close(struct recorder *recorder);
