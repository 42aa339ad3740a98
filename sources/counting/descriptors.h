/* How many descriptors the counters may take. */
#pragma once

#include "core/base/common.h"

#define DESCRIPTOR_TOPIC "counter descriptors"
/* Ends the notices about the limit, which is its argument. */
#define DESCRIPTOR_ADVICE "the descriptor limit (RLIMIT_NOFILE) is %zu; raise it with ulimit -n"

size_t descriptor_limit(void);
/* Those that are free, less what symbols, /proc and the output need. */
size_t descriptors_to_spare(void);
