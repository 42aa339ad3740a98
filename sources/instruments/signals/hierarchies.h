/* Where each cgroup controller is mounted, on v1, v2 or both, and what its files say. */
#pragma once

#include "sources/instruments/signals/readings.h"
#include "sources/procfs/cgroup.h"

enum controller {
	CONTROLLER_CPU,
	CONTROLLER_CPUACCT,
	CONTROLLER_MEMORY,
	CONTROLLER_FREEZER,
	CONTROLLER_UNIFIED, /* what v2 has with no controller: PSI and CPU time */
	CONTROLLER_COUNT,
};

#define CONTROLLER_BIT(controller) (1U << (controller))

struct hierarchy {
	char *folder; /* NULL if it is not mounted */
	char *root;   /* the path of the cgroup that the folder is */
	bool v1;
	bool whole; /* that is the machine's own root, which has no limits */
};

struct hierarchies {
	struct hierarchy of[CONTROLLER_COUNT];
};

/* The cgroups of a process. Each path is NULL if it is unknown. */
struct membership {
	char *text; /* holds the paths */
	const char *paths[CONTROLLER_COUNT];
	const char *own; /* the one that its samples have */
	bool in_target;	 /* it is in the target's cgroup, or there is none */
};

/* From the text of /proc/self/mountinfo, which it changes. */
void hierarchies_init(struct hierarchies *hierarchies, char *mountinfo);
void hierarchies_deinit(struct hierarchies *hierarchies);
/* To be freed. NULL if the cgroup is out of reach, or is the machine's root. */
char *hierarchy_folder(const struct hierarchy *hierarchy, const char *path);
/* Visits the folder and those below it, parents first, but for those below one that gives false. */
void cgroup_walk(const char *folder, bool (*visit)(void *context, const char *folder),
		 void *context);
/* Cuts a path to its parent's. False at the root. */
bool cgroup_path_ascend(char *path);

/* Takes over the text of /proc/PID/cgroup, and frees the last one. */
void membership_parse(struct membership *membership, char *text, const struct cgroup_spec *target);
/* On v1 a frozen task looks like one in uninterruptible sleep. */
bool membership_is_frozen(const struct membership *membership,
			  const struct hierarchies *hierarchies);
