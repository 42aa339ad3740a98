#include "core/symbols/frame_cache.h"

#include "core/base/text.h"

#include <assert.h>

enum {
	PREFETCH_DISTANCE = 8,
	PASS_SIZE = 32,
};

struct cached_function {
	struct frame frame;
	unsigned generation; /* of the last symbols that it was compared with */
};

void frame_cache_init(struct frame_cache *cache, enum dso_kind kind)
{
	*cache = (struct frame_cache){ PTHREAD_MUTEX_INITIALIZER,
				       .generated = kind == DSO_JIT || kind == DSO_BPF,
				       .has_lines = kind == DSO_FILE || kind == DSO_VDSO };
}

void frame_cache_deinit(struct frame_cache *cache)
{
	symbols_release(cache->symbols);
	array_each(allocation, &cache->allocations)
		free(*allocation);
	array_free(&cache->allocations);
	array_free(&cache->resolved);
	idmap_deinit(&cache->functions);
	idmap_deinit(&cache->lines);
	idmap_deinit(&cache->inlined);
	idmap_deinit(&cache->variants);
	stringset_deinit(&cache->files);
}

static void *keep(struct frame_cache *cache, void *allocation)
{
	if (allocation)
		array_push(&cache->allocations, allocation);
	return allocation;
}

/* Takes the name. */
static struct cached_function *function_create(struct frame_cache *cache,
					       const struct symbol *symbol, char *name)
{
	struct cached_function *function = keep(cache, NEW(struct cached_function));

	function->frame = (struct frame){
		.id = cache->generated && name ? hash_text(0, name)
					       : hash_mix(symbol->start, symbol->end),
		.start = symbol->start,
		.end = symbol->end,
		.name = keep(cache, name),
		.born = symbol->born,
		.kind = name		 ? FUNCTION_NAMED
			: symbol->unread ? FUNCTION_LOADING
					 : FUNCTION_UNNAMED,
		.idle = symbol->idle,
		.line_pending = cache->has_lines,
	};
	return function;
}

/* Takes the name, which is NULL if it could not be read. */
static void finish_name(struct frame_cache *cache, struct frame *frame, char *name)
{
	frame->name = keep(cache, name);
	frame->kind = name ? FUNCTION_NAMED : FUNCTION_UNNAMED;
}

static uint64_t key_of(const struct symbol *symbol, bool is_variable)
{
	return hash_mix(symbol->start, symbol->end) + 2ULL * symbol->born + is_variable;
}

/* A JIT's table is replaced every second, so a frame is reused as long as its name still holds. */
static struct frame *intern(struct frame_cache *cache, const struct symtab *table,
			    const struct symbol *symbol)
{
	struct idmap_entry *entry =
		idmap_put(&cache->functions, key_of(symbol, table != cache->symbols->functions));
	struct cached_function *function = entry->pointer;

	/* Only the first table has unread names, so such a frame is from this very table. */
	if (function && (function->generation == cache->generation || symbol->unread))
		return &function->frame;

	autofree char *name = symtab_copy_name(table, symbol);

	if (!function || function->frame.kind == FUNCTION_LOADING ||
	    !text_equal(function->frame.name, name))
		entry->pointer = function = function_create(cache, symbol, TAKE(name));
	function->generation = cache->generation;
	return &function->frame;
}

/* NULL if the address is in no function. */
static const struct frame *resolve(struct frame_cache *cache, uint64_t address)
{
	const struct resolver *resolver = &cache->symbols->resolver;
	const size_t place = array_bisect(known, &cache->resolved, known->start <= address);
	struct symbol symbol;

	if (place && address < cache->resolved.items[place - 1].end)
		return cache->resolved.items[place - 1].frame;

	char *name = resolver->resolve(resolver->context, address, &symbol);

	if (!name)
		return NULL;

	struct cached_function *function = function_create(cache, &symbol, name);

	/* A table that comes later then gives the same frame. */
	idmap_put(&cache->functions, key_of(&symbol, false))->pointer = function;
	array_insert(&cache->resolved, place,
		     (struct resolved_function){ symbol.start, symbol.end, &function->frame });
	return &function->frame;
}

