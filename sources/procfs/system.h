/* What /proc says about the machine as a whole, and about ptop's own limits. */
#pragma once

#include "core/pmu/counts/times.h"

struct listed_cpu {
	int cpu;
	struct cpu_account account;
};

struct cpu_accounts {
	ARRAY(struct listed_cpu) all; /* those that are online */
};

/* Adds the CPUs in the text of /proc/stat. */
void cpu_accounts_parse(struct cpu_accounts *accounts, const char *text);
struct cpu_accounts cpu_accounts_read(void);

/*
 * What to add to the kernel's CLOCK_MONOTONIC to get ours, in nanoseconds. Perf events and BPF
 * programs use the host's clock, whereas a time namespace shifts ours.
 */
int64_t kernel_clock_offset(void);

size_t descriptor_limit(void);
/* The free descriptors, less a reserve for symbols, /proc and the output. */
size_t descriptors_to_spare(void);
