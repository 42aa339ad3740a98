#include "sources/symbolize/table_symbolizer.h"

#include "core/base/clock.h"
#include "core/base/text.h"
#include "sources/symbolize/cfi/elf_cfi.h"
#include "sources/symbolize/disasm/instructions.h"
#include "sources/symbolize/files/mapped_open.h"
#include "sources/symbolize/jit/runtimes.h"

#include <assert.h>

static struct table_symbolizer *self_of(struct symbolizer *symbolizer)
{
	return CONTAINER_OF(symbolizer, struct table_symbolizer, base);
}

struct symbols *symbolizer_symbols(const struct table_symbolizer *self)
{
	struct symbols *symbols = self->frames.symbols;

	return symbols && symbols->functions ? symbols : NULL;
}

const char *symbolizer_name(const struct table_symbolizer *self)
{
	const char *slash = strrchr(self->map.path, '/');

	return slash ? slash + 1 : self->map.path;
}

struct last_user symbolizer_user(struct table_symbolizer *self)
{
	pthread_mutex_lock(&self->lock);

	const struct last_user user = self->user;

	pthread_mutex_unlock(&self->lock);
	return user;
}

int symbolizer_live_pid(struct table_symbolizer *self)
{
	return self->shared->options.recorded ? NO_ID : symbolizer_user(self).pid;
}

bool symbolizer_open_code(struct table_symbolizer *self, struct elf_file *file)
{
	*file = (struct elf_file){ .fd = -1 };
	return self->class->open_code && self->class->open_code(self, file);
}

int symbolizer_open_root(struct table_symbolizer *self)
{
	const struct symbolizers_options *options = &self->shared->options;
	const struct last_user user = symbolizer_user(self);

	if (options->recorded)
		return path_in_root(OWN_ROOT, options->symfs ? options->symfs : "/", PATH_OPTIONAL);

	int root = open_process_root(user.pid, user.tid);

	if (root < 0)
		root = self->class->open_root ? self->class->open_root(self) : OWN_ROOT;
	return root == OWN_ROOT ? path_in_root(OWN_ROOT, "/", 0) : root;
}

struct symbols *symbols_missing(const char *origin, const char *format, ...)
{
	struct symbols *symbols = symbols_create(origin);
	va_list arguments;

	va_start(arguments, format);
	symbols->info.advice = mem_vprintf(format, arguments);
	va_end(arguments);
	return symbols;
}

static void symbolize(struct symbolizer *symbolizer, const struct location *locations,
		      const struct frame **frames, size_t count)
{
	frame_cache_symbolize(&self_of(symbolizer)->frames, locations, frames, count);
}

static bool needs_preload(struct symbolizer *symbolizer)
{
	return !self_of(symbolizer)->has_all_names || self_of(symbolizer)->wants_lines;
}

static size_t find_name(struct symbolizer *symbolizer, const char *name, struct name_hit *hits,
			size_t most)
{
	return frame_cache_find_name(&self_of(symbolizer)->frames, name, hits, most);
}

static struct last_user last_user_of(const struct dso_user *user)
{
	return (struct last_user){ user->pid, user->tid > 0 ? user->tid : user->pid,
				   user->map.start, user->map.end, wall_now() };
}

static void set_user(struct symbolizer *symbolizer, const struct dso_user *user)
{
	struct table_symbolizer *self = self_of(symbolizer);

	pthread_mutex_lock(&self->lock);
	self->user = last_user_of(user);
	pthread_mutex_unlock(&self->lock);
	if (self->class->user_changed)
		self->class->user_changed(self);
}

static void close_symbolizer(struct symbolizer *symbolizer)
{
	struct table_symbolizer *self = self_of(symbolizer);

	if (self->class->close)
		self->class->close(self);
	symbolizer_close_dwarf(self);
	frame_cache_deinit(&self->frames);
	free((char *)self->map.path);
	free(self->downloaded);
	free(self->downloaded_supplement);
	free(self);
}

static bool preload(struct symbolizer *symbolizer, const struct location *locations, size_t count,
		    bool with_lines)
{
	struct table_symbolizer *self = self_of(symbolizer);
	const bool named = frame_cache_read_names(&self->frames, locations, count,
						  symbolizer_read_names, self);

	return (with_lines && symbolizer_read_lines(self, locations, count)) || named;
}

static void replace_table(struct table_symbolizer *self, unsigned flags, bool new_code)
{
	/* Only a first table may leave names out: by now history may need any of them. */
	struct symbols *symbols =
		self->class->load(self, flags | (self->frames.symbols ? LOAD_ALL_NAMES : 0));

	/* If the file can no longer be read, the current symbols stay. */
	if (!symbols->functions && self->had_names) {
		symbols_release(symbols);
		symbols = symbols_hold(self->frames.symbols);
	}
	self->had_names |= symbols->functions || symbols->resolver.resolve;
	frame_cache_set_symbols(&self->frames, symbols, new_code);
	/* A new debug file may have lines that the old one lacks. */
	symbolizer_close_dwarf(self);
	self->wants_lines = flags & LOAD_LINES && symbolizer_keep_dwarf(self);
	self->has_all_names = !symbols->resolver.resolve && symtab_is_whole(symbols->functions);
}