/* Returns the table in which it found the symbol. If that is NULL, the frame is final. */
static const struct symtab *locate(struct frame_cache *cache, const struct location *location,
				   const struct frame **frame, struct symbol *symbol)
{
	static const struct frame no_function[] = {
		{ .kind = FUNCTION_ADDRESS }, { .kind = FUNCTION_ADDRESS, .line_pending = true }
	};
	const struct symbols *symbols = cache->symbols;
	const struct symtab *table = location->is_data ? symbols->variables : symbols->functions;

	if (symbols->resolver.resolve && !location->is_data)
		*frame = resolve(cache, symbol_info_address(&symbols->info, location)) ?: *frame;
	if (!table && (*frame || location->is_data || !cache->loaded))
		return NULL;
	/* A JIT map that is read anew no longer tells when each of its names held. */
	if (location->tick && location->tick <= cache->unload_tick && *frame &&
	    (*frame)->kind == FUNCTION_NAMED)
		return NULL;
	cache->last_tick = MAX(cache->last_tick, location->tick);
	if (symtab_locate(table, symbol_info_address(&symbols->info, location), location->tick,
			  symbol))
		return table;
	*frame = &no_function[cache->has_lines];
	return NULL;
}

/*
 * The function at a level's line, called from a frame. Most of a chain is shared with those of its
 * neighbours.
 */
static const struct frame *variant(struct frame_cache *cache, const struct frame *function,
				   struct frame_line level, const struct frame *caller)
{
	const uint64_t parts[] = { function->id,     (uintptr_t)function->name,
				   function->kind,   (uintptr_t)level.file,
				   level.line,	     (uintptr_t)level.source,
				   (uintptr_t)caller };
	struct idmap_entry *entry =
		idmap_put(&cache->variants, hash_bytes(0, parts, sizeof(parts)));

	if (!entry->pointer) {
		struct frame *frame = keep(cache, mem_copy(function, sizeof(*function)));

		frame->caller = caller;
		frame->source = level.source;
		frame->file = level.file;
		frame->line = level.file ? level.line : 0;
		frame->line_pending = false;
		entry->pointer = frame;
		cache->bytes_for_lines += sizeof(*frame) + sizeof(*entry);
	}
	return entry->pointer;
}

/* The chain with another compiled function at its end. */
static const struct frame *rebase(struct frame_cache *cache, const struct frame *chain,
				  const struct frame *function)
{
	const struct frame_line level = { NULL, chain->file, chain->line, chain->source };

	if (!chain->caller)
		return variant(cache, function, level, NULL);
	return variant(cache, chain, level, rebase(cache, chain->caller, function));
}

/*
 * The offset's chain of frames, if that has been looked for. After an unload, what stands for the
 * function may be a chain already.
 */
static const struct frame *with_line(struct frame_cache *cache, uint64_t offset,
				     const struct frame *function)
{
	struct idmap_entry *entry = idmap_find(&cache->lines, offset);

	if (function && function->kind == FUNCTION_LOADING)
		return function;
	if (!entry)
		return function && function->line_pending && cache->lacks_dwarf
			       ? variant(cache, function, (struct frame_line){}, NULL)
			       : function;

	const struct frame *old = frame_compiled(entry->pointer);

	function = frame_compiled(function) ?: old;
	if (old->kind != function->kind || old->id != function->id || old->name != function->name)
		entry->pointer = (void *)rebase(cache, entry->pointer, function);
	return entry->pointer;
}

static void prefetch_ahead(const struct symbols *symbols, const struct location *locations,
			   size_t at, size_t count)
{
	if (at + PREFETCH_DISTANCE < count)
		symtab_prefetch(
			symbols->functions,
			symbol_info_address(&symbols->info, &locations[at + PREFETCH_DISTANCE]));
}

