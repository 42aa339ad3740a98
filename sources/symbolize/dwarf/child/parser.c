#include "sources/symbolize/dwarf/child/parser.h"

#include "core/base/text.h"
#include "core/symbols/source_paths.h"
#include "sources/symbolize/dwarf/child/functions.h"
#include "sources/symbolize/dwarf/child/line_table.h"
#include "sources/symbolize/dwarf/child/scopes.h"
#include "sources/symbolize/dwarf/child/symbol_index.h"

struct dwarf_parser {
	struct dwarf_shared shared;
	struct range_map units; /* each value is the complement of an index, so the first wins */
	struct dwarf_object package;
	bool package_tried;
	ARRAY(struct dwarf_object *) split_objects;
	struct idmap functions; /* from an entry to its source_function */
	struct symbol_index symbols;
	bool symbols_indexed, lacks_symbols;
};

static void open_object(struct dwarf_parser *parser, struct dwarf_object *object,
			enum dwarf_file_kind kind, const char *path)
{
	struct dwarf_shared *shared = &parser->shared;
	const struct cursor file = shared->files->open(shared->files, kind, path);

	note_problem(shared, object_read(object, file, kind >= DWARF_FILE_PACKAGE));
	note_reading(shared, file.left);
}

static void free_unit_indexes(struct dwarf_unit *unit)
{
	unit_free_lines(unit);
	unit_free_scopes(unit);
}

static void object_deinit(struct dwarf_object *object)
{
	array_each(unit, &object->units)
		free_unit_indexes(unit);
	array_free(&object->units);
	object_free_abbrevs(object);
	lazy_section_destroy(object->lazy_info);
	array_each(bytes, &object->decompressed)
		free(*bytes);
	array_free(&object->decompressed);
}

struct dwarf_parser *parser_create(struct dwarf_files *files, bool lacks_symbols)
{
	struct dwarf_parser *parser = NEW(struct dwarf_parser);
	struct dwarf_shared *shared = &parser->shared;

	parser->lacks_symbols = lacks_symbols;
	shared->files = files;
	open_object(parser, &shared->main, DWARF_FILE_MAIN, NULL);
	open_object(parser, &shared->supplement, DWARF_FILE_SUPPLEMENT, NULL);
	units_list(&shared->main, shared, &parser->units);
	units_list(&shared->supplement, shared, NULL);
	range_map_finish(&parser->units);
	return parser;
}

void parser_destroy(struct dwarf_parser *parser)
{
	array_each(object, &parser->split_objects) {
		object_deinit(*object);
		free(*object);
	}
	array_free(&parser->split_objects);
	array_each(entry, &parser->functions.entries)
		free(entry->pointer);
	idmap_deinit(&parser->functions);
	symbol_index_deinit(&parser->symbols);
	object_deinit(&parser->package);
	object_deinit(&parser->shared.main);
	object_deinit(&parser->shared.supplement);
	stringset_deinit(&parser->shared.texts);
	array_free(&parser->units.ranges);
	free(parser);
}

enum dwarf_problem parser_problem(const struct dwarf_parser *parser)
{
	return parser->shared.problem;
}

static struct dwarf_unit *open_split_unit(struct dwarf_parser *parser, struct dwarf_unit *skeleton)
{
	struct dwarf_object *object = NEW(struct dwarf_object);
	struct dwarf_unit *found = NULL;

	array_push(&parser->split_objects, object);
	if (!parser->package_tried)
		open_object(parser, &parser->package, DWARF_FILE_PACKAGE, NULL);
	parser->package_tried = true;
	if (!object_select(object, &parser->package, skeleton->dwo_id))
		open_object(parser, object, DWARF_FILE_SPLIT,
			    unit_path(skeleton, skeleton->dwo_name));
	units_list(object, &parser->shared, NULL);
	array_each(unit, &object->units) {
		unit->skeleton = skeleton;
		/* The id shows that it is from this very build. */
		if (!found && unit->dwo_id == skeleton->dwo_id)
			found = unit;
	}
	if (!found)
		note_problem(&parser->shared, DWARF_LACKS_SPLIT);
	return found;
}

/* If its split unit is missing, a skeleton may still have the inlined calls. */
static struct dwarf_unit *detailed_unit(struct dwarf_parser *parser, struct dwarf_unit *unit)
{
	if (!unit->detailed)
		unit->detailed = (unit->dwo_name ? open_split_unit(parser, unit) : NULL) ?: unit;
	return unit->detailed;
}

