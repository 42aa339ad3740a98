/* A file that a recording names. Today's file at its path is used only if it is the same. */
#include "sources/symbolize/elf/archive.h"
#include "sources/symbolize/files/mapped_open.h"
#include "sources/symbolize/table_symbolizer.h"

struct recorded_file {
	struct table_symbolizer base;
	_Atomic(uint64_t) member_start;
};

enum copy {
	NO_COPY,
	SAME_FILE,
	UNVERIFIED, /* the user put it under --symfs, and nothing speaks against it */
};

static bool open_mapped(struct table_symbolizer *self, struct elf_file *file, int fd)
{
	return archive_open_mapped(file, fd, self->map.offset,
				   &CONTAINER_OF(self, struct recorded_file, base)->member_start);
}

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

static bool open_by_inode(struct table_symbolizer *self, struct elf_file *file)
{
	const struct provenance *provenance = &self->shared->provenance;
	const struct file_id *id = &self->map.id;
	autoclose int fd =
		id->inode && !provenance->other_host ? path_read(OWN_ROOT, self->map.path) : -1;
	struct file_stat stat;

	return handle_stat(fd, &stat) && stat_fits(&stat, id) &&
	       (stat_on_device(&stat, id) || provenance->this_boot) && generation_fits(fd, id) &&
	       is_unchanged_since(&stat, provenance->ended) &&
	       open_mapped(self, file, take_fd(&fd));
}

static bool open_in_symfs(struct table_symbolizer *self, struct elf_file *file, char **path)
{
	const char *symfs = self->shared->options.symfs;

	if (!symfs)
		return false;

	/* Its symbolic links lead into the tree, if that is a copy of a root, or else out of it. */
	autoclose const int root = symbolizer_open_root(self);
	autofree char *joined = mem_printf("%s%s", symfs, self->map.path);
	const int fd = root < 0 ? -1 : path_read(root, self->map.path);

	if (!open_mapped(self, file, fd >= 0 ? fd : path_read(OWN_ROOT, joined)))
		return false;
	*path = TAKE(joined);
	if (elf_file_has_code_at(file, self->map.offset))
		return true;
	elf_file_close(file);
	return false;
}

/*
 * Sets path, to be freed, to the file's, or else to that of one from another build if there is one.
 */
static enum copy open_copy(struct table_symbolizer *self, struct elf_file *file, char **path)
{
	if (self->map.id.build_id.size)
		return open_by_build_id(self, file, path) ? SAME_FILE : NO_COPY;
	if (open_by_inode(self, file))
		return SAME_FILE;
	return open_in_symfs(self, file, path) ? UNVERIFIED : NO_COPY;
}

static bool open_code(struct table_symbolizer *self, struct elf_file *file)
{
	autofree char *path = NULL;

	return open_copy(self, file, &path) != NO_COPY;
}

static struct symbols *explain(const struct table_symbolizer *self, const char *other)
{
	const char *name = symbolizer_name(self);

	if (!self->map.id.build_id.size && !other)
		return symbols_missing(
			"no build id",
			"%s has no build id in the recording, and no file here is known to be the "
			"same: put it at its path under --symfs, or record with --buildid-mmap",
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
	const enum copy copy = open_copy(self, &file, &path);

	if (copy == NO_COPY)
		return explain(self, path);

	struct symbols *symbols = symbolizer_read_elf(self, &file, flags, &complete);

	self->stamp = handle_stat(file.fd, &stat) ? stamp_of(&stat) : 0;
	if (copy == UNVERIFIED) {
		symbols->info.origin = "unverified";
		notices_post(
			self->shared->options.notices, NOTICE_HINT, path,
			"%s has unverified names, from %s: the recording has no build id for it",
			symbolizer_name(self), path);
	}
	if (!symbols->info.path)
		symbols->info.path = archive_member_path(&file, path ?: self->map.path);
	if (!symbols->info.path && path && strcmp(path, self->map.path) != 0)
		symbols->info.path = TAKE(path);
	return symbols;
}

const struct table_class recorded_file_class = {
	.size = sizeof(struct recorded_file),
	.load = load,
	.open_code = open_code,
};
