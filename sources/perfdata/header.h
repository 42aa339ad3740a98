/* What a recording says about itself, in the file's header or in the pipe form's own records. */
#pragma once

#include "core/base/notices.h"
#include "core/topology/survey.h"
#include "sources/perfdata/events.h"
#include "sources/perfdata/mappings.h"

/* Starts zeroed, but for the first two. */
struct header {
	const char *name; /* of the recording, for messages */
	struct notices *notices;
	struct recorded_events events;
	struct recorded_files files;
	struct survey survey;
	char *host, *release, *arch; /* NULL where it does not say */
	uint32_t cpu_count;
	int64_t wall_offset;
	bool only_counts; /* from perf stat record */
	bool cut;
};

/* Reads the file form's events and sections. False if the events cannot be had. */
bool header_read_file(struct header *header, int fd, const struct file_header *file,
		      struct error *error);
/* Takes one of perf's own records, and ignores those that tell nothing of use. */
bool header_read_record(struct header *header, const struct raw_record *raw, struct error *error);
/* Says that the recording ends early, and how that shows, unless that has been said. */
void header_note_cut(struct header *header, const char *how);
void header_deinit(struct header *header);
