/*
 * How to find the caller from a place in generated code. HotSpot describes its frames only where it
 * can stop a thread, and a sample falls anywhere. So the rules come from the instructions.
 */
#pragma once

#include "sources/symbolize/hotspot/code_cache.h"

enum {
	NO_REGISTER = 0xff
};

enum frame_kind {
	RULE_UNKNOWN,
	RULE_PLAIN,
	RULE_PASSING,	  /* on the way out of a method or into another: the time is the caller's */
	RULE_DEOPTIMIZED, /* the true return address is in the frame */
	RULE_INTERPRETED,
	RULE_ENTERING, /* the interpreter has no frame yet, and the method is in a register */
	RULE_BUILDING, /* it has set the frame pointer, and is filling the frame */
};

/* Registers have their DWARF numbers. */
struct frame_rule {
	enum frame_kind kind;
	uint8_t base;		 /* the CFA is this register plus the offset */
	uint8_t return_register; /* or NO_REGISTER: then the return address is in its slot */
	uint8_t sp_register;	 /* or NO_REGISTER: then the caller's stack pointer is the CFA */
	int32_t offset;
	int32_t return_slot, fp_slot; /* from the CFA; the latter is 0 if the register has it */
	uint32_t scope;		      /* in an nmethod; 0 if there is none */
	uint32_t steps;		      /* how many instructions it took to find out */
	bool is_unrecorded_call;      /* so its scope is only the nearest */
};

/* The registers and slots of the interpreter. */
struct interpreter_abi {
	uint8_t method, bcp, sender_sp;
	int32_t bcp_slot; /* from the frame pointer */
};

struct interpreter_abi interpreter_abi(enum user_abi abi, unsigned version);
/* The offset is that of the next instruction to run. */
struct frame_rule frame_rule_find(const struct code_blob *blob, enum user_abi abi, unsigned version,
				  uint32_t offset, bool interrupted);
/* Of an nmethod or a stub with a frame size. They do with -XX:+PreserveFramePointer. */
bool keeps_frame_pointer(const struct code_blob *blob, enum user_abi abi);
/* A frame that begins with the saved frame pointer and the return address. */
struct frame_rule frame_rule_by_pointer(enum user_abi abi, enum frame_kind kind);

/* For nmethods and stubs, in lookahead.c. */
struct frame_rule look_ahead(const struct code_blob *blob, enum user_abi abi, uint32_t offset);
/* In nearest_scope.c. 0 if there is none. It adds the instructions that it reads to the steps. */
uint32_t nearest_scope(const struct code_blob *blob, enum user_abi abi, uint32_t offset,
		       uint32_t *steps);
/* At a function's first instruction. */
struct frame_rule frame_rule_at_entry(enum user_abi abi, enum frame_kind kind);
/* With the whole frame built, and nothing more pushed. */
struct frame_rule frame_rule_by_size(const struct code_blob *blob, enum user_abi abi);
