/* What the symbolizers of ELF files share: reading names, and finding debug files. */
#include "core/base/text.h"
#include "sources/symbolize/elf/read.h"
#include "sources/symbolize/elf/symbol_table.h"
#include "sources/symbolize/files/debuginfod.h"
#include "sources/symbolize/table_symbolizer.h"

static const char *downloaded_path(struct table_symbolizer *self, char *const *slot)
{
	pthread_mutex_lock(&self->lock);

	const char *path = *slot;

	pthread_mutex_unlock(&self->lock);
	return path;
}

struct debug_search symbolizer_debug_search(struct table_symbolizer *self,
					    const struct elf_layout *code, enum debug_need need)
{
	const struct symbolizers_options *options = &self->shared->options;
	autoclose int root = options->recorded ? -1 : symbolizer_open_root(self);

	return (struct debug_search){
		.need = need,
		.build_id = code ? code->build_id : self->map.id.build_id,
		.code = code,
		.path = self->map.path,
		.downloaded = downloaded_path(self, &self->downloaded),
		.symfs = options->symfs,
		.root = handle_is_own_root(root) ? -1 : take_fd(&root),
		.recorded = options->recorded,
	};
}

static bool is_cut_short(const struct elf_layout *code)
{
	array_each(load, &code->segments)
		if (load->p_type == PT_LOAD && load->p_offset + load->p_filesz > code->file->size)
			return true;
	return code->header.e_shnum && code->inferred;
}

static char *advise(const struct table_symbolizer *self, const struct symbols *symbols,
		    const struct debug_search *search)
{
	const char *name = symbolizer_name(self);
	const char *lack =
		!text_equal(symbols->info.origin, "dynsym") ? "has no symbols" : "is stripped";

	if (self->kind == DSO_VDSO)
		return NULL;
	if (is_cut_short(search->code))
		return mem_printf("%s is damaged or cut short, and names are lost: reinstall it",
				  name);
	if (layout_has_dwarf(search->code))
		return mem_printf("%s %s, and its DWARF names no function: keep its .symtab", name,
				  lack);
	if (search->stale)
		return mem_printf("%s %s, and %s is from another build: install the matching one",
				  name, lack, search->stale);
	if (!search->build_id.size)
		return mem_printf("%s %s, with no build id: put an unstripped copy under --symfs",
				  name, lack);
	return mem_printf("%s %s: install its debug package, or use --debuginfod", name, lack);
}

/* A .symtab that `strip -x` has thinned out is one reason to look even if the file has one. */
static bool open_debug_names(struct debug_search *search, struct elf_file *file)
{
	const struct elf_layout *code = search->code;

	return !(layout_section_by_type(code, SHT_SYMTAB) && layout_has_dwarf(code)) &&
	       debug_file_open(search, file);
}

struct symbols *symbolizer_read_elf(struct table_symbolizer *self, const struct elf_file *file,
				    unsigned flags, bool *complete)
{
	const bool with_variables = flags & LOAD_VARIABLES;
	autolayout struct elf_layout code = layout_read(file);
	CLEANUP(debug_search_deinit)
	struct debug_search search = symbolizer_debug_search(self, &code, NEED_NAMES);
	CLEANUP(elf_file_close) struct elf_file debug_file = {};
	const bool has_debug = open_debug_names(&search, &debug_file);
	autolayout struct elf_layout debug = layout_read(&debug_file);
	/* The build id shows whether names are later read from this very file. */
	const bool leave_names = !(flags & LOAD_ALL_NAMES) && !with_variables && !has_debug &&
				 code.build_id.size && symbol_table_is_large(&code);
	const struct elf_request request = {
		&code,	     has_debug ? &debug : NULL, with_variables,
		leave_names, self->kind == DSO_VDSO,	symbolizer_read_functions,
		self
	};
	struct symbols *symbols = elf_read_symbols(&request, complete);

	if (text_equal(symbols->info.origin, ORIGIN_DEBUG_FILE) ||
	    (text_equal(symbols->info.origin, ORIGIN_DWARF) && !layout_has_entries(&code))) {
		if (text_equal(search.downloaded, search.found))
			symbols->info.origin = "debuginfod";
		symbols->info.path = TAKE(search.found);
	}
	if (!*complete)
		symbols->info.advice = advise(self, symbols, &search);
	/* To read the same debug file again would give no more. */
	*complete |= has_debug;
	return symbols;
}

