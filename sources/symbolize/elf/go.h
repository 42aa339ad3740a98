/* Go's own table of functions, which its runtime needs and stripping therefore leaves. */
#pragma once

#include "core/symbols/builder.h"
#include "sources/symbolize/elf/layout.h"

/* From Go 1.18 on, functions are placed from text, the start of Go's code. 0 if it is no table. */
typedef size_t go_reader(void *context, struct window *functions, uint64_t text);

/* Calls the reader on the file's table, and returns what that does; 0 if there is none. */
size_t go_find(const struct layout *layout, go_reader *read, void *context);
/* A reader that adds the functions to a symtab, and returns how many. */
size_t go_read_names(void *table, struct window *functions, uint64_t text);
