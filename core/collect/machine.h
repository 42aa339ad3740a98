/* Processes, threads and their address spaces, as of the record that was applied last. */
#pragma once

#include "core/base/idmap.h"
#include "core/collect/space.h"

enum {
	COMM_SIZE = 64
}; /* kernel threads have longer names than the usual 15 bytes */

/* In both of these, what every sample needs comes first, in one cache line. */
struct process {
	int pid;
	uint32_t version;     /* goes up when its name, user or cgroup changes */
	uint32_t known_since; /* the machine's epoch in which its mappings were last complete */
	uint32_t life : 29;
	uint32_t timeouts : 3; /* how often in a row its mappings could not be read in time */
	uint64_t owner_due;    /* when to ask the source for its user and cgroup again */
	struct space space;
	uint64_t runtime_address; /* of its mapping with MAPPING_RUNTIME; or 0 */
	struct runtime *runtime;  /* from its first sample on */

	uint64_t owner_pause, synthesized, data_synthesized, exec_time;
	uint64_t fork_time; /* 0 if it was there before the records */
	uint64_t data_seen; /* when its mappings were last read for data addresses */
	uint64_t suspect;   /* an address at which that reading contradicted the records; or 0 */
	bool moves_memory;  /* to where a file had been mapped, or away from there */
	int uid;
	unsigned tasks; /* that point to it */
	char *cgroup;
	struct mapped_dso *generated; /* its anonymous code: see process_dso */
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

/* Generated code is each process's own, though a fork copies mappings that name the parent's. */
static inline struct mapped_dso *process_dso(const struct process *process,
					     const struct mapping *mapping)
{
	return mapping->mapped->dso->kind == DSO_JIT ? process->generated : mapping->mapped;
}

/* 0 stands for none. */
void process_set_runtime(struct process *process, uint64_t address);

void machine_init(struct machine *machine);
void machine_deinit(struct machine *machine);

/* Applies a sideband record. */
void machine_apply(struct machine *machine, const struct record *record);
/* Makes the task, and its process, if they are new. */
struct task *machine_task(struct machine *machine, int pid, int tid, uint64_t time);
/* Starts fetching the task from memory, some records before it is needed. */
void machine_prefetch(const struct machine *machine, int tid);
/* Forgets the tasks that exited before that time, and what only they used. */
void machine_sweep(struct machine *machine, uint64_t before);
