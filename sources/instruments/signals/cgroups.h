/* The signals of the cgroups that hold the processes being read, and of their ancestors. */
#pragma once

#include "core/base/idmap.h"
#include "sources/instruments/signals/hierarchies.h"

/* Set the first two fields, and leave the rest zeroed. */
struct cgroup_signals {
	const struct hierarchies *hierarchies;
	const char *target;   /* the path that -G names; or NULL */
	struct idmap by_path; /* from its hash to a struct watched_cgroup */
	struct read_budget budget;
	bool calm; /* the machine had no stalls or swapping in the last interval */
};

/* They are to be in this interval's report. Those that are new get their first reading. */
void cgroup_signals_want(struct cgroup_signals *cgroups, const struct membership *membership,
			 bool in_target, uint64_t now);
/* Counts a kill by that cgroup's limit. The victim may be NULL. */
void cgroup_signals_add_kills(struct cgroup_signals *cgroups, const char *path, double kills,
			      const char *victim, int pid);
void cgroup_signals_report(struct cgroup_signals *cgroups, const struct signal_row *machine,
			   uint64_t now, struct signal_table *table);
void cgroup_signals_deinit(struct cgroup_signals *cgroups);
