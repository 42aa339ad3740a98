/*
 * libdw takes a hundred bytes for each byte of a line table, which compresses a thousandfold, and
 * has no limit of its own. This has the kernel set one while libdw works. For the loader alone.
 */
#pragma once

#include "core/base/common.h"

/* For all DSOs together, beyond their sections. */
#define ALLOWANCE_BYTES (UINT64_C(2) << 30)

/* Adds what the work kept to *spent. False if it ran out, and may have been left half done. */
bool allowance_run(size_t *spent, void (*work)(void *context), void *context);
/* When what was kept is freed. */
void allowance_refund(size_t *spent);
/* Ends the work, for want of memory. It suits dwarf_new_oom_handler. */
__attribute__((noreturn)) void allowance_give_up(void);