/* It goes over each few locations in passes, so that their cache misses overlap. */
void frame_cache_symbolize(struct frame_cache *cache, const struct location *locations,
			   const struct frame **frames, size_t count)
{
	const struct symtab *tables[PASS_SIZE];
	struct symbol found[PASS_SIZE];

	pthread_mutex_lock(&cache->lock);
	for (size_t size; cache->symbols && (size = MIN(count, PASS_SIZE));
	     count -= size, locations += size, frames += size) {
		for (size_t i = 0; i < size; i++) {
			prefetch_ahead(cache->symbols, locations, i, count);
			if ((tables[i] = locate(cache, &locations[i], &frames[i], &found[i])))
				idmap_prefetch(&cache->functions,
					       key_of(&found[i], locations[i].is_data));
		}
		for (size_t i = 0; i < size; i++)
			if (tables[i])
				__builtin_prefetch(
					idmap_pointer(&cache->functions,
						      key_of(&found[i], locations[i].is_data)));
		for (size_t i = 0; i < size; i++) {
			if (tables[i])
				frames[i] = intern(cache, tables[i], &found[i]);
			if (!locations[i].is_data &&
			    (cache->lines.entries.count || cache->lacks_dwarf))
				frames[i] = with_line(cache, locations[i].offset, frames[i]);
		}
	}
	pthread_mutex_unlock(&cache->lock);
}

/* A hit keeps the name that was asked for, which may be an alias of the function's usual one. */
static const struct frame *intern_alias(struct frame_cache *cache, const struct symbol *symbol)
{
	struct idmap_entry *entry = idmap_put(
		&cache->functions, hash_text(hash_mix(symbol->start, symbol->end), symbol->name));

	if (!entry->pointer)
		entry->pointer = function_create(cache, symbol, mem_strdup(symbol->name));
	return &((const struct cached_function *)entry->pointer)->frame;
}

size_t frame_cache_find_name(struct frame_cache *cache, const char *name, struct name_hit *hits,
			     size_t most)
{
	autofree struct symbol *found = mem_alloc(most, sizeof(*found));
	size_t count = 0;

	pthread_mutex_lock(&cache->lock);
	for (int is_variable = 0; cache->symbols && is_variable <= 1; is_variable++) {
		struct symtab *table =
			is_variable ? cache->symbols->variables : cache->symbols->functions;
		const size_t matches = symtab_has_name_tree(table)
					       ? symtab_find_name(table, name, found, most - count)
					       : 0;

		for (size_t i = 0; i < matches; i++)
			hits[count++] =
				(struct name_hit){ intern_alias(cache, &found[i]), is_variable };
	}
	pthread_mutex_unlock(&cache->lock);
	return count;
}

static void replace_symbols(struct frame_cache *cache, struct symbols *symbols, bool loaded)
{
	struct symbols *old = cache->symbols;

	pthread_mutex_lock(&cache->lock);
	cache->symbols = symbols;
	cache->loaded = loaded;
	if (!loaded)
		cache->unload_tick = cache->last_tick;
	cache->generation++;
	pthread_mutex_unlock(&cache->lock);
	symbols_release(old);
}

void frame_cache_set_symbols(struct frame_cache *cache, struct symbols *symbols, bool new_code)
{
	pthread_mutex_lock(&cache->lock);
	for (size_t i = cache->lines.entries.count; i--;) {
		const struct idmap_entry *line = &cache->lines.entries.items[i];

		if (new_code || !((const struct frame *)line->pointer)->file)
			idmap_remove(&cache->lines, line->key);
	}
	if (new_code)
		idmap_deinit(&cache->inlined);
	cache->lacks_dwarf = false;
	pthread_mutex_unlock(&cache->lock);
	replace_symbols(cache, symbols, true);
}

void frame_cache_unload(struct frame_cache *cache)
{
	if (!cache->loaded)
		return;

	struct symbols *symbols = symbols_create(NULL);

	symbols->info = symbol_info_copy(&cache->symbols->info);
	replace_symbols(cache, symbols, false);
}

/* A module that has been unloaded can no longer be asked about. */
static void resolve_all(struct frame_cache *cache, const struct location *locations, size_t count)
{
	pthread_mutex_lock(&cache->lock);
	for (size_t i = 0; i < count; i++)
		if (!locations[i].is_data)
			resolve(cache, symbol_info_address(&cache->symbols->info, &locations[i]));
	pthread_mutex_unlock(&cache->lock);
}

/* A function that lacks its name, and an address at which the table gives that function. */
struct unnamed {
	struct frame *frame;
	uint64_t address;
};

