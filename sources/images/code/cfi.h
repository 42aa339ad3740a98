/* Turns what libdw finds in .eh_frame or .debug_frame into the core's rules. */
#pragma once

#include "core/stacks/rules.h"

#include <elfutils/libdw.h>

/* False, with the rule untouched, if nothing there describes the address. NULL is allowed. */
bool cfi_read_rule(Dwarf_CFI *cfi, enum user_abi abi, uint64_t address, struct rule_draft *rule);
