/* An event that can be sampled or counted, as parsed from its name. */
#pragma once

#include "core/base/array.h"
#include "core/topology/cpuset.h"

/* The six fixed types, by the kernel's numbers. Higher ones belong to PMUs in sysfs. */
enum event_type {
	EVENT_HARDWARE,
	EVENT_SOFTWARE,
	EVENT_TRACEPOINT,
	EVENT_CACHE,
	EVENT_RAW,
	EVENT_BREAKPOINT,
};

/* perf's tool events: times that ptop computes itself, with no perf_event_open. */
enum event_tool {
	TOOL_NONE,
	TOOL_DURATION_TIME,
	TOOL_USER_TIME,
	TOOL_SYSTEM_TIME
};

struct event_code {
	uint32_t type;
	uint64_t config, config1, config2; /* a breakpoint's address and length are the last two */
	uint32_t breakpoint_type;
};

struct event_modifiers {
	bool exclude_user, exclude_kernel, exclude_hv, exclude_idle, exclude_host, exclude_guest;
	bool pinned, exclusive, weak_group, most_precise;
	bool levels_named; /* the user gave u, k or h, so ptop must not exclude more */
	uint8_t precise;
};

/* The letters after an event's name, as in cycles:upp. */
#define MODIFIER_LETTERS "ukhpPGHSDIWeb"

/* Adds to the modifiers, so that a group's letters can follow those of its member. */
bool modifiers_parse(struct event_modifiers *modifiers, const char *letters, struct error *error);
/* The letters that affect what is counted; "" for none, or for NULL. To be freed. */
char *modifiers_letters(const struct event_modifiers *modifiers);

/* An event on one PMU. Hybrid CPUs and uncore boxes have several parts, which are summed. */
struct event_part {
	struct event_code code;
	bool bound;	    /* opens only on cpus */
	bool uncore;	    /* counts for a socket or the like, never for a task */
	struct cpuset cpus; /* if bound */
	bool on_core;	    /* its type is that of a core PMU in sysfs */
	bool is_probe;	    /* a kprobe or a uprobe */
	bool needs_aux;	    /* Intel's mem-loads, which only works behind mem-loads-aux */
};

/* Whether it takes one of a core PMU's hardware counters. */
static inline bool event_part_needs_counter(const struct event_part *part)
{
	return part->on_core || part->code.type == EVENT_HARDWARE ||
	       part->code.type == EVENT_CACHE || part->code.type == EVENT_RAW;
}

/* Samples a second, or events a sample. At most one is set. */
struct rate {
	uint64_t frequency, period;
};

static inline bool rate_is_set(struct rate rate)
{
	return rate.frequency || rate.period;
}

static inline bool rate_equal(struct rate a, struct rate b)
{
	return a.frequency == b.frequency && a.period == b.period;
}

#define KEPT_MEMORY_EVENT "kept-memory"

struct event {
	char *name;   /* as it is shown, and as metrics ask for it */
	char *unit;   /* or NULL */
	double scale; /* from counts to the unit */
	enum event_tool tool;
	struct event_modifiers modifiers;
	struct rate rate;     /* from its period= or freq= term; or unset */
	unsigned group;	      /* adjacent events with the same nonzero number are a {group} */
	bool optional;	      /* a default, dropped without a notice if it fails to open */
	bool needs_precision; /* Intel's memory events, which give only precise samples */
	bool keeps_pages;     /* page faults, of which only those count whose page stays */
	ARRAY(struct event_part) parts;
};

enum {
	EVENT_LIST_LIMIT = 1024
};

/* A zeroed list is empty. */
struct event_list {
	ARRAY(struct event) all;
};

/* Names of events and metrics ignore case, and so does their hash. */
uint64_t event_name_hash(const char *name);

/* These two add deep copies of the events whose names the list lacks. */
void event_list_add(struct event_list *list, const struct event *event);
void event_list_merge(struct event_list *list, const struct event_list *more);
/* Merges, unless there would be too many or a name would stand for two different events. */
bool event_list_merge_checked(struct event_list *list, const struct event_list *more,
			      struct error *error);
const struct event *event_list_find(const struct event_list *list, const char *name);
void event_list_deinit(struct event_list *list);

/* cpu-clock or task-clock: its weights are nanoseconds. */
bool event_code_is_clock(const struct event_code *code);
bool event_code_is_cycles(const struct event_code *code);
/* The scheduler's software events: with exclude_kernel they open, but always count 0. */
bool event_code_happens_in_kernel(const struct event_code *code);
bool event_needs_counter(const struct event *event);
/* Faults, tracepoints, breakpoints and the like; not clocks or hardware events. */
bool event_comes_in_bursts(const struct event *event);
/* Whether its samples can carry a data address: faults, breakpoints, memory sampling. */
bool event_has_data_address(const struct event *event);
/* perf's name for a code and its modifiers, or its numbers where it has none. To be freed. */
char *event_code_name(const struct event_code *code, const struct event_modifiers *modifiers);
