/* A plan's counters, opened in one place: on a CPU, on a task, or on a task while on one CPU. */
#pragma once

#include "sources/counting/plan.h"

enum site_kind {
	SITE_CPU,
	SITE_UNCORE, /* the socket or die that the CPU stands for */
	SITE_CGROUP,
	SITE_FAMILY, /* a thread, and all that it starts from now on */
	SITE_THREAD,
};

struct site {
	enum site_kind kind;
	int id;	 /* a tid, or a cgroup's descriptor */
	int cpu; /* for tasks, it may be ANY_CPU */
	bool from_exec;
	size_t column_limit; /* if not 0, later columns are left out */
};

enum meter_state {
	METER_COUNTING,
	METER_STILL, /* its task or cgroup has not run here */
	METER_DEAD,  /* its CPU has been offline, which ends counters for good */
};

struct meter;

bool site_takes(const struct site *site, const struct slot *slot);
size_t site_descriptors(const struct site *site, const struct plan *plan);

/* Notes successes and failures in the plan. NULL if nothing opened. */
struct meter *meter_open(struct plan *plan, const struct site *site);
void meter_close(struct meter *meter);
int meter_cpu(const struct meter *meter);
size_t meter_descriptors(const struct meter *meter);
/* -1 if it does not count that column. */
int meter_fd(const struct meter *meter, size_t column);

/* Adds to the row, if any, what it has counted since the last call. A dead meter adds nothing. */
enum meter_state meter_read(struct meter *meter, struct count *row);
/* The same without asking the kernel, for a task that is known not to have run. */
void meter_read_still(const struct meter *meter, struct count *row);