static struct dwarf_unit *unit_at(const struct dwarf_parser *parser, uint64_t address)
{
	const struct mapped_range *range = range_map_find(&parser->units, address);

	return range ? &parser->shared.main.units.items[~range->value] : NULL;
}

void parser_each_function(struct dwarf_parser *parser, function_visitor *visit, void *context)
{
	array_each(skeleton, &parser->shared.main.units) {
		struct dwarf_unit *unit = detailed_unit(parser, skeleton);
		const bool was_indexed = unit->scopes;

		lazy_section_trim(parser->shared.main.lazy_info, unit->entries);

		const struct unit_scopes *scopes = unit_scopes(unit);

		array_each(range, &scopes->by_address.ranges) {
			const struct unit_function *function =
				&scopes->functions.items[range->value];
			const char *name = function_name(unit, function->entry);

			/* As the compiler names the part that it has moved out of the way. */
			if (name && range->start != function->start) {
				autofree char *cold = mem_printf("%s.cold", name);

				name = stringset_intern(&parser->shared.texts, cold);
			}
			if (name)
				visit(context, range->start, range->end, name);
		}
		if (!was_indexed)
			free_unit_indexes(unit);
	}
}

static void add_symbol(void *symbols, uint64_t start, uint64_t end UNUSED, const char *name)
{
	symbol_index_add(symbols, (struct indexed_symbol){ start, name, .local = true });
}

static const struct symbol_index *symbols_of(struct dwarf_parser *parser)
{
	if (parser->symbols_indexed)
		return &parser->symbols;
	symbol_index_read(&parser->symbols, &parser->shared);
	if (parser->lacks_symbols || !parser->symbols.symbols.count)
		parser_each_function(parser, add_symbol, &parser->symbols);
	parser->symbols_indexed = true;
	return &parser->symbols;
}

static bool is_declared_alike(struct dwarf_parser *parser, uint64_t address,
			      const struct source_function *wanted)
{
	struct dwarf_unit *unit = unit_at(parser, address);
	const struct unit_function *function =
		unit ? unit_find_function(unit = detailed_unit(parser, unit), address) : NULL;

	if (!function)
		return false;

	const struct source_function other = function_describe(unit, function->entry);
	autofree char *file = source_path_plain(other.file);
	autofree char *wanted_file = source_path_plain(wanted->file);

	return other.line == wanted->line && text_equal(file, wanted_file);
}

static void set_copy(struct source_function *function, const struct indexed_symbol *symbol)
{
	function->copy = symbol->address;
	function->copy_name = symbol->name;
}

/* Even if a linker has made its symbol local. Go's names have their package, and a dot. */
static bool has_unique_name(const struct source_function *function)
{
	const char *name = function->name;

	/* Rust marks nothing as external, but its names have a hash or name their crate. */
	return text_after(name, "_R") || rust_stem_length(name) ||
	       (function->external && (is_mangled(name) || strchr(name, '.')));
}

/* A function that is static, or generic in Rust, may have many. The first stands for them all. */
static void find_copy_by_name(struct dwarf_parser *parser, struct source_function *function)
{
	const struct symbol_index *symbols = symbols_of(parser);
	const bool is_unique = has_unique_name(function);
	const struct indexed_symbol *symbol;

	for (struct hash_probe probe = {};
	     (symbol = symbol_index_named(symbols, function->name, &probe));)
		if ((!function->copy || symbol->address < function->copy) &&
		    (is_unique || (function->external && !symbol->local) ||
		     is_declared_alike(parser, symbol->address, function)))
			set_copy(function, symbol);
	if (!function->copy && (symbol = symbol_index_instance(symbols, function->name)) &&
	    is_declared_alike(parser, symbol->address, function))
		set_copy(function, symbol);
}

/* Where gcc made no copy of a constructor or destructor, it names it C4 or D4, and not C2 or D2. */
static void find_copy_of_structor(struct dwarf_parser *parser, struct source_function *function)
{
	autofree char *name = mem_strdup(function->name);
	char *digit = strchr(name, '4');

	while (digit && !(strchr("CD", digit[-1]) && digit[1] && strchr("BEI", digit[1])))
		digit = strchr(digit + 1, '4');
	if (!digit)
		return;
	*digit = '2';

	const struct indexed_symbol *symbol =
		symbol_index_named(symbols_of(parser), name, &(struct hash_probe){});

	if (symbol)
		set_copy(function, symbol);
}

