/*
 * The code that is embedded in V8's file: the interpreter, stubs, and the standard library. It is
 * found by its contents, since a stripped file has no symbol for any of it.
 */
#pragma once

#include "sources/symbolize/v8/heap.h"

enum v8_builtin_role {
	BUILTIN_STUB,	     /* works for the function that it was called from */
	BUILTIN_INTERPRETER, /* likewise, and that function is being interpreted */
	BUILTIN_HANDLER,     /* of one bytecode, with the interpreter's registers */
	BUILTIN_ENTRY,	     /* called from C++ */
	BUILTIN_FUNCTION,    /* one that programs call by name */
};

struct v8_builtin {
	uint32_t offset, size; /* in the code */
	enum v8_builtin_role role;
	char *name; /* of a function as programs write it; else V8's own */
};

enum {
	V8_OPERAND_SCALES = 3, /* plain, after Wide and after ExtraWide */
};

struct v8_bytecode_sizes {
	uint8_t sizes[V8_OPERAND_SCALES][UINT8_MAX + 1]; /* by opcode; 0 if unknown */
};

struct v8_builtins {
	ARRAY(struct v8_builtin) by_id;
	ARRAY(const struct v8_builtin *) by_offset;
	uint8_t *code;
	uint64_t address, file_offset, size; /* of the code */
	struct v8_bytecode_sizes bytecodes;
};

/* Fills in a zeroed one, which must be freed either way. */
bool v8_builtins_read(struct v8_builtins *builtins, const struct elf_layout *file,
		      const struct v8_layout *layout);
void v8_builtins_deinit(struct v8_builtins *builtins);
/* NULL outside the code. */
const struct v8_builtin *v8_builtin_at(const struct v8_builtins *builtins, uint64_t offset);
/* The offset of the one page of the code that has these bytes. */
bool v8_builtins_find_page(const struct v8_builtins *builtins, const uint8_t page[V8_HEAP_PAGE],
			   uint64_t *offset);
