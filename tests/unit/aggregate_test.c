#include "core/base/clock.h"
#include "core/pmu/counts/aggregate.h"
#include "core/pmu/counts/layout.h"
#include "core/topology/builder.h"
#include "tests/unit/unit.h"

enum {
	CPU_COUNT = 4,
	EVENT = TIME_COLUMN_COUNT, /* the column of the one event */
};

/* Two sockets of two CPUs, and up to two intervals. */
struct fixture {
	struct topology *topology;
	struct counts *parts[2];
	struct aggregate_request request;
	struct aggregate aggregate;
};

static struct fixture make_scene(void)
{
	struct topology_builder builder = {};

	for (int cpu = 0; cpu < CPU_COUNT; cpu++) {
		cpuset_add(&builder.online, cpu);
		topology_builder_set_id(&builder, PLACE_SOCKET, cpu, cpu / 2);
	}

	struct topology *topology = topology_builder_finish(&builder);

	return (struct fixture){ topology, .request = { topology, .pid = -1, .tid = -1 } };
}

static void fixture_deinit(struct fixture *fixture)
{
	aggregate_deinit(&fixture->aggregate);
	counts_destroy(fixture->parts[0]);
	counts_destroy(fixture->parts[1]);
	topology_destroy(fixture->topology);
}

#define FIXTURE CLEANUP(fixture_deinit) struct fixture fixture = make_scene()

static struct counts *one_second(const char *event, bool by_thread)
{
	struct counts *counts = counts_create(SECOND, by_thread);

	counts_add_column(counts, event, NULL);
	for (int cpu = 0; cpu < CPU_COUNT; cpu++)
		counts_cpu_row(counts, cpu)[COLUMN_CAPACITY] = count_exact(SECOND);
	return counts;
}

static void put(struct counts *counts, int cpu, struct count count)
{
	count_add(&counts_cpu_row(counts, cpu)[EVENT], &count);
}

static void put_thread(struct counts *counts, struct counted_thread thread, double busy)
{
	counts_thread_row(counts, &thread)[COLUMN_BUSY] = count_exact(busy);
	counts_thread_row(counts, &thread)[COLUMN_STEAL] = count_exact(0);
}

/* Each row as label=value, with - for not counted and ~ for an estimate. */
static void assert_column(struct fixture *fixture, enum grouping grouping, const char *event,
			  const char *expected)
{
	autofree char *rows = mem_strdup("");

	aggregate_deinit(&fixture->aggregate);
	fixture->request.grouping = grouping;
	aggregate_init(&fixture->aggregate, (const struct counts *const *)fixture->parts, 2,
		       &fixture->request);
	array_each(row, &fixture->aggregate.rows) {
		const struct reading reading = aggregate_reading(&fixture->aggregate, row, event);
		autofree char *value =
			mem_printf("%s%g", reading.estimated ? "~" : "", reading.value);
		autofree char *before = rows;

		rows = mem_printf("%s%s%s=%s", before, *before ? " " : "", row->group.label,
				  reading.counted ? value : "-");
	}
	assert_string_equal(rows, expected);
}

TEST(without_counts_nothing_is_counted)
{
	FIXTURE;

	assert_column(&fixture, GROUP_SOCKET, EVENT_BUSY_TIME, "S0=- S1=-");
	assert_column(&fixture, GROUP_THREAD, EVENT_BUSY_TIME, "");
	assert_null(counts_merge((const struct counts *const *)fixture.parts, 2));
}

TEST(capacity_adds_up_over_cpus_and_duration_does_not)
{
	const struct cpuset some = { { 0x7 } };
	FIXTURE;

	fixture.parts[0] = one_second("faults", false);
	fixture.parts[1] = one_second("faults", false);
	fixture.request.cpus = &some;
	assert_column(&fixture, GROUP_SOCKET, "duration_time", "S0=2e+09 S1=2e+09");
	assert_column(&fixture, GROUP_SOCKET, EVENT_CAPACITY_TIME, "S0=4e+09 S1=2e+09");
	assert_column(&fixture, GROUP_CPU, "faults", "CPU0=- CPU1=- CPU2=-");
}

TEST(each_cpu_and_interval_is_scaled_by_itself)
{
	FIXTURE;

	fixture.parts[0] = one_second("cycles", false);
	fixture.parts[1] = one_second("cycles", false);
	put(fixture.parts[0], 0, count_scaled(100, SECOND, SECOND / 4));
	put(fixture.parts[1], 0, count_scaled(10, SECOND, SECOND));
	put(fixture.parts[0], 1, count_scaled(0, SECOND, SECOND));
	put(fixture.parts[0], 2, count_scaled(0, SECOND, 0));
	put(fixture.parts[0], 3, count_scaled(0, SECOND, 0));
	put(fixture.parts[1], 3, count_scaled(30, SECOND, SECOND));
	assert_column(&fixture, GROUP_CPU, "cycles", "CPU0=~410 CPU1=0 CPU2=- CPU3=~60");
}

