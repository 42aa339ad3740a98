/* The instructions of an .eh_frame or .debug_frame, with an index of its FDEs by address. */
#pragma once

#include "core/base/cursor.h"
#include "core/base/idmap.h"
#include "core/unwind/cfi.h"

enum {
	CFI_SECTION_LIMIT = 256 << 20
};

struct cie {
	struct cursor instructions;
	uint64_t code_alignment, return_column;
	int64_t data_alignment;
	uint8_t encoding; /* of its FDEs' addresses */
	bool augmented;	  /* its FDEs have augmentation data */
	bool signal;
};

struct fde {
	const struct cie *cie;
	uint64_t start, size;
	struct cursor instructions;
};

struct fde_range {
	uint64_t start;
	uint32_t size, offset; /* the second is of its instructions in the bytes */
};

/* A zeroed one is empty. Set the first five fields, then call cfi_section_index. */
struct cfi_section {
	uint8_t *bytes; /* owned */
	size_t size;	/* at most CFI_SECTION_LIMIT */
	uint64_t address;
	bool wide, is_eh_frame;

	ARRAY(struct cie) cies;
	ARRAY(struct fde_range) fdes; /* sorted by start */
};

/* Skips damaged entries. It leaves in the bytes only the instructions, and each of those once. */
void cfi_section_index(struct cfi_section *section);
bool cfi_section_find(const struct cfi_section *section, uint64_t address, struct fde *fde);
void cfi_section_deinit(struct cfi_section *section);

/* False, with the row untouched, if the FDE's instructions are refused or damaged. */
bool fde_read_row(const struct fde *fde, enum user_abi abi, uint64_t address,
		  struct cfi_row_builder *row);
