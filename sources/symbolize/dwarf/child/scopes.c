#include "sources/symbolize/dwarf/child/scopes.h"

#include "sources/symbolize/dwarf/child/addresses.h"

#include <dwarf.h>

#define CODE_FIELDS (1U << FIELD_HIGH_PC | 1U << FIELD_RANGES)

struct unit_walk {
	struct unit_scopes *scopes;
	ARRAY(const uint8_t *) path; /* the entries around the current one, from the root */
	size_t listed;		     /* how many of them are in nested, or need not be */
};

static void list_nested(struct unit_walk *walk, const uint8_t *entry)
{
	const uint8_t **path = walk->path.items;
	const size_t depth = walk->path.count;

	/* What lies directly in the root has no parent to name. */
	for (size_t i = MAX(walk->listed, 2); i <= depth; i++)
		array_push(&walk->scopes->nested,
			   (struct nested_entry){ i < depth ? path[i] : entry, path[i - 1] });
	walk->listed = depth + 1;
}

static void add_function(struct unit_scopes *scopes, const struct die *die)
{
	const size_t first = scopes->by_address.ranges.count, index = scopes->functions.count;
	struct dwarf_unit *other;

	die_add_ranges(die, &scopes->by_address, index);
	if (scopes->by_address.ranges.count == first)
		return;

	const struct unit_function function = {
		die->at, die_reference(die, FIELD_ORIGIN, &other) ?: die->at,
		.start = scopes->by_address.ranges.items[first].start
	};

	array_push(&scopes->functions, function);
	hash_insert(&scopes->by_origin, hash_mix(0, (uintptr_t)function.origin), index);
}

const struct unit_scopes *unit_scopes(struct dwarf_unit *unit)
{
	if (unit->scopes)
		return unit->scopes;

	struct unit_walk walk = { .scopes = NEW(struct unit_scopes) };
	struct cursor entries = unit_entries_at(unit, unit->entries.at);
	const uint8_t *counted = entries.at;

	for (struct die die; die_next(unit, &entries, DW_TAG_subprogram, &die);) {
		walk.listed = MIN(walk.listed, walk.path.count);
		if (die.tag == DW_TAG_subprogram) {
			if (die_has(&die, FIELD_NAME) && !die_has(&die, FIELD_LINKAGE_NAME))
				list_nested(&walk, die.at);
			if (die.fields & CODE_FIELDS)
				add_function(walk.scopes, &die);
		}
		if (die.has_children)
			array_push(&walk.path, die.at);
		else if (!die.tag && walk.path.count)
			walk.path.count--;
		/* With LTO, one unit can be most of the file. */
		if (entries.at - counted > 1 << 20 || !entries.left) {
			note_reading(unit->shared, entries.at - counted);
			counted = entries.at;
		}
	}
	array_free(&walk.path);
	array_trim(&walk.scopes->functions);
	array_trim(&walk.scopes->nested);
	range_map_finish(&walk.scopes->by_address);
	return unit->scopes = walk.scopes;
}

struct unit_function *unit_find_function(struct dwarf_unit *unit, uint64_t address)
{
	const struct unit_scopes *scopes = unit_scopes(unit);
	const struct mapped_range *range = range_map_find(&scopes->by_address, address);

	return range ? &scopes->functions.items[range->value] : NULL;
}

static uint32_t add_call(struct function_scopes *scopes, const struct die *die, uint32_t parent)
{
	const uint32_t index = scopes->all.count;

	array_push(&scopes->all,
		   (struct code_scope){ die->at, parent,
					.call_file = die_number(die, FIELD_CALL_FILE),
					.call_line = die_number(die, FIELD_CALL_LINE) });
	die_add_ranges(die, &scopes->by_address, index);
	return index;
}

const struct function_scopes *function_scopes(struct dwarf_unit *unit,
					      struct unit_function *function)
{
	enum {
		OTHER_FUNCTION = UINT32_MAX /* a lambda, say, which has an index of its own */
	};

	if (function->scopes)
		return function->scopes;

	struct function_scopes *scopes = NEW(struct function_scopes);
	struct cursor entries = unit_entries_at(unit, function->entry);
	ARRAY(uint32_t) path = {}; /* the scope of each entry around the current one */
	struct die die;

	array_push(&scopes->all, (struct code_scope){ .entry = function->entry });
	if (die_next(unit, &entries, 0, &die) && die.has_children)
		array_push(&path, 0);
	while (path.count && die_next(unit, &entries, DW_TAG_inlined_subroutine, &die)) {
		uint32_t scope =
			die.tag == DW_TAG_subprogram ? OTHER_FUNCTION : path.items[path.count - 1];

		if (die.tag == DW_TAG_inlined_subroutine && scope != OTHER_FUNCTION)
			scope = add_call(scopes, &die, scope);
		if (die.has_children)
			array_push(&path, scope);
		else if (!die.tag)
			path.count--;
	}
	array_free(&path);
	array_trim(&scopes->all);
	range_map_finish(&scopes->by_address);
	note_reading(unit->shared, entries.at - function->entry);
	return function->scopes = scopes;
}

static int compare_nested(const void *a, const void *b)
{
	return COMPARE(((const struct nested_entry *)a)->entry,
		       ((const struct nested_entry *)b)->entry);
}

const uint8_t *unit_parent_of(struct dwarf_unit *unit, const uint8_t *entry)
{
	const struct unit_scopes *scopes = unit_scopes(unit);
	const struct nested_entry *found =
		bsearch(&(struct nested_entry){ .entry = entry }, scopes->nested.items,
			scopes->nested.count, sizeof(*found), compare_nested);

	return found ? found->parent : NULL;
}

void unit_free_scopes(struct dwarf_unit *unit)
{
	autofree struct unit_scopes *scopes = TAKE(unit->scopes);

	if (!scopes)
		return;
	array_each(function, &scopes->functions) {
		if (function->scopes) {
			array_free(&function->scopes->all);
			array_free(&function->scopes->by_address.ranges);
			free(function->scopes);
		}
	}
	array_free(&scopes->functions);
	array_free(&scopes->by_address.ranges);
	array_free(&scopes->nested);
	hash_index_deinit(&scopes->by_origin);
}
