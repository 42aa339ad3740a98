/* Decodes one instruction, with Zydis or Capstone, whichever the Makefile has found. */
#pragma once

#include "core/base/common.h"

enum {
	INSTRUCTION_SIZE_LIMIT = 15
};

struct instruction {
	uint8_t size;
	uint64_t target; /* of a call or jump, or of the data that it refers to; or 0 */
	char text[200];
};

struct disassembler;

/* machine is an EM_* number. NULL if this build cannot decode it. */
struct disassembler *disassembler_open(unsigned machine);
/* Tells the user why that was NULL. */
extern const char decoder_limits[];
/* False if the bytes are not a valid instruction. */
bool disassembler_read(struct disassembler *decoder, const uint8_t *bytes, size_t size,
		       uint64_t address, struct instruction *instruction);
/* NULL is allowed. */
void disassembler_close(struct disassembler *decoder);
