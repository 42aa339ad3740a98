/* A file that a recording names. Today's file at its path is used only if it is the same. */
#include "sources/symbolize/files/mapped_open.h"
#include "sources/symbolize/table_symbolizer.h"

static bool open_by_build_id(struct table_symbolizer *self, struct elf_file *file, char **path)
{
	CLEANUP(debug_search_deinit)
	struct debug_search search = symbolizer_debug_search(self, NULL, NEED_CODE);
	const bool found = debug_file_open(&search, file);

	*path = found ? TAKE(search.found) : TAKE(search.stale);
	return found;
}

/* perf record links the files that it sees into its cache, which moves their ctime. */
static bool is_unchanged_since(const struct file_stat *stat, uint64_t time)
{
	return stat->modified <= time && (stat->changed <= time || stat->links > 1);
}

static bool open_by_inode(const struct table_symbolizer *self, struct elf_file *file)
{
	const struct provenance *provenance = &self->shared->provenance;
	const struct file_id *id = &self->map.id;
	autoclose int fd =
		id->inode && !provenance->other_host ? path_read(OWN_ROOT, self->map.path) : -1;
	struct file_stat stat;

	return handle_stat(fd, &stat) && stat_fits(&stat, id) &&
	       (stat_on_device(&stat, id) || provenance->this_boot) && generation_fits(fd, id) &&
	       is_unchanged_since(&stat, provenance->ended) && elf_file_from_fd(file, take_fd(&fd));
}

/*
 * Sets path, to be freed, to the file's, or else to that of one from another build if there is one.
 */
static bool open_copy(struct table_symbolizer *self, struct elf_file *file, char **path)
{
	return self->map.id.build_id.size ? open_by_build_id(self, file, path)
					  : open_by_inode(self, file);
}

static bool open_code(struct table_symbolizer *self, struct elf_file *file)
{
	autofree char *path = NULL;

	return open_copy(self, file, &path);
}

static struct symbols *explain(const struct table_symbolizer *self, const char *other)
{
	const char *name = symbolizer_name(self);

	if (!self->map.id.build_id.size)
		return symbols_missing(
			"no build id",
			"%s has no build id in the recording, and no file here is known "
			"to be the same: record with --buildid-mmap",
			name);
	if (other)
		return symbols_missing(
			"other build",
			"%s here is another build than the recorded one: put that under --symfs",
			name);
	return symbols_missing("not found", "%s is not on this machine: put a copy under --symfs",
			       name);
}

static struct symbols *load(struct table_symbolizer *self, unsigned flags)
{
	CLEANUP(elf_file_close) struct elf_file file = {};
	autofree char *path = NULL;
	struct file_stat stat;
	bool complete;

	if (!open_copy(self, &file, &path))
		return explain(self, path);

	struct symbols *symbols = symbolizer_read_elf(self, &file, flags, &complete);

	self->stamp = handle_stat(file.fd, &stat) ? stamp_of(&stat) : 0;
	if (!symbols->info.path && path && strcmp(path, self->map.path) != 0)
		symbols->info.path = TAKE(path);
	return symbols;
}

const struct table_class recorded_file_class = {
	.size = sizeof(struct table_symbolizer),
	.load = load,
	.open_code = open_code,
};
