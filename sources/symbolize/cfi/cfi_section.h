/* An .eh_frame or .debug_frame in memory, with its entries in order of address. */
#pragma once

#include "core/base/cursor.h"
#include "core/base/idmap.h"

enum {
	CFI_SECTION_LIMIT = 256 << 20
};

/* What the entries of many functions share. */
struct cie {
	struct cursor instructions;
	uint64_t code_alignment, return_column;
	int64_t data_alignment;
	uint8_t encoding; /* of their addresses */
	bool augmented;	  /* they have a block of data before their instructions */
	bool signal;
};

struct fde {
	const struct cie *common;
	uint64_t start, size;
	struct cursor instructions;
};

struct cfi_place {
	uint64_t start;
	uint32_t size, position;
};

/* A zeroed one is empty. Its maker sets the first five fields and then has it indexed. */
struct cfi_section {
	uint8_t *bytes; /* the table's own */
	size_t size;	/* at most CFI_SECTION_LIMIT */
	uint64_t address;
	bool wide, is_eh_frame;

	ARRAY(struct cie) commons;
	struct idmap common_at; /* from a position to an index */
	ARRAY(struct cfi_place) places;
};

/* Whatever is damaged is left out. */
void cfi_section_index(struct cfi_section *table);
bool cfi_section_find(const struct cfi_section *table, uint64_t address, struct fde *entry);
void cfi_section_deinit(struct cfi_section *table);
