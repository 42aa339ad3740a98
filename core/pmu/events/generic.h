/*
 * perf's generic events, whose codes are the same on every machine: hardware, software, cache and
 * raw events, breakpoints, and tool events. Names ignore case.
 */
#pragma once

#include "core/pmu/events/event.h"

enum {
	HARDWARE_CYCLES = 0,
	HARDWARE_CACHE_REFERENCES = 2,
	HARDWARE_CACHE_MISSES = 3,

	SOFTWARE_CPU_CLOCK = 0,
	SOFTWARE_TASK_CLOCK = 1,
	SOFTWARE_PAGE_FAULTS = 2,
	SOFTWARE_CONTEXT_SWITCHES = 3,
	SOFTWARE_MIGRATIONS = 4,
	SOFTWARE_MINOR_FAULTS = 5,
	SOFTWARE_EMULATION_FAULTS = 8,
	SOFTWARE_CGROUP_SWITCHES = 11,

	/* On a hybrid CPU, the upper half of a hardware or cache config is a PMU type. */
	CONFIG_PMU_SHIFT = 32,
};

struct generic_event {
	const char *name, *alias; /* the alias may be NULL */
	const char *description;
};

/* These two return NULL if there is no such event. */
const struct generic_event *generic_event(enum event_type type, uint64_t config);
const struct generic_event *tool_event(enum event_tool tool);

/* A hardware, software or cache event, or rHEX. */
bool generic_event_parse(const char *name, struct event_code *code);
enum event_tool tool_event_parse(const char *name);

/* Parses L1-dcache-load-misses and the like, even if that cache has no such operation. */
bool cache_event_parse(const char *name, uint64_t *config);
/* The name of the valid cache event at that index, to be freed; NULL past the last. */
char *cache_event_name_at(size_t index);

/* mem:ADDRESS/LENGTH:ACCESS. The length and the access may be NULL. */
bool breakpoint_parse(const char *address, const char *length, const char *access,
		      struct event_code *code, struct error *error);
