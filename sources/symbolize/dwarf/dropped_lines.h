/*
 * A linker that discards a function leaves its rows in .debug_line, counting up from address 0.
 * libdw sorts a unit's rows together, so they would mix with those of the code that was kept.
 */
#pragma once

#include "core/base/common.h"

/* Overwrites each sequence that starts below code_start with opcodes that emit no row. */
void dropped_lines_erase(uint8_t *section, size_t size, uint64_t code_start);
