#include "sources/counting/counting.h"

#include "sources/counting/accounts.h"
#include "sources/counting/by_thread.h"
#include "sources/counting/descriptors.h"
#include "sources/counting/ledger.h"
#include "sources/counting/task_meters.h"
#include "sources/procfs/cgroup.h"
#include "sources/procfs/files.h"

struct counting {
	const struct target *target;
	struct notices *notices;
	bool fills_cpus;
	struct plan plan;
	uint64_t time; /* of the last reading */

	struct cpuset watched;		/* the target's CPUs that are online */
	ARRAY(struct cpu_clock) clocks; /* by CPU number */
	struct cpu_meters cpus, uncore;
	struct task_meters tasks;
	struct by_thread *threads; /* or NULL */

	/* For a target that shares its CPUs with others. */
	struct ledger ledger;
	struct mode_times cgroup_times, last_ticks;
};

static struct cpu_accounts read_accounts(void)
{
	autofree char *text = file_read("/proc/stat");
	struct cpu_accounts accounts = {};

	cpu_accounts_parse(&accounts, text ?: "");
	return accounts;
}

static void start_clock(struct counting *counting, const struct listed_cpu *listed, uint64_t now)
{
	while (counting->clocks.count <= (size_t)listed->cpu)
		array_push(&counting->clocks, (struct cpu_clock){});
	cpu_clock_start(&counting->clocks.items[listed->cpu], &listed->account, now);
	cpuset_add(&counting->watched, listed->cpu);
}

static void open_meters(struct counting *counting, const struct counting_request *request,
			const struct cpuset *cpus)
{
	const struct target *target = counting->target;
	struct plan *plan = &counting->plan;

	if (target->by_task) {
		task_meters_init(&counting->tasks, plan, target, cpus, counting->notices);
		task_meters_attach(&counting->tasks, request->tasks, request->task_count);
		ledger_add_existing(&counting->ledger, request->tasks, request->task_count);
		counting->last_ticks = counting->ledger.past;
	} else if (!counting->fills_cpus) {
		cpu_meters_init(&counting->cpus, plan,
				&(struct site){ .kind = SITE_CGROUP, .id = target->cgroup_fd },
				cpus, counting->notices);
		cgroup_read_times(target->cgroup_fd, &counting->cgroup_times.user,
				  &counting->cgroup_times.system);
		counting->last_ticks = counting->cgroup_times;
	} else {
		cpu_meters_init(&counting->cpus, plan, &(struct site){ .kind = SITE_CPU }, cpus,
				counting->notices);
		cpu_meters_init(&counting->uncore, plan, &(struct site){ .kind = SITE_UNCORE },
				cpus, counting->notices);
	}
}

static void open_threads(struct counting *counting, const struct counting_request *request,
			 const struct cpuset *cpus)
{
	const struct by_thread_request wanted = { request, &counting->plan, cpus,
						  counting->fills_cpus ? &counting->cpus : NULL };
	struct error error;

	counting->threads = by_switch_open(&wanted, &error);
	if (counting->threads)
		return;
	if (counting->target->by_task && !counting->target->perf_refused)
		counting->threads = by_descriptor_open(&wanted);
	else
		notices_post(counting->notices, NOTICE_WARNING, BY_THREAD_TOPIC,
			     "Counters by thread need BPF or a named target (-p, -t, -u): %s",
			     error.text);
}

struct counting *counting_open(const struct counting_request *request, struct error *error)
{
	struct counting *counting = NEW(struct counting);
	struct cpuset cpus = *request->online;

	counting->target = request->target;
	counting->notices = request->notices;
	counting->fills_cpus = target_fills_cpus(request->target);
	notices_withdraw(request->notices, DESCRIPTOR_TOPIC);
	notices_withdraw(request->notices, BY_THREAD_TOPIC);
	if (!request->target->all_cpus)
		cpuset_intersect(&cpus, &request->target->cpus);
	plan_init(&counting->plan, request->events, request->target, request->notices);
	open_meters(counting, request, &cpus);
	if (!plan_check(&counting->plan, request->target, &cpus, error)) {
		counting_close(counting);
		return NULL;
	}
	if (request->by_thread)
		open_threads(counting, request, &cpus);

	struct cpu_accounts accounts = read_accounts();

	counting->time = clock_now();
	array_each(listed, &accounts.all)
		if (cpuset_has(&cpus, listed->cpu))
			start_clock(counting, listed, counting->time);
	if (!accounts.all.count)
		notices_post(
			request->notices, NOTICE_WARNING, "CPU times",
			"CPUs are not counted: /proc/stat lists none; mount /proc without subset=pid");
	array_free(&accounts.all);
	/* Opening takes a while. The first interval starts now, for every counter alike. */
	counts_destroy(counting_read(counting));
	return counting;
}

void counting_close(struct counting *counting)
{
	if (!counting)
		return;
	if (counting->threads)
		counting->threads->destroy(counting->threads);
	task_meters_deinit(&counting->tasks);
	cpu_meters_deinit(&counting->cpus);
	cpu_meters_deinit(&counting->uncore);
	ledger_deinit(&counting->ledger);
	plan_deinit(&counting->plan);
	array_free(&counting->clocks);
	free(counting);
}

