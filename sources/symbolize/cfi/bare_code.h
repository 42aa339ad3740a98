/*
 * The x86 code that a file's unwind table leaves out, which is mostly assembly. Its rules come
 * from following its instructions to a return.
 */
#pragma once

#include "core/unwind/cfi.h"
#include "sources/symbolize/cfi/cfi_section.h"
#include "sources/symbolize/elf/layout.h"

struct bare_piece {
	uint64_t start;
	size_t size;
	uint8_t *bytes;
};

/* A zeroed one is empty. */
struct bare_code {
	ARRAY(struct bare_piece) pieces; /* in order of address */
	size_t size;
	struct decoder *decoder; /* once it is needed */
};

/* Copies it, up to a limit. */
void bare_code_read(struct bare_code *code, const struct layout *layout,
		    const struct cfi_section *described);
/* For the first byte of an instruction. It leaves the rule empty if no way to a return is clear. */
void bare_code_rule(struct bare_code *code, enum user_abi abi, uint64_t address,
		    struct cfi_row_builder *rule);
void bare_code_deinit(struct bare_code *code);
