/*
 * Infers CFI for the x86 code that .eh_frame does not cover, mostly handwritten assembly, by
 * following its instructions to a return.
 */
#pragma once

#include "core/unwind/cfi.h"
#include "sources/symbolize/cfi/cfi_section.h"
#include "sources/symbolize/elf/layout.h"

struct cfi_gap {
	uint64_t start;
	size_t size;
	uint8_t *bytes;
};

/* A zeroed one is empty. */
struct x86_analyzer {
	ARRAY(struct cfi_gap) gaps; /* sorted by address */
	size_t size;
	struct decoder *decoder; /* opened on first use */
};

/* Copies the code that no FDE covers into memory, up to a limit. */
void x86_analyzer_load(struct x86_analyzer *analyzer, const struct elf_layout *layout,
		       const struct cfi_section *eh_frame);
/* The address must start an instruction. Leaves the row empty if no path to a return is found. */
void x86_analyzer_infer_row(struct x86_analyzer *analyzer, enum user_abi abi, uint64_t address,
			    struct cfi_row_builder *row);
void x86_analyzer_deinit(struct x86_analyzer *analyzer);
