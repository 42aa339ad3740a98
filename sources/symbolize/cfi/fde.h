/* Evaluates an FDE of .eh_frame or .debug_frame into the core's CFI row. */
#pragma once

#include "core/unwind/cfi.h"
#include "sources/symbolize/cfi/cfi_section.h"

/* False, with the row untouched, if the FDE's instructions are refused or damaged. */
bool fde_read_row(const struct fde *fde, enum user_abi abi, uint64_t address,
		  struct cfi_row_builder *row);
