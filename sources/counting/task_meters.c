#include "sources/counting/task_meters.h"

#include "sources/counting/accounts.h"
#include "sources/counting/descriptors.h"

enum {
	/* Each takes over a kilobyte of the kernel's memory, and a busy thread's are all read. */
	BY_CPU_DESCRIPTOR_LIMIT = 32768,
	FEWEST_WORTH_SWEEPING = 64,
};

void task_meters_init(struct task_meters *meters, struct plan *plan, const struct target *target,
		      const struct cpuset *cpus, struct notices *notices)
{
	*meters = (struct task_meters){
		.plan = plan, .notices = notices, .all_cpus = target->all_cpus, .cpus = *cpus
	};
}

static void close_families(struct task_meters *meters)
{
	array_each(family, &meters->families) {
		array_each(meter, &family->meters)
			meter_close(*meter);
		array_free(&family->meters);
		meter_close(family->sentry);
	}
	array_free(&meters->families);
}

void task_meters_deinit(struct task_meters *meters)
{
	close_families(meters);
	idmap_deinit(&meters->living);
}

static size_t descriptors_a_family(const struct task_meters *meters, enum task_detail detail)
{
	struct site site = { .kind = SITE_FAMILY, .cpu = ANY_CPU };
	size_t count = meters->plan->slots.count ? 1 : 0; /* the sentry */

	if (detail != TASKS_BY_CPU)
		return detail == TASKS_IN_TOTAL ? site_descriptors(&site, meters->plan) : 0;
	cpuset_each(cpu, &meters->cpus) {
		site.cpu = cpu;
		count += site_descriptors(&site, meters->plan);
	}
	return count;
}

/* Half the limit at most, since sampling takes a descriptor for each thread and CPU too. */
static void choose_detail(struct task_meters *meters, size_t thread_count)
{
	const size_t limit = descriptor_limit();
	const size_t by_cpu = thread_count * descriptors_a_family(meters, TASKS_BY_CPU);
	const size_t in_total = thread_count * descriptors_a_family(meters, TASKS_IN_TOTAL);

	meters->spare = MIN(descriptors_to_spare(), limit / 2);
	if (by_cpu <= meters->spare && (by_cpu <= BY_CPU_DESCRIPTOR_LIMIT || !meters->all_cpus))
		meters->detail = TASKS_BY_CPU;
	else if (in_total <= meters->spare && meters->all_cpus)
		meters->detail = TASKS_IN_TOTAL;
	else
		meters->detail = TASKS_UNCOUNTED;

	if (meters->detail == TASKS_BY_CPU)
		notices_withdraw(meters->notices, DESCRIPTOR_TOPIC);
	else if (by_cpu <= meters->spare)
		notices_post(
			meters->notices, NOTICE_HINT, DESCRIPTOR_TOPIC,
			"Counters are totals only (--global): by CPU, %zu threads need %zu descriptors, and ptop's descriptor limit for that is %d; name fewer threads, or a cgroup with -G",
			thread_count, by_cpu, BY_CPU_DESCRIPTOR_LIMIT);
	else
		notices_post(meters->notices, NOTICE_WARNING, DESCRIPTOR_TOPIC,
			     "%s: %zu threads need %zu descriptors, and " DESCRIPTOR_ADVICE,
			     meters->detail == TASKS_IN_TOTAL
				     ? "Counters are totals only (--global)"
				     : "Events are not counted",
			     thread_count, by_cpu, limit);
}

static struct meter *open_meter(struct task_meters *meters, const struct site *site)
{
	struct meter *meter = meter_open(meters->plan, site);

	meters->spare -= meter ? MIN(meter_descriptors(meter), meters->spare) : 0;
	return meter;
}

static void open_family(struct task_meters *meters, const struct target_task *founder)
{
	struct site site = { SITE_FAMILY, founder->tid, ANY_CPU, .from_exec = founder->from_exec };
	struct family family = {};
	struct meter *meter;

	if (meters->detail == TASKS_IN_TOTAL && (meter = open_meter(meters, &site)))
		array_push(&family.meters, meter);
	if (meters->detail == TASKS_BY_CPU) {
		site.column_limit = TIME_COLUMN_COUNT;
		family.sentry = open_meter(meters, &site);
		site.column_limit = 0;
		cpuset_each(cpu, &meters->cpus) {
			site.cpu = cpu;
			if ((meter = open_meter(meters, &site)))
				array_push(&family.meters, meter);
		}
	}
	if (family.meters.count)
		array_push(&meters->families, family);
	else
		meter_close(family.sentry);
}

void task_meters_attach(struct task_meters *meters, const struct target_task *tasks, size_t count)
{
	if (!meters->living.entries.count && !meters->families.count)
		choose_detail(meters, count);

	const size_t needed = descriptors_a_family(meters, meters->detail);

	for (size_t i = 0; i < count; i++) {
		task_meters_note_birth(meters, tasks[i].pid, tasks[i].tid);
		if (needed <= meters->spare)
			open_family(meters, &tasks[i]);
		else
			meters->needs_reopening = true;
	}
}

void task_meters_note_birth(struct task_meters *meters, int pid, int tid)
{
	idmap_put(&meters->living, tid)->number = pid;
}

void task_meters_add_cpu(struct task_meters *meters, int cpu)
{
	meters->needs_reopening |=
		meters->detail == TASKS_BY_CPU && !cpuset_has(&meters->cpus, cpu);
	cpuset_add(&meters->cpus, cpu);
}

static void forget_the_gone(struct task_meters *meters)
{
	for (size_t i = meters->living.entries.count; i-- > 0;) {
		const struct idmap_entry thread = meters->living.entries.items[i];

		if (!task_exists((int)thread.number, (int)thread.key))
			idmap_remove(&meters->living, thread.key);
	}
	meters->last_living = meters->living.entries.count;
}

/*
 * A founder's meters must stay while any descendant lives, and nothing says when the last has gone.
 * So the way to shed the dead, to add a CPU or to change the detail is to start afresh, with each
 * living thread as a founder.
 */
static void reopen(struct task_meters *meters)
{
	close_families(meters);
	forget_the_gone(meters);
	choose_detail(meters, meters->living.entries.count);
	array_each(thread, &meters->living.entries)
		open_family(meters, &(struct target_task){ .pid = (int)thread->number,
							   .tid = (int)thread->key });
	meters->needs_reopening = false;
}

static void read_family(struct family *family, struct counts *counts)
{
	const bool still = family->sentry && meter_read(family->sentry, NULL) == METER_STILL;

	array_each(meter, &family->meters) {
		struct count *row = counts_cpu_row(counts, meter_cpu(*meter));

		if (still)
			meter_read_still(*meter, row);
		else
			meter_read(*meter, row);
	}
}

void task_meters_read(struct task_meters *meters, struct counts *counts)
{
	array_each(family, &meters->families)
		read_family(family, counts);
	if (meters->living.entries.count > 2 * meters->last_living + FEWEST_WORTH_SWEEPING) {
		forget_the_gone(meters);
		meters->needs_reopening |=
			meters->families.count > 2 * meters->last_living + FEWEST_WORTH_SWEEPING;
	}
	if (meters->needs_reopening)
		reopen(meters);
}
