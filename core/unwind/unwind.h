/* Unwinds the user stack of a sample. Runs on the collector. */
#pragma once

#include "core/model/record.h"
#include "core/unwind/cfi.h"

enum {
	STACK_DEPTH_LIMIT = 4096
};

enum cfi_lookup {
	CODE_UNMAPPED, /* or not executable */
	CODE_MAPPED,   /* the table is set, or NULL if the DSO has no CFI */
	CODE_PENDING,  /* the DSO's CFI is being loaded */
};

struct cfi_finder {
	/* With NULL for the table and the offset, only checks that the address is executable. */
	enum cfi_lookup (*find)(struct cfi_finder *finder, uint64_t address,
				struct cfi_table **table, uint64_t *offset);
};

enum unwind_result {
	UNWIND_WHOLE,
	UNWIND_CUT,
	UNWIND_PENDING
};

/*
 * Gives the user callchain, leaf first, from the sample's registers and stack dump, or else from
 * the kernel's frame-pointer callchain. A caller's address lies inside its call instruction. With
 * UNWIND_PENDING, the addresses are those found so far.
 */
enum unwind_result unwind_user_stack(const struct record_sample *sample, struct cfi_finder *finder,
				     uint64_t addresses[STACK_DEPTH_LIMIT], size_t *depth);
