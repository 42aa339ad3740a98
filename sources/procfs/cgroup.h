/* Control groups, in any hierarchy. */
#pragma once

#include "core/base/error.h"
#include "core/pmu/counts/times.h"

/* A zeroed one stands for none. */
struct cgroup_spec {
	char *path;	 /* as /proc/PID/cgroup prints it */
	int hierarchy;	 /* its number there */
	int fd;		 /* of its folder; -1 if that is out of reach */
	bool has_events; /* perf events can go by it */
};

/* By a name as for -G: a path from a hierarchy's root, a folder, or a container's id. */
bool cgroup_open(struct cgroup_spec *cgroup, const char *name, struct error *error);
void cgroup_close(struct cgroup_spec *cgroup);
/* Whether the path is that of the ancestor, or of a cgroup below it. */
bool cgroup_contains(const char *ancestor, const char *path);
/* Whether the process is in it, or in one below it. */
bool cgroup_has_process(const struct cgroup_spec *cgroup, int pid);
/* Whether it is the machine's own root, which holds the idle tasks too. A container's is not. */
bool cgroup_is_root(int fd);
/* Its user and system time so far. Only the unified hierarchy has them. */
bool cgroup_read_times(int fd, struct mode_times *times);
