#include "sources/symbolize/dwarf/child/object.h"

#include "core/base/text.h"
#include "sources/symbolize/elf/compression.h"

#include <dwarf.h>

static const char *const section_names[] = {
	[SECTION_INFO] = "info",	 [SECTION_ABBREV] = "abbrev",
	[SECTION_LINE] = "line",	 [SECTION_LINE_STR] = "line_str",
	[SECTION_STR] = "str",		 [SECTION_STR_OFFSETS] = "str_offsets",
	[SECTION_ADDR] = "addr",	 [SECTION_RANGES] = "ranges",
	[SECTION_RNGLISTS] = "rnglists", [SECTION_CU_INDEX] = "cu_index",
};

/* The last of that name: gcc puts type units in sections of their own before it. */
static const struct elf_section *find_section(const struct elf_layout *layout,
					      enum dwarf_section wanted, bool split)
{
	const char *ending = split && wanted != SECTION_CU_INDEX ? ".dwo" : "";
	const struct elf_section *found = NULL;

	array_each(section, &layout->sections) {
		const char *name = text_after(section->name, ".debug_")
					   ?: text_after(section->name, ".zdebug_");

		if (name && section->header.sh_type != SHT_NOBITS &&
		    text_equal(text_after(name, section_names[wanted]), ending))
			found = section;
	}
	return found;
}

static struct cursor in_place(struct cursor file, const struct elf_section *section)
{
	if (!section)
		return (struct cursor){};
	cursor_bytes(&file, section->header.sh_offset);
	return cursor_slice(&file, section->header.sh_size);
}

static enum dwarf_problem read_section(struct dwarf_object *object, const struct elf_layout *layout,
				       const struct elf_section *section, bool split,
				       struct cursor *bytes)
{
	if (!section || bytes->failed || !dwarf_section_is_compressed(section))
		return bytes->failed ? DWARF_DAMAGED : DWARF_FINE;

	const uint64_t limit = MIN(DWARF_MEMORY_LIMIT, bytes->left * EXPANSION_LIMIT + (1 << 20));
	const struct section_packing packing = dwarf_section_packing(layout, section);
	struct cursor stream = *bytes;

	*bytes = (struct cursor){};
	if (packing.size > limit)
		return DWARF_TOO_LARGE;
	/* A package's units are not read in order, and the small are not worth it. */
	if (bytes == &object->sections[SECTION_INFO] && !packing.zstd && !split &&
	    packing.size > 1 << 20) {
		cursor_bytes(&stream, packing.header_size);
		object->lazy_info = lazy_section_create(stream, packing.size);
		*bytes = lazy_section_bytes(object->lazy_info);
		return DWARF_FINE;
	}
	bytes->at = dwarf_copy_section(layout, section, limit, &bytes->left);
	array_push(&object->decompressed, (void *)bytes->at);
	return bytes->at || !packing.size ? DWARF_FINE : DWARF_DAMAGED;
}

static uint64_t code_start(const struct elf_layout *layout)
{
	uint64_t start = UINT64_MAX;

	array_each(section, &layout->sections)
		if (section->header.sh_flags & SHF_EXECINSTR)
			start = MIN(start, section->header.sh_addr);
	/* In range lists linkers give discarded code address 1, since 0 would end the list. */
	return start == UINT64_MAX ? 2 : MAX(start, 2);
}

enum dwarf_problem object_read(struct dwarf_object *object, struct cursor file, bool split)
{
	struct elf_file elf;
	enum dwarf_problem worst = DWARF_FINE;

	*object = (struct dwarf_object){};
	if (!elf_file_borrow_memory(&elf, file.at, file.left))
		return file.left ? DWARF_DAMAGED : DWARF_FINE;

	struct elf_layout layout = layout_read(&elf);
	const struct elf_section *symtab = layout_section_by_type(&layout, SHT_SYMTAB);

	object->wide = layout.wide;
	object->swapped = layout.swapped;
	object->code_start = code_start(&layout);
	for (size_t i = 0; i < COUNT_OF(section_names); i++) {
		const struct elf_section *section = find_section(&layout, i, split);

		object->sections[i] = in_place(file, section);

		const enum dwarf_problem problem =
			read_section(object, &layout, section, split, &object->sections[i]);

		worst = MAX(worst, problem);
	}
	if (symtab) {
		object->sections[SECTION_SYMTAB] = in_place(file, symtab);
		object->sections[SECTION_STRTAB] = in_place(file, layout_linked(&layout, symtab));
	}
	layout_deinit(&layout);
	elf_file_close(&elf);
	return worst;
}

/* The entry at an index of a table of numbers. */
static uint64_t entry(const struct dwarf_object *object, struct cursor table, uint64_t index,
		      size_t size)
{
	cursor_items(&table, index, size);
	return object_number(object, &table, size);
}

/* A column of a package's index. The numbers are those of DWARF 5, 7.3.5.3, and of GNU's version 2.
 */
static enum dwarf_section column_section(uint64_t column, bool gnu)
{
	switch (column) {
	case 1:
		return SECTION_INFO;
	case 3:
		return SECTION_ABBREV;
	case 4:
		return SECTION_LINE;
	case 6:
		return SECTION_STR_OFFSETS;
	case 8:
		return gnu ? SECTION_COUNT : SECTION_RNGLISTS;
	default:
		return SECTION_COUNT;
	}
}

bool object_select(struct dwarf_object *part, const struct dwarf_object *package, uint64_t id)
{
	struct cursor index = package->sections[SECTION_CU_INDEX];
	const bool gnu = object_number(package, &index, 4) == 2;
	const uint64_t columns = object_number(package, &index, 4);
	const uint64_t rows = object_number(package, &index, 4);
	const uint64_t slots = object_number(package, &index, 4);
	const struct cursor ids = cursor_slice(&index, slots * 8);
	const struct cursor slot_rows = cursor_slice(&index, slots * 4);
	const struct cursor offsets = cursor_slice(&index, (rows + 1) * columns * 4);
	uint64_t row = 0;

	for (uint64_t i = 0; !index.failed && !row && i < slots; i++) {
		const uint64_t slot = (id + i * (id >> 32 | 1)) & (slots - 1);

		if (!(row = entry(package, slot_rows, slot, 4)))
			break;
		if (entry(package, ids, slot, 8) != id)
			row = 0;
	}
	if (!row)
		return false;
	*part = (struct dwarf_object){ .swapped = package->swapped };
	part->sections[SECTION_STR] = package->sections[SECTION_STR];
	for (uint64_t i = 0; i < MIN(columns, offsets.left); i++) {
		const enum dwarf_section section =
			column_section(entry(package, offsets, i, 4), gnu);

		if (section == SECTION_COUNT)
			continue;

		struct cursor rest =
			object_at(package, section, entry(package, offsets, row * columns + i, 4));

		part->sections[section] =
			cursor_slice(&rest, entry(package, index, (row - 1) * columns + i, 4));
	}
	return true;
}

struct cursor object_slice(const struct dwarf_object *object, struct cursor *cursor,
			   uint8_t *offset_size)
{
	const uint64_t length = object_number(object, cursor, 4);

	*offset_size = length == DWARF3_LENGTH_64_BIT ? 8 : 4;
	return cursor_slice(cursor, *offset_size == 8 ? object_number(object, cursor, 8) : length);
}
