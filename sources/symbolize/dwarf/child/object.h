/* The debug sections of one ELF file, and the numbers and strings in them. */
#pragma once

#include "core/base/array.h"
#include "core/base/cursor.h"
#include "sources/symbolize/dwarf/child/lazy_section.h"
#include "sources/symbolize/dwarf/child/protocol.h"

enum dwarf_section {
	SECTION_INFO,
	SECTION_ABBREV,
	SECTION_LINE,
	SECTION_LINE_STR,
	SECTION_STR,
	SECTION_STR_OFFSETS,
	SECTION_ADDR,
	SECTION_RANGES,
	SECTION_RNGLISTS,
	SECTION_CU_INDEX,
	SECTION_SYMTAB,
	SECTION_STRTAB,
	SECTION_COUNT
};

/* Or a package's share of them for one split unit. */
struct dwarf_object {
	struct cursor sections[SECTION_COUNT];
	bool wide, swapped;  /* as in elf_layout */
	uint64_t code_start; /* linkers give discarded code an address below this */
	ARRAY(void *) decompressed;
	struct lazy_section *lazy_info; /* or NULL */
	struct idmap abbrev_tables;	/* that its units use */
	ARRAY(struct dwarf_unit) units; /* by offset */
};

/* With split, it takes the sections whose names end in .dwo. */
enum dwarf_problem object_read(struct dwarf_object *object, struct cursor file, bool split);
/* Narrows a package's sections to those of one unit. False if it has no such unit. */
bool object_select(struct dwarf_object *part, const struct dwarf_object *package, uint64_t id);

/* From the offset to the section's end; failed if it is beyond that. */
static inline struct cursor object_at(const struct dwarf_object *object, enum dwarf_section section,
				      uint64_t offset)
{
	struct cursor cursor = object->sections[section];

	cursor_bytes(&cursor, offset);
	return cursor;
}

/* A number of up to 8 bytes, in the file's byte order. */
static inline uint64_t object_number(const struct dwarf_object *object, struct cursor *cursor,
				     size_t size)
{
	const uint8_t *bytes = cursor_bytes(cursor, size);
	const bool big = object->swapped != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	uint64_t number = 0;

	for (size_t i = 0; bytes && i < size; i++)
		number = number << 8 | bytes[big ? i : size - 1 - i];
	return number;
}

/* The bytes that an initial length covers. It also tells whether offsets have 4 bytes or 8. */
struct cursor object_slice(const struct dwarf_object *object, struct cursor *cursor,
			   uint8_t *offset_size);
