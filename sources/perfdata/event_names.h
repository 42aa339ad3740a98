/*
 * The names that perf gives to events. On a hybrid CPU it records an event once for each core PMU,
 * as cpu_atom/cycles/P, cpu_core/cycles:ppp/ or armv8_cortex_a53/cycles/.
 */
#pragma once

#include "core/base/error.h"
#include "core/base/stringset.h"

/* The length of the core PMU's name with which it starts, or 0. */
size_t recorded_name_pmu_length(const char *name);
/* Whether it starts with one PMU of several. In a plain name, cpu/ stands for them all. */
bool recorded_name_picks_pmu(const char *name);
/* The name without its core PMU, as in cycles:P. To be freed. */
char *recorded_name_plain(const char *name);
/* The length of a plain name without its modifiers. */
size_t recorded_name_stem_length(const char *plain);
/* Whether the user's name asks for the recorded one. It may omit the PMU, terms and modifiers. */
bool recorded_name_matches(const char *name, const char *wanted);
/* Says that the user's name asks for none of the recording's, and lists the first few. */
bool recorded_name_explain_missing(const char *wanted, const struct stringset *names,
				   struct error *error);
/* Takes the first name off a list as -e has it, which is NULL after the last. To be freed. */
char *recorded_name_next(const char **list);
