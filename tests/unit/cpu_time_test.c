#include "core/base/clock.h"
#include "core/pmu/counts/layout.h"
#include "sources/procfs/system.h"
#include "tests/unit/unit.h"
#include "tests/unit/world.h"

#include <math.h>

enum {
	PID = 10,
	ALPHA = 0x1100,
	BETA = 0x1200,
	PERIOD = 1000000,
};

#define ALL_MODES_BUT(mode) ((MODE_BIT(MODE_USER) | MODE_BIT(MODE_KERNEL) | GUEST_MODES) & ~(mode))

static const struct sampled_event cycles = { "cycles", WEIGHT_CYCLES, .presume_idle = true };

/* In milliseconds. A negative one was not measured. */
struct times {
	double busy, user, system, guest;
};

static void spend(struct world *world, int cpu, struct times times)
{
	const double values[] = { times.busy, times.user, times.system, times.guest };

	world->counts = world->counts ?: counts_create(SECOND, false);

	struct count *row = counts_cpu_row(world->counts, cpu);

	if (cpu != ANY_CPU)
		row[COLUMN_CAPACITY] = count_exact(SECOND);
	for (size_t i = 0; i < COUNT_OF(values); i++)
		if (values[i] >= 0)
			row[COLUMN_BUSY + i] = count_exact(values[i] * MILLISECOND);
}

static void busy(struct world *world, int cpu, double milliseconds)
{
	spend(world, cpu, (struct times){ milliseconds, .user = milliseconds });
}

static void sample(struct world *world, const struct sampled_event *event, int cpu, uint64_t ip,
		   unsigned count)
{
	const bool is_idle = ip == KERNEL_BASE + KERNEL_IDLE;

	world->cpu = cpu;
	while (count--)
		world_put(world, (struct record){
					 RECORD_SAMPLE, is_idle ? 0 : PID, is_idle ? 0 : PID,
					 .sample = { event, ip, PERIOD, .count = 1,
						     .mode = is_idle ? MODE_KERNEL : MODE_USER } });
}

/* Of the last interval's cells on that CPU, or on any. NAN if unknown. */
static double milliseconds_on(const struct world *world, int cpu)
{
	const struct interval *interval =
		world->span.intervals.items[world->span.intervals.count - 1];
	double seconds = 0;

	array_each(cell, &interval->cells)
		if (cpu == ANY_CPU || cell->cpu == cpu)
			seconds += cell->cpu_seconds < 0 ? NAN : cell->cpu_seconds;
	return round(seconds * 1000);
}

TEST(each_cpu_has_its_own_speed)
{
	NEW_WORLD(world);

	busy(world, 0, 900);
	busy(world, 1, 300);
	sample(world, &cycles, 0, ALPHA, 20);
	sample(world, &cycles, 1, BETA, 20);
	world_seal(world);
	assert_true(milliseconds_on(world, 0) == 900 && milliseconds_on(world, 1) == 300);
}

TEST(cpus_with_few_samples_or_none_are_pooled)
{
	NEW_WORLD(world);

	busy(world, 0, 900);
	for (int cpu = 1; cpu < 4; cpu++)
		busy(world, cpu, 4);
	sample(world, &cycles, 0, ALPHA, 20);
	sample(world, &cycles, 2, BETA, 1);
	world_seal(world);
	assert_true(milliseconds_on(world, 0) == 900 && milliseconds_on(world, 2) == 12);
}

static double after_silence(double milliseconds)
{
	NEW_WORLD(world);

	for (int i = 0; i < 3; i++) {
		busy(world, 0, milliseconds);
		builder_event(&world->aggregator.builder, &cycles);
		world_seal(world);
	}
	busy(world, 0, 1);
	sample(world, &cycles, 0, ALPHA, 1);
	world_seal(world);
	return milliseconds_on(world, 0);
}

TEST(time_with_no_sample_goes_to_the_next_up_to_a_limit)
{
	assert_true(after_silence(3) == 10);
	assert_true(after_silence(1000) == 101);
}