/* gcc gives no linkage name to a static C++ function, so only its symbol has the parameters. */
static void find_copy_in_unit(struct dwarf_parser *parser, struct dwarf_unit *unit,
			      const uint8_t *origin, struct source_function *function)
{
	const struct symbol_index *symbols = symbols_of(parser);
	const struct unit_scopes *scopes = unit_scopes(unit);
	struct hash_probe probe = hash_probe(&scopes->by_origin, hash_mix(0, (uintptr_t)origin));

	for (uint32_t at; hash_next(&probe, &at);) {
		const struct unit_function *copy = &scopes->functions.items[at];
		const struct indexed_symbol *symbol =
			copy->origin == origin ? symbol_index_at(symbols, copy->start) : NULL;

		/* A clone, such as f.part.0, has another name. */
		if (symbol && is_mangled(symbol->name) && !strchr(symbol->name, '.'))
			set_copy(function, symbol);
	}
}

static const struct source_function *describe_entry(struct dwarf_parser *parser,
						    struct dwarf_unit *unit, const uint8_t *entry,
						    bool inlined)
{
	static const struct source_function nameless = {};
	struct dwarf_unit *origin_unit = unit;
	struct die call;
	const uint8_t *origin = die_at(unit, entry, &call)
					? die_reference(&call, FIELD_ORIGIN, &origin_unit)
					: NULL;

	/* A definition outside its class says where it is, and refers to the declaration. */
	if (origin &&
	    (inlined || !(die_has(&call, FIELD_DECL_LINE) || die_has(&call, FIELD_DECL_FILE))))
		entry = origin;
	else if (inlined)
		return &nameless;
	else
		origin_unit = unit;

	const uint64_t key = (uintptr_t)entry;
	struct source_function *function = idmap_pointer(&parser->functions, key);

	if (function)
		return function;
	function = idmap_put(&parser->functions, key)->pointer = NEW(struct source_function);
	*function = function_describe(origin_unit, entry);
	if (function->name) {
		find_copy_by_name(parser, function);
		if (!function->copy && !is_mangled(function->name))
			find_copy_in_unit(parser, unit, entry, function);
		else if (!function->copy && function->external)
			find_copy_of_structor(parser, function);
	}
	note_reading(&parser->shared, 0);
	return function;
}

static const struct source_function *describe_scope(struct dwarf_parser *parser,
						    struct dwarf_unit *unit,
						    struct code_scope *scope, bool inlined)
{
	return scope->function =
		       scope->function ?: describe_entry(parser, unit, scope->entry, inlined);
}

/* gcc may split a function and inline the part again. That reads as a call on its first line. */
static bool is_own_part(const struct code_scope *call, const struct source_function *caller)
{
	const struct source_function *callee = call->function;

	return call->call_line && call->call_line == callee->line && callee->line == caller->line &&
	       callee->name && caller->name && text_equal(callee->name, caller->name);
}

size_t parser_find_frames(struct dwarf_parser *parser, uint64_t address,
			  struct source_frame frames[INLINE_DEPTH_LIMIT])
{
	struct dwarf_unit *unit = unit_at(parser, address);
	struct source_frame frame = {};
	size_t count = 0;

	if (!unit)
		return 0;
	lazy_section_trim(parser->shared.main.lazy_info, unit->entries);
	unit_find_line(unit, address, &frame);
	unit = detailed_unit(parser, unit);

	struct unit_function *function = unit_find_function(unit, address);

	if (function) {
		const struct function_scopes *scopes = function_scopes(unit, function);
		const struct mapped_range *range = range_map_find(&scopes->by_address, address);

		for (uint32_t at = range ? range->value : 0; at;
		     at = scopes->all.items[at].parent) {
			struct code_scope *call = &scopes->all.items[at];

			frame.function = describe_scope(parser, unit, call, true);
			if (is_own_part(call, describe_scope(parser, unit,
							     &scopes->all.items[call->parent],
							     call->parent != 0)))
				continue;
			/* A call that has no name counts as a line of its caller. */
			if (frame.function->name && count < INLINE_DEPTH_LIMIT - 1)
				frames[count++] = frame;
			frame.file = call->call_line ? unit_file(unit, call->call_file) : NULL;
			frame.line = frame.file ? call->call_line : 0;
		}
		frame.function = describe_scope(parser, unit, scopes->all.items, false);
	}
	frames[count++] = frame;
	return count;
}
