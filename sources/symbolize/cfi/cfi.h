/* Turns what libdw makes of an entry of .eh_frame or .debug_frame into the core's rules. */
#pragma once

#include "core/unwind/cfi.h"
#include "sources/symbolize/cfi/cfi_section.h"

/* False, with the rule untouched, if nothing there describes the address. */
bool cfi_read_rule(const struct cfi_section *table, enum user_abi abi, uint64_t address,
		   struct cfi_row_builder *rule);
