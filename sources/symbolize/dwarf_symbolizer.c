/* What the symbolizers of ELF files take from DWARF: lines, inlined frames and source. */
#include "core/base/text.h"
#include "core/symbols/names.h"
#include "core/symbols/source_paths.h"
#include "sources/procfs/process.h"
#include "sources/symbolize/dwarf/lines.h"
#include "sources/symbolize/dwarf/split_files.h"
#include "sources/symbolize/elf/read.h"
#include "sources/symbolize/table_symbolizer.h"

enum {
	/* Beyond so many, a file is closed after each question. */
	KEPT_FILE_LIMIT = 128,
	/* Of the frames, names and paths that one DSO's DWARF adds to ptop. */
	FRAME_BYTES_LIMIT = 256 << 20,
};

/* Where the process's user is not known, files are read as the debug file's owner. */
static struct source_credentials credentials(struct table_symbolizer *self, int root, int uid)
{
	if (uid == NO_ID)
		uid = (int)(geteuid() == 0 ? debug_info_stat(self->dwarf)->uid : geteuid());
	return (struct source_credentials){ root, uid, symbolizer_live_pid(self) };
}

static bool open_related(void *context, enum dwarf_file_kind kind, const struct elf_file *debug,
			 const char *path, struct elf_file *file)
{
	struct table_symbolizer *self = context;

	if (kind == DWARF_FILE_SUPPLEMENT)
		return symbolizer_open_supplement(self, debug, file);

	const int pid = symbolizer_live_pid(self);
	const int owner = (int)debug_info_stat(self->dwarf)->uid;
	const int user = pid == NO_ID || geteuid() != 0 ? NO_ID : process_read_uid(pid);
	autoclose const int root = symbolizer_open_root(self);
	/* Root may run a user's program, whose paths are still that user's. */
	const struct split_search search = { credentials(self, root, user ?: owner), self->map.path,
					     self->shared->options.symfs };

	return kind == DWARF_FILE_PACKAGE ? split_package_open(&search, debug, file)
					  : split_unit_open(&search, path, file);
}

void symbolizer_close_dwarf(struct table_symbolizer *self)
{
	self->shared->dwarf_files -= !!self->dwarf;
	debug_info_close(TAKE(self->dwarf));
}

static bool adopt_dwarf(struct table_symbolizer *self, const struct elf_file *debug)
{
	const struct symbols *symbols = self->frames.symbols;

	symbolizer_close_dwarf(self);
	self->dwarf = debug_info_open(&self->shared->dwarf_children, debug,
				      symbols && text_equal(symbols->info.origin, ORIGIN_DWARF),
				      open_related, self);
	self->shared->dwarf_files += !!self->dwarf;
	return self->dwarf;
}

static bool open_dwarf(struct table_symbolizer *self)
{
	CLEANUP(elf_file_close) struct elf_file debug = {};

	if (self->dwarf && debug_info_is_stale(self->dwarf))
		symbolizer_close_dwarf(self);
	return self->dwarf || (symbolizer_open_debug(self, &debug) && adopt_dwarf(self, &debug));
}

static void post_problem(const struct table_symbolizer *self, const char *problem)
{
	autofree char *topic = mem_printf("dwarf %s", self->map.path);

	if (problem && self->shared->options.notices)
		notices_post(self->shared->options.notices, NOTICE_WARNING, topic,
			     "%s lacks source lines or inlined functions: %s",
			     symbolizer_name(self), problem);
}

static void done_with_dwarf(struct table_symbolizer *self)
{
	post_problem(self, debug_info_problem(self->dwarf));
	if (self->shared->dwarf_files > KEPT_FILE_LIMIT)
		symbolizer_close_dwarf(self);
}

bool symbolizer_keep_dwarf(struct table_symbolizer *self)
{
	if (!open_dwarf(self))
		return false;
	done_with_dwarf(self);
	return true;
}

bool symbolizer_read_functions(void *context, const struct elf_file *debug, struct symtab *table)
{
	struct table_symbolizer *self = context;

	if (!adopt_dwarf(self, debug))
		return false;

	const bool found = debug_info_add_functions(self->dwarf, table);

	post_problem(self, debug_info_problem(self->dwarf));
	symbolizer_close_dwarf(self);
	return found;
}

static struct location location_of(const struct symbol_info *info, uint64_t address)
{
	array_each(segment, &info->segments)
		if (address - segment->address < segment->size)
			return (struct location){ .offset = address - segment->address +
							    segment->offset };
	return (struct location){ .offset = UINT64_MAX };
}

/* A linker may fold different functions into one, and the table may prefer another's name. */
static bool is_copy(const struct frame *frame, const struct source_function *function)
{
	if (!frame || frame->kind != FUNCTION_NAMED || frame->start != function->copy ||
	    !function->copy_name)
		return false;
	if (text_equal(frame->name, function->copy_name))
		return true;

	autofree char *ours = name_demangle(frame->name);
	autofree char *theirs = name_demangle(function->copy_name);

	return text_equal(ours, theirs);
}

/* Instances of a generic function that have no code of their own are one, if they read the same. */
static uint64_t inlined_key(const struct source_function *function, bool has_copy)
{
	autofree char *name = has_copy ? mem_strdup(function->name) : name_demangle(function->name);
	autofree char *file = function->external ? NULL : source_path_plain(function->file);

	return stable_hash_text(stable_hash_text(function->external ? 0 : function->line, file),
				name);
}

/* What a batch's functions and paths are in the frame cache. */
struct batch_names {
	struct frame_cache *cache;
	struct idmap copies, functions, files;
};

static void find_copies(struct table_symbolizer *self, const struct frame_chains *chains,
			struct idmap *copies)
{
	ARRAY(struct location) locations = {};

