#include "sources/symbolize/files/debug_files.h"

#include "core/base/text.h"
#include "sources/symbolize/files/paths.h"

#include <byteswap.h>
#include <limits.h>
#include <zlib.h>

#define DEBUG_FOLDER "/usr/lib/debug"
#define CHECKED_LIMIT (UINT64_C(4) << 30)

/* Where a file system starts: a root directory, and a folder in it. */
struct search_root {
	int root;
	const char *prefix;
	bool is_symfs;
};

struct debug_lookup {
	struct debug_search *search;
	struct elf_file *file;
	struct search_root place;
	char *link; /* the name in .gnu_debuglink; or NULL */
	uint32_t checksum;
};

bool layout_has_dwarf(const struct elf_layout *layout)
{
	return layout_has_entries(layout) || layout_section_by_name(layout, ".debug_line");
}

static bool serves(const struct elf_layout *layout, enum debug_need need)
{
	switch (need) {
	case NEED_NAMES:
		return layout_section_by_type(layout, SHT_SYMTAB) || layout_has_entries(layout);
	case NEED_DWARF:
		return layout_has_dwarf(layout);
	case NEED_CODE:
		return layout->inferred || layout_section_by_name(layout, ".text");
	default:
		return true;
	}
}

static uint32_t checksum_of(struct file_window window)
{
	uint32_t checksum = 0;

	for (uint64_t at = 0; at < MIN(window.size, CHECKED_LIMIT); at += WINDOW_LIMIT) {
		const struct cursor bytes = window_at(&window, at, WINDOW_LIMIT);

		checksum = crc32(checksum, bytes.at, bytes.left);
	}
	window_deinit(&window);
	return checksum;
}

/* An unstripped copy matches by its .text, with no build id or debug link. */
static bool has_same_code(const struct elf_layout *a, const struct elf_layout *b)
{
	const struct elf_section *ours = layout_section_by_name(a, ".text"),
				 *theirs = layout_section_by_name(b, ".text");

	return ours && theirs && ours->header.sh_addr == theirs->header.sh_addr &&
	       ours->header.sh_size == theirs->header.sh_size &&
	       checksum_of(layout_window(a, ours)) == checksum_of(layout_window(b, theirs));
}

static bool matches(const struct debug_lookup *lookup, const struct elf_layout *other)
{
	const struct debug_search *search = lookup->search;

	if (search->build_id.size && other->build_id.size)
		return build_id_equal(&search->build_id, &other->build_id);
	if (lookup->link &&
	    checksum_of(window_on_file(other->file, 0, UINT64_MAX)) == lookup->checksum)
		return true;
	return search->code && has_same_code(search->code, other);
}

PRINTF_LIKE(2, 3)
static bool try_path(struct debug_lookup *lookup, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	autofree char *rest = mem_vprintf(format, arguments);
	va_end(arguments);

	autofree char *path = mem_printf("%s%s", lookup->place.prefix, rest);
	struct debug_search *search = lookup->search;
	/* A debug file that does not answer must not cost the names that the program has itself. */
	const int fd = (search->need == NEED_CODE ? path_read
						  : path_read_optional)(lookup->place.root, path);

	if (!elf_file_from_fd(lookup->file, fd))
		return false;

	autolayout struct elf_layout layout = layout_read(lookup->file);

	if (serves(&layout, search->need)) {
		if (matches(lookup, &layout)) {
			search->found = TAKE(path);
			return true;
		}
		if (!search->stale)
			search->stale = TAKE(path);
	}
	elf_file_close(lookup->file);
	return false;
}

static bool try_build_id(struct debug_lookup *lookup, const char *folder)
{
	autofree char *id = build_id_text(&lookup->search->build_id);
	const char *suffix = lookup->search->need == NEED_CODE ? "" : ".debug";

	return id && try_path(lookup, "%s/.build-id/%.2s/%s%s", folder, id, id + 2, suffix);
}

static bool try_link(struct debug_lookup *lookup)
{
	const char *path = lookup->search->path, *link = lookup->link;

	if (!link || !path)
		return false;

	autofree char *folder = mem_strndup(path, strrchr(path, '/') - path);
	const char *unmerged = text_after(folder, "/usr/");

	return try_path(lookup, "%s/%s", folder, link) ||
	       try_path(lookup, "%s/.debug/%s", folder, link) ||
	       try_path(lookup, DEBUG_FOLDER "%s/%s", folder, link) ||
	       (unmerged && try_path(lookup, DEBUG_FOLDER "/%s/%s", unmerged, link));
}

/* --symfs may name a whole tree, a debug folder, or a folder into which files were dropped. */
static bool try_symfs(struct debug_lookup *lookup)
{
	const char *path = lookup->search->path;

	if (try_build_id(lookup, "") || (lookup->link && try_path(lookup, "/%s", lookup->link)))
		return true;
	return path && (try_path(lookup, "%s", path) || try_path(lookup, "%s.debug", path) ||
			try_path(lookup, "%s", strrchr(path, '/')) ||
			try_path(lookup, "%s.debug", strrchr(path, '/')));
}

