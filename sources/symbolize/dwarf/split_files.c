#include "sources/symbolize/dwarf/split_files.h"

#include "core/base/text.h"
#include "core/model/record.h"
#include "sources/symbolize/elf/layout.h"
#include "sources/symbolize/files/paths.h"

PRINTF_LIKE(3, 4)
static bool try_path(const struct source_credentials *reader, struct elf_file *file,
		     const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	autofree char *path = mem_vprintf(format, arguments);
	va_end(arguments);

	if (reader->root < 0 || *path != '/' || !elf_file_from_fd(file, source_open(reader, path)))
		return false;

	autolayout struct elf_layout layout = layout_read(file);
	const bool is_split = layout_section_by_name(&layout, ".debug_info.dwo") ||
			      layout_section_by_name(&layout, ".zdebug_info.dwo");

	if (!is_split)
		elf_file_close(file);
	return is_split;
}

static const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

/* Whoever runs ptop put there what lies directly in --symfs, so that is read with ptop's rights. */
static bool try_symfs(const struct split_search *search, const char *path, struct elf_file *file)
{
	struct source_credentials reader = search->reader;
	autoclose const int symfs =
		search->symfs ? path_in_root(OWN_ROOT, search->symfs, PATH_OPTIONAL) : -1;

	reader.root = symfs;
	return try_path(&reader, file, "%s", path) ||
	       try_path(&(struct source_credentials){ symfs, (int)geteuid(), NO_ID }, file, "/%s",
			base_name(path));
}

bool split_package_open(const struct split_search *search, const struct elf_file *debug,
			struct elf_file *file)
{
	autofree char *path = mem_printf("%s.dwp", search->program);
	autofree char *other = handle_path(debug->fd) ?: mem_strdup("");
	const size_t stem =
		strlen(other) - (text_ends_with(other, ".debug") ? strlen(".debug") : 0);

	return try_symfs(search, path, file) || try_path(&search->reader, file, "%s", path) ||
	       try_path(&search->reader, file, "/usr/lib/debug%s", path) ||
	       try_path(&search->reader, file, "%s.dwp", other) ||
	       (other[stem] && try_path(&search->reader, file, "%.*s.dwp", (int)stem, other));
}

bool split_unit_open(const struct split_search *search, const char *path, struct elf_file *file)
{
	const int folder = (int)(base_name(search->program) - search->program);

	return try_symfs(search, path, file) || try_path(&search->reader, file, "%s", path) ||
	       (*path != '/' &&
		try_path(&search->reader, file, "%.*s%s", folder, search->program, path)) ||
	       try_path(&search->reader, file, "%.*s%s", folder, search->program, base_name(path));
}
