/* The events whose numbers are the same on every machine, by perf's names. Case is ignored. */
#pragma once

#include "core/pmu/events/event.h"

enum {
	HARDWARE_CYCLES = 0,

	SOFTWARE_CPU_CLOCK = 0,
	SOFTWARE_TASK_CLOCK = 1,
	SOFTWARE_PAGE_FAULTS = 2,
	SOFTWARE_CONTEXT_SWITCHES = 3,
	SOFTWARE_MIGRATIONS = 4,
	SOFTWARE_MINOR_FAULTS = 5,
	SOFTWARE_EMULATION_FAULTS = 8,
	SOFTWARE_CGROUP_SWITCHES = 11,

	/* A hardware or cache config names one PMU of a hybrid CPU in its upper half. */
	CONFIG_PMU_SHIFT = 32,
};

struct fixed_event {
	const char *name, *alias; /* the alias may be NULL */
	const char *description;
};

/*
 * By config, for hardware and software; by enum event_tool less one, for tools. NULL past the end.
 */
const struct fixed_event *fixed_event(enum event_type type, uint64_t config);
const struct fixed_event *fixed_tool(size_t index);

/* A hardware, software or cache event, or rHEX. */
bool fixed_parse(const char *name, struct event_code *code);
enum event_tool fixed_parse_tool(const char *name);
