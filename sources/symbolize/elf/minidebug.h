/* MiniDebugInfo: a compressed ELF file, inside a stripped one, with the names that it lost. */
#pragma once

#include "sources/symbolize/elf/layout.h"

bool minidebug_open(const struct layout *layout, struct elf_file *inner);
