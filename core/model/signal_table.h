/* The kernel's own accounts of the machine, its cgroups and its processes, over a stretch of time.
 */
#pragma once

#include "core/base/stringset.h"

enum signal_subject {
	SUBJECT_MACHINE,
	SUBJECT_CPU,	 /* one that loses a twentieth of its time or more to steal or interrupts */
	SUBJECT_CGROUP,	 /* with all that is below it */
	SUBJECT_PROCESS, /* one that ran, had a sample or a wait, was in uninterruptible sleep, or
			    is among the largest */
	SUBJECT_THREAD,	 /* one that used half a CPU or more, or is in uninterruptible sleep */
	SUBJECT_COUNT,
};

/* Times are in seconds, summed over CPUs or threads. Sizes are in bytes. */
enum signal {
	/* Amounts: what happened during the row's seconds. */
	SIGNAL_CPU_TIME,
	SIGNAL_IOWAIT, /* this and the next two are of the machine and its CPUs */
	SIGNAL_STEAL,
	SIGNAL_INTERRUPT_TIME, /* hard and soft */
	SIGNAL_RUN_DELAY,      /* runnable and not running; some kernels count throttled time too */
	SIGNAL_TIMESLICES,     /* turns on a CPU, each after some of that delay */
	SIGNAL_DISK_WAIT,      /* a process's threads waiting for storage */
	SIGNAL_CPU_PRESSURE,   /* PSI: the time in which some task was stalled */
	SIGNAL_MEMORY_PRESSURE,
	SIGNAL_IO_PRESSURE,
	SIGNAL_PERIODS, /* of a quota, in which the cgroup ran */
	SIGNAL_THROTTLED_PERIODS,
	SIGNAL_THROTTLED_TIME,
	SIGNAL_LIMIT_HITS, /* times that a cgroup's memory reached its own high or hard limit */
	SIGNAL_RECLAIMED,
	SIGNAL_REFAULTED, /* file pages that were read again soon after they were reclaimed */
	SIGNAL_SWAPPED_IN,
	SIGNAL_SWAPPED_OUT,
	SIGNAL_MAJOR_FAULTS,
	SIGNAL_OOM_KILLS,
	SIGNAL_READ, /* from and to storage */
	SIGNAL_WRITTEN,

	/* Levels: as they were at the end. */
	SIGNAL_LOAD,
	SIGNAL_CPUS,	     /* those that are online; a cgroup's own quota, or INFINITY */
	SIGNAL_MEMORY,	     /* total less available; a cgroup's usage; a process's resident set */
	SIGNAL_MEMORY_LIMIT, /* the total; the lower of a cgroup's own two limits, or INFINITY */
	SIGNAL_ANON,	     /* the part of the memory that no file backs */
	SIGNAL_SWAP,
	SIGNAL_SWAP_LIMIT,
	SIGNAL_THREADS,
	SIGNAL_LAST_CPU,
	SIGNAL_AGE,
	SIGNAL_STUCK_TIME,  /* for which a thread is known to have been in one uninterruptible sleep
			     */
	SIGNAL_GROWTH,	    /* of a process's own memory, a second, while it is steady; else 0 */
	SIGNAL_GROWTH_TIME, /* for which it has been */

	SIGNAL_COUNT,
	SIGNAL_FIRST_LEVEL = SIGNAL_LOAD,
};

enum signal_text {
	/* The cgroup's path, and for a task the one that its samples have. */
	TEXT_CGROUP,
	/* A process's, under each controller. On cgroup v2 all three are the same. */
	TEXT_CPU_CGROUP,
	TEXT_MEMORY_CGROUP,
	TEXT_COMM,
	TEXT_CMDLINE, /* its arguments, with spaces between them */
	TEXT_USER,
	TEXT_ALLOWED_CPUS, /* as a list, if they are not all */
	TEXT_WCHAN,	   /* the kernel function in which a thread is stuck */
	TEXT_OOM_VICTIM,   /* the name of the process that was last killed; its pid is the row's */
	TEXT_COUNT,
};

struct signal_row {
	enum signal_subject subject;
	int id;		/* the CPU, pid or tid; else 0 */
	int pid, uid;	/* or NO_ID */
	uint64_t birth; /* tells tasks with one id apart */
	char state;	/* ps's letter; or 0 */
	bool in_target; /* it is watched, or holds something that is */
	double seconds; /* that the amounts cover, which need not be the interval's length */
	double values[SIGNAL_COUNT];   /* NAN where unknown */
	const char *texts[TEXT_COUNT]; /* NULL where unknown */
};

/* A subject with no row was quiet. A zeroed table is empty. */
struct signal_table {
	ARRAY(struct signal_row) rows;
	struct hash_index index;
	struct stringset texts;
};

/* With everything unknown. */
struct signal_row signal_row_of(enum signal_subject subject, int id);
/* Copies the row and its texts, or adds it to its subject's, whose known levels it replaces. */
void signal_table_add(struct signal_table *table, const struct signal_row *row);
/* The newer table may be NULL. */
void signal_table_add_all(struct signal_table *table, const struct signal_table *newer);
/* Saves memory in old history: keeps that many rows, of the tasks and cgroups that did most. */
void signal_table_limit(struct signal_table *table, size_t most);
/* These two give NULL if there is no such row, or no table. The machine's id is 0. */
const struct signal_row *signal_table_find(const struct signal_table *table,
					   enum signal_subject subject, int id);
const struct signal_row *signal_table_find_cgroup(const struct signal_table *table,
						  const char *path);
size_t signal_table_bytes(const struct signal_table *table);
void signal_table_deinit(struct signal_table *table);

/* An amount a second. NAN if it is unknown or there is no row. */
double signal_rate(const struct signal_row *row, enum signal signal);
/* A level or a whole amount, likewise. */
double signal_value(const struct signal_row *row, enum signal signal);
/* Whether the path is that cgroup's, or of one below it. False if it is NULL. */
bool cgroup_path_within(const char *path, const char *cgroup);