static bool try_root(struct debug_lookup *lookup, struct search_root place)
{
	const struct debug_search *search = lookup->search;
	const char *path = search->path;

	lookup->place = place;
	if (place.root == -1 || !place.prefix)
		return false;
	return (path && !search->code && try_path(lookup, "%s", path)) ||
	       try_build_id(lookup, DEBUG_FOLDER) || try_link(lookup) ||
	       (place.is_symfs && try_symfs(lookup)) ||
	       (path && (try_path(lookup, DEBUG_FOLDER "%s.debug", path) ||
			 try_path(lookup, DEBUG_FOLDER "%s", path)));
}

char *perf_cache_path(const struct build_id *id, const char *name)
{
	autofree char *text = build_id_text(id);
	const char *home = getenv("HOME");

	return text && home
		       ? mem_printf("%s/.debug/.build-id/%.2s/%s/%s", home, text, text + 2, name)
		       : NULL;
}

static bool try_caches(struct debug_lookup *lookup)
{
	static const char *const names[] = { "debug", "elf", "vdso" };
	const struct debug_search *search = lookup->search;

	lookup->place = (struct search_root){ OWN_ROOT, .prefix = "" };
	for (size_t i = 0; search->recorded && i < COUNT_OF(names); i++) {
		autofree char *path = perf_cache_path(&search->build_id, names[i]);

		if (path && try_path(lookup, "%s", path))
			return true;
	}
	return search->downloaded && try_path(lookup, "%s", search->downloaded);
}

static void read_link(struct debug_lookup *lookup, const struct elf_layout *code)
{
	autowindow struct file_window window =
		layout_window(code, layout_section_by_name(code, ".gnu_debuglink"));
	struct cursor link = window_at(&window, 0, PATH_MAX);
	const char *name = cursor_text(&link);

	if (!name || !*name || strchr(name, '/'))
		return;
	cursor_bytes(&link, -(strlen(name) + 1) % 4);

	const uint32_t checksum = cursor_u32(&link);

	lookup->checksum = code->swapped ? bswap_32(checksum) : checksum;
	lookup->link = mem_strdup(name);
}

bool debug_file_open(struct debug_search *search, struct elf_file *file)
{
	autoclose const int symfs =
		search->symfs ? path_in_root(OWN_ROOT, search->symfs, PATH_OPTIONAL) : -1;
	struct debug_lookup lookup = { .search = search, .file = file };

	if (search->path && *search->path != '/')
		search->path = NULL;
	if (search->code)
		read_link(&lookup, search->code);

	/* Try --symfs twice: with its symlinks resolved in ptop's root, then in the symfs tree. */
	const bool found =
		try_root(&lookup, (struct search_root){ OWN_ROOT, search->symfs, true }) ||
		try_root(&lookup, (struct search_root){ symfs, "", true }) ||
		try_root(&lookup, (struct search_root){ search->root, "", false }) ||
		try_root(&lookup, (struct search_root){ OWN_ROOT, "", false }) ||
		try_caches(&lookup);

	free(lookup.link);
	return found;
}

char *debug_supplement_link(const struct elf_layout *debug, struct build_id *id)
{
	autowindow struct file_window window =
		layout_window(debug, layout_section_by_name(debug, ".gnu_debugaltlink"));
	struct cursor link = window_at(&window, 0, PATH_MAX);
	const char *path = cursor_text(&link);

	if (!path || !link.left || link.left > BUILD_ID_LIMIT)
		return NULL;
	*id = (struct build_id){ .size = link.left };
	cursor_copy(&link, id->bytes, id->size);
	return mem_strdup(path);
}

/* A relative link counts from where the debug file really is, past any links to it. */
static char *beside(const struct elf_file *debug, const char *link)
{
	autofree char *own = *link == '/' ? NULL : handle_path(debug->fd);
	const char *slash = own ? strrchr(own, '/') : NULL;

	return slash ? mem_printf("%.*s/%s", (int)(slash - own), own, link) : mem_strdup(link);
}

bool debug_supplement_open(struct debug_search *search, const struct elf_file *debug,
			   struct elf_file *file)
{
	autolayout struct elf_layout layout = layout_read(debug);
	autofree char *link = debug_supplement_link(&layout, &search->build_id);

	if (!link)
		return false;

	autofree char *path = beside(debug, link);

	search->need = NEED_ANYTHING;
	search->path = path;

	const bool found = debug_file_open(search, file);

	search->path = NULL;
	return found;
}

void debug_search_deinit(struct debug_search *search)
{
	close_on_exit(&search->root);
	free(search->found);
	free(search->stale);
}
