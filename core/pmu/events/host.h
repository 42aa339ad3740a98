/* What the core needs from sysfs, tracefs and the kernel. Each call is made only on demand. */
#pragma once

#include "core/pmu/events/pmu.h"

enum event_access {
	ACCESS_NONE,
	ACCESS_USER, /* it opens only with exclude_kernel */
	ACCESS_FULL,
};

struct probe {
	const struct event_part *part;
	const struct event_modifiers *modifiers;
};

struct tracepoint {
	char *name; /* "sched:sched_switch" */
	uint64_t id;
};

struct tracepoint_list {
	ARRAY(struct tracepoint) all;
};

struct pmu_host {
	/* Adds each PMU with its name, kind and CPUs, in order of name. */
	void (*list_pmus)(struct pmu_host *host, struct pmu_list *pmus);
	/* Fills in the type, fields and aliases. */
	void (*load_pmu)(struct pmu_host *host, struct pmu *pmu);
	/* Adds those that match two globs. Fails only if tracefs cannot be read. */
	bool (*find_tracepoints)(struct pmu_host *host, const char *subsystem, const char *name,
				 struct tracepoint_list *found, struct error *error);
	/* Whether these can all count at the same time, as one group. */
	enum event_access (*probe)(struct pmu_host *host, const struct probe *group, size_t count);
	/* Whether the kernel's lockup detector holds a counter for cycles. */
	bool (*has_watchdog)(struct pmu_host *host);

	/* For metrics. A number that is unknown is NAN. */
	double (*tsc_frequency)(struct pmu_host *host);
	double (*pipeline_slots)(struct pmu_host *host);
	/* Whether the kernel may spin on an idle CPU instead of halting it. */
	bool (*idle_can_poll)(struct pmu_host *host);
	bool (*has_persistent_memory)(struct pmu_host *host);
	/* Whether the CPU is the one that an id in perf's mapfile.csv stands for. */
	bool (*is_cpu_model)(struct pmu_host *host, const char *id);

	void (*destroy)(struct pmu_host *host);
};
