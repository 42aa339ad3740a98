/* Unwinds the user stack of a sample. Runs on the collector. */
#pragma once

#include "core/unwind/runtime.h"

enum cfi_lookup {
	CODE_UNMAPPED, /* or not executable */
	CODE_MAPPED,   /* the table is set, or NULL if the DSO has no CFI */
	CODE_PENDING,  /* the DSO's CFI is being loaded */
	CODE_RUNTIME,  /* the process's language runtime unwinds it */
};

struct cfi_finder {
	/* With NULL for the table and the offset, only checks that the address is executable. */
	enum cfi_lookup (*find)(struct cfi_finder *finder, uint64_t address,
				struct cfi_table **table, uint64_t *offset);
	/* For CODE_RUNTIME, as in struct runtime_ops. It fills in the frame's place. */
	bool (*find_caller)(struct cfi_finder *finder, struct native_frame *frame,
			    const struct register_state *regs, const struct stack_dump *dump,
			    struct register_state *caller);
};

enum unwind_result {
	UNWIND_WHOLE,
	UNWIND_CUT,
	UNWIND_PENDING
};

/*
 * Gives the user callchain, leaf first, from the sample's registers and stack dump, or else from
 * the kernel's frame-pointer callchain. A caller's address lies inside its call instruction. With
 * UNWIND_PENDING, the frames are those found so far. Their places are not set.
 */
enum unwind_result unwind_user_stack(const struct record_sample *sample, struct cfi_finder *finder,
				     struct native_frame frames[STACK_DEPTH_LIMIT], size_t *depth);