	array_each(function, &chains->functions) {
		if ((*function)->copy) {
			idmap_put(copies, (uintptr_t)*function);
			array_push(&locations,
				   location_of(&self->frames.symbols->info, (*function)->copy));
		}
	}

	autofree const struct frame **frames = mem_alloc(locations.count, sizeof(*frames));

	frame_cache_read_names(&self->frames, locations.items, locations.count,
			       symbolizer_read_names, self);
	frame_cache_symbolize(&self->frames, locations.items, frames, locations.count);
	for (size_t i = 0; i < locations.count; i++)
		copies->entries.items[i].pointer = (void *)frame_compiled(frames[i]);
	array_free(&locations);
}

static const struct frame *inlined_frame(struct batch_names *names,
					 const struct source_function *function)
{
	struct idmap_entry *entry = idmap_put(&names->functions, (uintptr_t)function);

	if (!entry->pointer) {
		const struct frame *copy = idmap_pointer(&names->copies, (uintptr_t)function);
		const bool has_copy = is_copy(copy, function);

		entry->pointer =
			(void *)frame_cache_inlined(names->cache, inlined_key(function, has_copy),
						    function->name, has_copy ? copy : NULL);
	}
	return entry->pointer;
}

static const char *cached_file(struct batch_names *names, const char *file)
{
	struct idmap_entry *entry = idmap_put(&names->files, (uintptr_t)file);

	if (!entry->pointer) {
		autofree char *plain = source_path_plain(file);

		entry->pointer = (void *)frame_cache_file(names->cache, plain);
	}
	return entry->pointer;
}

/* Compilers name a part or a specialised copy of a function by a suffix that starts with a dot. */
static bool is_clone(const struct frame *compiled, const struct source_function *function)
{
	return compiled && compiled->kind == FUNCTION_NAMED && function && function->name &&
	       strchr(compiled->name, '.') && !text_equal(compiled->name, function->name);
}

static bool has_room(const struct table_symbolizer *self)
{
	return self->frames.bytes_for_lines < FRAME_BYTES_LIMIT;
}

static void read_batch(struct table_symbolizer *self, const struct location *locations,
		       size_t count)
{
	uint64_t addresses[ADDRESS_BATCH];
	autofree const struct frame **compiled = mem_alloc(count, sizeof(*compiled));

	for (size_t i = 0; i < count; i++)
		addresses[i] = symbol_info_address(&self->frames.symbols->info, &locations[i]);

	struct frame_chains chains = debug_info_find_frames(self->dwarf, addresses, count);
	struct batch_names names = { .cache = &self->frames };

	find_copies(self, &chains, &names.copies);
	frame_cache_symbolize(&self->frames, locations, compiled, count);
	for (size_t i = 0; i < count && has_room(self); i++) {
		const struct source_frame *frames;
		const size_t depth = frame_chains_get(&chains, i, &frames);
		struct frame_line levels[INLINE_DEPTH_LIMIT];

		levels[0] = (struct frame_line){};
		for (size_t at = 0; at < depth; at++)
			levels[at] = (struct frame_line){
				at + 1 < depth ? inlined_frame(&names, frames[at].function) : NULL,
				cached_file(&names, frames[at].file), .line = frames[at].line
			};
		if (depth && is_clone(compiled[i], frames[depth - 1].function))
			levels[depth - 1].source =
				inlined_frame(&names, frames[depth - 1].function);
		frame_cache_set_lines(&self->frames, locations[i].offset, levels, MAX(depth, 1));
	}
	idmap_deinit(&names.copies);
	idmap_deinit(&names.functions);
	idmap_deinit(&names.files);
	frame_chains_deinit(&chains);
}

static int compare_offsets(const void *a, const void *b)
{
	return COMPARE(((const struct location *)a)->offset, ((const struct location *)b)->offset);
}

/* False if it can give no more lines. */
static bool read_batches(struct table_symbolizer *self, const struct location *locations,
			 size_t count)
{
	if (!open_dwarf(self))
		return false;
	for (size_t first = 0; first < count && has_room(self); first += ADDRESS_BATCH)
		read_batch(self, locations + first, MIN(count - first, ADDRESS_BATCH));

	const bool failed = debug_info_has_failed(self->dwarf);

	done_with_dwarf(self);
	if (!has_room(self))
		post_problem(self, "its DWARF gives too many of them");
	return !failed && has_room(self);
}

bool symbolizer_read_lines(struct table_symbolizer *self, const struct location *locations,
			   size_t count)
{
	ARRAY(struct location) lacking = {};

	if (!self->frames.symbols || !self->frames.has_lines)
		return false;
	for (size_t i = 0; i < count; i++)
		if (!locations[i].is_data &&
		    !frame_cache_has_line(&self->frames, locations[i].offset))
			array_push(&lacking, locations[i]);
	if (!lacking.count)
		return false;
	/* In order, so that the child is done with one unit before it reads the next. */
	array_sort(&lacking, compare_offsets);
	if (!read_batches(self, lacking.items, lacking.count))
		frame_cache_end_lines(&self->frames);
	array_free(&lacking);
	return true;
}

void symbolizer_add_source(struct table_symbolizer *self, struct listing *listing, int uid)
{
	/* Tried each time, since a debug file may have been installed or downloaded. */
	if (!open_dwarf(self)) {
		listing_remark(listing,
			       "no source lines: build with -g, or install the debug package");
		return;
	}

	autoclose const int root = symbolizer_open_root(self);
	const struct source_credentials reader = credentials(self, root, uid);

	lines_add(listing, self->dwarf, &reader);
	done_with_dwarf(self);
}
