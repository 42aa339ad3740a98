#include "core/pmu/metrics/built_in.h"

#include "core/pmu/events/cache_level.h"
#include "core/pmu/events/scheduling.h"
#include "core/pmu/metrics/topdown.h"

#include <math.h>

// clang-format off
#define BUILT_IN(name, title, unit, expr, description) \
	{ name, title, expr, { 1, unit }, description, .origin = METRIC_BUILT_IN }

static const struct metric_definition time_shares[] = {
	BUILT_IN("busy", "busy", "%", "100 * busy_time / capacity_time",
		 "CPU time in use, of all that there was"),
	BUILT_IN("user", "usr", "%", "100 * user_time / capacity_time",
		 "CPU time in user mode, of all that there was"),
	BUILT_IN("system", "sys", "%", "100 * system_time / capacity_time",
		 "CPU time in the kernel, of all that there was"),
	BUILT_IN("iowait", "iowait", "%", "100 * iowait_time / capacity_time",
		 "Time that whole CPUs were idle while a task of theirs waited for I/O"),
	BUILT_IN("steal", "steal", "%", "100 * steal_time / capacity_time",
		 "Time that the hypervisor kept whole CPUs waiting"),
	BUILT_IN("interrupts", "irq", "%", "100 * interrupt_time / capacity_time",
		 "Time that whole CPUs spent in hard and soft interrupts"),
};

static const struct metric_definition others[] = {
	BUILT_IN("user_ipc", "usr-IPC", NULL, "instructions:u / cycles:u",
		 "Instructions a cycle in user mode, which an idle CPU is never in"),
	BUILT_IN("branch_miss_rate", "br-miss", "%", "100 * branch\\-misses / branches",
		 "Branches that were mispredicted"),
	BUILT_IN("l1d_miss_rate", "L1d-miss", "%",
		 "100 * L1\\-dcache\\-load\\-misses / L1\\-dcache\\-loads",
		 "Loads that missed the level 1 data cache"),
	BUILT_IN("llc_miss_rate", "LLC-miss", "%", "100 * LLC\\-load\\-misses / LLC\\-loads",
		 "Loads from the last-level cache that missed"),
	BUILT_IN("dtlb_miss_rate", "dTLB-miss", "%", "100 * dTLB\\-load\\-misses / dTLB\\-loads",
		 "Loads that missed the data TLB"),
	BUILT_IN("frontend_stalls", "fe-stall", "%", "100 * stalled\\-cycles\\-frontend / cycles",
		 "Cycles with nothing to issue"),
	BUILT_IN("backend_stalls", "be-stall", "%", "100 * stalled\\-cycles\\-backend / cycles",
		 "Cycles spent waiting to retire"),
	/* The kernel counts energy in 2^-32 joules on every CPU. */
	BUILT_IN("package_watts", "watts", "W", "power@energy\\-pkg@ / 4294967296 / duration_time",
		 "Power that the package draws"),
	BUILT_IN("instruction_rate", "insn/s", "/s", "instructions / duration_time",
		 "Instructions a second"),
	BUILT_IN("context_switch_rate", "switches/s", "/s", "context\\-switches / duration_time",
		 "Context switches a second"),
	BUILT_IN("migration_rate", "migrations/s", "/s", "cpu\\-migrations / duration_time",
		 "Migrations a second"),
	BUILT_IN("page_fault_rate", "faults/s", "/s", "page\\-faults / duration_time",
		 "Page faults a second"),
};

/*
 * An idle CPU may spin instead of halting, and then its cycles and instructions count as if they
 * were work. No PMU can leave them out.
 */
struct clock_formulas {
	const char *ghz, *ipc;
};

/* The kernel counts a CPU's busy time in ticks: too coarse if it is nearly idle, and up to 2 out. */
#define ENOUGH_WORK "busy_time > 0.1"
#define HARDLY_IDLE "busy_time > 20 * idle_time"
#define IPC "instructions / cycles"

