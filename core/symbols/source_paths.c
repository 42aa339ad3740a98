#include "core/symbols/source_paths.h"

#include "core/base/text.h"

#include <limits.h>

enum {
	DEPTH_LIMIT = 16 /* paths that agree in this many names are shown whole */
};

char *source_path_plain(const char *path)
{
	if (!path || strnlen(path, PATH_MAX) == PATH_MAX)
		return NULL;

	autofree char *names = mem_strdup(path);
	char *plain = mem_alloc(strlen(path) + 1, 1), *rest;
	char *const root = stpcpy(plain, *path == '/' ? "/" : ""), *end = root;

	for (const char *name = strtok_r(names, "/", &rest); name;
	     name = strtok_r(NULL, "/", &rest)) {
		if (text_equal(name, ".."))
			end = memrchr(root, '/', end - root) ?: root;
		else if (!text_equal(name, "."))
			end = stpcpy(stpcpy(end, end == root ? "" : "/"), name);
	}
	*end = '\0';
	return plain;
}

/* The suffix that has one more name than this one; NULL if this is the whole path. */
static const char *lengthen(const char *path, const char *suffix)
{
	if (suffix == path)
		return NULL;

	const char *slash = memrchr(path, '/', suffix - 1 - path);

	return slash ? slash + 1 : path;
}

void source_paths_add(struct source_paths *paths, const char *path)
{
	const char *suffix = strchr(path, '\0');

	if (idmap_put(&paths->paths, hash_text(0, path))->number++)
		return;
	for (int depth = 0; depth < DEPTH_LIMIT && (suffix = lengthen(path, suffix)); depth++)
		idmap_put(&paths->suffixes, hash_text(0, suffix))->number++;
}

const char *source_paths_shorten(const struct source_paths *paths, const char *path)
{
	const char *suffix = strchr(path, '\0');

	for (int depth = 0; paths && depth < DEPTH_LIMIT && (suffix = lengthen(path, suffix));
	     depth++) {
		const struct idmap_entry *users =
			idmap_find(&paths->suffixes, hash_text(0, suffix));

		if (users && users->number == 1)
			return suffix;
	}
	return path;
}

void source_paths_deinit(struct source_paths *paths)
{
	idmap_deinit(&paths->paths);
	idmap_deinit(&paths->suffixes);
}
