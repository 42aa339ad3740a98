#include "core/symbols/source_paths.h"

#include "core/base/idmap.h"

#include <string.h>

enum {
	DEPTH_LIMIT = 16 /* paths that agree in this many names are shown whole */
};

static struct idmap paths;   /* their hashes */
static struct idmap endings; /* by hash: how many paths end so */

/* The last names of a path. */
struct ending {
	const char *path, *start, *end;
	unsigned depth;
};

static struct ending empty_ending(const char *line)
{
	const char *end = strrchr(line, ':');

	return (struct ending){ line, end, end, 0 };
}

/* Takes in one more name, if there is one. */
static bool lengthen(struct ending *ending)
{
	if (ending->start == ending->path || ending->depth++ == DEPTH_LIMIT)
		return false;

	const char *slash = memrchr(ending->path, '/', ending->start - 1 - ending->path);

	ending->start = slash ? slash + 1 : ending->path;
	return true;
}

static uint64_t *count_of(const struct ending *ending)
{
	return &idmap_put(&endings, hash_bytes(0, ending->start, ending->end - ending->start))
			->number;
}

void source_names_add(const char *line)
{
	struct ending ending = empty_ending(line);

	if (!idmap_put(&paths, hash_bytes(0, line, ending.end - line))->number++)
		while (lengthen(&ending))
			++*count_of(&ending);
}

const char *source_names_shorten(const char *line)
{
	for (struct ending ending = empty_ending(line); lengthen(&ending);)
		if (*count_of(&ending) == 1)
			return ending.start;
	return line;
}
