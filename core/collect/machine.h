/* Processes, threads and their address spaces, as of the record that was applied last. */
#pragma once

#include "core/collect/dsos.h"
#include "core/collect/space.h"

enum {
	COMM_ROOM = 64
}; /* kernel threads have longer names than the usual 15 bytes */

struct process {
	int pid, uid;
	uint32_t life;
	unsigned tasks;	  /* that point to it */
	uint32_t version; /* changes with what its threads show of it */
	char comm[COMM_ROOM];
	char *cgroup;
	struct space space;
	uint64_t exec_time;
	struct dso *generated; /* its anonymous code */

	/* What the source was asked, and when to ask again. */
	uint32_t known_since; /* the machine's epoch in which its mappings were last whole */
	uint64_t described, owner_due, owner_pause;
};

struct task {
	int tid;
	struct process *process;
	char comm[COMM_ROOM];
	uint32_t known_since;
	bool exited;
	uint64_t last_time; /* of its exit, or else of its latest sample */

	/* Its place in the interval that is being filled. */
	uint32_t interval, process_version, index;
};

struct machine {
	struct idmap tasks, processes; /* by tid and by pid */
	struct dsos dsos;
	struct space kernel;
	uint32_t last_life;
	uint32_t epoch; /* starts at 1, and goes up whenever records were lost */
};

void machine_init(struct machine *machine);
void machine_deinit(struct machine *machine);

/* Follows a record that is no sample and no loss of samples. */
void machine_apply(struct machine *machine, const struct record *record);
/* Makes the task, and its process, if they are new. */
struct task *machine_task(struct machine *machine, int pid, int tid, uint64_t time);
/* Forgets the tasks that exited before that time, and what only they used. */
void machine_sweep(struct machine *machine, uint64_t before);
