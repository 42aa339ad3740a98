/* The signals of the machine and of its CPUs. */
#pragma once

#include "sources/instruments/signals/readings.h"
#include "sources/perf/target.h"
#include "sources/procfs/system.h"

struct machine_signals {
	const char *proc; /* "/proc" */
	/* lxcfs and its like put files with a container's figures over the kernel's. */
	bool covered_stat, covered_meminfo, covered_loadavg, covered_pressure;
	struct signal_reading last;
	struct cpu_accounts accounts;
};

/* Takes the first reading. It borrows the path. */
void machine_signals_init(struct machine_signals *machine, const char *proc,
			  const struct cpu_accounts *accounts, uint64_t now);
void machine_signals_deinit(struct machine_signals *machine);
/* Adds the rows of CPUs, and returns the machine's. */
struct signal_row machine_signals_read(struct machine_signals *machine,
				       const struct cpu_accounts *accounts,
				       const struct target *target, uint64_t now,
				       struct signal_table *table);
/* These are totals since boot; or NAN. */
double machine_read_oom_kills(const struct machine_signals *machine);
double machine_read_io_pressure(const struct machine_signals *machine);
