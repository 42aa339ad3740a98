/*
 * Clock speeds differ by CPU and by moment, so cycles become time by sharing out each CPU's busy
 * time. A CPU with few samples or none cannot do that alone, and is pooled with others of its kind.
 */
#include "core/query/cpu_time.h"

#include "core/base/clock.h"
#include "core/query/function.h"

#include <math.h>

/* Several periods at the default rates. More than that was never going to get a sample. */
#define CARRY_LIMIT (100 * MILLISECOND)

enum {
	ENOUGH_SAMPLES = 10
};

struct usage {
	double seconds, cycles;
	uint64_t samples;
};

struct conversion {
	const struct interval *interval;
	const struct sampled_event *event;
	size_t cpu_count;
	struct usage *cpus;
	struct usage all; /* of the CPUs whose time is known */
};

static void usage_add(struct usage *sum, const struct usage *part)
{
	sum->seconds += part->seconds;
	sum->cycles += part->cycles;
	sum->samples += part->samples;
}

/* How long the target ran in the modes that the event counts. NAN if unknown. */
static double counted_seconds(const struct conversion *self, int cpu)
{
	const struct mode_seconds times = counts_mode_seconds(self->interval->counts, cpu);
	const unsigned excluded = self->event->excluded_modes, guests = excluded & GUEST_MODES;
	double seconds = 0;

	if (!excluded)
		return times.busy;
	if (excluded == GUEST_MODES)
		return times.busy - times.guest;
	if (!(excluded & MODE_BIT(MODE_USER)))
		seconds += times.user - times.guest;
	if (!(excluded & MODE_BIT(MODE_KERNEL)))
		seconds += times.system;
	/* The host does not know how a guest divided its time. */
	if (guests && guests != GUEST_MODES && times.guest > 0)
		return NAN;
	return guests == GUEST_MODES ? seconds : seconds + times.guest;
}

/* Gives those with few samples the speed of their pool. */
static void pool_cpus(struct conversion *self, const struct cpuset *cpus, uint64_t *carried)
{
	struct usage pool = { .seconds = clock_seconds(*carried) };
	struct cpuset pooled = {};

	cpuset_each(cpu, cpus) {
		if ((size_t)cpu >= self->cpu_count || isnan(self->cpus[cpu].seconds))
			continue;

		const struct usage *usage = &self->cpus[cpu];

		usage_add(&self->all, usage);
		if (usage->samples >= ENOUGH_SAMPLES)
			continue;
		usage_add(&pool, usage);
		cpuset_add(&pooled, cpu);
	}
	*carried = pool.cycles > 0 ? 0 : (uint64_t)MIN(pool.seconds * SECOND, CARRY_LIMIT);
	cpuset_each(cpu, &pooled)
		self->cpus[cpu] = pool;
}

/* Where only the total is known, or some CPUs' time is not, all CPUs count as one. */
static bool takes_total(const struct conversion *self)
{
	const struct cpuset *online = &self->interval->topology->cpus;
	struct cpuset covered = {};
	bool any_unknown = false;

	for (size_t i = 0; i < self->event->pmu_count; i++)
		cpuset_unite(&covered, &self->event->pmu_cpus[i]);
	cpuset_intersect(&covered, online);
	for (size_t cpu = 0; cpu < self->cpu_count; cpu++)
		any_unknown |= isnan(self->cpus[cpu].seconds) &&
			       counts_has_cpu(self->interval->counts, (int)cpu);
	return any_unknown && (!self->event->pmu_count || cpuset_equal(&covered, online)) &&
	       !isnan(counted_seconds(self, ANY_CPU));
}

static void measure(struct conversion *self, size_t event, struct idmap *carried)
{
	const struct interval *interval = self->interval;
	const struct sampled_event *traits = self->event;

	array_each(cell, &interval->cells)
		if (cell->event == event && (size_t)cell->cpu < self->cpu_count &&
		    !cell_is_idle(interval, cell))
			usage_add(&self->cpus[cell->cpu],
				  &(struct usage){ 0, (double)cell->weight, cell->samples });
	for (size_t cpu = 0; cpu < self->cpu_count; cpu++)
		self->cpus[cpu].seconds = counted_seconds(self, (int)cpu);

	const bool in_total = takes_total(self);

	for (size_t cpu = 0; in_total && cpu < self->cpu_count; cpu++) {
		self->cpus[cpu].seconds = 0;
		self->cpus[cpu].samples = 0;
	}
	if (in_total)
		self->cpus[cpuset_next(&interval->topology->cpus, -1)].seconds =
			counted_seconds(self, ANY_CPU);
	for (size_t i = 0; i < (in_total ? 1 : MAX(traits->pmu_count, 1)); i++)
		pool_cpus(self,
			  in_total || !traits->pmu_count ? &interval->topology->cpus
							 : &traits->pmu_cpus[i],
			  &idmap_put(carried, hash_text(i, traits->name))->number);
}

/*
 * Idle samples get a time too, in case kernel names come late and show them to be work. Negative if
 * unknown.
 */
static double seconds_per_cycle(const struct conversion *self, int cpu)
{
	const struct usage *own = (size_t)cpu < self->cpu_count ? &self->cpus[cpu] : NULL;
	const bool is_known = own && !isnan(own->seconds);

	if (is_known && own->cycles > 0)
		return own->seconds / own->cycles;
	if (self->all.cycles > 0)
		return self->all.seconds / self->all.cycles;
	return is_known ? 0 : -1;
}

static void convert_cycles(struct interval *interval, size_t event, struct idmap *carried)
{
	const size_t cpu_count = interval->topology->places.count;
	autofree struct usage *cpus = mem_alloc(cpu_count, sizeof(*cpus));
	struct conversion self = { interval, interval->events.items[event].event, cpu_count,
				   .cpus = cpus };

	interval_symbolize(interval);
	measure(&self, event, carried);
	array_each(cell, &interval->cells) {
		const double rate = cell->event == event ? seconds_per_cycle(&self, cell->cpu) : -1;

		if (rate >= 0)
			cell->cpu_seconds = (float)(rate * (double)cell->weight);
	}
}

void cpu_time_assign(struct interval *interval, struct idmap *carried)
{
	array_each(cell, &interval->cells) {
		const enum weight_unit unit = interval->events.items[cell->event].event->unit;

		if (unit == WEIGHT_CPU_TIME)
			cell->cpu_seconds = (float)clock_seconds(cell->weight);
	}
	for (size_t i = 0; interval->counts && i < interval->events.count; i++)
		if (interval->events.items[i].event->unit == WEIGHT_CYCLES)
			convert_cycles(interval, i, carried);
}
