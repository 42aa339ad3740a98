#include "sources/symbolize/v8/functions.h"

#include "core/base/clock.h"
#include "sources/symbolize/runtime/packages.h"
#include "sources/symbolize/v8/names.h"

enum {
	WORD = sizeof(uint64_t),
	SCRIPT_SOURCE = 8,
	SCRIPT_NAME = 16,
	SCRIPT_LINE_OFFSET = 24,
	SCRIPT_ARGUMENTS = 72, /* an array if it was compiled as the body of a function */
	TOP_LEVEL = 0,	       /* a literal id */
};

enum {
	SCOPE_VARIABLE_COUNT = 24,
	SCOPE_HEADER_END = 32,
	SCOPE_NAMES_LIMIT = 75, /* from here on they are in a table of their own */
	SCOPE_HAS_CLASS_VARIABLE = 1 << 10,
	SCOPE_HAS_NAME = 3 << 12,
	SCOPE_HAS_INFERRED_NAME = 1 << 14,
};

/* What the parser knows of a function. */
struct function_literal {
	char *name;
	uint32_t start, end; /* in the script */
};

static uint64_t read_script_address(struct v8_heap *heap, uint64_t shared)
{
	const struct v8_config *config = &heap->layout->config;
	uint64_t script = v8_word(heap, shared, config->shared_script);

	if (v8_type(heap, script) == config->debug_info_type)
		script = v8_word(heap, script, V8_DEBUG_INFO_SCRIPT);
	v8_heap_require(heap, v8_type(heap, script) == config->script_type);
	return script;
}

struct v8_function_id v8_read_function_id(struct v8_heap *heap, uint64_t shared)
{
	const struct v8_config *config = &heap->layout->config;

	v8_heap_require(heap, v8_type(heap, shared) == config->shared_type);
	return (struct v8_function_id){
		shared,
		v8_smi(heap, read_script_address(heap, shared), V8_SCRIPT_ID),
		v8_u32(heap, shared, config->shared_literal_id),
	};
}

static void require_unmoved(struct v8_heap *heap, const struct v8_function_id *id)
{
	const struct v8_function_id found = v8_read_function_id(heap, id->shared);

	v8_heap_require(heap, v8_same_function(&found, id));
}

uint64_t v8_read_bytecode(struct v8_heap *heap, const struct v8_function_id *id)
{
	const struct v8_layout *layout = heap->layout;
	uint64_t data = v8_word(heap, id->shared, layout->shared_data);

	require_unmoved(heap, id);
	if (v8_type(heap, data) == layout->code_type) /* its baseline code */
		data = v8_word(heap, data, layout->code_data);
	if (v8_type(heap, data) == layout->interpreter_data_type)
		data = v8_word(heap, data, V8_FIRST_FIELD);
	v8_heap_require(heap, v8_type(heap, data) == layout->config.bytecode_type);
	return data;
}

void v8_read_spans(struct v8_heap *heap, uint64_t holder, uint64_t offset, v8_spans *spans)
{
	const uint64_t table = v8_word(heap, holder, offset);
	v8_bytes bytes = {};

	if (v8_type(heap, table) == heap->layout->byte_array_type)
		v8_read_bytes(heap, table, V8_ARRAY_ITEMS, &bytes);
	v8_spans_decode(spans, cursor_over(bytes.items, bytes.count));
	array_free(&bytes);
}

static void free_functions(struct idmap *functions)
{
	array_each(entry, &functions->entries) {
		struct v8_function *function = entry->pointer;

		array_free(&function->spans);
		free(function);
	}
	idmap_deinit(functions);
}

static void free_script(struct v8_script *script)
{
	free_functions(&script->functions);
	free(script->path);
	free(script->package);
	array_free(&script->ends);
	free(script);
}

/* The hash is of all that its functions' names and ids depend on. */
static struct v8_script *read_script(struct v8_heap *heap, const struct v8_function_id *id,
				     uint64_t *hash)
{
	const uint64_t address = read_script_address(heap, id->shared);
	const uint64_t source = v8_want_object(heap, v8_word(heap, address, SCRIPT_SOURCE));
	autofree char *name = v8_string_text(heap, v8_word(heap, address, SCRIPT_NAME));
	const uint32_t form = v8_type(heap, v8_word(heap, address, SCRIPT_ARGUMENTS));
	struct v8_script *script = NEW(struct v8_script);

	require_unmoved(heap, id);
	script->path = *name ? v8_script_path(name) : NULL;
	script->package = v8_package_name(script->path ?: "[eval]");
	script->line_offset = v8_smi(heap, address, SCRIPT_LINE_OFFSET);
	*hash = hash_text(hash_mix(form, script->line_offset), name);
	if (!v8_string_lines(heap, source, &script->ends, hash)) {
		script->ends.count = 0;
		*hash = hash_mix(*hash, clock_now()); /* no other is known to be the same */
	}
	array_trim(&script->ends);
	if (v8_heap_confirm(heap))
		return script;
	free_script(script);
	return NULL;
}

static struct v8_script *find_script(struct v8_functions *functions, struct v8_heap *heap,
				     const struct v8_function_id *id)
{
	const uint64_t key = hash_mix(functions->thread, id->script_id);
	struct v8_script *script = idmap_pointer(&functions->scripts, key);
	uint64_t hash;

	if (script || !(script = read_script(heap, id, &hash)))
		return script;

	struct idmap_entry *same = idmap_put(&functions->shared->by_content, hash);

	if (same->pointer) {
		free_script(script);
	} else {
		same->pointer = script;
		functions->shared->bytes += sizeof(*script) + 2 * strlen(script->path ?: "") +
					    array_bytes(&script->ends);
	}
	return idmap_put(&functions->scripts, key)->pointer = same->pointer;
}