static bool load(struct symbolizer *symbolizer, unsigned flags, struct symbol_info *info)
{
	struct table_symbolizer *self = self_of(symbolizer);
	const bool loaded = self->frames.loaded;
	const bool changed = loaded && flags & LOAD_IF_CHANGED && self->class->has_changed &&
			     self->class->has_changed(self);
	/* LOAD_IF_CHANGED does not reload a table only to add variables. */
	const bool lacks_variables =
		flags & LOAD_VARIABLES && !self->with_variables && !(flags & LOAD_IF_CHANGED);
	const bool replace = !loaded || changed || lacks_variables || flags & LOAD_AGAIN ||
			     (flags & LOAD_ALL_NAMES && !self->has_all_names);

	if (replace) {
		self->with_variables |= !!(flags & LOAD_VARIABLES);
		replace_table(self, flags | (self->with_variables ? LOAD_VARIABLES : 0), changed);
		*info = symbol_info_copy(&self->frames.symbols->info);
	}
	if (flags & LOAD_NAME_INDEX) {
		symtab_find_name(self->frames.symbols->functions, "", &(struct symbol){}, 1);
		symtab_find_name(self->frames.symbols->variables, "", &(struct symbol){}, 1);
	}
	return replace;
}

static void unload(struct symbolizer *symbolizer)
{
	struct table_symbolizer *self = self_of(symbolizer);

	if (self->class->unload)
		self->class->unload(self);
	symbolizer_close_dwarf(self);
	frame_cache_unload(&self->frames);
}

static struct listing *annotate(struct symbolizer *symbolizer, uint64_t start, uint64_t end,
				const struct source_user *user)
{
	struct table_symbolizer *self = self_of(symbolizer);
	struct listing *listing = NEW(struct listing);
	CLEANUP(elf_file_close) struct elf_file file;

	assert(self->frames.loaded);
	symbolizer_open_code(self, &file);
	instructions_add(listing,
			 &(struct code_source){ self->kind, &file, symbolizer_live_pid(self) },
			 self->frames.symbols, start, end);
	if (listing->instructions.count && self->frames.has_lines)
		symbolizer_add_source(self, listing, user->uid);
	return listing;
}

static struct cfi_table *open_cfi(struct symbolizer *symbolizer)
{
	struct table_symbolizer *self = self_of(symbolizer);
	CLEANUP(elf_file_close) struct elf_file code = {}, debug = {};

	if (self->kind == DSO_JIT)
		return java_open_cfi(symbolizer_live_pid(self), self->shared->options.notices)
			       ?: jit_open_cfi(self);
	if (!symbolizer_open_code(self, &code))
		return NULL;
	symbolizer_open_debug(self, &debug);
	return elf_cfi_open(&code, &debug, self->kind == DSO_VDSO);
}

static bool download(struct symbolizer *symbolizer, const _Atomic(bool) *cancelled)
{
	return symbolizer_download(self_of(symbolizer), cancelled);
}

static struct symbols *load_unknown(struct table_symbolizer *self UNUSED, unsigned flags UNUSED)
{
	struct symbols *symbols = symbols_create("none");

	symbols->info.opaque = true;
	return symbols;
}

static const struct table_class *class_of(enum dso_kind kind, bool recorded)
{
	static const struct table_class unknown_class = { sizeof(struct table_symbolizer),
							  .load = load_unknown };

	switch (kind) {
	case DSO_FILE:
		return recorded ? &recorded_file_class : &live_file_class;
	case DSO_KERNEL:
		return &kernel_class;
	case DSO_MODULE:
		return &module_class;
	case DSO_BPF:
		return &bpf_class;
	case DSO_VDSO:
		return &vdso_class;
	case DSO_JIT:
		return &jit_class;
	default:
		return &unknown_class;
	}
}

struct table_symbolizer *table_symbolizer_open(struct symbolizers *shared,
					       const struct dso_user *user)
{
	static const struct symbolizer_ops ops = {
		.symbolize = symbolize,
		.needs_preload = needs_preload,
		.find_name = find_name,
		.set_user = set_user,
		.close = close_symbolizer,
		.load = load,
		.preload = preload,
		.unload = unload,
		.annotate = annotate,
		.open_cfi = open_cfi,
		.download = download,
	};
	const struct table_class *class = class_of(user->kind, shared->options.recorded);
	struct table_symbolizer *self = mem_alloc(1, class->size);
	const char *path = user->map.path ?: "";

	*self = (struct table_symbolizer){
		{ &ops },
		class,
		shared,
		user->kind,
		user->map,
		.parent = user->parent ? self_of(user->parent) : NULL,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.user = last_user_of(user),
	};
	self->map.path = mem_strndup(path, path_length_undeleted(path));
	frame_cache_init(&self->frames, user->kind);
	if (class->open)
		class->open(self);
	return self;
}
