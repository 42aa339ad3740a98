#include "sources/symbolize/dwarf/child/unit.h"

#include "sources/symbolize/dwarf/child/addresses.h"
#include "sources/symbolize/elf/eh_encoding.h"

#include <dwarf.h>

enum {
	VARIABLE_SIZE = -1,
	ROOT_SIZE_LIMIT = 64 << 10, /* of a unit's first entry */
};

struct abbrev_attribute {
	uint16_t form;
	uint8_t field; /* FIELD_COUNT if it is skipped */
	int8_t size;
	uint32_t constant; /* for DW_FORM_implicit_const */
};

struct abbrev {
	uint64_t code;
	uint32_t tag, fields;
	uint32_t first, count; /* of its attributes */
	int32_t size;	       /* of them all */
	bool has_children;
};

struct abbrev_table {
	ARRAY(struct abbrev) abbrevs; /* by code */
	ARRAY(struct abbrev_attribute) attributes;
};

static enum die_field field_of(uint64_t attribute)
{
	static const uint8_t standard[] = {
		[DW_AT_name] = 1 + FIELD_NAME,
		[DW_AT_linkage_name] = 1 + FIELD_LINKAGE_NAME,
		[DW_AT_external] = 1 + FIELD_EXTERNAL,
		[DW_AT_abstract_origin] = 1 + FIELD_ORIGIN,
		[DW_AT_specification] = 1 + FIELD_ORIGIN,
		[DW_AT_signature] = 1 + FIELD_SIGNATURE,
		[DW_AT_low_pc] = 1 + FIELD_LOW_PC,
		[DW_AT_high_pc] = 1 + FIELD_HIGH_PC,
		[DW_AT_ranges] = 1 + FIELD_RANGES,
		[DW_AT_call_file] = 1 + FIELD_CALL_FILE,
		[DW_AT_call_line] = 1 + FIELD_CALL_LINE,
		[DW_AT_decl_file] = 1 + FIELD_DECL_FILE,
		[DW_AT_decl_line] = 1 + FIELD_DECL_LINE,
		[DW_AT_language] = 1 + FIELD_LANGUAGE,
		[DW_AT_stmt_list] = 1 + FIELD_STMT_LIST,
		[DW_AT_comp_dir] = 1 + FIELD_COMP_DIR,
		[DW_AT_str_offsets_base] = 1 + FIELD_STR_OFFSETS_BASE,
		[DW_AT_addr_base] = 1 + FIELD_ADDR_BASE,
		[DW_AT_rnglists_base] = 1 + FIELD_RNGLISTS_BASE,
		[DW_AT_dwo_name] = 1 + FIELD_DWO_NAME,
	};

	switch (attribute) {
	case DW_AT_MIPS_linkage_name:
		return FIELD_LINKAGE_NAME;
	case DW_AT_GNU_addr_base:
		return FIELD_ADDR_BASE;
	case DW_AT_GNU_ranges_base:
		return FIELD_GNU_RANGES_BASE;
	case DW_AT_GNU_dwo_name:
		return FIELD_DWO_NAME;
	case DW_AT_GNU_dwo_id:
		return FIELD_DWO_ID;
	default:
		return attribute < COUNT_OF(standard) && standard[attribute]
			       ? standard[attribute] - 1
			       : FIELD_COUNT;
	}
}