static uint32_t line_at(const struct v8_script *script, uint32_t character)
{
	const size_t before = array_bisect(end, &script->ends, *end < character);

	return before < script->ends.count ? MAX((int64_t)before + 1 + script->line_offset, 0) : 0;
}

/* A ScopeInfo has only those of its parts that its flags name. */
static struct function_literal read_scope(struct v8_heap *heap, uint64_t scope)
{
	const struct v8_layout *layout = heap->layout;
	const uint32_t flags = v8_u32(heap, scope, layout->scope_flags);
	const uint64_t count = (uint32_t)v8_smi(heap, scope, SCOPE_VARIABLE_COUNT);
	const uint64_t words = (count < SCOPE_NAMES_LIMIT ? count : 1) + count +
			       !!(flags & SCOPE_HAS_CLASS_VARIABLE);
	const uint64_t own = layout->scope_variables + words * WORD;
	const uint64_t inferred = own + (flags & SCOPE_HAS_NAME ? 2 * WORD : 0);
	const uint64_t end = inferred + (flags & SCOPE_HAS_INFERRED_NAME ? WORD : 0);
	const uint64_t positions =
		layout->scope_variables > SCOPE_HEADER_END ? SCOPE_HEADER_END : end;
	char *name = v8_string_text(heap, own < inferred ? v8_word(heap, scope, own) : 0);

	if (!*name && inferred < end) {
		free(name);
		name = v8_string_text(heap, v8_word(heap, scope, inferred));
	}
	return (struct function_literal){ name, v8_smi(heap, scope, positions),
					  v8_smi(heap, scope, positions + WORD) };
}

/* A function that has run has a ScopeInfo, and keeps it even if its bytecode is flushed. */
static struct function_literal read_declaration(struct v8_heap *heap,
						const struct v8_function_id *id,
						const struct v8_script *script)
{
	const uint64_t scope =
		v8_want_object(heap, v8_word(heap, id->shared, heap->layout->shared_name));
	const size_t lines = script->ends.count;

	require_unmoved(heap, id);
	if (id->literal_id == TOP_LEVEL)
		return (struct function_literal){ .end = lines ? script->ends.items[lines - 1]
							       : 0 };
	v8_heap_require(heap, v8_type(heap, scope) == heap->layout->scope_type);
	return read_scope(heap, scope);
}

static struct v8_function *read_function(struct v8_heap *heap, const struct v8_function_id *id,
					 const struct v8_script *script)
{
	const struct function_literal declaration = read_declaration(heap, id, script);
	autofree char *name = declaration.name;

	if (!v8_heap_confirm(heap))
		return NULL;

	const struct function_description description = {
		script->package,
		name && *name ? name : "(anonymous)",
		script->path,
		line_at(script, declaration.start),
		line_at(script, declaration.end - !!declaration.end),
	};
	const struct v8_function function = { packages_add(heap->process, &description), script,
					      .first_line = description.first_line };

	return mem_copy(&function, sizeof(function));
}

struct v8_function *v8_function_find(struct v8_functions *functions, struct v8_heap *heap,
				     const struct v8_function_id *id)
{
	const uint64_t key =
		hash_mix(functions->thread, (uint64_t)id->script_id << 32 | id->literal_id);
	struct v8_function *function = idmap_pointer(&functions->functions, key);

	if (function)
		return function;

	struct v8_script *script = find_script(functions, heap, id);

	if (!script)
		return NULL;
	if (!(function = idmap_pointer(&script->functions, id->literal_id))) {
		if (!(function = read_function(heap, id, script)))
			return NULL;
		idmap_put(&script->functions, id->literal_id)->pointer = function;
		functions->shared->bytes += sizeof(*function);
	}
	heap->cached_bytes += sizeof(*function);
	return idmap_put(&functions->functions, key)->pointer =
		       mem_copy(function, sizeof(*function));
}

uint32_t v8_function_line(const struct v8_function *function, struct v8_position position)
{
	return position.character ? line_at(function->script, position.character - 1) : 0;
}

static void read_bytecode_spans(struct v8_function *function, struct v8_heap *heap,
				const struct v8_function_id *id)
{
	const uint64_t bytecode = v8_read_bytecode(heap, id);

	function->bytecode_size = v8_smi(heap, bytecode, V8_ARRAY_LENGTH);
	v8_read_spans(heap, bytecode, heap->layout->bytecode_positions, &function->spans);
	if (!function->spans.count)
		function->next_try = clock_now() + (heap->failed ? 0 : 10 * SECOND);
	if (function->spans.count ? !v8_heap_confirm(heap) : !v8_heap_abandon(heap))
		array_free(&function->spans);
	heap->cached_bytes += array_bytes(&function->spans);
}

uint32_t v8_bytecode_line(struct v8_function *function, struct v8_heap *heap,
			  const struct v8_function_id *id, uint64_t offset)
{
	const uint64_t start = heap->layout->bytecode_start - V8_HEAP_TAG;

	if (offset == start - 1) /* it is being entered */
		return function->first_line;
	if (offset >= start && !function->spans.count && clock_now() >= function->next_try)
		read_bytecode_spans(function, heap, id);
	return offset - start < function->bytecode_size
		       ? v8_function_line(function,
					  v8_position_at(&function->spans, offset - start))
		       : 0;
}

void v8_functions_clear(struct v8_functions *functions)
{
	free_functions(&functions->functions);
	idmap_deinit(&functions->scripts);
}

void v8_scripts_clear(struct v8_scripts *scripts)
{
	array_each(entry, &scripts->by_content.entries)
		free_script(entry->pointer);
	idmap_deinit(&scripts->by_content);
	scripts->bytes = 0;
}
