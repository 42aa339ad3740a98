/* The built-in metrics whose formulas depend on the machine. */
#include "core/base/text.h"
#include "core/pmu/counts/layout.h"
#include "core/pmu/metrics/metric.h"
#include "tests/unit/made_up_sysfs.h"
#include "tests/unit/unit.h"

#include <math.h>

#define FILES(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define CPU_EVENT DEVICES "cpu/events/"
#define POLL_STATE "sys/devices/system/cpu/cpu0/cpuidle/state0/"

static struct catalog *catalog;
static struct error error;

/* A second in a row of one CPU, unless a test says otherwise. */
static struct aggregate aggregate;
static ARRAY(struct reading) readings;
static struct aggregate_row row;

static void count(const char *name, double value)
{
	const struct reading reading = { value, .counted = true };

	for (size_t i = 0; i < readings.count; i++)
		if (text_equal(aggregate.events.items[i].name, name)) {
			readings.items[i] = reading;
			return;
		}
	array_push(&aggregate.events, (struct aggregate_event){ .name = name });
	array_push(&readings, reading);
}

static void start(enum made_up_cpu cpu, double tsc_frequency, const char *const *files)
{
	catalog = made_up_open(cpu);
	made_up_pmu.tsc_frequency = tsc_frequency;
	catalog = made_up_reopen(catalog, files);
	row = (struct aggregate_row){ .whole_cpus = true };
	count("capacity_time", 1e9);
}

static int close_catalog(UNUSED void **state)
{
	array_free(&aggregate.events);
	array_free(&readings);
	made_up_close(catalog);
	return 0;
}

static const struct metric_definition *definition_of(const char *name)
{
	return metric_table_find(&catalog->metrics, name,
				 &(struct metric_definition){ .origin = METRIC_USER });
}

/* CPUs 0 and 2 are one core, and so are 1 and 3. */
static struct cpu_place places[] = { { .core = 0 }, { .core = 1 }, { .core = 0 }, { .core = 1 } };
static const struct topology topology = { .cpus.words = { 0xf }, .places = { places, 4, 4 } };

/* NAN if it has none. */
static double value_in(const struct aggregate *all, const struct aggregate_row *one,
		       const char *name)
{
	struct metric *metric =
		metric_create(&catalog->metrics, &topology, definition_of(name), &error);

	if (!metric || !metric_resolve(metric, &error))
		fail_msg("%s", error.text);
	const struct reading reading = metric_evaluate(metric, all, one);

	metric_destroy(metric);
	return reading.counted ? reading.value : NAN;
}

static void assert_close(const char *name, double value, double expected)
{
	if (isnan(value) != isnan(expected) || fabs(value - expected) > 1e-6)
		fail_msg("%s is %g, not %g", name, value, expected);
}

static void assert_value(const char *name, double expected)
{
	row.readings = readings.items;
	assert_close(name, value_in(&aggregate, &row, name), expected);
}

/* At 3 GHz under a TSC of 2. Work has an IPC of 2, and the idle loop one of 0.1. */
static void run(double busy, double spinning, const char *actual, const char *reference)
{
	count("busy_time", busy * 1e9);
	count("cycles", (busy + spinning) * 3e9);
	count("instructions", (2 * busy + 0.1 * spinning) * 3e9);
	count(actual, (busy + spinning) * 3e9);
	if (reference)
		count(reference, (busy + spinning) * 2e9);
}

static void assert_reference_sees_the_spinning(const char *actual, const char *reference)
{
	run(0.2, 0.8, actual, reference);
	assert_value("ghz", 3);
	assert_value("ipc", NAN);
	run(0.2, 0, actual, reference);
	assert_value("ghz", 3);
	assert_value("ipc", 2);
	run(0.01, 0.01, actual, reference);
	assert_value("ghz", NAN);
	assert_value("ipc", NAN);
	row.whole_cpus = false;
	run(0.01, 0, actual, reference);
	assert_value("ipc", 2);
}