TEST(an_uncore_count_is_taken_once_a_socket)
{
	FIXTURE;

	fixture.parts[0] = one_second("joules", false);
	put(fixture.parts[0], 0, count_scaled(20, SECOND, SECOND));
	put(fixture.parts[0], 0, count_scaled(5, SECOND, SECOND));
	put(fixture.parts[0], 2, count_scaled(40, SECOND, SECOND));
	assert_column(&fixture, GROUP_GLOBAL, "joules", "all=65");
	assert_column(&fixture, GROUP_SOCKET, "joules", "S0=25 S1=40");
	assert_column(&fixture, GROUP_CPU, "joules", "CPU0=25 CPU1=- CPU2=40 CPU3=-");
}

TEST(a_count_with_no_cpu_shows_only_in_the_total)
{
	FIXTURE;

	fixture.parts[0] = one_second("faults", false);
	fixture.parts[1] = one_second("faults", false);
	put(fixture.parts[0], 0, count_exact(1));
	put(fixture.parts[1], ANY_CPU, count_exact(7));
	assert_column(&fixture, GROUP_GLOBAL, "faults", "all=8");
	assert_column(&fixture, GROUP_SOCKET, "faults", "S0=- S1=-");
}

TEST(an_event_chosen_midway_keeps_its_rate)
{
	FIXTURE;

	fixture.parts[0] = one_second("faults", false);
	fixture.parts[1] = one_second("cs", false);
	put(fixture.parts[1], 0, count_exact(50));
	assert_column(&fixture, GROUP_GLOBAL, "cs", "all=~100");

	struct counts *merged = counts_merge((const struct counts *const *)fixture.parts, 2);

	counts_destroy(TAKE(fixture.parts[1]));
	counts_destroy(fixture.parts[0]);
	fixture.parts[0] = merged;
	assert_column(&fixture, GROUP_GLOBAL, "cs", "all=~100");
}

TEST(threads_merge_under_their_latest_name_and_can_be_narrowed)
{
	FIXTURE;

	fixture.parts[0] = one_second("faults", true);
	fixture.parts[1] = one_second("faults", true);
	put_thread(fixture.parts[0], (struct counted_thread){ 20, 20, "sh", "/web2" }, 1);
	put_thread(fixture.parts[1], (struct counted_thread){ 20, 20, "cc", NULL }, 2);
	put_thread(fixture.parts[1], (struct counted_thread){ 7, 9, "db", "/web/a" }, 4);
	assert_column(&fixture, GROUP_THREAD, EVENT_BUSY_TIME, "db-9=4 cc-20=3");
	assert_column(&fixture, GROUP_THREAD, EVENT_CAPACITY_TIME, "db-9=2e+09 cc-20=2e+09");
	assert_column(&fixture, GROUP_THREAD, EVENT_STEAL_TIME, "db-9=- cc-20=-");
	fixture.request.cgroup = "/web";
	assert_column(&fixture, GROUP_THREAD, EVENT_BUSY_TIME, "db-9=4");
	fixture.request.cgroup = "/";
	fixture.request.pid = 20;
	assert_column(&fixture, GROUP_THREAD, EVENT_BUSY_TIME, "cc-20=3");
}

TEST(threads_are_measured_against_the_time_they_were_counted)
{
	FIXTURE;

	fixture.parts[0] = one_second("faults", false);
	fixture.parts[1] = one_second("faults", true);
	put_thread(fixture.parts[1], (struct counted_thread){ 7, 7, "db", NULL }, 4);
	assert_column(&fixture, GROUP_THREAD, EVENT_CAPACITY_TIME, "db-7=1e+09");
}

TEST(limiting_threads_keeps_the_sum)
{
	FIXTURE;

	fixture.parts[0] = one_second("faults", true);
	for (int tid = 1; tid <= 100; tid++)
		put_thread(fixture.parts[0], (struct counted_thread){ 1, tid, "t", NULL }, tid);

	const size_t before = counts_bytes(fixture.parts[0]);

	counts_limit_threads(fixture.parts[0], 2);
	assert_true(counts_bytes(fixture.parts[0]) < before / 4);
	assert_column(&fixture, GROUP_THREAD, EVENT_BUSY_TIME, "t-99=99 t-100=100 others=4851");
	assert_column(&fixture, GROUP_GLOBAL, EVENT_CAPACITY_TIME, "all=4e+09");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(without_counts_nothing_is_counted),
		cmocka_unit_test(capacity_adds_up_over_cpus_and_duration_does_not),
		cmocka_unit_test(each_cpu_and_interval_is_scaled_by_itself),
		cmocka_unit_test(an_uncore_count_is_taken_once_a_socket),
		cmocka_unit_test(a_count_with_no_cpu_shows_only_in_the_total),
		cmocka_unit_test(an_event_chosen_midway_keeps_its_rate),
		cmocka_unit_test(threads_merge_under_their_latest_name_and_can_be_narrowed),
		cmocka_unit_test(threads_are_measured_against_the_time_they_were_counted),
		cmocka_unit_test(limiting_threads_keeps_the_sum),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
