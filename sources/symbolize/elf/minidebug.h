/* MiniDebugInfo: an xz-compressed ELF file in .gnu_debugdata, with the stripped symbols. */
#pragma once

#include "sources/symbolize/elf/layout.h"

bool minidebug_open(const struct layout *layout, struct elf_file *inner);
