/* Finds whose limit caused each OOM kill, and the victim, once the machine's count has risen. */
#pragma once

#include "sources/instruments/signals/cgroups.h"

struct oom_watch {
	int kmsg;	      /* the kernel's log from the start on; or -1 */
	double machine_kills; /* those that have been looked into */
	bool has_counts;
	struct idmap counts; /* by a cgroup's inode: its struct oom_counts, unless they are 0 */
	char *victim;	     /* the last on the machine, if it is known */
	int victim_pid;
};

/* A line of the kernel's log. The texts are parts of it. */
struct oom_kill {
	const char *cgroup; /* whose limit it was; NULL if it was the machine's */
	const char *victim;
	int pid;
};

/* Parses a record of /dev/kmsg in place. False if it does not tell of a kill. */
bool oom_parse_record(char *record, struct oom_kill *kill);
/* -1 without the right, and in a container, whose paths and pids are not those in the log. */
int oom_open_log(void);

/* Takes over the descriptor. */
void oom_watch_init(struct oom_watch *watch, int kmsg, double machine_kills);
void oom_watch_deinit(struct oom_watch *watch);
/* Notes the kills that cgroups have had before. Without the log, this must come before a kill. */
void oom_watch_prepare(struct oom_watch *watch, const struct hierarchies *hierarchies);
void oom_watch_update(struct oom_watch *watch, double machine_kills,
		      struct cgroup_signals *cgroups);
