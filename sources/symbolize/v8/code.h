/*
 * The code that V8 has generated in one process. It is moved and freed, and its addresses are used
 * again, so a copy names a sample only if something shows that the sample ran in that very code.
 */
#pragma once

#include "sources/symbolize/v8/functions.h"

enum v8_code_kind {
	V8_CODE_STUB, /* such as a copy of the interpreter's entry, or a call into WebAssembly */
	V8_CODE_REGEXP,
	V8_CODE_BASELINE,
	V8_CODE_OPTIMISED, /* by Maglev or TurboFan */
};

struct v8_inlining {
	struct v8_function_id function;
	struct v8_position call;
};

struct v8_code {
	uint64_t start, size;
	enum v8_code_kind kind;
	uint8_t *bytes;			/* with a margin on each side */
	struct v8_function_id function; /* baseline code has one only once a frame has shown it */
	v8_spans spans;
	ARRAY(struct v8_inlining) inlinings;
	struct v8_heap_read identity[4]; /* words that other code at this address would not have */
	uint64_t read_at;
	uint64_t first_seen, last_seen; /* it was there all that time */
};

/* A zeroed one is empty. */
struct v8_codes {
	ARRAY(struct v8_code *) by_address;
	struct idmap gaps; /* until when a range is taken to have no code */
};

/* What was known of an address in code at the moment of the sample. */
struct v8_sighting {
	uint64_t time;
	uint64_t address;
	uint64_t pc;			/* the same; or a byte on, if it is a return address */
	uint32_t code_hash;		/* as in struct v8_site */
	struct v8_function_id function; /* of the frame, if the code had built one */
};

static inline struct cursor v8_code_instructions(const struct v8_code *code)
{
	return cursor_over(code->bytes + V8_SITE_BYTES / 2, code->size);
}

/* Whether the sighting has a hash, and one that is not that of the bytes around this place. */
bool v8_site_differs(const struct v8_sighting *sighting, const uint8_t *place);

/* Code that the sighting does not contradict; or NULL. It is valid until the next call. */
struct v8_code *v8_code_find(struct v8_codes *codes, struct v8_heap *heap,
			     const struct v8_bytecode_sizes *sizes,
			     const struct v8_sighting *sighting);
/* Likewise, for code that it has been proved to be in. */
struct v8_code *v8_code_prove(struct v8_codes *codes, struct v8_heap *heap,
			      const struct v8_bytecode_sizes *sizes,
			      const struct v8_sighting *sighting);
/* So that it is read again, with the addresses that its functions have now. */
void v8_code_forget(struct v8_codes *codes, struct v8_heap *heap, const struct v8_code *code);
void v8_codes_deinit(struct v8_codes *codes);
