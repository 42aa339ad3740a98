/* Units, their entries (DIEs), and the values of attributes. */
#pragma once

#include "core/base/idmap.h"
#include "core/base/stringset.h"
#include "sources/symbolize/dwarf/child/object.h"
#include "sources/symbolize/dwarf/child/parser.h"
#include "sources/symbolize/dwarf/child/range_map.h"

/* What the units of one DSO share. */
struct dwarf_shared {
	struct dwarf_files *files;
	uint64_t resident; /* roughly, the bytes of them that have been read since a release */
	struct dwarf_object main, supplement;
	struct stringset texts; /* paths and names that were put together */
	enum dwarf_problem problem;
	/* Units or entries that share a table or a list could take quadratic time. */
	int64_t ranges_left, abbrevs_left;
};

/* The attributes that are read. The others are skipped. */
enum die_field {
	FIELD_NAME,
	FIELD_LINKAGE_NAME,
	FIELD_EXTERNAL,
	FIELD_ORIGIN, /* abstract origin or specification */
	FIELD_SIGNATURE,
	FIELD_LOW_PC,
	FIELD_HIGH_PC,
	FIELD_RANGES,
	FIELD_CALL_FILE,
	FIELD_CALL_LINE,
	FIELD_DECL_FILE,
	FIELD_DECL_LINE,
	FIELD_LANGUAGE,
	FIELD_STMT_LIST,
	FIELD_COMP_DIR,
	FIELD_STR_OFFSETS_BASE,
	FIELD_ADDR_BASE,
	FIELD_RNGLISTS_BASE,
	FIELD_GNU_RANGES_BASE,
	FIELD_DWO_NAME,
	FIELD_DWO_ID,
	FIELD_COUNT
};

#define ANY_TAG UINT32_MAX

struct die_value {
	uint32_t form;
	union {
		uint64_t number;
		const char *text; /* for DW_FORM_string */
	};
};

struct die {
	struct dwarf_unit *unit;
	const uint8_t *at; /* identifies it */
	uint32_t tag;	   /* 0 ends a list of siblings */
	bool has_children;
	uint32_t fields; /* a bit for each that it has */
	struct die_value values[FIELD_COUNT];
};

struct dwarf_encoding {
	struct dwarf_object *object;
	uint8_t version, address_size, offset_size;
};

struct dwarf_unit {
	struct dwarf_shared *shared;
	struct dwarf_encoding encoding;
	const uint8_t *start;
	struct cursor entries;
	uint64_t abbrev_offset;
	const struct abbrev_table *abbrevs; /* NULL until they are needed */

	/* From the root entry. */
	bool has_lines;
	uint32_t language;
	uint64_t base_address, line_offset;
	uint64_t str_offsets_base, addr_base, rnglists_base, gnu_ranges_base;
	uint64_t dwo_id;
	const char *folder, *dwo_name;

	struct dwarf_unit *skeleton; /* of a split unit */
	struct dwarf_unit *detailed; /* the one with its entries, split or itself; NULL at first */
	struct line_table *lines;
	struct unit_scopes *scopes;
};

/* What lld writes in place of the address of discarded code. */
static inline bool is_tombstone(uint64_t address)
{
	return address >= UINT64_MAX - 1;
}

static inline void note_problem(struct dwarf_shared *shared, enum dwarf_problem problem)
{
	shared->problem = MAX(shared->problem, problem);
}

/* Says that so many bytes were read in one place, so that the pages of files do not pile up. */
void note_reading(struct dwarf_shared *shared, uint64_t size);

/* Fills in the object's units. The map, unless NULL, gets the complement of each one's index. */
void units_list(struct dwarf_object *object, struct dwarf_shared *shared, struct range_map *map);
void object_free_abbrevs(struct dwarf_object *object);

/* From one of the unit's entries to its end. */
struct cursor unit_entries_at(struct dwarf_unit *unit, const uint8_t *at);
/* Reads the next entry. Only one with that tag gets its fields. False at the end. */
bool die_next(struct dwarf_unit *unit, struct cursor *entries, uint32_t tag, struct die *die);
bool die_at(struct dwarf_unit *unit, const uint8_t *at, struct die *die);

static inline bool die_has(const struct die *die, enum die_field field)
{
	return die->fields & 1U << field;
}

/* These give 0 or NULL if the entry lacks the field. */
static inline uint64_t die_number(const struct die *die, enum die_field field)
{
	// NOLINTNEXTLINE(clang-analyzer-core.uninitialized.UndefReturn): a field has its value
	return die_has(die, field) ? die->values[field].number : 0;
}

const char *die_text(const struct die *die, enum die_field field);
/* The entry that it refers to, and that one's unit. */
const uint8_t *die_reference(const struct die *die, enum die_field field, struct dwarf_unit **unit);

struct die_value value_read(const struct dwarf_encoding *encoding, struct cursor *from,
			    uint64_t form);
const char *value_text(const struct dwarf_unit *unit, struct die_value value);
/* An entry of the table that starts at that base. UINT64_MAX if it is out of bounds. */
uint64_t indexed_number(const struct dwarf_object *object, enum dwarf_section section,
			uint64_t base, uint64_t index, size_t size);