TEST(aperf_and_mperf_give_the_clock_speed)
{
	start(MADE_UP_SERVER, 2e9,
	      FILES(DEVICES "msr/type 11", DEVICES "msr/format/event config:0-63",
		    DEVICES "msr/events/aperf event=0x01", DEVICES "msr/events/mperf event=0x02"));
	assert_reference_sees_the_spinning("msr/aperf/", "msr/mperf/");
}

TEST(without_them_ref_cycles_does)
{
	start(MADE_UP_SERVER, 2e9, NULL);
	assert_reference_sees_the_spinning("cycles", "ref-cycles");
}

TEST(with_no_reference_a_cpu_that_may_spin_must_be_busy)
{
	const char *const *const causes[] = { FILES(POLL_STATE "name POLL"),
					      FILES("proc/cmdline quiet idle=poll") };

	for (size_t i = 0; i < COUNT_OF(causes); i++) {
		if (i)
			close_catalog(NULL);
		start(MADE_UP_ARM, 0, causes[i]);
		run(0.6, 0.4, "cycles", NULL);
		assert_value("ghz", NAN);
		assert_value("ipc", NAN);
		run(1, 0, "cycles", NULL);
		assert_value("ghz", 3);
		assert_value("ipc", 2);
		row.whole_cpus = false;
		run(0.2, 0, "cycles", NULL);
		assert_value("ghz", 3);
		assert_value("ipc", 2);
	}
}

/* Two CPUs at 3 GHz, one of them 60% busy and one idle. */
static void assert_busier_cpu(bool counts_in_idle, double ghz, double ipc)
{
	struct counts *counts = counts_create(1e9, false);
	const size_t cycles = counts_add_column(counts, "cycles", NULL);
	const size_t instructions = counts_add_column(counts, "instructions", NULL);
	struct aggregate both;

	counts->whole_cpus = true;
	for (int cpu = 0; cpu < 2; cpu++) {
		struct count *cells = counts_cpu_row(counts, cpu);
		const double busy = cpu ? 0 : 0.6e9;

		cells[COLUMN_CAPACITY] = count_exact(1e9);
		cells[COLUMN_BUSY] = count_exact(busy);
		cells[cycles] = count_exact(counts_in_idle ? 3e9 : cpu ? 1e8 : 3 * busy);
		cells[instructions] = count_exact(6 * busy);
	}
	aggregate_init(&both, (const struct counts *[]){ counts }, 1,
		       &(struct aggregate_request){ &topology, .grouping = GROUP_CPU });
	assert_close("ghz", value_in(&both, both.rows.items, "ghz"), ghz);
	assert_close("ipc", value_in(&both, both.rows.items, "ipc"), ipc);
	aggregate_deinit(&both);
	counts_destroy(counts);
}

TEST(a_cpu_that_halts_is_believed_unless_another_counts_while_idle)
{
	start(MADE_UP_ARM, 0, FILES(POLL_STATE "name POLL", POLL_STATE "disable 1"));
	assert_busier_cpu(false, 3, 2);
	assert_busier_cpu(true, NAN, NAN);
}

TEST(cycles_in_user_mode_are_not_divided_by_all_busy_time)
{
	start(MADE_UP_ARM, 0, NULL);
	made_up_pmu.access = ACCESS_USER;
	catalog = made_up_reopen(catalog, NULL);
	run(0.2, 0, "cycles", NULL);
	assert_value("ipc", 2);
	assert_value("ghz", NAN);
	made_up_pmu.tsc_frequency = 2e9;
	catalog = made_up_reopen(catalog, NULL);
	run(0.2, 0, "cycles", "ref-cycles");
	count("busy_time", 0.5e9);
	assert_value("ghz", 3);
}

static void assert_cache(const char *title, const char *words)
{
	const struct metric_definition *rate = definition_of("cache_miss_rate");
	size_t entry_count, described = 0;
	const struct catalog_entry *entries = catalog_entries(catalog, &entry_count);

	assert_string_equal(rate->title, title);
	for (size_t i = 0; i < entry_count; i++)
		described += text_after(entries[i].name, "cache") &&
			     strstr(entries[i].description, words);
	assert_int_equal(described, 3);
}

