/* What the counters measured in one interval, by CPU and, when asked for, by thread. */
#pragma once

#include "core/base/common.h"

enum {
	ANY_CPU = -1 /* the row of counts whose CPU is unknown */
};

struct counts;

/* NAN where it was not measured. Guest time is a part of user time. */
struct mode_seconds {
	double busy, user, system, guest;
};

/* Several intervals' counts as one. NULL entries are skipped; NULL if there is no other. */
struct counts *counts_merge(const struct counts *const *parts, size_t count);
/* Whether that CPU was online and watched. */
bool counts_has_cpu(const struct counts *counts, int cpu);
/* The target's time on a CPU or, for ANY_CPU, on all of them. */
struct mode_seconds counts_mode_seconds(const struct counts *counts, int cpu);
/* Saves memory in old history: all but the busiest threads are summed into one row. */
void counts_limit_threads(struct counts *counts, size_t most);
size_t counts_bytes(const struct counts *counts);
void counts_destroy(struct counts *counts);