/* The reference counts at the TSC's rate while the CPU is not halted, so it also times the spinning. */
#define BY_REFERENCE(actual, reference) { \
	actual " / " reference " * #system_tsc_freq / 1e9 if " ENOUGH_WORK " else NaN", \
	IPC " if " HARDLY_IDLE " | " ENOUGH_WORK " & " \
		reference " / #system_tsc_freq < 1.1 * busy_time + 0.02 else NaN", \
}

static const struct clock_formulas by_mperf = BY_REFERENCE("msr@aperf@", "msr@mperf@");
static const struct clock_formulas by_ref_cycles = BY_REFERENCE("cycles", "ref\\-cycles");
static const struct clock_formulas if_hardly_idle = {
	"cycles / busy_time / 1e9 if " ENOUGH_WORK " & " HARDLY_IDLE " else NaN",
	IPC " if " HARDLY_IDLE " else NaN",
};
/* Arm lets a halted core go on counting cycles. That shows as a speed that no CPU has. */
#define IDLE_IS_SILENT "(" HARDLY_IDLE " | spinning_cpus < 1)"
static const struct clock_formulas if_plausible = {
	"cycles / busy_time / 1e9 if " ENOUGH_WORK " & " IDLE_IS_SILENT
		" & cycles < 6.5e9 * busy_time else NaN",
	IPC " if " IDLE_IS_SILENT " else NaN",
};
// clang-format on

static bool opens(struct event_table *events, const char *name)
{
	return event_count_sources(events, name, true);
}

static bool has_tsc(struct event_table *events)
{
	return !isnan(events->host->tsc_frequency(events->host));
}

/* APERF and MPERF come first: they take no counter, and so never take turns. */
static struct clock_formulas choose_formulas(struct event_table *events)
{
	if (opens(events, "msr/aperf/") && opens(events, "msr/mperf/") && has_tsc(events))
		return by_mperf;
	if (!opens(events, "cycles"))
		return (struct clock_formulas){ if_plausible.ghz, IPC };

	const bool has_reference = opens(events, "ref-cycles") && has_tsc(events);

	/* User mode has no idle cycles. Divided by all busy time, its cycles would read low. */
	if (!opens(events, "cycles:uk"))
		return (struct clock_formulas){ has_reference ? by_ref_cycles.ghz
							      : "cycles:uk / busy_time / 1e9",
						IPC };
	if (has_reference)
		return by_ref_cycles;
	return events->host->idle_can_poll(events->host) ? if_hardly_idle : if_plausible;
}

static void add_clock_metrics(struct metric_table *table)
{
	const struct clock_formulas formulas = choose_formulas(table->events);

	metric_table_add(table, (struct metric_definition)BUILT_IN(
					"ipc", "IPC", NULL, formulas.ipc,
					"Instructions a cycle; unknown where idle CPUs spin"));
	metric_table_add(table,
			 (struct metric_definition)BUILT_IN("ghz", "GHz", "GHz", formulas.ghz,
							    "Clock speed while busy"));
}

static void add_cache_miss_rate(struct metric_table *table)
{
	const struct cache_level *level = generic_cache_level(table->events);
	autofree char *title = level->label ? mem_printf("c-miss(%s)", level->label) : NULL;
	autofree char *description = mem_printf("%s that missed", level->accesses);

	metric_table_add(table, (struct metric_definition)BUILT_IN(
					"cache_miss_rate", title ?: "c-miss", "%",
					"100 * cache\\-misses / cache\\-references", description));
}

void built_in_metrics_add(struct metric_table *table)
{
	for (size_t i = 0; i < COUNT_OF(time_shares); i++)
		metric_table_add(table, time_shares[i]);
	add_clock_metrics(table);
	add_cache_miss_rate(table);
	for (size_t i = 0; i < COUNT_OF(others); i++)
		metric_table_add(table, others[i]);
	topdown_metrics_add(table);
}
