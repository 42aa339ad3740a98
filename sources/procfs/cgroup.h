/* Control groups, as perf events see them. */
#pragma once

#include "core/base/error.h"
#include "core/pmu/counts/times.h"

/*
 * Opens the directory of a cgroup given as for -G: from the hierarchy's root, or by its full path.
 * Sets path, to be freed, to the form that /proc/PID/cgroup prints. -1 on failure.
 */
int cgroup_open(const char *name, char **path, struct error *error);
/* Both paths are as /proc/PID/cgroup prints them. A NULL path is in no cgroup. */
bool cgroup_contains(const char *ancestor, const char *path);
/* Whether it is the machine's own root, which holds the idle tasks too. A container's is not. */
bool cgroup_is_root(int fd);
/* Its user and system time so far. Only the unified hierarchy has them. */
bool cgroup_read_times(int fd, struct mode_times *times);
