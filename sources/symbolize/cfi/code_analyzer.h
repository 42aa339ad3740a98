/*
 * Infers CFI from the instructions of code that has none: assembly, musl, and whatever was built
 * without unwind tables.
 */
#pragma once

#include "core/unwind/cfi.h"
#include "sources/symbolize/flow/code_ops.h"

/* What a function has done to the stack. Places are given in bytes below the stack pointer at
 * entry. */
struct frame_shape {
	int32_t height;	   /* the stack pointer's place; or negative, if that is unknown */
	int32_t fp_slot;   /* where the caller's frame pointer is; 0 if it is not saved */
	int32_t link_slot; /* likewise for the link register */
	bool has_record;   /* the frame pointer points to its slot */
	bool outermost;
	bool reached; /* from the start of some function */
};

/* A zeroed one is empty. */
struct inferred_frames {
	ARRAY(struct inferred_span {
		uint32_t end; /* it starts where the one before it ends */
		struct frame_shape shape;
	}) spans;
};

/* Adds a piece of code to the ops. Pieces come in order of their offsets, which are below 2 GiB. */
void code_analyzer_add(struct code_ops *ops, enum user_abi abi, uint32_t offset,
		       struct cursor code);
/* entry is the offset of the file's entry point, and need not lie in the code. Frees the ops. */
void code_analyzer_run(struct code_ops *ops, uint64_t entry, struct inferred_frames *frames);
/* False, with the row untouched, if the frame at the offset is unknown. */
bool inferred_frames_row(const struct inferred_frames *frames, enum user_abi abi, uint64_t offset,
			 struct cfi_row_builder *row);
