/* perf-PID.map: a line of "START SIZE name" for each piece of code. It has no times. */
#pragma once

#include "sources/symbolize/elf/window.h"
#include "sources/symbolize/jit/codes.h"

/* How far a map has been read. Zeroed at first. */
struct perf_map {
	uint64_t position;
	uint64_t fingerprint; /* of what was read, to notice when the file is written anew */
	uint64_t looked;      /* when the file was last checked for new lines; 0 if never */
	bool tail_taken;      /* a last line with no newline was added */
	uint32_t tail_born;
	uint64_t searched; /* for the end of a last line that is too long to keep whole */
	bool too_large;
};

/*
 * Adds the lines that are new, dated by when the file was last written, on the monotonic clock. A
 * last line with no newline counts only if the writer seems to be finished.
 */
void perf_map_read(struct perf_map *map, struct file_window *text, uint64_t written, bool finished,
		   struct codes *codes);
