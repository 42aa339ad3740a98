/* Control groups, as perf events see them. */
#pragma once

#include "core/base/error.h"

/*
 * Opens the directory of a cgroup given as for -G: from the hierarchy's root, or by its full path.
 * Sets path, to be freed, to the form that /proc/PID/cgroup prints. -1 on failure.
 */
int cgroup_open(const char *name, char **path, struct error *error);
