#include "sources/symbolize/dwarf/child/addresses.h"

#include "sources/symbolize/elf/eh_encoding.h"

#include <dwarf.h>

/* A split unit's addresses are in the linked file. */
static uint64_t indexed_address(const struct dwarf_unit *unit, uint64_t index)
{
	unit = unit->skeleton ?: unit;
	return indexed_number(unit->encoding.object, SECTION_ADDR, unit->addr_base, index,
			      unit->encoding.address_size);
}

static bool is_address_index(uint32_t form)
{
	return form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
	       (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

uint64_t die_address(const struct die *die, enum die_field field)
{
	const uint64_t number = die_number(die, field);

	return die_has(die, field) && is_address_index(die->values[field].form)
		       ? indexed_address(die->unit, number)
		       : number;
}

struct range_sink {
	struct dwarf_unit *unit;
	struct range_map *map;
	uint32_t value;
	uint64_t base;
};

static void add_range(const struct range_sink *sink, uint64_t start, uint64_t end)
{
	if (start >= sink->unit->shared->main.code_start)
		range_map_add(sink->map, start, end, sink->value);
}

/* Go's linker gives offsets that wrap around. */
static void add_offset_pair(const struct range_sink *sink, uint64_t start, uint64_t end)
{
	if (!is_tombstone(sink->base))
		add_range(sink, sink->base + start, sink->base + end);
}

static bool may_read_range(const struct range_sink *sink, const struct cursor *list)
{
	struct dwarf_shared *shared = sink->unit->shared;

	if (!list->failed && shared->ranges_left-- > 0)
		return true;
	note_problem(shared, DWARF_DAMAGED);
	return false;
}

/* Before DWARF 5. */
static void read_ranges(struct range_sink *sink, uint64_t offset)
{
	const struct dwarf_unit *skeleton = sink->unit->skeleton;
	const struct dwarf_object *object = (skeleton ?: sink->unit)->encoding.object;
	const size_t size = sink->unit->encoding.address_size;
	struct cursor list = object_at(object, SECTION_RANGES,
				       offset + (skeleton ? skeleton->gnu_ranges_base : 0));

	while (may_read_range(sink, &list)) {
		const uint64_t start = object_number(object, &list, size);
		const uint64_t end = object_number(object, &list, size);

		if (!start && !end)
			return;
		if (start == UINT64_MAX >> (64 - 8 * size))
			sink->base = end;
		else
			add_offset_pair(sink, start, end);
	}
}

static uint64_t read_list_address(const struct dwarf_unit *unit, struct cursor *list, bool indexed)
{
	return indexed ? indexed_address(unit, cursor_leb(list, false))
		       : object_number(unit->encoding.object, list, unit->encoding.address_size);
}

static void read_rnglist(struct range_sink *sink, struct die_value value)
{
	const struct dwarf_unit *unit = sink->unit;
	const struct dwarf_object *object = unit->encoding.object;

	if (value.form == DW_FORM_rnglistx)
		value.number = unit->rnglists_base +
			       indexed_number(object, SECTION_RNGLISTS, unit->rnglists_base,
					      value.number, unit->encoding.offset_size);

	struct cursor list = object_at(object, SECTION_RNGLISTS, value.number);

	while (may_read_range(sink, &list)) {
		const uint8_t kind = cursor_u8(&list);
		const bool indexed = kind < DW_RLE_offset_pair;
		uint64_t start;

		switch (kind) {
		case DW_RLE_base_addressx:
		case DW_RLE_base_address:
			sink->base = read_list_address(unit, &list, indexed);
			break;
		case DW_RLE_startx_endx:
		case DW_RLE_start_end:
			start = read_list_address(unit, &list, indexed);
			add_range(sink, start, read_list_address(unit, &list, indexed));
			break;
		case DW_RLE_startx_length:
		case DW_RLE_start_length:
			start = read_list_address(unit, &list, indexed);
			add_range(sink, start, start + cursor_leb(&list, false));
			break;
		case DW_RLE_offset_pair:
			start = cursor_leb(&list, false);
			add_offset_pair(sink, start, cursor_leb(&list, false));
			break;
		default:
			return;
		}
	}
}

void die_add_ranges(const struct die *die, struct range_map *map, uint32_t value)
{
	struct dwarf_unit *unit = die->unit;
	struct range_sink sink = { unit, map, value, (unit->skeleton ?: unit)->base_address };

	if (die_has(die, FIELD_RANGES)) {
		if (unit->encoding.version < 5)
			read_ranges(&sink, die_number(die, FIELD_RANGES));
		else
			read_rnglist(&sink, die->values[FIELD_RANGES]);
	} else if (die_has(die, FIELD_HIGH_PC)) {
		// NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): a field has its value
		const uint32_t form = die->values[FIELD_HIGH_PC].form;
		const uint64_t start = die_address(die, FIELD_LOW_PC);

		add_range(&sink, start,
			  die_address(die, FIELD_HIGH_PC) +
				  (form == DW_FORM_addr || is_address_index(form) ? 0 : start));
	}
}
