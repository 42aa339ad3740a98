/* Turns what libdw finds in .eh_frame or .debug_frame into the core's rules. */
#pragma once

#include "core/stacks/rules.h"

#include <elfutils/libdw.h>

struct cfi_table {
	Dwarf_CFI *cfi; /* or NULL */
	bool damaged;
};

/* False, with the rule untouched, if nothing there describes the address. */
bool cfi_read_rule(struct cfi_table *table, enum user_abi abi, uint64_t address,
		   struct rule_draft *rule);