TEST(kinds_of_core_are_pooled_apart)
{
	const struct cpuset kinds[] = { { { 0x3 } }, { { 0xc } } };
	const struct sampled_event hybrid = { "cycles", WEIGHT_CYCLES, .pmu_cpus = kinds,
					      .pmu_count = 2 };
	NEW_WORLD(world);

	for (int cpu = 0; cpu < 4; cpu++)
		busy(world, cpu, cpu < 2 ? 2 : 5);
	sample(world, &hybrid, 0, ALPHA, 1);
	sample(world, &hybrid, 2, BETA, 1);
	world_seal(world);
	assert_true(milliseconds_on(world, 0) == 4 && milliseconds_on(world, 2) == 10);
}

static double share_of_total(const struct sampled_event *event)
{
	NEW_WORLD(world);

	for (int cpu = 0; cpu < 4; cpu++)
		spend(world, cpu, (struct times){ -1, -1, -1, -1 });
	busy(world, ANY_CPU, 400);
	sample(world, event, 1, ALPHA, 30);
	sample(world, event, 0, BETA, 10);
	world_seal(world);
	return milliseconds_on(world, 1);
}

TEST(a_total_is_shared_only_by_an_event_of_every_cpu)
{
	assert_true(share_of_total(&cycles) == 300);
	assert_true(isnan(share_of_total(&(struct sampled_event){
		"cpu_core/cycles/", WEIGHT_CYCLES, .pmu_cpus = &(struct cpuset){ { 0x3 } },
		.pmu_count = 1 })));
}

static double without(unsigned modes, double guest)
{
	const struct sampled_event event = { "cycles:x", WEIGHT_CYCLES, .excluded_modes = modes };
	NEW_WORLD(world);

	spend(world, 0, (struct times){ 1000, 900, 100, guest });
	sample(world, &event, 0, ALPHA, 20);
	world_seal(world);
	return milliseconds_on(world, 0);
}

TEST(only_the_time_of_the_counted_modes_is_shared)
{
	const unsigned kernels = MODE_BIT(MODE_KERNEL) | MODE_BIT(MODE_GUEST_KERNEL);

	assert_true(without(0, 700) == 1000);
	assert_true(without(GUEST_MODES, 700) == 300);
	assert_true(without(ALL_MODES_BUT(GUEST_MODES), 700) == 700);
	assert_true(without(ALL_MODES_BUT(MODE_BIT(MODE_USER)), 700) == 200);
	assert_true(without(ALL_MODES_BUT(kernels), 0) == 100);
	assert_true(without(kernels, 0) == 900);
	assert_true(isnan(without(kernels, 700)));
	assert_true(isnan(without(GUEST_MODES, -1)));
}

TEST(an_idle_cpus_samples_have_a_time_and_take_none)
{
	NEW_WORLD(world);

	busy(world, 0, 400);
	busy(world, 1, 0);
	sample(world, &cycles, 0, ALPHA, 20);
	sample(world, &cycles, 1, KERNEL_BASE + KERNEL_IDLE, 2);
	world_seal(world);
	assert_true(milliseconds_on(world, 0) == 400 && milliseconds_on(world, 1) == 40);
}

TEST(guest_time_comes_from_proc_stat)
{
	struct cpu_accounts accounts = {};
	struct count row[TIME_COLUMN_COUNT] = {};
	struct cpu_clock clock;

	cpu_accounts_parse(&accounts, "cpu0 70 10 20 0 0 0 0 0 50 10\n");
	cpu_clock_start(&clock, &(struct cpu_account){}, 0);
	cpu_clock_advance(&clock, &accounts.all.items[0].account, SECOND);
	cpu_clock_fill_row(&clock, row);
	array_free(&accounts.all);
	assert_true(row[COLUMN_USER].value == 800 * MILLISECOND);
	assert_true(row[COLUMN_GUEST].value == 600 * MILLISECOND);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_cpu_has_its_own_speed),
		cmocka_unit_test(cpus_with_few_samples_or_none_are_pooled),
		cmocka_unit_test(time_with_no_sample_goes_to_the_next_up_to_a_limit),
		cmocka_unit_test(kinds_of_core_are_pooled_apart),
		cmocka_unit_test(a_total_is_shared_only_by_an_event_of_every_cpu),
		cmocka_unit_test(only_the_time_of_the_counted_modes_is_shared),
		cmocka_unit_test(an_idle_cpus_samples_have_a_time_and_take_none),
		cmocka_unit_test(guest_time_comes_from_proc_stat),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
