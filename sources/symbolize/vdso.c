/* The vDSO: a small library that the kernel maps into each process, one for each word size. */
#include "sources/symbolize/state.h"

#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>

enum {
	VDSO_LIMIT = 1 << 20
};

static bool is_like_own(const struct image *image)
{
	return (image->map.end > UINT32_MAX) == (sizeof(void *) == sizeof(uint64_t));
}

static bool open_own(struct elf_file *file)
{
	const char *start = (const char *)getauxval(AT_SYSINFO_EHDR);
	const ElfW(Ehdr) *header = (const void *)start;

	if (!header)
		return false;

	const size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;

	return elf_file_from_memory(file, mem_copy(start, size), size);
}

static bool open_in_process(struct image *image, struct elf_file *file)
{
	const struct sighting sighting = image_sighting(image);
	const size_t size = MIN(sighting.end - sighting.start, VDSO_LIMIT);
	autofree char *path = mem_printf("/proc/%d/mem", sighting.tid);
	autoclose const int fd = open(path, O_RDONLY | O_CLOEXEC);
	autofree void *copy = mem_alloc(1, size);

	return pread(fd, copy, size, (off_t)sighting.start) == (ssize_t)size &&
	       elf_file_from_memory(file, TAKE(copy), size);
}

static bool open_recorded(struct image *image, struct elf_file *file)
{
	const struct build_id *id = &image->map.id.build_id;

	if (is_like_own(image) && open_own(file)) {
		autolayout struct layout own = layout_read(file);

		if (id->size ? build_id_equal(id, &own.build_id)
			     : image->state->provenance.this_boot)
			return true;
		elf_file_close(file);
	}
	CLEANUP(debug_search_deinit)
	struct debug_search search = image_search(image, NULL, NEED_CODE);

	return debug_file_open(&search, file);
}

static bool open_code(struct image *image, struct elf_file *file)
{
	if (image->state->options.recorded)
		return open_recorded(image, file);
	return is_like_own(image) ? open_own(file) : open_in_process(image, file);
}

static struct symbols *load(struct image *image, bool with_variables)
{
	CLEANUP(elf_file_close) struct elf_file file = {};
	bool complete;

	if (open_code(image, &file))
		return image_read_elf(image, &file, with_variables, &complete);
	if (image->state->options.recorded)
		return symbols_missing("other build", "[vdso] was recorded under another kernel");
	return symbols_missing("unreadable",
			       "[vdso] cannot be read from a 32-bit process's memory");
}

static bool refresh(struct image *image)
{
	CLEANUP(elf_file_close) struct elf_file file = {};

	return !image->symbols && !image->state->options.recorded && open_code(image, &file);
}

const struct image_class vdso_class = {
	.size = sizeof(struct image),
	.load = load,
	.refresh = refresh,
	.open_code = open_code,
};
