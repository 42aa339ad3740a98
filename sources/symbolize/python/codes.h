/* The code objects that BPF has described, by id. All processes share them. */
#pragma once

#include "sources/symbolize/python/lines.h"
#include "sources/symbolize/runtime/class.h"

struct python_code {
	const struct runtime_function *function; /* NULL until a sample needs it */
	char *package, *name, *file;
	uint32_t first_line;
	struct python_lines lines;
};

/* A zeroed one is empty. Code is forgotten after a generation with no use or description. */
struct python_codes {
	uint32_t generation;
	unsigned sweeps_seen;
	struct idmap current, previous;
};

/* Takes a struct python_description with its texts. Ignores a damaged one. */
void python_codes_add(struct python_codes *codes, const void *description, size_t size);
/* Valid until the next addition. NULL if it has not been described. */
struct python_code *python_codes_find(struct python_codes *codes, uint64_t id);
void python_codes_forget_functions(struct python_codes *codes);
void python_codes_deinit(struct python_codes *codes);
