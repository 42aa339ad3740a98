/* Sets of CPUs. A zeroed one is empty. */
#pragma once

#include "core/base/error.h"

/* The most that any kernel is built for. */
enum {
	CPU_LIMIT = 8192
};

struct cpuset {
	uint64_t words[CPU_LIMIT / 64];
};

static inline bool cpuset_has(const struct cpuset *set, int cpu)
{
	return cpu >= 0 && cpu < CPU_LIMIT && (set->words[cpu / 64] >> (cpu % 64) & 1);
}

/* A CPU outside 0..CPU_LIMIT-1 is ignored. */
void cpuset_add(struct cpuset *set, int cpu);
void cpuset_remove(struct cpuset *set, int cpu);
void cpuset_intersect(struct cpuset *set, const struct cpuset *other);
void cpuset_unite(struct cpuset *set, const struct cpuset *other);
bool cpuset_equal(const struct cpuset *a, const struct cpuset *b);
int cpuset_count(const struct cpuset *set);
/* The lowest member above cpu, or -1. */
int cpuset_next(const struct cpuset *set, int cpu);
/* The highest member, or -1. */
int cpuset_last(const struct cpuset *set);

// NOLINTBEGIN(bugprone-macro-parentheses): cpu is a declarator
#define cpuset_each(cpu, set)                                                                      \
	for (int cpu = cpuset_next(set, -1); cpu >= 0; cpu = cpuset_next(set, cpu))
// NOLINTEND(bugprone-macro-parentheses)

/* Reads a list such as "0-3,8". The error is one of usage and quotes the text. */
bool cpuset_parse(struct cpuset *set, const char *list, struct error *error);
/* Reads a mask in hex, with or without the commas of sysfs. */
bool cpuset_parse_mask(struct cpuset *set, const char *mask);
/* "0-3,8" and "10f", to be freed. */
char *cpuset_list(const struct cpuset *set);
char *cpuset_mask(const struct cpuset *set);
