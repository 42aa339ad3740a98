/* Turns what libdw makes of an entry of .eh_frame or .debug_frame into the core's rules. */
#pragma once

#include "core/stacks/rules.h"
#include "sources/images/code/cfi_table.h"

/* False, with the rule untouched, if nothing there describes the address. */
bool cfi_read_rule(const struct cfi_table *table, enum user_abi abi, uint64_t address,
		   struct rule_draft *rule);
