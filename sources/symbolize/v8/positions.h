/* V8's tables from an offset in code to a position in a script. */
#pragma once

#include "core/base/cursor.h"
#include "sources/symbolize/v8/builtins.h"

/* Both count from 1, so that a zeroed one is unknown. */
struct v8_position {
	uint32_t character; /* in the script */
	uint32_t inlining;  /* 0 in the compiled function itself */
};

/* In order of offset. Each holds until the next. */
typedef ARRAY(struct v8_span {
	uint32_t offset;
	struct v8_position position;
}) v8_spans;

/* After the last, unless that has the same position. */
void v8_spans_add(v8_spans *spans, uint32_t offset, struct v8_position position);
/* From V8's SourcePosition. */
struct v8_position v8_position_decode(uint64_t bits);
/* Of a source position table, for bytecode or for optimised code. */
void v8_spans_decode(v8_spans *spans, struct cursor table);
/*
 * For baseline code, whose table has the size of each bytecode's instructions. It adds nothing
 * unless the table and the bytecode end together.
 */
void v8_spans_of_baseline(v8_spans *spans, struct cursor table, struct cursor bytecode,
			  const v8_spans *of_bytecode, const struct v8_bytecode_sizes *sizes);
struct v8_position v8_position_at(const v8_spans *spans, uint32_t offset);
