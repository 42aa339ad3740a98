/* Functions and scripts. Isolates that have loaded the same script share it, and its names. */
#pragma once

#include "sources/symbolize/v8/positions.h"
#include "sources/symbolize/v8/text.h"

struct v8_script {
	char *path; /* NULL if it has no name, as for eval */
	char *package;
	int32_t line_offset;
	v8_line_ends ends;	/* empty if its source cannot be read */
	struct idmap functions; /* by literal id; these have no spans */
};

/* A zeroed one is empty. */
struct v8_scripts {
	struct idmap by_content;
	size_t bytes;
};

struct v8_function {
	const struct runtime_function *named;
	const struct v8_script *script;
	uint32_t first_line;
	/* Of its bytecode, from when it is first seen in the interpreter. */
	v8_spans spans;
	uint32_t bytecode_size;
	uint64_t next_try; /* V8 may collect the positions later */
};

/* Those of one process, by thread and id. */
struct v8_functions {
	struct v8_scripts *shared;
	struct idmap functions, scripts;
	uint64_t thread; /* that of the sample at hand, whose isolate the ids belong to */
};

static inline bool v8_same_function(const struct v8_function_id *a, const struct v8_function_id *b)
{
	return a->script_id == b->script_id && a->literal_id == b->literal_id;
}

/* These three leave the confirmation to their caller. The first takes a SharedFunctionInfo. */
struct v8_function_id v8_read_function_id(struct v8_heap *heap, uint64_t shared);
/* Its BytecodeArray. It fails if the function is no longer at its address. */
uint64_t v8_read_bytecode(struct v8_heap *heap, const struct v8_function_id *id);
void v8_read_spans(struct v8_heap *heap, uint64_t holder, uint64_t offset, v8_spans *spans);

/* NULL if it is new and no longer at its address. */
struct v8_function *v8_function_find(struct v8_functions *functions, struct v8_heap *heap,
				     const struct v8_function_id *id);
/* These give 0 for unknown. The offset counts from the tagged address of the BytecodeArray. */
uint32_t v8_function_line(const struct v8_function *function, struct v8_position position);
uint32_t v8_bytecode_line(struct v8_function *function, struct v8_heap *heap,
			  const struct v8_function_id *id, uint64_t offset);
/* Both leave it ready for use. The scripts go last. */
void v8_functions_clear(struct v8_functions *functions);
void v8_scripts_clear(struct v8_scripts *scripts);
