/* Finds the callers of a sample in user space. It runs on the collector. */
#pragma once

#include "core/model/record.h"
#include "core/unwind/cfi.h"

enum {
	STACK_DEPTH_LIMIT = 512
};

enum code_place {
	CODE_UNMAPPED, /* or mapped, but not to be run */
	CODE_MAPPED,   /* the table is set, or NULL if the DSO has no rules */
	CODE_PENDING,  /* its rules are being loaded */
};

struct code_finder {
	/* With NULL for the table and the offset, it only tells whether code is there. */
	enum code_place (*find)(struct code_finder *finder, uint64_t address,
				struct cfi_table **table, uint64_t *offset);
};

enum unwind_result {
	UNWIND_WHOLE,
	UNWIND_CUT,
	UNWIND_PENDING
};

/*
 * Gives the user part of the stack, leaf first, from the sample's registers and stack copy or
 * else its frame-pointer chain. A caller's address lies inside its call instruction. With
 * UNWIND_PENDING, the addresses are those found so far.
 */
enum unwind_result unwind_user_stack(const struct record_sample *sample, struct code_finder *finder,
				     uint64_t addresses[STACK_DEPTH_LIMIT], size_t *depth);