TEST(cache_misses_say_which_cache)
{
	start(MADE_UP_SERVER, 0, NULL);
	assert_cache("c-miss", "of the CPU's choice");
	catalog = made_up_reopen(catalog, FILES(CPU_EVENT "cache-misses event=0x2e,umask=0x41"));
	assert_cache("c-miss(LLC)", "last-level");
	catalog = made_up_reopen(catalog, FILES(CPU_EVENT "cache-misses event=0x64,umask=0x09"));
	assert_cache("c-miss(L2)", "level 2");
	close_catalog(NULL);
	start(MADE_UP_ARM, 0, NULL);
	assert_cache("c-miss(L1d)", "level 1 data");
}

static void assert_shares(double retiring, double speculation, double frontend, double backend)
{
	assert_value("topdown_retiring", retiring);
	assert_value("topdown_bad_speculation", speculation);
	assert_value("topdown_frontend_bound", frontend);
	assert_value("topdown_backend_bound", backend);
}

TEST(older_cores_work_out_topdown_from_their_width)
{
	start(MADE_UP_SERVER, 0,
	      FILES(CPU_EVENT "topdown-total-slots event=0x3c",
		    CPU_EVENT "topdown-total-slots.scale 4",
		    CPU_EVENT "topdown-slots-issued event=0xe",
		    CPU_EVENT "topdown-slots-retired event=0xc2",
		    CPU_EVENT "topdown-fetch-bubbles event=0x9c"));
	count("topdown-total-slots", 1000); /* readings have their scale from sysfs */
	count("topdown-slots-issued", 460);
	count("topdown-slots-retired", 400);
	count("topdown-fetch-bubbles", 200);
	count("topdown-recovery-bubbles", 40);
	assert_shares(40, 6, 20, 34);
	catalog = made_up_reopen(catalog, FILES(CPU_EVENT "topdown-recovery-bubbles event=0xd",
						CPU_EVENT "topdown-recovery-bubbles.scale 4"));
	row.whole_cpus = false;
	assert_shares(40, 10, 20, 30);

	/* With SMT, both CPUs count the core's cycles. */
	catalog = made_up_reopen(catalog, FILES(DEVICES "cpu/format/any config:21",
						CPU_EVENT "topdown-total-slots event=0x3c,any=1",
						CPU_EVENT "topdown-total-slots.scale 2"));
	row.group.cpus.words[0] = 0x5;
	assert_shares(NAN, NAN, NAN, NAN);
	row.whole_cpus = true;
	assert_shares(40, 10, 20, 30);
	row.group.cpus.words[0] = 0x3;
	assert_shares(NAN, NAN, NAN, NAN);
}

TEST(topdown_says_what_it_lacks)
{
	start(MADE_UP_ARM, 0, NULL);
	struct metric *metric =
		metric_create(&catalog->metrics, NULL, definition_of("topdown_retiring"), &error);

	assert_false(metric_resolve(metric, &error));
	metric_destroy(metric);
	assert_non_null(strstr(error.text, "none of Intel's topdown events"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(aperf_and_mperf_give_the_clock_speed, close_catalog),
		cmocka_unit_test_teardown(without_them_ref_cycles_does, close_catalog),
		cmocka_unit_test_teardown(with_no_reference_a_cpu_that_may_spin_must_be_busy,
					  close_catalog),
		cmocka_unit_test_teardown(
			a_cpu_that_halts_is_believed_unless_another_counts_while_idle,
			close_catalog),
		cmocka_unit_test_teardown(cycles_in_user_mode_are_not_divided_by_all_busy_time,
					  close_catalog),
		cmocka_unit_test_teardown(cache_misses_say_which_cache, close_catalog),
		cmocka_unit_test_teardown(older_cores_work_out_topdown_from_their_width,
					  close_catalog),
		cmocka_unit_test_teardown(topdown_says_what_it_lacks, close_catalog),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
