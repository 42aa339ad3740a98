#include "sources/symbolize/dwarf/child/functions.h"

#include "core/base/text.h"
#include "core/symbols/names.h"
#include "sources/symbolize/dwarf/child/line_table.h"
#include "sources/symbolize/dwarf/child/scopes.h"

#include <dwarf.h>

enum {
	ORIGIN_LIMIT = 8,
	QUALIFIER_LIMIT = 32,
};

/* What an entry and those that it refers to say together. The nearest one wins. */
struct declaration {
	const char *name, *linkage_name;
	bool external;
	uint32_t tag, line;
	struct dwarf_unit *unit; /* of the last entry, whose place gives the qualifiers */
	const uint8_t *entry;
	struct dwarf_unit *file_unit; /* with LTO or dwz it may be any other; NULL if none says */
	uint64_t file;
};

bool is_mangled(const char *name)
{
	return name[0] == '_' && name[1] && strchr("ZRD", name[1]);
}

static struct declaration read_declaration(struct dwarf_unit *unit, const uint8_t *entry)
{
	struct declaration found = {};
	struct die die;

	for (int i = 0; i < ORIGIN_LIMIT && entry && die_at(unit, entry, &die); i++) {
		found.tag = die.tag;
		found.unit = unit;
		found.entry = entry;
		found.name = found.name ?: die_text(&die, FIELD_NAME);
		found.linkage_name = found.linkage_name ?: die_text(&die, FIELD_LINKAGE_NAME);
		found.external |= die_number(&die, FIELD_EXTERNAL) != 0;
		found.line = found.line ?: die_number(&die, FIELD_DECL_LINE);
		if (!found.file_unit && die_has(&die, FIELD_DECL_FILE)) {
			found.file_unit = unit;
			found.file = die_number(&die, FIELD_DECL_FILE);
		}
		entry = die_reference(&die, FIELD_ORIGIN, &unit);
	}
	/* C's linkage names are aliases, such as glibc's __GI_ ones. */
	if (found.name && found.linkage_name && !is_mangled(found.linkage_name))
		found.linkage_name = NULL;
	return found;
}

/* One part of a qualified name, to be freed; NULL for a scope that has none, such as a block. */
static char *qualifier(const struct declaration *scope, bool is_called)
{
	switch (scope->tag) {
	case DW_TAG_namespace:
		return mem_strdup(scope->name ?: "(anonymous namespace)");
	case DW_TAG_subprogram:
		return scope->linkage_name ? name_demangle(scope->linkage_name)
					   : mem_strdup(scope->name);
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
		if (scope->name && !text_after(scope->name, "<lambda") && *scope->name != '.')
			return mem_strdup(scope->name);
		return mem_strdup(is_called ? "{lambda}" : "{unnamed type}");
	case DW_TAG_module:
		return mem_strdup(scope->name);
	default:
		return NULL;
	}
}

/* A lambda's own entries may say nothing of its place, so it takes that of its type. */
static const char *qualified_name(struct declaration *function)
{
	struct declaration scope = *function;
	autofree char *name = mem_strdup(function->name);

	for (int i = 0; i < QUALIFIER_LIMIT; i++) {
		const uint8_t *parent = unit_parent_of(scope.unit, scope.entry);

		if (!parent)
			break;

		const bool is_called = scope.name && text_after(scope.name, "operator()");

		scope = read_declaration(scope.unit, parent);
		if (!scope.entry)
			break;
		if (!function->line) {
			function->line = scope.line;
			function->file_unit = scope.file_unit;
			function->file = scope.file;
		}

		autofree char *part = qualifier(&scope, is_called);

		if (part) {
			autofree char *rest = name;

			name = mem_printf("%s::%s", part, rest);
		}
		if (scope.tag == DW_TAG_subprogram && scope.linkage_name)
			break;
	}
	return stringset_intern(&function->unit->shared->texts, name);
}

static bool has_flat_names(const struct dwarf_unit *unit)
{
	switch (unit->language) {
	case DW_LANG_C89:
	case DW_LANG_C:
	case DW_LANG_C99:
	case DW_LANG_C11:
	case DW_LANG_Go:
		return true;
	default:
		return false;
	}
}

static const char *name_of(struct declaration *function)
{
	if (function->linkage_name || !function->name || has_flat_names(function->unit))
		return function->linkage_name ?: function->name;
	return qualified_name(function);
}

const char *function_name(struct dwarf_unit *unit, const uint8_t *entry)
{
	struct declaration found = read_declaration(unit, entry);

	return name_of(&found);
}

struct source_function function_describe(struct dwarf_unit *unit, const uint8_t *entry)
{
	struct declaration found = read_declaration(unit, entry);
	const char *name = name_of(&found);
	const char *file = found.file_unit ? unit_file(found.file_unit, found.file) : NULL;

	return (struct source_function){ name, file, found.line, .external = found.external };
}
