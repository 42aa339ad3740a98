#include "sources/counting/cpu_meters.h"

#include "sources/counting/descriptors.h"

static size_t count_descriptors(const struct cpu_meters *meters, const struct cpuset *cpus)
{
	struct site site = meters->site;
	size_t count = 0;

	cpuset_each(cpu, cpus) {
		site.cpu = cpu;
		count += site_descriptors(&site, meters->plan);
	}
	return count;
}

static void fit_descriptors(struct cpu_meters *meters, const struct cpuset *cpus,
			    struct notices *notices)
{
	const size_t needed = count_descriptors(meters, cpus);
	const size_t spare = needed ? descriptors_to_spare() : 0;

	if (needed <= spare)
		return;
	meters->site.column_limit = meters->plan->column_count;
	while (count_descriptors(meters, cpus) > spare)
		meters->site.column_limit--;
	notices_post(
		notices, NOTICE_WARNING, DESCRIPTOR_TOPIC,
		"Some counters are left out: %d CPUs need %zu descriptors, and " DESCRIPTOR_ADVICE,
		cpuset_count(cpus), needed, descriptor_limit());
}

void cpu_meters_init(struct cpu_meters *meters, struct plan *plan, const struct site *site,
		     const struct cpuset *cpus, struct notices *notices)
{
	*meters = (struct cpu_meters){ .plan = plan, .site = *site };
	fit_descriptors(meters, cpus, notices);
	cpuset_each(cpu, cpus)
		cpu_meters_reopen(meters, cpu);
}

void cpu_meters_deinit(struct cpu_meters *meters)
{
	array_each(meter, &meters->open)
		meter_close(*meter);
	array_free(&meters->open);
	meters->plan = NULL;
}

void cpu_meters_reopen(struct cpu_meters *meters, int cpu)
{
	if (!meters->plan)
		return;
	while (meters->open.count <= (size_t)cpu)
		array_push(&meters->open, NULL);
	meter_close(meters->open.items[cpu]);
	meters->site.cpu = cpu;
	meters->open.items[cpu] = meter_open(meters->plan, &meters->site);
}

struct meter *cpu_meters_find(const struct cpu_meters *meters, int cpu)
{
	return (size_t)cpu < meters->open.count ? meters->open.items[cpu] : NULL;
}
