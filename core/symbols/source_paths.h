/*
 * Short names for source files. A file goes by its base name, and by as many of its folders as
 * distinguish it from the other files in the set.
 */
#pragma once

#include "core/base/idmap.h"

/*
 * Without any "." and "..", since units in different folders reach one header by different ways.
 * To be freed. NULL for NULL, and for a path that is too long to open.
 */
char *source_path_plain(const char *path);

/* A zeroed set is empty. */
struct source_paths {
	struct idmap paths;    /* their hashes */
	struct idmap suffixes; /* by hash: how many paths end in it */
};

void source_paths_add(struct source_paths *paths, const char *path);
/* A suffix of the path. The set may be NULL. */
const char *source_paths_shorten(const struct source_paths *paths, const char *path);
void source_paths_deinit(struct source_paths *paths);