bool symbolizer_read_names(void *context, struct idmap *names)
{
	struct table_symbolizer *self = context;
	CLEANUP(elf_file_close) struct elf_file file;
	struct file_stat before, after;

	if (!symbolizer_open_code(self, &file) || !handle_stat(file.fd, &before))
		return false;

	autolayout struct elf_layout code = layout_read(&file);

	if (!build_id_equal(&code.build_id, &self->frames.symbols->info.build_id) ||
	    stamp_of(&before) != self->stamp)
		return false;
	symbol_table_read_names(&code, names);
	return handle_stat(file.fd, &after) && stamp_of(&after) == self->stamp;
}

static bool open_debug(struct table_symbolizer *self, const struct elf_layout *code,
		       enum debug_need need, struct elf_file *file)
{
	CLEANUP(debug_search_deinit)
	struct debug_search search = symbolizer_debug_search(self, code, need);

	return debug_file_open(&search, file);
}

bool symbolizer_has_debug_names(struct table_symbolizer *self, const struct elf_file *file)
{
	autolayout struct elf_layout code = layout_read(file);
	CLEANUP(elf_file_close) struct elf_file debug = {};

	return open_debug(self, &code, NEED_NAMES, &debug);
}

bool symbolizer_open_debug(struct table_symbolizer *self, struct elf_file *file)
{
	struct elf_file own;

	*file = (struct elf_file){ .fd = -1 };
	if (!symbolizer_open_code(self, &own))
		return self->class->open_code && open_debug(self, NULL, NEED_DWARF, file);

	autolayout struct elf_layout code = layout_read(&own);

	if (layout_has_dwarf(&code)) {
		*file = own;
		return true;
	}
	const bool found = open_debug(self, &code, NEED_DWARF, file);

	elf_file_close(&own);
	return found;
}

bool symbolizer_open_supplement(struct table_symbolizer *self, const struct elf_file *debug,
				struct elf_file *file)
{
	CLEANUP(debug_search_deinit)
	struct debug_search search = symbolizer_debug_search(self, NULL, NEED_ANYTHING);

	*file = (struct elf_file){ .fd = -1 };
	search.downloaded = downloaded_path(self, &self->downloaded_supplement);
	return debug_supplement_open(&search, debug, file);
}

static bool fetch(struct table_symbolizer *self, const struct download *download,
		  const struct build_id *id, char **slot)
{
	char *path =
		id->size && !downloaded_path(self, slot) ? debuginfod_download(download, id) : NULL;

	pthread_mutex_lock(&self->lock);
	if (!*slot)
		*slot = path;
	pthread_mutex_unlock(&self->lock);
	return path;
}

static struct build_id own_build_id(struct table_symbolizer *self)
{
	CLEANUP(elf_file_close) struct elf_file file;

	if (!symbolizer_open_code(self, &file))
		return self->map.id.build_id;

	autolayout struct elf_layout code = layout_read(&file);

	return code.build_id;
}

static void fetch_supplement(struct table_symbolizer *self, const struct download *download,
			     const struct elf_file *debug)
{
	autolayout struct elf_layout layout = layout_read(debug);
	CLEANUP(elf_file_close) struct elf_file supplement = {};
	struct build_id id;
	autofree char *link = debug_supplement_link(&layout, &id);

	if (link && !symbolizer_open_supplement(self, debug, &supplement))
		fetch(self, download, &id, &self->downloaded_supplement);
}

bool symbolizer_download(struct table_symbolizer *self, const _Atomic(bool) *cancelled)
{
	const struct download download = { symbolizer_name(self), self->shared->options.notices,
					   cancelled };
	CLEANUP(elf_file_close) struct elf_file debug = {};

	if (!self->class->open_code || symbolizer_open_debug(self, &debug))
		return false;

	const struct build_id id = own_build_id(self);

	if (!fetch(self, &download, &id, &self->downloaded))
		return false;
	if (symbolizer_open_debug(self, &debug))
		fetch_supplement(self, &download, &debug);
	return true;
}
