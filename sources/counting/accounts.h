/* The kernel's own accounts of CPU time, which need no rights: /proc/stat and /proc/PID/stat. */
#pragma once

#include "core/pmu/counts/times.h"

struct listed_cpu {
	int cpu;
	struct cpu_account account;
};

struct cpu_accounts {
	ARRAY(struct listed_cpu) all; /* those that are online */
};

struct task_account {
	char comm[16];
	bool exited;
	int parent, thread_count;
	uint64_t minor_faults, major_faults;
	struct mode_times own, children; /* children that it has waited for */
};

/* Adds the CPUs in the text of /proc/stat. */
void cpu_accounts_parse(struct cpu_accounts *accounts, const char *text);
bool task_account_parse(struct task_account *account, const char *text);
/* With tid 0, the whole process's. False if it has gone. */
bool task_account_read(struct task_account *account, int pid, int tid);
bool task_exists(int pid, int tid);
