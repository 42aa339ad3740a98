/* JavaScript's strings, in each of the forms that V8 gives them. */
#pragma once

#include "sources/symbolize/v8/heap.h"

typedef ARRAY(uint32_t) v8_line_ends;

bool v8_is_string(struct v8_heap *heap, uint64_t word);
/* The start of it in UTF-8, to free. Empty for what is not a string. */
char *v8_string_text(struct v8_heap *heap, uint64_t word);
/*
 * Adds the position of each newline and then the length, and mixes the text into the hash. False if
 * it is too long, or no string.
 */
bool v8_string_lines(struct v8_heap *heap, uint64_t word, v8_line_ends *ends, uint64_t *hash);
