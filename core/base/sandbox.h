/* Takes from this process all that parsing does not need. */
#pragma once

#include "core/base/common.h"

/*
 * Afterwards it can only compute, and use standard input and what descriptors come through that.
 * False if it would still be able to act as root.
 */
bool sandbox_enter(uint64_t memory_bytes, uint64_t cpu_seconds);
