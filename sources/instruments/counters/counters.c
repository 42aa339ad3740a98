/* The counters: perf events, /proc/stat and, for a target or by thread, a BPF program. */
#include "sources/bpf/tracker.h"
#include "sources/instruments/counters/by_thread.h"
#include "sources/instruments/counters/charges.h"
#include "sources/instruments/counters/task_cputime.h"
#include "sources/instruments/counters/task_groups.h"
#include "sources/procfs/cgroup.h"
#include "sources/procfs/system.h"

#include <assert.h>

enum counting {
	COUNT_WHOLE_CPUS,
	COUNT_BY_TRACKER, /* whole CPUs too, and BPF charges the target its part */
	COUNT_TASKS,
	COUNT_CGROUP,
};

struct counters {
	struct instrument base;
	const struct target *target;
	enum counting counting;
	struct plan plan;
	uint64_t time; /* of the last reading */

	struct cpuset watched;		/* the target's CPUs that are online */
	ARRAY(struct cpu_clock) clocks; /* by CPU number */
	struct cpu_groups cpus, uncore;
	struct task_groups tasks;
	struct by_thread *threads; /* or NULL */

	/* For a target that shares its CPUs with others. */
	struct charged_counters charged;
	struct task_cputime cputime;
	struct mode_times cgroup_times, last_ticks;
};

static struct counters *counters_of(struct instrument *instrument)
{
	return CONTAINER_OF(instrument, struct counters, base);
}

static void start_clock(struct counters *counters, const struct listed_cpu *listed, uint64_t now)
{
	while (counters->clocks.count <= (size_t)listed->cpu)
		array_push(&counters->clocks, (struct cpu_clock){});
	cpu_clock_start(&counters->clocks.items[listed->cpu], &listed->account, now);
	cpuset_add(&counters->watched, listed->cpu);
}

static enum counting choose_counting(const struct instrument_context *context,
				     const struct plan *plan)
{
	if (target_fills_cpus(&context->target))
		return COUNT_WHOLE_CPUS;
	if (context->tracker && charged_counters_needed(plan) <= CHARGE_COUNTER_LIMIT)
		return COUNT_BY_TRACKER;
	return context->target.by_task ? COUNT_TASKS : COUNT_CGROUP;
}

static void open_groups(struct counters *counters, const struct task_list *tasks,
			const struct cpuset *cpus)
{
	struct instrument_context *context = counters->base.context;
	const struct target *target = counters->target;
	struct plan *plan = &counters->plan;

	switch (counters->counting) {
	case COUNT_WHOLE_CPUS:
		cpu_groups_init(&counters->cpus, plan,
				&(struct counter_target){ .kind = COUNT_ON_CPU }, cpus);
		cpu_groups_init(&counters->uncore, plan,
				&(struct counter_target){ .kind = COUNT_ON_UNCORE }, cpus);
		break;
	case COUNT_BY_TRACKER:
		cpu_groups_init(&counters->cpus, plan,
				&(struct counter_target){ .kind = COUNT_ON_CPU }, cpus);
		charged_counters_init(&counters->charged, tracker_charger(context->tracker),
				      &counters->cpus);
		break;
	case COUNT_TASKS:
		context->threads.polls = true;
		counters->tasks = (struct task_groups){ plan, target->all_cpus, target->no_inherit,
							.cpus = *cpus };
		task_groups_attach(&counters->tasks, tasks);
		task_cputime_add_existing(&counters->cputime, tasks);
		counters->last_ticks = counters->cputime.prior;
		break;
	case COUNT_CGROUP:
		cpu_groups_init(&counters->cpus, plan,
				&(struct counter_target){ .kind = COUNT_ON_CGROUP,
							  .id = target->cgroup.fd },
				cpus);
		cgroup_read_times(target->cgroup.fd, &counters->cgroup_times);
		counters->last_ticks = counters->cgroup_times;
		break;
	}
}

