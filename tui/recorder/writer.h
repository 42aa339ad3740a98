/* The thread that writes to the folder, behind a bounded queue. It logs each change of state. */
#pragma once

#include "core/model/mark.h"
#include "tui/recorder/folder.h"

struct writer;

/* Takes the folder and borrows its path. */
struct writer *writer_start(struct folder *folder, const char *path, size_t queue_limit);
/* Why the next interval must be left out; GAP_NONE while the queue has room. */
enum gap_cause writer_refusal(struct writer *writer);
/* Whether the rest of that segment cannot be written. */
bool writer_has_lost(struct writer *writer, uint64_t segment);
/* Takes its packets. */
void writer_put(struct writer *writer, struct segment_part *part);

enum writer_end {
	WRITER_DONE,
	WRITER_FAILED, /* the end of the recording is lost */
	WRITER_STUCK,  /* the same, and its thread still waits for the disk */
};

/* Writes what is queued, if the disk takes it. */
enum writer_end writer_stop(struct writer *writer);
