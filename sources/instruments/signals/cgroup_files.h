/* What the files of one cgroup say, on v1 and on v2. */
#pragma once

#include "sources/instruments/signals/hierarchies.h"

/* The cgroups that have one path. A folder is NULL where there is none to read. */
struct cgroup_folders {
	const struct hierarchies *hierarchies;
	char *of[CONTROLLER_COUNT];
	unsigned files_read;
};

/* These fill in the values of a reading. */
void cgroup_read_limits(struct cgroup_folders *folders, double *values);
void cgroup_read_usage(struct cgroup_folders *folders, double *values);

/* Before Linux 5.11, a memory cgroup on v1 could leave those below it out of its limit. */
bool cgroup_memory_is_flat(const struct hierarchy *memory, const char *path);

/* Of one folder of the memory controller, without those below it. Each is 0 if it is unknown. */
struct oom_counts {
	double kills;	 /* of its own processes, by any limit */
	double failures; /* to stay within its own limit; one comes before each kill by that limit
			  */
};

/* False if there has been no kill in it or below it, which only v2 can tell. */
bool cgroup_read_oom_counts(const char *folder, bool v1, struct oom_counts *counts);
