/* Reads source files. Their paths come from DWARF or memory that any user may have written. */
#pragma once

#include "core/base/array.h"

enum {
	SOURCE_SIZE_LIMIT = 32 << 20,
	SOURCE_LINE_LIMIT = 1000, /* bytes of one line that are kept */
};

/* The root, uid and groups used to open source files. */
struct source_credentials {
	int root; /* the directory that paths cannot leave */
	int uid;
	int pid; /* a process to take the groups from, if it still has the uid; or NO_ID */
};

struct line_mark {
	uint32_t number, start;
};

struct source_file {
	char *bytes;
	size_t size;
	uint64_t modified; /* Unix nanoseconds */
	ARRAY(struct line_mark)
	marks; /* an index with an entry about every KiB, built on first use */
};

/* Opens a regular file if that user could. -1 and errno on failure. */
int source_open(const struct source_credentials *reader, const char *path);
#define SOURCE_MISSING "is not there"

/* NULL on success, or else the reason, worded to follow the path. */
const char *source_file_read(struct source_file *file, const struct source_credentials *reader,
			     const char *path);
/* The line without its terminator and with tabs expanded, to be freed; NULL past the end. */
char *source_file_line(struct source_file *file, unsigned number);
void source_file_deinit(struct source_file *file);