static int form_size(const struct dwarf_encoding *encoding, uint64_t form)
{
	switch (form) {
	case DW_FORM_flag_present:
	case DW_FORM_implicit_const:
		return 0;
	case DW_FORM_data1:
	case DW_FORM_flag:
	case DW_FORM_ref1:
	case DW_FORM_strx1:
	case DW_FORM_addrx1:
		return 1;
	case DW_FORM_data2:
	case DW_FORM_ref2:
	case DW_FORM_strx2:
	case DW_FORM_addrx2:
		return 2;
	case DW_FORM_strx3:
	case DW_FORM_addrx3:
		return 3;
	case DW_FORM_data4:
	case DW_FORM_ref4:
	case DW_FORM_ref_sup4:
	case DW_FORM_strx4:
	case DW_FORM_addrx4:
		return 4;
	case DW_FORM_data8:
	case DW_FORM_ref8:
	case DW_FORM_ref_sup8:
	case DW_FORM_ref_sig8:
		return 8;
	case DW_FORM_data16:
		return 16;
	case DW_FORM_addr:
		return encoding->address_size;
	case DW_FORM_ref_addr:
		return encoding->version == 2 ? encoding->address_size : encoding->offset_size;
	case DW_FORM_strp:
	case DW_FORM_line_strp:
	case DW_FORM_strp_sup:
	case DW_FORM_sec_offset:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		return encoding->offset_size;
	default:
		return VARIABLE_SIZE;
	}
}

struct die_value value_read(const struct dwarf_encoding *encoding, struct cursor *from,
			    uint64_t form)
{
	if (form == DW_FORM_indirect)
		form = cursor_leb(from, false);

	const int size = form_size(encoding, form);
	struct die_value value = { form, .number = form == DW_FORM_flag_present };

	switch (form) {
	case DW_FORM_string:
		value.text = cursor_text(from);
		break;
	case DW_FORM_block1:
		cursor_bytes(from, cursor_u8(from));
		break;
	case DW_FORM_block2:
	case DW_FORM_block4:
		cursor_bytes(from,
			     object_number(encoding->object, from, form == DW_FORM_block2 ? 2 : 4));
		break;
	case DW_FORM_block:
	case DW_FORM_exprloc:
		cursor_bytes(from, cursor_leb(from, false));
		break;
	case DW_FORM_sdata:
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
		value.number = cursor_leb(from, form == DW_FORM_sdata);
		break;
	default:
		/* An unknown form has no size that could be skipped, so the cursor fails. */
		value.number |= object_number(encoding->object, from, (size_t)size);
	}
	return value;
}

static void read_attributes(struct abbrev_table *table, struct abbrev *abbrev,
			    const struct dwarf_encoding *encoding, struct cursor *from)
{
	for (;; abbrev->count++) {
		const uint64_t name = cursor_leb(from, false), form = cursor_leb(from, false);

		if (!name && !form)
			return;

		const struct abbrev_attribute attribute = {
			form, field_of(name), (int8_t)form_size(encoding, (uint16_t)form),
			form == DW_FORM_implicit_const ? cursor_leb(from, true) : 0
		};

		array_push(&table->attributes, attribute);
		if (attribute.field != FIELD_COUNT)
			abbrev->fields |= 1U << attribute.field;
		if (attribute.size < 0 || abbrev->size < 0 || abbrev->size > UINT16_MAX)
			abbrev->size = VARIABLE_SIZE;
		else
			abbrev->size += attribute.size;
	}
}

static int compare_abbrevs(const void *a, const void *b)
{
	return COMPARE(((const struct abbrev *)a)->code, ((const struct abbrev *)b)->code);
}

static struct abbrev_table *read_abbrevs(const struct dwarf_unit *unit)
{
	struct cursor from = object_at(unit->encoding.object, SECTION_ABBREV, unit->abbrev_offset);
	struct abbrev_table *table = NEW(struct abbrev_table);
	const size_t size = from.left;
	bool sorted = true;

	if (unit->shared->abbrevs_left < 0)
		from.failed = true;

	for (uint64_t code, last = 0; (code = cursor_leb(&from, false)); last = code) {
		struct abbrev abbrev = { code, .first = table->attributes.count };

		abbrev.tag = cursor_leb(&from, false);
		abbrev.has_children = cursor_u8(&from);
		read_attributes(table, &abbrev, &unit->encoding, &from);
		array_push(&table->abbrevs, abbrev);
		sorted &= code > last;
	}
	unit->shared->abbrevs_left -= (int64_t)(size - from.left);
	array_trim(&table->abbrevs);
	array_trim(&table->attributes);
	if (!sorted)
		array_sort(&table->abbrevs, compare_abbrevs);
	return table;
}