void counting_attach(struct counting *counting, const struct target_task *task)
{
	if (!counting->target->by_task)
		return;
	task_meters_attach(&counting->tasks, task, 1);
	ledger_add_existing(&counting->ledger, task, 1);
	if (counting->threads && counting->threads->attach)
		counting->threads->attach(counting->threads, task);
}

void counting_note_birth(struct counting *counting, int pid, int tid)
{
	if (!counting->target->by_task)
		return;
	task_meters_note_birth(&counting->tasks, pid, tid);
	ledger_add_newborn(&counting->ledger, pid, tid);
	if (counting->threads && counting->threads->note_birth)
		counting->threads->note_birth(counting->threads, pid, tid);
}

void counting_note_name(struct counting *counting, int tid, const char *comm)
{
	if (counting->threads && counting->threads->note_name)
		counting->threads->note_name(counting->threads, tid, comm);
}

/* The kernel moves an uncore counter off a CPU that goes away, so those are left alone. */
static void revive_cpu(struct counting *counting, const struct listed_cpu *listed)
{
	if (counting->target->by_task)
		task_meters_add_cpu(&counting->tasks, listed->cpu);
	cpu_meters_reopen(&counting->cpus, listed->cpu);
	if (counting->threads && counting->threads->revive)
		counting->threads->revive(counting->threads, listed->cpu);
	start_clock(counting, listed, clock_now());
}

void counting_revive(struct counting *counting, const struct cpuset *cpus)
{
	struct cpu_accounts accounts = read_accounts();

	array_each(listed, &accounts.all)
		if (cpuset_has(cpus, listed->cpu) && target_has_cpu(counting->target, listed->cpu))
			revive_cpu(counting, listed);
	array_free(&accounts.all);
}

/* False if the CPU has been away, which leaves no telling what it did. */
static bool read_cpu(struct counting *counting, const struct listed_cpu *listed, uint64_t now,
		     struct counts *counts)
{
	if (!cpuset_has(&counting->watched, listed->cpu))
		return false;

	struct meter *meter = cpu_meters_find(&counting->cpus, listed->cpu);
	struct cpu_clock *clock = &counting->clocks.items[listed->cpu];
	struct count *row = counts_cpu_row(counts, listed->cpu);

	if (meter && meter_read(meter, row) == METER_DEAD)
		return false;
	row[COLUMN_CAPACITY] = count_exact((double)(now - clock->time));
	cpu_clock_advance(clock, &listed->account, now);
	if (counting->fills_cpus)
		cpu_clock_fill_row(clock, row);
	return true;
}

static void read_cpus(struct counting *counting, const struct cpu_accounts *accounts, uint64_t now,
		      struct counts *counts)
{
	struct cpuset online = {};

	array_each(listed, &accounts->all) {
		if (!target_has_cpu(counting->target, listed->cpu))
			continue;
		if (!read_cpu(counting, listed, now, counts))
			revive_cpu(counting, listed);
		cpuset_add(&online, listed->cpu);
	}
	counting->watched = online;
	array_each(meter, &counting->uncore.open)
		if (*meter)
			meter_read(*meter, counts_cpu_row(counts, meter_cpu(*meter)));
}

static bool read_ticks(struct counting *counting, struct mode_times *ticks)
{
	const struct mode_times before = counting->cgroup_times;

	if (counting->target->by_task) {
		*ticks = ledger_read(&counting->ledger);
		return true;
	}
	if (!cgroup_read_times(counting->target->cgroup_fd, &counting->cgroup_times.user,
			       &counting->cgroup_times.system))
		return false;
	*ticks = mode_times_since(&before, &counting->cgroup_times);
	return true;
}

/* The accounts of tasks and cgroups do not say on which CPU. */
static void add_mode_times(struct counting *counting, struct counts *counts)
{
	struct mode_times ticks;

	if (!read_ticks(counting, &ticks) || !counting->target->all_cpus)
		return;

	struct count busy = counts_column_total(counts, COLUMN_BUSY);
	struct count *row = counts_cpu_row(counts, ANY_CPU);
	const double seen = (double)(ticks.user + ticks.system);

	/* A parent takes in a child's whole life at once, which may not fit into the interval. */
	if (!busy.counted && seen > counts_column_total(counts, COLUMN_CAPACITY).value + 3 * TICK)
		return;
	if (!busy.counted)
		busy = row[COLUMN_BUSY] = count_exact(seen);
	times_divide(busy.value, &ticks, &counting->last_ticks, row);
	if (!row[COLUMN_USER].counted)
		return;

	const double user_share = row[COLUMN_USER].value / MAX(busy.value, 1);

	cpuset_each(cpu, &counting->watched)
		cpu_clock_guess_modes(&counting->clocks.items[cpu], user_share,
				      counts_cpu_row(counts, cpu));
}

struct counts *counting_read(struct counting *counting)
{
	struct cpu_accounts accounts = read_accounts();
	const uint64_t now = clock_now();
	struct counts *counts =
		plan_create_counts(&counting->plan, now - counting->time, counting->threads);

	counting->time = now;
	read_cpus(counting, &accounts, now, counts);
	array_free(&accounts.all);
	if (counting->target->by_task)
		task_meters_read(&counting->tasks, counts);
	if (!counting->fills_cpus)
		add_mode_times(counting, counts);
	if (counting->threads)
		counting->threads->read(counting->threads, counts);
	plan_report_starved(&counting->plan, counts);
	counts_seal(counts);
	return counts;
}
