/* What the images that are ELF files have in common: their debug files. */
#include "core/base/text.h"
#include "core/symbols/unread.h"
#include "sources/symbolize/elf/read.h"
#include "sources/symbolize/elf/symbol_table.h"
#include "sources/symbolize/files/debuginfod.h"
#include "sources/symbolize/state.h"

enum {
	LOOK_AHEAD = 8
};

static const char *fetched_path(struct image *image, char *const *slot)
{
	pthread_mutex_lock(&image->lock);

	const char *path = *slot;

	pthread_mutex_unlock(&image->lock);
	return path;
}

struct debug_search image_search(struct image *image, const struct layout *code,
				 enum debug_need need)
{
	const struct symbolizers_options *options = &image->state->options;
	autoclose int root = options->recorded ? -1 : image_open_root(image);

	return (struct debug_search){
		.need = need,
		.build_id = code ? code->build_id : image->map.id.build_id,
		.code = code,
		.path = image->map.path,
		.fetched = fetched_path(image, &image->fetched),
		.symfs = options->symfs,
		.root = handle_is_own_root(root) ? -1 : take_fd(&root),
		.recorded = options->recorded,
	};
}

static bool is_cut_short(const struct layout *code)
{
	array_each(load, &code->segments)
		if (load->p_type == PT_LOAD && load->p_offset + load->p_filesz > code->file->size)
			return true;
	return code->header.e_shnum && code->inferred;
}

static char *advise(const struct image *image, const struct symbols *symbols,
		    const struct debug_search *search)
{
	const char *name = image_name(image);
	const char *lack = !text_equal(symbols->origin, "dynsym") ? "has no symbols"
								  : "names only what it exports";

	if (image->kind == DSO_VDSO)
		return NULL;
	if (is_cut_short(search->code))
		return mem_printf("%s is damaged or cut short, and names are lost: reinstall it",
				  name);
	if (layout_has_dwarf(search->code))
		return mem_printf("%s %s, since DWARF gives only lines: keep its .symtab too", name,
				  lack);
	if (search->stale)
		return mem_printf("%s %s, and %s is from another build: install the matching one",
				  name, lack, search->stale);
	if (!search->build_id.size)
		return mem_printf("%s %s and no build id: put an unstripped copy under --symfs",
				  name, lack);
	return mem_printf("%s %s: install its debug package, or use --debuginfod", name, lack);
}

/* A .symtab that `strip -x` has thinned out is one reason to look even if the file has one. */
static bool open_debug_names(struct debug_search *search, struct elf_file *file)
{
	const struct layout *code = search->code;

	return !(layout_typed(code, SHT_SYMTAB) && layout_has_dwarf(code)) &&
	       debug_file_open(search, file);
}

struct symbols *image_read_elf(struct image *image, const struct elf_file *file,
			       bool with_variables, bool *complete)
{
	autolayout struct layout code = layout_read(file);
	CLEANUP(debug_search_deinit)
	struct debug_search search = image_search(image, &code, NEED_NAMES);
	CLEANUP(elf_file_close) struct elf_file debug_file = {};
	const bool has_debug = open_debug_names(&search, &debug_file);
	autolayout struct layout debug = layout_read(&debug_file);
	/* The build id will tell whether names are later read from this very file. */
	const bool leave_names = !image->loaded_before && !with_variables && !has_debug &&
				 code.build_id.size && symbol_table_is_bulky(&code);
	const struct elf_request request = { &code, has_debug ? &debug : NULL, with_variables,
					     leave_names, .follow_jumps = image->kind == DSO_VDSO };
	struct symbols *symbols = elf_read_symbols(&request, complete);

	if (text_equal(symbols->origin, ORIGIN_DEBUG_FILE)) {
		if (text_equal(search.fetched, search.found))
			symbols->origin = "debuginfod";
		symbols->path = TAKE(search.found);
	}
	if (!*complete)
		symbols->advice = advise(image, symbols, &search);
	return symbols;
}

static bool read_places(struct image *image, struct idmap *places)
{
	CLEANUP(elf_file_close) struct elf_file file;
	struct file_facts before, after;

	if (!image_open_code(image, &file) || !handle_facts(file.fd, &before))
		return false;

	autolayout struct layout code = layout_read(&file);

	if (!build_id_equal(&code.build_id, &image->symbols->build_id) ||
	    stamp_of(&before) != image->stamp)
		return false;
	symbol_table_read_names(&code, places);
	return handle_facts(file.fd, &after) && stamp_of(&after) == image->stamp;
}

