/* The user registers that unwinding needs, as perf events give them. */
#pragma once

#include "core/model/record.h"

enum {
	/* 16 KB is too little for redis, which has one frame of that size, and Python's imports. */
	STACK_COPY_BYTES = 32768,
	/* With frame pointers: enough to find the caller of a leaf that has no frame. */
	STACK_TOP_BYTES = 512,
};

enum perf_machine {
	MACHINE_OTHER,
	MACHINE_X86,
	MACHINE_ARM64
};

enum perf_machine registers_machine(void);
/* For sample_regs_user on this machine; 0 if ptop cannot unwind here. */
uint64_t registers_mask(void);
/* Fills all of the state but its stack. The values follow the mask's bits and may be unaligned. */
void registers_decode(struct user_state *state, enum perf_machine machine, uint64_t perf_abi,
		      uint64_t mask, const void *values);
/* 0 if it is not known. */
uint64_t registers_stack_pointer(const struct user_state *state);