void object_free_abbrevs(struct dwarf_object *object)
{
	array_each(entry, &object->abbrev_tables.entries) {
		struct abbrev_table *table = entry->pointer;

		array_free(&table->abbrevs);
		array_free(&table->attributes);
		free(table);
	}
	idmap_deinit(&object->abbrev_tables);
}

/* Go and dwz give many units one table. */
static const struct abbrev_table *shared_abbrevs(const struct dwarf_unit *unit)
{
	const struct dwarf_encoding *encoding = &unit->encoding;
	const uint64_t sizes =
		encoding->version << 16 | encoding->address_size << 8 | encoding->offset_size;
	struct idmap_entry *entry =
		idmap_put(&encoding->object->abbrev_tables, hash_mix(unit->abbrev_offset, sizes));

	return entry->pointer = entry->pointer ?: read_abbrevs(unit);
}

static const struct abbrev *find_abbrev(struct dwarf_unit *unit, uint64_t code)
{
	const struct abbrev_table *table = unit->abbrevs = unit->abbrevs ?: shared_abbrevs(unit);

	/* Compilers number them from 1. */
	if (code <= table->abbrevs.count && table->abbrevs.items[code - 1].code == code)
		return &table->abbrevs.items[code - 1];
	return bsearch(&(struct abbrev){ .code = code }, table->abbrevs.items, table->abbrevs.count,
		       sizeof(struct abbrev), compare_abbrevs);
}

static void read_values(const struct abbrev *abbrev, struct cursor *from, struct die *die)
{
	const struct dwarf_unit *unit = die->unit;
	const struct abbrev_attribute *attribute = &unit->abbrevs->attributes.items[abbrev->first];

	for (uint32_t left = abbrev->count; left; left--, attribute++) {
		const bool wanted = die->fields & 1U << attribute->field;

		if (!wanted && attribute->size >= 0) {
			cursor_bytes(from, attribute->size);
			continue;
		}

		struct die_value value = value_read(&unit->encoding, from, attribute->form);

		if (attribute->form == DW_FORM_implicit_const)
			value.number = attribute->constant;
		if (wanted)
			die->values[attribute->field] = value;
	}
}

bool die_next(struct dwarf_unit *unit, struct cursor *entries, uint32_t tag, struct die *die)
{
	static const struct abbrev end_of_siblings = {};

	if (!entries->left)
		return false;
	die->unit = unit;
	die->at = entries->at;

	const uint64_t code = cursor_leb(entries, false);
	const struct abbrev *abbrev = code ? find_abbrev(unit, code) : &end_of_siblings;

	if (abbrev) {
		die->tag = abbrev->tag;
		die->has_children = abbrev->has_children;
		die->fields = tag == ANY_TAG || tag == abbrev->tag ? abbrev->fields : 0;
		if (die->fields || abbrev->size < 0)
			read_values(abbrev, entries, die);
		else
			cursor_bytes(entries, abbrev->size);
	}
	if (abbrev && !entries->failed)
		return true;
	note_problem(unit->shared, DWARF_DAMAGED);
	return false;
}

struct cursor unit_entries_at(struct dwarf_unit *unit, const uint8_t *at)
{
	struct lazy_section *lazy = unit->encoding.object->lazy_info;
	struct cursor entries = unit->entries;

	while (lazy && lazy_section_load_more(lazy, entries))
		note_reading(unit->shared, 1 << 18);
	cursor_bytes(&entries, (uintptr_t)at - (uintptr_t)entries.at);
	return entries;
}

bool die_at(struct dwarf_unit *unit, const uint8_t *at, struct die *die)
{
	struct cursor entries = unit_entries_at(unit, at);

	return die_next(unit, &entries, ANY_TAG, die);
}

uint64_t indexed_number(const struct dwarf_object *object, enum dwarf_section section,
			uint64_t base, uint64_t index, size_t size)
{
	struct cursor table = object_at(object, section, base);

	cursor_items(&table, index, size);

	const uint64_t number = object_number(object, &table, size);

	return table.failed ? UINT64_MAX : number;
}

