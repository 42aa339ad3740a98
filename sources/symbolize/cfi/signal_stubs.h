/* The code that a signal handler returns to. musl, Go and arm64's vDSO have no CFI for theirs. */
#pragma once

#include "core/base/cursor.h"
#include "core/unwind/cfi.h"

struct signal_stub {
	uint64_t start, size;
	int context; /* where the interrupted registers are, from the stack pointer */
};

/* A zeroed one is empty. */
struct signal_stubs {
	ARRAY(struct signal_stub) list;
};

/* Adds those that are in the code, which starts at the address. */
void signal_stubs_find(struct signal_stubs *stubs, enum user_abi abi, uint64_t address,
		       struct cursor code);
/* False, with the row untouched, unless the address is in a stub or just before it. */
bool signal_stubs_row(const struct signal_stubs *stubs, enum user_abi abi, uint64_t address,
		      struct cfi_row_builder *row);
/* The row of any stub that calls rt_sigreturn. */
void rt_sigreturn_row(enum user_abi abi, struct cfi_row_builder *row);