bool frame_cache_read_names(struct frame_cache *cache, const struct location *locations,
			    size_t count, bool (*read)(void *context, struct idmap *names),
			    void *context)
{
	const struct symbols *symbols = cache->symbols;
	const struct symtab *table = symbols ? symbols->functions : NULL;
	ARRAY(struct unnamed) unnamed = {};
	struct idmap names = {};
	struct symbol symbol;

	if (symbols && symbols->resolver.resolve)
		resolve_all(cache, locations, count);
	if (!table || symtab_is_whole(table))
		return false;
	pthread_mutex_lock(&cache->lock);
	for (size_t i = 0; i < count; i++) {
		const uint64_t address = symbol_info_address(&symbols->info, &locations[i]);

		prefetch_ahead(symbols, locations, i, count);
		if (!symtab_locate(table, address, 0, &symbol) || !symbol.unread)
			continue;

		struct frame *frame = intern(cache, table, &symbol);

		if (frame->kind == FUNCTION_LOADING) {
			array_push(&unnamed, (struct unnamed){ frame, address });
			symtab_list_unread(table, address, &names);
		}
	}
	pthread_mutex_unlock(&cache->lock);
	if (!unnamed.count)
		return false;

	const bool readable = read(context, &names);

	pthread_mutex_lock(&cache->lock);
	array_each(function, &unnamed)
		if (function->frame->kind == FUNCTION_LOADING)
			finish_name(cache, function->frame,
				    readable ? symtab_choose_name(table, function->address, &names)
					     : NULL);
	pthread_mutex_unlock(&cache->lock);
	array_each(name, &names.entries)
		free(name->pointer);
	idmap_deinit(&names);
	array_free(&unnamed);
	return true;
}

bool frame_cache_has_line(struct frame_cache *cache, uint64_t offset)
{
	pthread_mutex_lock(&cache->lock);

	const bool known = cache->lacks_dwarf || idmap_find(&cache->lines, offset);

	pthread_mutex_unlock(&cache->lock);
	return known;
}

void frame_cache_set_lines(struct frame_cache *cache, uint64_t offset,
			   const struct frame_line *levels, size_t count)
{
	static const struct frame unknown = { .kind = FUNCTION_ADDRESS };
	const struct frame *compiled = NULL, *chain = NULL;

	assert(cache->has_lines && count && !levels[count - 1].inlined);
	frame_cache_symbolize(cache, &(struct location){ .offset = offset }, &compiled, 1);
	compiled = frame_compiled(compiled);
	if (!compiled || compiled->kind == FUNCTION_LOADING)
		compiled = &unknown;
	pthread_mutex_lock(&cache->lock);
	for (const struct frame_line *level = levels + count; level-- > levels;)
		chain = variant(cache, level->inlined ?: compiled, *level, chain);
	idmap_put(&cache->lines, offset)->pointer = (void *)chain;
	pthread_mutex_unlock(&cache->lock);
}

void frame_cache_end_lines(struct frame_cache *cache)
{
	pthread_mutex_lock(&cache->lock);
	cache->lacks_dwarf = true;
	pthread_mutex_unlock(&cache->lock);
}

const struct frame *frame_cache_inlined(struct frame_cache *cache, uint64_t key, const char *name,
					const struct frame *copy)
{
	pthread_mutex_lock(&cache->lock);

	struct idmap_entry *entry = idmap_put(&cache->inlined, key);
	struct frame *frame = entry->pointer ?: (struct frame *)copy;

	if (!frame) {
		frame = keep(cache, NEW(struct frame));
		*frame = (struct frame){ .id = key,
					 .name = keep(cache, mem_strdup(name)),
					 .kind = FUNCTION_NAMED };
		cache->bytes_for_lines += sizeof(*frame) + strlen(name);
	}
	entry->pointer = frame;
	pthread_mutex_unlock(&cache->lock);
	return frame;
}

const char *frame_cache_file(struct frame_cache *cache, const char *path)
{
	const size_t known = cache->files.texts.count;
	const char *own = stringset_intern(&cache->files, path);

	if (cache->files.texts.count > known)
		cache->bytes_for_lines += strlen(own);
	return own;
}
