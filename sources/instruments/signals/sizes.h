/* What the memory of processes needs beyond their usual readings. */
#pragma once

#include "sources/instruments/signals/processes.h"

/* At each tick. The floor of memory that rises and falls takes more than a reading a second. */
void sizes_follow_churn(const struct watched_processes *processes, uint64_t now);
/* The target's largest processes, to be freed. */
struct process_list sizes_find_largest(const struct watched_processes *processes);