static void open_threads(struct counters *counters, const struct task_list *tasks)
{
	const struct instrument_context *context = counters->base.context;
	const bool has_whole_cpus =
		counters->counting == COUNT_WHOLE_CPUS || counters->counting == COUNT_BY_TRACKER;
	struct error error;

	counters->threads = by_switch_open(context, &counters->plan, tasks,
					   has_whole_cpus ? &counters->cpus : NULL, &error);
	if (counters->threads)
		return;
	if (context->target.by_task && !context->target.perf_refused)
		counters->threads = by_descriptor_open(context, &counters->plan, tasks);
	else
		notices_post(context->notices, NOTICE_WARNING, BY_THREAD_TOPIC,
			     "Counters by thread need BPF or a named target (-p, -t, -u): %s",
			     error.text);
}

static void attach(struct instrument *instrument, const struct target_task *task,
		   enum thread_origin origin)
{
	struct counters *counters = counters_of(instrument);
	struct target_task copy = *task;
	const struct task_list one = { { &copy, 1, 1 } };

	if (counters->counting == COUNT_TASKS && origin == THREAD_FORKED) {
		task_groups_note_fork(&counters->tasks, task->pid, task->tid);
		task_cputime_add_forked(&counters->cputime, task->pid, task->tid);
	} else if (counters->counting == COUNT_TASKS) {
		task_groups_attach(&counters->tasks, &one);
		task_cputime_add_existing(&counters->cputime, &one);
	}
	if (counters->threads)
		counters->threads->attach(counters->threads, task, origin);
}

static void rename_thread(struct instrument *instrument, int tid, const char *comm)
{
	struct by_thread *threads = counters_of(instrument)->threads;

	if (threads && threads->rename)
		threads->rename(threads, tid, comm);
}

/* The kernel moves an uncore counter off a CPU that goes away, so those are left alone. */
static void reopen_cpu(struct counters *counters, const struct listed_cpu *listed)
{
	if (counters->counting == COUNT_TASKS)
		task_groups_add_cpu(&counters->tasks, listed->cpu);
	cpu_groups_reopen(&counters->cpus, listed->cpu);
	charged_counters_set_cpu(&counters->charged, listed->cpu);
	if (counters->threads && counters->threads->reopen_cpu)
		counters->threads->reopen_cpu(counters->threads, listed->cpu);
	start_clock(counters, listed, clock_now());
}

static void reopen_cpus(struct instrument *instrument, const struct cpuset *cpus)
{
	if (!instrument->active)
		return;

	struct counters *counters = counters_of(instrument);
	struct cpu_accounts accounts = cpu_accounts_read();

	array_each(listed, &accounts.all)
		if (cpuset_has(cpus, listed->cpu) && target_has_cpu(counters->target, listed->cpu))
			reopen_cpu(counters, listed);
	array_free(&accounts.all);
}

/* False if the CPU has been offline, so that its counts are unknown. */
static bool read_cpu(struct counters *counters, const struct listed_cpu *listed, uint64_t now,
		     struct counts *counts)
{
	if (!cpuset_has(&counters->watched, listed->cpu))
		return false;

	struct counter_group *group = cpu_groups_find(&counters->cpus, listed->cpu);
	struct cpu_clock *clock = &counters->clocks.items[listed->cpu];
	struct count *row = counts_cpu_row(counts, listed->cpu);

	if (group &&
	    counter_group_read(group, counters->counting == COUNT_BY_TRACKER ? NULL : row) ==
		    GROUP_DEAD)
		return false;
	row[COLUMN_CAPACITY] = count_exact((double)(now - clock->time));
	cpu_clock_advance(clock, &listed->account, now);
	if (counters->counting == COUNT_WHOLE_CPUS)
		cpu_clock_fill_row(clock, row);
	return true;
}

static void read_cpus(struct counters *counters, const struct cpu_accounts *accounts, uint64_t now,
		      struct counts *counts)
{
	struct cpuset online = {};

	array_each(listed, &accounts->all) {
		if (!target_has_cpu(counters->target, listed->cpu))
			continue;
		if (!read_cpu(counters, listed, now, counts))
			reopen_cpu(counters, listed);
		cpuset_add(&online, listed->cpu);
	}
	counters->watched = online;
	array_each(group, &counters->uncore.open)
		if (*group)
			counter_group_read(*group, counts_cpu_row(counts, (*group)->cpu));
}

