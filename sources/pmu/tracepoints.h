/* Tracepoints and their ids, from tracefs. */
#pragma once

#include "core/pmu/events/machine.h"

/* Adds those that fit two globs, in order of name. Fails if tracefs cannot be read. */
bool tracepoints_find(const char *sysroot, const char *subsystem, const char *name,
		      struct tracepoint_list *found, struct error *error);