void image_read_names(struct image *image, const uint64_t *offsets, size_t count)
{
	struct symtab *table = image->symbols ? image->symbols->functions : NULL;
	ARRAY(uint64_t) addresses = {};
	struct idmap places = {};

	for (size_t i = 0; table && i < count; i++) {
		const uint64_t address = symbols_address(image->symbols, offsets[i]);

		symtab_prefetch(table, symbols_address(image->symbols,
						       offsets[MIN(i + LOOK_AHEAD, count - 1)]));
		if (symtab_want_name(table, address, &places))
			array_push(&addresses, address);
	}
	if (addresses.count && !read_places(image, &places)) {
		symtab_give_up_names(table);
		addresses.count = 0;
	}
	array_each(address, &addresses)
		symtab_supply_name(table, *address, &places);
	array_each(place, &places.entries)
		free(place->pointer);
	idmap_deinit(&places);
	array_free(&addresses);
}

static bool open_debug(struct image *image, const struct layout *code, enum debug_need need,
		       struct elf_file *file)
{
	CLEANUP(debug_search_deinit) struct debug_search search = image_search(image, code, need);

	return debug_file_open(&search, file);
}

bool image_has_debug_names(struct image *image, const struct elf_file *file)
{
	autolayout struct layout code = layout_read(file);
	CLEANUP(elf_file_close) struct elf_file debug = {};

	return open_debug(image, &code, NEED_NAMES, &debug);
}

bool image_open_debug(struct image *image, struct elf_file *file)
{
	struct elf_file own;

	*file = (struct elf_file){ .fd = -1 };
	if (!image_open_code(image, &own))
		return image->class->open_code && open_debug(image, NULL, NEED_DWARF, file);

	autolayout struct layout code = layout_read(&own);

	if (layout_has_dwarf(&code)) {
		*file = own;
		return true;
	}
	const bool found = open_debug(image, &code, NEED_DWARF, file);

	elf_file_close(&own);
	return found;
}

bool image_open_debug_supplement(struct image *image, const struct elf_file *debug,
				 struct elf_file *file)
{
	CLEANUP(debug_search_deinit)
	struct debug_search search = image_search(image, NULL, NEED_ANYTHING);

	*file = (struct elf_file){ .fd = -1 };
	search.fetched = fetched_path(image, &image->fetched_supplement);
	return debug_supplement_open(&search, debug, file);
}

static bool fetch(struct image *image, const struct download *download, const struct build_id *id,
		  char **slot)
{
	char *path =
		id->size && !fetched_path(image, slot) ? debuginfod_download(download, id) : NULL;

	pthread_mutex_lock(&image->lock);
	if (!*slot)
		*slot = path;
	pthread_mutex_unlock(&image->lock);
	return path;
}

static struct build_id own_build_id(struct image *image)
{
	CLEANUP(elf_file_close) struct elf_file file;

	if (!image_open_code(image, &file))
		return image->map.id.build_id;

	autolayout struct layout code = layout_read(&file);

	return code.build_id;
}

static void fetch_supplement(struct image *image, const struct download *download,
			     const struct elf_file *debug)
{
	autolayout struct layout layout = layout_read(debug);
	CLEANUP(elf_file_close) struct elf_file supplement = {};
	struct build_id id;
	autofree char *link = debug_supplement_link(&layout, &id);

	if (link && !image_open_debug_supplement(image, debug, &supplement))
		fetch(image, download, &id, &image->fetched_supplement);
}

bool image_fetch(struct image *image, const _Atomic(bool) *cancelled)
{
	const struct download download = { image_name(image), image->state->options.notices,
					   cancelled };
	CLEANUP(elf_file_close) struct elf_file debug = {};

	if (!image->class->open_code || image_open_debug(image, &debug))
		return false;

	const struct build_id id = own_build_id(image);

	if (!fetch(image, &download, &id, &image->fetched))
		return false;
	if (image_open_debug(image, &debug))
		fetch_supplement(image, &download, &debug);
	return true;
}
