/* A file that a recording names. What lies at its path today is believed only on evidence. */
#include "sources/symbolize/files/mapped_open.h"
#include "sources/symbolize/state.h"

static bool open_by_build_id(struct image *image, struct elf_file *file, char **path)
{
	CLEANUP(debug_search_deinit)
	struct debug_search search = image_search(image, NULL, NEED_CODE);
	const bool found = debug_file_open(&search, file);

	*path = found ? TAKE(search.found) : TAKE(search.stale);
	return found;
}

/* perf record links the files that it sees into its cache, which moves their ctime. */
static bool is_unchanged_since(const struct file_facts *facts, uint64_t time)
{
	return facts->modified <= time && (facts->changed <= time || facts->links > 1);
}

static bool open_by_inode(const struct image *image, struct elf_file *file)
{
	const struct provenance *provenance = &image->state->provenance;
	const struct file_id *id = &image->map.id;
	autoclose int fd =
		id->inode && !provenance->other_host ? path_read(OWN_ROOT, image->map.path) : -1;
	struct file_facts facts;

	return handle_facts(fd, &facts) && facts_fit(&facts, id) &&
	       (facts_on_device(&facts, id) || provenance->this_boot) && generation_fits(fd, id) &&
	       is_unchanged_since(&facts, provenance->ended) &&
	       elf_file_from_fd(file, take_fd(&fd));
}

/*
 * Sets path, to be freed, to the file's, or else to that of one from another build if there is one.
 */
static bool open_copy(struct image *image, struct elf_file *file, char **path)
{
	return image->map.id.build_id.size ? open_by_build_id(image, file, path)
					   : open_by_inode(image, file);
}

static bool open_code(struct image *image, struct elf_file *file)
{
	autofree char *path = NULL;

	return open_copy(image, file, &path);
}

static struct symbols *explain(const struct image *image, const char *other)
{
	const char *name = image_name(image);

	if (!image->map.id.build_id.size)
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

static struct symbols *load(struct image *image, bool with_variables)
{
	CLEANUP(elf_file_close) struct elf_file file = {};
	autofree char *path = NULL;
	struct file_facts facts;
	bool complete;

	if (!open_copy(image, &file, &path))
		return explain(image, path);

	struct symbols *symbols = image_read_elf(image, &file, with_variables, &complete);

	image->stamp = handle_facts(file.fd, &facts) ? stamp_of(&facts) : 0;
	if (!symbols->path && path && strcmp(path, image->map.path) != 0)
		symbols->path = TAKE(path);
	return symbols;
}

const struct image_class recorded_file_class = {
	.size = sizeof(struct image),
	.load = load,
	.open_code = open_code,
};