static bool read_ticks(struct counters *counters, struct mode_times *ticks)
{
	const struct mode_times before = counters->cgroup_times;

	if (counters->counting == COUNT_TASKS) {
		*ticks = task_cputime_read(&counters->cputime);
		return true;
	}
	if (!cgroup_read_times(counters->target->cgroup.fd, &counters->cgroup_times))
		return false;
	*ticks = mode_times_since(&before, &counters->cgroup_times);
	return true;
}

/* The user and system times of tasks and cgroups are not split by CPU. */
static void add_mode_times(struct counters *counters, struct counts *counts)
{
	struct mode_times ticks;

	cpuset_each(cpu, &counters->watched)
		if (counters->clocks.items[cpu].guest_share == 0)
			counts_cpu_row(counts, cpu)[COLUMN_GUEST] = count_exact(0);
	if (!read_ticks(counters, &ticks) || !counters->target->all_cpus)
		return;

	struct count busy = counts_column_total(counts, COLUMN_BUSY);
	struct count *row = counts_cpu_row(counts, ANY_CPU);
	const double seen = (double)(ticks.user + ticks.system);

	/* A parent gains a child's whole CPU time at once, which may exceed the interval. */
	if (!busy.counted && seen > counts_column_total(counts, COLUMN_CAPACITY).value + 3 * TICK)
		return;
	if (!busy.counted)
		busy = row[COLUMN_BUSY] = count_exact(seen);
	times_divide(busy.value, &ticks, &counters->last_ticks, row);
	/* cpu.stat does not tell guests apart. */
	if (counters->counting == COUNT_CGROUP)
		row[COLUMN_GUEST] = (struct count){};
	if (!row[COLUMN_USER].counted)
		return;

	const double user_share = row[COLUMN_USER].value / MAX(busy.value, 1);

	cpuset_each(cpu, &counters->watched)
		cpu_clock_guess_modes(&counters->clocks.items[cpu], user_share,
				      counts_cpu_row(counts, cpu));
}

static void add_charges(struct counters *counters, struct counts *counts)
{
	const struct charge *charges = tracker_take_charges(counters->base.context->tracker);
	struct mode_times all = {};

	charged_counters_update(&counters->charged);
	cpuset_each(cpu, &counters->watched) {
		all.user += charges[cpu].user_time;
		all.system += charges[cpu].system_time;
		all.guest += charges[cpu].guest_time;
	}
	if (all.user + all.system)
		counters->last_ticks = all;
	cpuset_each(cpu, &counters->watched) {
		const struct mode_times ticks = charge_times(&charges[cpu]);
		struct count *row = counts_cpu_row(counts, cpu);

		if (!row[COLUMN_CAPACITY].counted)
			continue;
		charged_counters_add(&counters->charged, &charges[cpu], cpu, row);
		times_share(&ticks, &counters->last_ticks, row);
	}
}

/* The time of threads that had no counters of their own is missed, and so estimated. */
static void add_totals_of_threads(const struct plan *plan, struct counts *counts)
{
	array_each(spec, &plan->specs) {
		if (!spec->only_by_thread || spec->part != spec->event->parts.items)
			continue;

		struct count *total = &counts_cpu_row(counts, ANY_CPU)[spec->column];

		for (size_t i = 0; i < counts->threads.count; i++) {
			const struct count *row = counts_thread_cells(counts, i);

			count_add(total, &row[spec->column]);
			if (!row[spec->column].counted && row[spec->column].missed == 0)
				total->missed += (float)row[COLUMN_BUSY].value;
		}
	}
}

/* The counts since the last call. */
static struct counts *read_counts(struct counters *counters, const struct cpu_accounts *accounts)
{
	const uint64_t now = clock_now();
	struct counts *counts =
		plan_create_counts(&counters->plan, now - counters->time, counters->threads);

