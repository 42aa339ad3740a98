/* Names PLT stubs: name@plt. */
#pragma once

#include "core/symbols/builder.h"
#include "sources/symbolize/elf/layout.h"

/* ifuncs is a finished table of the file's indirect functions. */
void plt_read(struct symtab *table, const struct elf_layout *layout, const struct symtab *ifuncs);
