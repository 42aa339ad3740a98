/* Where V8 keeps things in its objects, in each version that is known. Offsets ignore the tag. */
#pragma once

#include "core/base/error.h"
#include "sources/bpf/v8_types.h"
#include "sources/symbolize/runtime/exports.h"

#define V8_MAJOR_VERSION "_ZN2v88internal7Version6major_E"

/* What is the same in all of them. */
enum {
	V8_ARRAY_LENGTH = 8,
	V8_ARRAY_ITEMS = 16,
	V8_FIRST_FIELD = 8, /* where a wrapper keeps what it wraps */
};

struct v8_layout {
	uint32_t major, minor;
	struct v8_config config;
	enum user_abi abi;

	uint32_t shared_data, shared_name;
	uint32_t scope_flags, scope_variables; /* in node 24 the positions lie between them */
	uint32_t bytecode_positions, bytecode_start;

	/* The instructions follow the header of an InstructionStream, or in node 18 of the Code. */
	uint32_t header_size, header_type;
	uint32_t code_data, code_positions, code_flags, code_size;
	uint32_t baseline_kind;			   /* Maglev's is the next */
	uint32_t relocations;			   /* in the Code, or from node 22 in the header */
	uint32_t script_offset_mode, pc_jump_mode; /* of relocations */
	uint32_t safepoint_count;		   /* in the header of Maglev's table */
	uint32_t literals_index, shared_index, inlinings_index; /* in DeoptimizationData */

	uint32_t code_type, scope_type, interpreter_data_type, shared_wrapper_type;
	uint32_t byte_array_type;
	uint32_t builtin_layout_size;
};

bool v8_layout_read(struct v8_layout *layout, struct exports *exports, struct error *error);
/* NULL if that version is unknown. It has x86-64's offsets, and the makers' instance types. */
const struct v8_layout *v8_layout_of(uint32_t major, uint32_t minor);

static inline bool v8_code_is_header(const struct v8_layout *layout)
{
	return layout->header_type == layout->code_type;
}
