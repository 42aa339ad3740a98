/* The kernel's own accounts of the machine, its cgroups and its processes, as an instrument. */
#include "sources/instruments/signals/machine.h"
#include "sources/instruments/signals/oom.h"
#include "sources/instruments/signals/stuck_scan.h"
#include "sources/procfs/process.h"

/* Drains can come every 8 ms. At first the ticks are closer, to catch those that run early. */
#define TICK_PERIOD (80 * MILLISECOND)
/* What the first paint does not need waits for this long. */
#define SLOW_START (150 * MILLISECOND)
/* A cgroup is often removed soon after a kill. */
#define OOM_PERIOD (1500 * MILLISECOND)
#define NOTABLE_IO_PRESSURE 0.01
/* From this refresh on, a calm machine is read as often in an interval as it would be in a second.
 */
#define LONG_REFRESH (5 * SECOND)
#define LONGEST_PACED_REFRESH (10 * SECOND)
#define TROUBLING_IO_PRESSURE 0.05

struct signal_state {
	struct instrument base;
	uint64_t start_time; /* 0 until it has begun */
	bool has_mounts, has_processes, is_settled;
	uint64_t next_tick, next_oom_check;
	double io_pressure;
	uint64_t io_pressure_at;
	uint64_t troubled_until;

	struct machine_signals machine;
	struct hierarchies hierarchies;
	struct cgroup_signals cgroups;
	struct oom_watch oom;
	struct watched_processes processes;
	struct stuck_scan scan;
};

static struct signal_state *state_of(struct instrument *instrument)
{
	return CONTAINER_OF(instrument, struct signal_state, base);
}

static bool configure(struct instrument *instrument, UNUSED const struct capture *wanted,
		      UNUSED struct error *error)
{
	instrument->active = !instrument->context->no_signals;
	return true;
}

/* Only the machine's totals are read here. The rest waits for the collector's first drain. */
static void begin(struct instrument *instrument)
{
	struct signal_state *state = state_of(instrument);

	if (state->start_time)
		return;

	struct cpu_accounts accounts = cpu_accounts_read();
	const uint64_t now = state->start_time = clock_now();

	machine_signals_init(&state->machine, "/proc", &accounts, now);
	array_free(&accounts.all);
	oom_watch_init(&state->oom, oom_open_log(), state->machine.last.values[SIGNAL_OOM_KILLS]);
	state->io_pressure = state->machine.last.values[SIGNAL_IO_PRESSURE];
	state->io_pressure_at = now;
	state->next_oom_check = now + OOM_PERIOD;
	state->cgroups.hierarchies = &state->hierarchies;
	state->cgroups.target = instrument->context->target.cgroup.path;
	state->has_processes = proc_is_ours();
	processes_init(&state->processes, instrument->context, &state->cgroups, now);
}

static void stop(struct instrument *instrument)
{
	struct signal_state *state = state_of(instrument);

	if (!state->start_time)
		return;
	stuck_scan_deinit(&state->scan);
	processes_deinit(&state->processes);
	oom_watch_deinit(&state->oom);
	cgroup_signals_deinit(&state->cgroups);
	hierarchies_deinit(&state->hierarchies);
	machine_signals_deinit(&state->machine);
}

static void observe(struct instrument *instrument, const struct record *record)
{
	struct signal_state *state = state_of(instrument);

	if (state->has_processes)
		processes_observe(&state->processes, record);
}

/* Whether any task has waited for I/O since the last call. True where there is no PSI. */
static bool machine_waits_for_io(void *context)
{
	struct signal_state *state = context;
	const double total = machine_read_io_pressure(&state->machine);
	const uint64_t now = clock_now();
	const double share =
		(total - state->io_pressure) / clock_seconds(now - state->io_pressure_at);

	state->io_pressure = total;
	state->io_pressure_at = now;
	if (share >= TROUBLING_IO_PRESSURE)
		state->troubled_until = now + state->base.context->refresh;
	return !(share < NOTABLE_IO_PRESSURE);
}

/* Waits for storage are found only by looking often, and a named target costs little to read. */
static unsigned choose_slowness(struct signal_state *state, uint64_t now)
{
	const struct instrument_context *context = state->base.context;

	if (context->refresh < LONG_REFRESH || context->target.by_task ||
	    context->target.perf_refused || now < state->start_time + SECOND)
		return 1;
	if (now >= state->io_pressure_at + SECOND)
		machine_waits_for_io(state);
	return now < state->troubled_until ? 1
					   : MIN(context->refresh, LONGEST_PACED_REFRESH) / SECOND;
}

static void check_oom_kills(struct signal_state *state, double kills, uint64_t now)
{
	oom_watch_update(&state->oom, kills, &state->cgroups);
	state->next_oom_check = now + OOM_PERIOD;
}

static void drain(struct instrument *instrument, uint64_t now, bool closing,
		  UNUSED struct record_sink *sink)
{
	struct signal_state *state = state_of(instrument);
	const uint64_t age = now - state->start_time;

	if (!state->has_mounts) {
		autofree char *mountinfo = file_read("/proc/self/mountinfo");

		hierarchies_init(&state->hierarchies, mountinfo);
		state->has_mounts = true;
	}
	if (closing || now < state->next_tick)
		return;
	processes_set_slowness(&state->processes, choose_slowness(state, now), now);
	state->next_tick = now + MIN(age / 2, TICK_PERIOD * state->processes.reader.slowness);
	if (age >= SLOW_START && !state->is_settled) {
		oom_watch_prepare(&state->oom, &state->hierarchies);
		state->is_settled = true;
	}
	if (now >= state->next_oom_check)
		check_oom_kills(state, machine_read_oom_kills(&state->machine), now);
	if (!state->has_processes)
		return;
	/* First, as the collector's own work would otherwise bias what the looks find. */
	processes_look_for_disk_waits(&state->processes, machine_waits_for_io, state);
	if (state->is_settled)
		stuck_scan_advance(&state->scan, &state->processes, now);
	processes_tick(&state->processes, clock_now());
}

static void report(struct instrument *instrument, struct instrument_report *report)
{
	struct signal_state *state = state_of(instrument);
	const struct cpu_accounts *accounts = instrument_report_accounts(report);
	struct signal_table *table = &report->signals;
	const uint64_t now = clock_now();
	struct signal_row machine = machine_signals_read(&state->machine, accounts,
							 &instrument->context->target, now, table);

	check_oom_kills(state, state->machine.last.values[SIGNAL_OOM_KILLS], now);
	if (machine.values[SIGNAL_OOM_KILLS] > 0 && state->oom.victim) {
		machine.texts[TEXT_OOM_VICTIM] = state->oom.victim;
		machine.pid = state->oom.victim_pid;
	}
	signal_table_add(table, &machine);
	if (state->has_processes)
		processes_report(&state->processes, &machine, now, table);
	cgroup_signals_report(&state->cgroups, &machine, now, table);
}

const struct instrument_ops signals_instrument = {
	.size = sizeof(struct signal_state),
	.configure = configure,
	.close = stop,
	.begin = begin,
	.observe = observe,
	.drain = drain,
	.report = report,
};