const char *value_text(const struct dwarf_unit *unit, struct die_value value)
{
	const struct dwarf_object *object = unit->encoding.object;
	enum dwarf_section section = SECTION_STR;

	switch (value.form) {
	case DW_FORM_string:
		/* The entry that it is in may be dropped. */
		return object->lazy_info ? stringset_intern(&unit->shared->texts, value.text)
					 : value.text;
	case DW_FORM_strp:
		break;
	case DW_FORM_line_strp:
		section = SECTION_LINE_STR;
		break;
	case DW_FORM_strp_sup:
	case DW_FORM_GNU_strp_alt:
		object = &unit->shared->supplement;
		if (!object->sections[SECTION_STR].left) {
			note_problem(unit->shared, DWARF_LACKS_SUPPLEMENT);
			return NULL;
		}
		break;
	case DW_FORM_strx:
	case DW_FORM_strx1 ... DW_FORM_strx4:
	case DW_FORM_GNU_str_index:
		value.number = indexed_number(object, SECTION_STR_OFFSETS, unit->str_offsets_base,
					      value.number, unit->encoding.offset_size);
		break;
	default:
		return NULL;
	}

	struct cursor strings = object_at(object, section, value.number);
	const char *text = cursor_text(&strings);

	if (!text)
		note_problem(unit->shared, DWARF_DAMAGED);
	return text;
}

const char *die_text(const struct die *die, enum die_field field)
{
	return die_has(die, field) ? value_text(die->unit, die->values[field]) : NULL;
}

static int compare_with_unit(const void *at, const void *item)
{
	const struct dwarf_unit *unit = item;

	return (const uint8_t *)at < unit->start
		       ? -1
		       : (const uint8_t *)at >= unit->entries.at + unit->entries.left;
}

const uint8_t *die_reference(const struct die *die, enum die_field field, struct dwarf_unit **unit)
{
	const struct dwarf_object *object = die->unit->encoding.object;
	uint64_t offset = die_number(die, field);

	switch (die_has(die, field) ? die->values[field].form : 0) {
	case DW_FORM_ref1 ... DW_FORM_ref_udata:
		offset += die->unit->start - object->sections[SECTION_INFO].at;
		break;
	case DW_FORM_ref_addr:
		break;
	case DW_FORM_ref_sup4:
	case DW_FORM_ref_sup8:
	case DW_FORM_GNU_ref_alt:
		object = &die->unit->shared->supplement;
		if (!object->units.count)
			note_problem(die->unit->shared, DWARF_LACKS_SUPPLEMENT);
		break;
	default:
		return NULL;
	}

	const struct cursor target = object_at(object, SECTION_INFO, offset);

	*unit = target.left && object->units.count
			? bsearch(target.at, object->units.items, object->units.count,
				  sizeof(**unit), compare_with_unit)
			: NULL;
	return *unit ? target.at : NULL;
}

static bool read_root(struct dwarf_unit *unit, struct die *root)
{
	struct cursor entries =
		cursor_over(unit->entries.at, MIN(unit->entries.left, ROOT_SIZE_LIMIT));

	if (!die_next(unit, &entries, ANY_TAG, root))
		return false;
	/* Other values are read through these bases. */
	unit->str_offsets_base = die_number(root, FIELD_STR_OFFSETS_BASE) ?: unit->str_offsets_base;
	unit->rnglists_base = die_number(root, FIELD_RNGLISTS_BASE) ?: unit->rnglists_base;
	unit->addr_base = die_number(root, FIELD_ADDR_BASE);
	unit->gnu_ranges_base = die_number(root, FIELD_GNU_RANGES_BASE);
	unit->language = die_number(root, FIELD_LANGUAGE);
	unit->has_lines = die_has(root, FIELD_STMT_LIST);
	unit->line_offset = die_number(root, FIELD_STMT_LIST);
	unit->base_address = die_address(root, FIELD_LOW_PC);
	unit->dwo_id = die_number(root, FIELD_DWO_ID) ?: unit->dwo_id;
	unit->dwo_name = die_text(root, FIELD_DWO_NAME);
	unit->folder = die_text(root, FIELD_COMP_DIR);
	return true;
}

