/* Source files, whose paths come from a file that any user may have written. */
#pragma once

#include "core/base/array.h"

#include <time.h>

enum {
	SOURCE_SIZE_LIMIT = 32 << 20,
	SOURCE_LINE_LIMIT = 1000, /* bytes of one line that are kept */
};

/* Whose eyes to read with. */
struct source_reader {
	int root; /* the directory that paths cannot leave */
	int uid;
	int pid; /* has the user's groups, if it is still the user's; or NO_ID */
};

struct line_mark {
	uint32_t number, start;
};

struct source_file {
	char *bytes;
	size_t size;
	time_t modified;
	ARRAY(struct line_mark) marks; /* about a kilobyte apart, once a line has been asked for */
};

/* NULL on success, or else why not: words to follow the path. */
const char *source_file_read(struct source_file *file, const struct source_reader *reader,
			     const char *path);
/* Without its ending and with tabs expanded, to be freed; NULL past the end. */
char *source_file_line(struct source_file *file, unsigned number);
void source_file_deinit(struct source_file *file);
