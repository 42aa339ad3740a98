/* The CFI of one ELF file: from its tables, and inferred for the code that they omit. */
#pragma once

#include "core/unwind/cfi.h"
#include "sources/symbolize/elf/file.h"

/* debug is the file with its DWARF, and may be closed. NULL if the machine is not supported. */
struct cfi_table *elf_cfi_open(const struct elf_file *code, const struct elf_file *debug,
			       bool is_vdso);