/* False if it is damaged, or of a version that is not known. */
static bool read_header(struct dwarf_unit *unit, struct cursor *section)
{
	struct dwarf_encoding *encoding = &unit->encoding;
	const struct dwarf_object *object = encoding->object;
	struct cursor from = object_slice(object, section, &encoding->offset_size);
	const uint64_t version = object_number(object, &from, 2);
	const uint8_t type = version >= 5 ? cursor_u8(&from) : DW_UT_compile;

	encoding->version = version;
	if (version >= 5)
		encoding->address_size = cursor_u8(&from);
	unit->abbrev_offset = object_number(object, &from, encoding->offset_size);
	if (version < 5)
		encoding->address_size = cursor_u8(&from);
	if (type == DW_UT_skeleton || type == DW_UT_split_compile)
		unit->dwo_id = object_number(object, &from, 8);
	if (type == DW_UT_type || type == DW_UT_split_type)
		cursor_bytes(&from, 8 + encoding->offset_size);
	/* A split unit states no bases: its tables start after their sections' headers. */
	if (type == DW_UT_split_compile || type == DW_UT_split_type) {
		unit->str_offsets_base = encoding->offset_size == 8 ? 16 : 8;
		unit->rnglists_base = encoding->offset_size == 8 ? 20 : 12;
	}
	unit->entries = from;
	return !from.failed && version >= 2 && version <= 5 &&
	       (encoding->address_size == 4 || encoding->address_size == 8);
}

/* Inflates the start of the next unit, and keeps nothing of what lies before it. */
static void load_start(struct lazy_section *lazy, struct dwarf_shared *shared, struct cursor rest)
{
	rest.left = MIN(rest.left, 2 * ROOT_SIZE_LIMIT);
	while (lazy && lazy_section_load_more(lazy, rest)) {
		lazy_section_drop_before(lazy, rest.at);
		note_reading(shared, 1 << 18);
	}
}

/* It reads the units' own ranges: clang emits no .debug_aranges, so in a mixed file that is
 * partial. */
void units_list(struct dwarf_object *object, struct dwarf_shared *shared, struct range_map *map)
{
	/* Each range takes 3 bytes or more, and is read a few times at most. */
	shared->ranges_left += (int64_t)(object->sections[SECTION_RANGES].left +
					 object->sections[SECTION_RNGLISTS].left +
					 object->sections[SECTION_INFO].left);
	shared->abbrevs_left += 8 * (int64_t)(object->sections[SECTION_ABBREV].left +
					      object->sections[SECTION_INFO].left);
	for (struct cursor section = object->sections[SECTION_INFO]; section.left;) {
		struct dwarf_unit unit = { shared, { .object = object }, .start = section.at };
		struct die root;

		load_start(object->lazy_info, shared, section);
		if (!read_header(&unit, &section)) {
			note_problem(shared, DWARF_DAMAGED);
			break;
		}
		if (read_root(&unit, &root)) {
			if (map)
				die_add_ranges(&root, map, ~(uint32_t)object->units.count);
			unit.abbrevs = NULL;
			array_push(&object->units, unit);
		}
		if (object->abbrev_tables.entries.count > 4)
			object_free_abbrevs(object);
		note_reading(shared, 0);
	}
	array_trim(&object->units);
}

void note_reading(struct dwarf_shared *shared, uint64_t size)
{
	enum {
		FAULT_SIZE = 64 << 10, /* the kernel maps this much around each page */
		RESIDENT_LIMIT = 2 << 20,
	};

	shared->resident += size + FAULT_SIZE;
	if (shared->resident < RESIDENT_LIMIT)
		return;
	shared->files->release_pages(shared->files);
	shared->resident = 0;
}
