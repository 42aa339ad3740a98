/* The vDSO: a small library that the kernel maps into each process, one for each word size. */
#include "sources/symbolize/table_symbolizer.h"

#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>

enum {
	VDSO_LIMIT = 1 << 20
};

static bool is_like_own(const struct table_symbolizer *self)
{
	return (self->map.end > UINT32_MAX) == (sizeof(void *) == sizeof(uint64_t));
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

static bool open_in_process(struct table_symbolizer *self, struct elf_file *file)
{
	const struct last_user user = symbolizer_user(self);
	const size_t size = MIN(user.end - user.start, VDSO_LIMIT);
	autofree char *path = mem_printf("/proc/%d/mem", user.tid);
	autoclose const int fd = open(path, O_RDONLY | O_CLOEXEC);
	autofree void *copy = mem_alloc(1, size);

	return pread(fd, copy, size, (off_t)user.start) == (ssize_t)size &&
	       elf_file_from_memory(file, TAKE(copy), size);
}

static bool open_recorded(struct table_symbolizer *self, struct elf_file *file)
{
	const struct build_id *id = &self->map.id.build_id;

	if (is_like_own(self) && open_own(file)) {
		autolayout struct elf_layout own = layout_read(file);

		if (id->size ? build_id_equal(id, &own.build_id)
			     : self->shared->provenance.this_boot)
			return true;
		elf_file_close(file);
	}
	CLEANUP(debug_search_deinit)
	struct debug_search search = symbolizer_debug_search(self, NULL, NEED_CODE);

	return debug_file_open(&search, file);
}

static bool open_code(struct table_symbolizer *self, struct elf_file *file)
{
	if (self->shared->options.recorded)
		return open_recorded(self, file);
	return is_like_own(self) ? open_own(file) : open_in_process(self, file);
}

static struct symbols *load(struct table_symbolizer *self, unsigned flags)
{
	CLEANUP(elf_file_close) struct elf_file file = {};
	bool complete;

	if (open_code(self, &file))
		return symbolizer_read_elf(self, &file, flags, &complete);
	if (self->shared->options.recorded)
		return symbols_missing("other build", "[vdso] was recorded under another kernel");
	return symbols_missing("unreadable",
			       "[vdso] cannot be read from a 32-bit process's memory");
}

static bool has_changed(struct table_symbolizer *self)
{
	CLEANUP(elf_file_close) struct elf_file file = {};

	return !symbolizer_symbols(self) && !self->shared->options.recorded &&
	       open_code(self, &file);
}

const struct table_class vdso_class = {
	.size = sizeof(struct table_symbolizer),
	.load = load,
	.has_changed = has_changed,
	.open_code = open_code,
};
