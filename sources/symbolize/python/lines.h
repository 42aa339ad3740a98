/* Decodes a code object's line table: co_lnotab in 3.9, and the two forms of co_linetable. */
#pragma once

#include "core/base/array.h"
#include "core/base/cursor.h"

/* A zeroed one is empty. */
struct python_lines {
	ARRAY(struct python_line_span {
		uint32_t end; /* in the bytecode; it starts where the one before it ends */
		uint32_t line;
	}) spans;
	uint32_t last_line;
};

/* An instruction that has no line of its own gets that of the one before it. */
struct python_lines python_lines_decode(struct cursor table, unsigned minor, uint32_t first_line);
/* 0 if the table does not reach that far. */
uint32_t python_lines_find(const struct python_lines *lines, uint32_t instruction);
