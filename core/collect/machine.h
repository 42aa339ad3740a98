/* Processes, threads and their address spaces, as of the record that was applied last. */
#pragma once

#include "core/collect/dsos.h"
#include "core/collect/space.h"

enum {
	COMM_SIZE = 64
}; /* kernel threads have longer names than the usual 15 bytes */

/* In both of these, what every sample needs comes first, in one cache line. */
struct process {
	int pid;
	uint32_t version;     /* changes with what its threads show of it */
	uint32_t known_since; /* the machine's epoch in which its mappings were last whole */
	uint32_t life;
	uint64_t owner_due; /* when to ask the source again */
	struct space space;

	uint64_t owner_pause, described, data_described, exec_time;
	int uid;
	unsigned tasks; /* that point to it */
	char *cgroup;
	struct dso *generated; /* its anonymous code, whichever process's the mapping names */
	char comm[COMM_SIZE];
};

struct task {
	struct process *process;
	int tid;
	uint32_t known_since;
	uint64_t last_time;			   /* of its exit, or else of its latest sample */
	uint32_t interval, process_version, index; /* its place in the interval being filled */
	bool exited;
	char comm[COMM_SIZE];
};

struct machine {
	struct idmap tasks, processes; /* by tid and by pid */
	struct task **recent;	       /* a cache in front of tasks, by the low bits of the tid */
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
/* Starts fetching the task from memory, some records before it is needed. */
void machine_prefetch(const struct machine *machine, int tid);
/* Forgets the tasks that exited before that time, and what only they used. */
void machine_sweep(struct machine *machine, uint64_t before);
