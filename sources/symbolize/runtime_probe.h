/* Tells from its exported symbols whether a file is a language runtime's, and which. */
#pragma once

#include "core/model/symbolizer.h"
#include "sources/symbolize/runtime/class.h"

struct runtime_probe {
	_Atomic(bool) done; /* read the rest only after that */
	bool was_read;
	const char *language;	   /* NULL if it is no runtime's, and then the rest is empty */
	struct runtime_file *file; /* NULL if its functions cannot be read */
	struct error refusal;	   /* why not */
	ARRAY(struct segment) code;
};

/* Whether a mapping's file is worth a look. It makes no system call. */
bool may_be_runtime(const struct record_map *map);
/*
 * Takes a handle on the file, or -1, and reads it on a worker. It waits for that only while the
 * file system is quick.
 */
struct runtime_probe *runtime_probe_start(int handle, const char *path);
/* False unless the mapping is the one that the loader makes of a segment of code. */
bool runtime_probe_bias(const struct runtime_probe *probe, const struct record_map *map,
			uint64_t *bias);
void runtime_probe_release(struct runtime_probe *probe);
