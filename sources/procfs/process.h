/* What /proc says about one process. */
#pragma once

#include "core/model/record.h"

struct process_status {
	int pid;       /* of the process, also when a tid was asked about */
	int inner_pid; /* in its own pid namespace */
	int parent;
	int uid, gid; /* effective */
	int real_uid;
	bool exited; /* a zombie */
	bool kernel_thread;
};

struct process_stat {
	char comm[16];
	bool exited;  /* a zombie */
	bool exiting; /* or a zombie */
	int parent, thread_count, last_cpu;
	uint64_t minor_faults, major_faults;
	uint64_t block_delay_ticks; /* of one thread; 0 without delay accounting */
	uint64_t user_ticks, system_ticks, guest_ticks;
	/* Of the children that it has waited for. */
	uint64_t child_minor_faults;
	uint64_t child_user_ticks, child_system_ticks, child_guest_ticks;
	uint64_t start_ticks; /* after boot */
	uint64_t text_start, text_end, stack_start;
};

/* Which of a process's cgroups is shown as its own: the one that ranks highest. */
enum cgroup_rank {
	CGROUP_RANK_ROOT = 1,
	CGROUP_RANK_OTHER,
	CGROUP_RANK_CPU,
	CGROUP_RANK_UNIFIED,
	CGROUP_RANK_PERF_V1,
};

/* A line of /proc/PID/cgroup. */
struct cgroup_line {
	const char *controllers, *path;
	int hierarchy;	       /* 0 is the unified one */
	enum cgroup_rank rank; /* of its hierarchy */
};

/* If /proc is of another pid namespace, the kernel's pids name other processes in it. */
bool proc_is_ours(void);
/* What follows a label such as "\nState:\t" in the text of /proc/PID/status; or NULL. */
const char *status_value(const char *status, const char *label);
/* In the text of /proc/PID/status: the line's number at that index, or its last if it has fewer. */
int status_number(const char *status, const char *label, int index, int fallback);
bool process_read_status(int tid, struct process_status *status);
/* On failure the stat stays as it was. */
bool process_parse_stat(const char *text, struct process_stat *stat);
/* Likewise. With tid 0, the times and faults are those of the whole process. */
bool process_read_stat(int pid, int tid, struct process_stat *stat);
bool process_has_thread(int pid, int tid);
/* Its effective uid, at a fraction of the status's cost; NO_ID if it has gone. */
int process_read_uid(int pid);
/* To be freed; NULL if it has gone. */
char *process_read_comm(int pid, int tid);
/* Its path in cgroup v2, or else in the most specific v1 hierarchy. To be freed; or NULL. */
char *process_read_cgroup(int pid);
/* The text of /proc/PID/cgroup, to be freed; or NULL. */
char *process_read_cgroups(int pid);
/* Parses its next line in place. False at the end, or if the text is NULL. */
bool process_next_cgroup(char **text, struct cgroup_line *line);
/* Keeps the line if it ranks higher. Start with a zeroed one. */
void cgroup_line_keep_best(struct cgroup_line *best, struct cgroup_line line);
/* Whether a list with commas has that item. */
bool lists_controller(const char *controllers, const char *wanted);

/* Parses one line of /proc/PID/maps in place. " (deleted)" stays on the path. */
bool process_parse_mapping(char *line, struct record_map *map);
/*
 * Puts a RECORD_MMAP with time 0 for each mapping, through a thread that is still alive, whose tid
 * it carries. False and errno if they cannot be read.
 */
bool process_read_mappings(int pid, struct record_sink *sink);
