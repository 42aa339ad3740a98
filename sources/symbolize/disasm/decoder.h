/* Machine code as text: by Zydis or by Capstone, whichever this build links. */
#pragma once

#include "core/base/common.h"

/* Zydis knows x86 better, but only x86, and Debian has no static library of it. */
#if (defined(__x86_64__) || defined(__i386__)) && !defined(PTOP_STATIC)
#define DECODE_WITH_ZYDIS
#endif

enum {
	INSTRUCTION_SIZE_LIMIT = 15
};

struct instruction {
	uint8_t size;
	uint64_t target; /* of a call or jump, or the data that it names; or 0 */
	char text[200];
};

struct decoder;

/* For ELF's number of a machine. NULL if this build cannot decode that. */
struct decoder *decoder_open(unsigned machine);
/* False if the bytes are no instruction. */
bool decoder_read(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address,
		  struct instruction *instruction);
/* NULL is allowed. */
void decoder_close(struct decoder *decoder);
