/* Go's own table of functions, which its runtime needs and stripping therefore leaves. */
#pragma once

#include "core/symbols/builder.h"
#include "sources/images/elf/layout.h"

/* Both return how many functions they added. */
size_t go_read(struct symtab *table, const struct layout *layout);
/* From Go 1.18 on, functions are placed from the start of Go's code, which the table may not say.
 */
size_t go_read_table(struct symtab *table, struct window *functions, uint64_t text);