	counts->whole_cpus = counters->counting == COUNT_WHOLE_CPUS;
	counters->time = now;
	read_cpus(counters, accounts, now, counts);
	if (counters->counting == COUNT_BY_TRACKER)
		add_charges(counters, counts);
	if (counters->counting == COUNT_TASKS)
		task_groups_read(&counters->tasks, counts);
	if (counters->counting == COUNT_TASKS || counters->counting == COUNT_CGROUP)
		add_mode_times(counters, counts);
	if (counters->threads)
		counters->threads->read(counters->threads, counts);
	add_totals_of_threads(&counters->plan, counts);
	plan_report_starved(&counters->plan, counts);
	counts_seal(counts);
	return counts;
}

static void stop(struct instrument *instrument)
{
	struct counters *counters = counters_of(instrument);

	if (counters->threads)
		counters->threads->destroy(counters->threads);
	charged_counters_deinit(&counters->charged);
	task_groups_deinit(&counters->tasks);
	cpu_groups_deinit(&counters->cpus);
	cpu_groups_deinit(&counters->uncore);
	task_cputime_deinit(&counters->cputime);
	plan_deinit(&counters->plan);
	array_free(&counters->clocks);
	instrument->active = false;
	*counters = (struct counters){ .base = *instrument };
}

static void start_clocks(struct counters *counters, const struct cpuset *cpus)
{
	struct cpu_accounts accounts = cpu_accounts_read();

	counters->time = clock_now();
	array_each(listed, &accounts.all)
		if (cpuset_has(cpus, listed->cpu))
			start_clock(counters, listed, counters->time);
	if (!accounts.all.count)
		notices_post(
			counters->plan.notices, NOTICE_WARNING, "CPU times",
			"CPUs are not counted: /proc/stat lists none; mount /proc without subset=pid");
	array_free(&accounts.all);
	/* Opening takes a while. The first interval starts now, for every counter alike. */
	accounts = cpu_accounts_read();
	counts_destroy(read_counts(counters, &accounts));
	array_free(&accounts.all);
}

/* Fails only if the kernel has an event that is not optional, and refuses it. */
static bool start(struct instrument *instrument, const struct capture *capture, struct error *error)
{
	struct counters *counters = counters_of(instrument);
	const struct instrument_context *context = instrument->context;
	const struct cpuset cpus = target_cpus_among(&context->target, &context->online);
	struct task_list tasks = instrument_list_tasks(context);

	assert(!instrument->active);
	counters->target = &context->target;
	notices_withdraw(context->notices, DESCRIPTOR_TOPIC);
	notices_withdraw(context->notices, BY_THREAD_TOPIC);
	plan_init(&counters->plan, &capture->counted, &context->target, context->notices);
	counters->counting = choose_counting(context, &counters->plan);
	array_each(spec, &counters->plan.specs)
		spec->only_by_thread = capture->by_thread && counters->counting == COUNT_TASKS &&
				       spec->event && event_part_needs_counter(spec->part);
	open_groups(counters, &tasks, &cpus);
	if (capture->by_thread)
		open_threads(counters, &tasks);
	instrument->active = plan_check(&counters->plan, &context->target, &cpus, error);
	array_free(&tasks.all);
	if (instrument->active)
		start_clocks(counters, &cpus);
	else
		stop(instrument);
	return instrument->active;
}

static bool configure(struct instrument *instrument, const struct capture *wanted,
		      struct error *error)
{
	struct capture *now = &instrument->context->capture;
	const bool was_active = instrument->active;
	struct error ignored;

	if (was_active && wanted->by_thread == now->by_thread &&
	    same_events(&wanted->counted, &now->counted))
		return true;
	/* The old counters go first: the new ones may need their descriptors and their hardware. */
	stop(instrument);
	if (!start(instrument, wanted, error)) {
		if (was_active)
			start(instrument, now, &ignored);
		return false;
	}
	event_list_deinit(&now->counted);
	event_list_merge(&now->counted, &wanted->counted);
	now->by_thread = wanted->by_thread;
	return true;
}

static void report(struct instrument *instrument, struct instrument_report *report)
{
	assert(!report->counts);
	report->counts = read_counts(counters_of(instrument), instrument_report_accounts(report));
}

const struct instrument_ops counters_instrument = {
	.size = sizeof(struct counters),
	.configure = configure,
	.close = stop,
	.reopen_cpus = reopen_cpus,
	.attach = attach,
	.rename = rename_thread,
	.report = report,
};
