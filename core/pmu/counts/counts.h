/* What the counters measured in one interval, by CPU and, when asked for, by thread. */
#pragma once

#include "core/base/common.h"

enum {
	ANY_CPU = -1 /* the row of counts whose CPU is unknown */
};

struct counts;

/* Several intervals' counts as one. NULL entries are skipped; NULL if there is no other. */
struct counts *counts_merge(const struct counts *const *parts, size_t count);
/* How long the target kept a CPU, or ANY_CPU, busy. False where that was not measured. */
bool counts_busy_seconds(const struct counts *counts, int cpu, double *seconds);
/* Saves memory in old history: all but the busiest threads are summed into one row. */
void counts_limit_threads(struct counts *counts, size_t most);
size_t counts_bytes(const struct counts *counts);
void counts_destroy(struct counts *counts);
