#include "core/base/text.h"
#include "core/pmu/metrics/metric.h"
#include "core/pmu/selection.h"
#include "core/store/columns.h"
#include "tests/unit/made_up_sysfs.h"
#include "tests/unit/unit.h"

#include <math.h>

#define TIME_SHARES "busy user system interrupts iowait steal"
#define ALWAYS_SHOWN TIME_SHARES " context-switches cpu-migrations page-faults"

static struct catalog *catalog;
static struct selection *selection;
static struct error error;

/* Two sockets of two cores of two CPUs. */
static const struct topology *topology(void)
{
	static struct cpu_place places[8];
	static struct topology made = { .places = { places, 8, 8 } };

	for (int cpu = 0; cpu < 8; cpu++) {
		places[cpu] = (struct cpu_place){ .socket = cpu / 4, .core = cpu / 2 % 2 };
		cpuset_add(&made.cpus, cpu);
		cpuset_add(&made.present, cpu);
	}
	cpuset_add(&made.present, 8);
	return &made;
}

static void select_defaults(void)
{
	selection_destroy(selection);
	selection = selection_create(catalog, topology());
}

static void start(enum made_up_cpu cpu)
{
	catalog = made_up_open(cpu);
	select_defaults();
}

static int close_catalog(UNUSED void **state)
{
	selection_destroy(TAKE(selection));
	made_up_close(catalog);
	return 0;
}

static void add(const char *metric)
{
	if (!selection_add_metric(selection, metric, &error))
		fail_msg("%s", error.text);
}

static void assert_refused(const char *metric, const char *message)
{
	assert_false(selection_add_metric(selection, metric, &error));
	if (!strstr(error.text, message))
		fail_msg("'%s' lacks '%s'", error.text, message);
}

static void assert_columns(const char *expected)
{
	char found[500] = "", *end = found;
	size_t count;
	const struct stat_column *columns = selection_columns(selection, &count);

	for (size_t i = 0; i < count; i++)
		end += sprintf(end, " %s", columns[i].name);
	assert_string_equal(found + 1, expected);
}

/* Those that the user named, with '+' before each that follows in a group. */
static void assert_events(const char *expected)
{
	char found[500] = " ", *end = found;
	unsigned group = 0;

	array_each(event, &selection_events(selection)->all) {
		if (!event->optional)
			end += sprintf(end, "%c%s", group && group == event->group ? '+' : ' ',
				       event->name);
		group = event->group;
	}
	assert_string_equal(found + 1, expected);
}

/* Each value that a test asks for must also come from a stored copy of the columns. */
static struct reading evaluate_also_stored(size_t column, const struct aggregate *aggregate,
					   const struct aggregate_row *row)
{
	CLEANUP(message_deinit) struct message before = {};
	CLEANUP(message_deinit) struct message after = {};

	columns_encode(selection, topology(), &before);

	struct selection *stored = columns_decode(
		cursor_over(before.bytes.items, before.bytes.count), topology(), &error);

	assert_non_null(stored);

	const struct reading live = selection_evaluate(selection, column, aggregate, row);
	const struct reading read = selection_evaluate(stored, column, aggregate, row);

	assert_true(live.value == read.value && live.counted == read.counted &&
		    live.estimated == read.estimated);
	selection_destroy(stored);
	columns_encode(selection, topology(), &after);
	assert_int_equal(after.bytes.count, before.bytes.count);
	assert_memory_equal(after.bytes.items, before.bytes.items, before.bytes.count);
	return live;
}

/* A column's value in a row of known counts. */
static struct reading value_on(const char *cpus, const char *name)
{
	struct aggregate_event events[] = {
		{ .name = "duration_time" },
		{ .name = "busy_time" },
		{ .name = "capacity_time" },
		{ .name = "cycles" },
		{ .name = "instructions" },
		{ .name = "faults" },
		{ .name = "cs" },
		{ .name = "power/energy-pkg/" },
	};
	struct reading readings[] = {
		{ 2e9, true, false }, { 1e9, true, false }, { 8e9, true, false },
		{ 3e9, true, false }, { 6e9, true, true },  { 0, true, false },
		{ 0, false, false },  { 90, true, false },
	};
	const struct aggregate aggregate = { .events = { events, COUNT_OF(events), 0 } };
	struct aggregate_row row = { .readings = readings };
	size_t count;
	const struct stat_column *columns = selection_columns(selection, &count);

	assert_true(cpuset_parse(&row.group.cpus, cpus, &error));
	for (size_t i = 0; i < count; i++)
		if (text_equal(columns[i].name, name))
			return evaluate_also_stored(i, &aggregate, &row);
	fail_msg("there is no column %s", name);
	return (struct reading){};
}

static struct reading value_of(const char *name)
{
	return value_on("0-7", name);
}

static void assert_value(const char *name, double expected)
{
	const struct reading reading = value_of(name);

	if (!reading.counted || fabs(reading.value - expected) > 1e-9)
		fail_msg("%s is %g, not %g", name, reading.counted ? reading.value : NAN, expected);
}

/* Whether steal is shown for one CPU that lost that many milliseconds, or NAN, of so many. */
static bool shows_steal(double stolen, double of)
{
	struct aggregate_event events[] = { { .name = "steal_time" }, { .name = "capacity_time" } };
	struct reading readings[] = { { stolen * 1e6, !isnan(stolen), false },
				      { of * 1e6, true, false } };
	struct aggregate_row row = { .readings = readings };
	const struct aggregate aggregate = { .events = { events, 2, 0 }, .rows = { &row, 1, 0 } };
	size_t count, column = 0;

	while (!text_equal(selection_columns(selection, &count)[column].name, "steal"))
		column++;
	return selection_shows(selection, column, &aggregate);
}

TEST(steal_is_shown_from_when_it_first_matters)
{
	start(MADE_UP_NO_PMU);
	assert_false(shows_steal(200, 5000));
	assert_false(shows_steal(20, 100));
	assert_false(selection_has(selection, "steal"));
	assert_true(shows_steal(60, 1000));
	assert_true(shows_steal(0, 1000));
	assert_true(selection_has(selection, "steal"));
	assert_false(shows_steal(NAN, 1000));
}

TEST(steal_is_always_shown_if_it_is_named)
{
	start(MADE_UP_NO_PMU);
	assert_true(selection_add_metric(selection, "steal", &error));
	assert_true(shows_steal(0, 1000) && shows_steal(NAN, 1000));
	assert_columns(ALWAYS_SHOWN);
}

TEST(defaults_are_those_that_work_and_fit)
{
	start(MADE_UP_NO_PMU);
	assert_columns(ALWAYS_SHOWN);
	assert_events("");
	close_catalog(NULL);
	start(MADE_UP_SERVER);
	assert_columns(
		TIME_SHARES
		" ipc ghz context-switches cpu-migrations page-faults "
		"cache_miss_rate branch_miss_rate backend_stalls frontend_stalls package_watts");
	assert_events("");
	made_up_pmu = (struct made_up_pmu){ 6, .access = ACCESS_USER };
	select_defaults();
	assert_columns(TIME_SHARES " ipc context-switches cpu-migrations page-faults "
				   "cache_miss_rate");
	made_up_pmu.access = ACCESS_NONE;
	select_defaults();
	assert_columns(ALWAYS_SHOWN);
}

TEST(evictable_defaults_give_way_to_the_users_hardware_events)
{
	start(MADE_UP_SERVER);
	add("branch_miss_rate");
	assert_true(selection_add_counters(selection, "cycles,faults,cas_count_read", &error));
	assert_true(selection_has(selection, "cache_miss_rate"));
	assert_true(selection_add_counters(selection, "mem-loads", &error));
	assert_false(selection_has(selection, "cache_miss_rate"));
	assert_true(selection_has(selection, "branch_miss_rate") &&
		    selection_has(selection, "ipc"));
}

TEST(built_in_metrics_have_their_units)
{
	start(MADE_UP_SERVER);
	add("instruction_rate");
	assert_value("busy", 12.5);
	assert_value("ipc", 2);
	assert_value("ghz", 3);
	assert_value("package_watts", 45);
	assert_value("instruction_rate", 3e9);
	assert_true(value_of("ipc").estimated && !value_of("ghz").estimated);
	assert_false(value_of("cache_miss_rate").counted);
}

TEST(a_count_of_zero_is_a_value_and_an_uncounted_event_is_not)
{
	start(MADE_UP_NO_PMU);
	add("zero=faults * 2");
	add("quotient=1 / faults");
	add("uncounted=cs * 0");
	assert_value("zero", 0);
	assert_false(value_of("quotient").counted || value_of("uncounted").counted);
}

TEST(what_the_user_names_is_required_and_stays_grouped)
{
	start(MADE_UP_NO_PMU);
	add("IPC");
	assert_true(selection_add_counters(selection, "{cs,page-faults,cycles}", &error));
	assert_events("cs+page-faults+cycles instructions");
	assert_columns(TIME_SHARES " context-switches cpu-migrations ipc cs page-faults cycles");
	selection_remove(selection, "ipc");
	assert_false(selection_has(selection, "ipc"));
	assert_events("cs+page-faults+cycles");
	assert_false(selection_add_counters(selection, "faults/name=cycles/", &error));
	assert_refused("x=faults@name\\=cycles@", "two events are called 'cycles'");
}

TEST(metrics_use_metrics_in_any_order_but_not_themselves)
{
	start(MADE_UP_SERVER);
	assert_true(selection_add_metrics(selection, (const char *[]){ "a=b*b", "b = ipc+1" }, 2,
					  &error));
	assert_value("a", 9);
	assert_refused("c=1+c", "metric 'c': '1+c' at column 3: it refers to itself");
	assert_refused("b=a", "refers to itself by way of b");
	assert_refused("c", "unknown metric 'c'");
	add("d=b");
	assert_value("d", 3);
	add("cycles=1");
	add("ipc");
	assert_value("ipc", 2);
}

TEST(shared_metrics_are_linked_once_and_nesting_is_limited)
{
	start(MADE_UP_NO_PMU);
	add("m1=busy_time");
	for (int i = 2; i <= METRIC_NESTING_LIMIT; i++) {
		autofree char *text = mem_printf("m%d=m%d+m%d", i, i - 1, i - 1);

		add(text);
	}
	assert_value("m32", 0x1p31);
	assert_refused("m33=m32", "metrics nest more than 32 deep");
}

TEST(literals_and_predicates_decide_what_is_opened)
{
	start(MADE_UP_SERVER);
	add("shape=#num_cpus*1000 + #num_cpus_online*100 + #num_cores*10 + #num_packages");
	add("boxes=source_count(cas_count_read) + #has_pmem + #core_wide");
	add("a=faults if #SMT_on else cs");
	add("b=nonesuch / source_count(nonesuch) if has_event(nonesuch) else has_event(cycles)");
	assert_value("shape", 9842);
	assert_value("boxes", 3);
	assert_value("b", 1);
	assert_events("faults");
	assert_refused("c=#smton", "did you mean #smt_on?");
}

TEST(wrong_names_are_explained)
{
	start(MADE_UP_SERVER);
	assert_refused("a=1 + page-faults", "write the event page-faults as page\\-faults");
	assert_refused("a=ref-cycles", "ref\\-cycles");
	assert_refused("a=L1\\-dcache-loads", "L1\\-dcache\\-loads");
	assert_refused("a=cpu/mem-loads/-2", "cpu@mem\\-loads@");
	assert_refused("a=cs + page_faults",
		       "column 6: unknown name 'page_faults'; did you mean page\\-faults?");
	assert_refused("a b=1", "write NAME=EXPR");
	assert_refused("ipx", "did you mean ipc?");
	assert_refused("faults", "use --counters");
	add("a=faults-cs");
}

TEST(a_hybrid_cpu_has_a_vendors_metric_for_each_kind_of_core)
{
	start(MADE_UP_HYBRID);
	assert_true(made_up_vendor_text(
		catalog,
		"[{'MetricName': 'clks', 'MetricExpr': 'cycles:k', 'Unit': 'cpu_core'},"
		" {'MetricName': 'clks', 'MetricExpr': 'cycles', 'Unit': 'cpu_atom'},"
		" {'MetricName': 'share', 'Unit': 'cpu_core', 'MetricGroup': 'Top; Down ',"
		"  'MetricExpr': 'topdown\\\\-retiring / clks / topdown\\\\-be\\\\-bound'},"
		" {'MetricName': 'half', 'MetricExpr': '0.5', 'ScaleUnit': '100%', 'MetricGroup': 'Down'},"
		" {'MetricName': 'whole', 'MetricExpr': 'half * 2'}]",
		&error));
	add("down,whole");
	assert_value("half", 50);
	assert_value("whole", 1);
	assert_events("cpu_core/cycles/k "
		      "cpu_core/slots/+cpu_core/topdown-retiring/+cpu_core/topdown-be-bound/");
	selection_remove(selection, "share");
	add("clks");
	assert_events("cpu_core/cycles/k cpu_atom/cycles/");
	assert_true(selection_has(selection, "cpu_atom/clks") && selection_has(selection, "clks"));
	assert_refused("mine=clks", "say which, as in cpu_atom@clks@");
	add("mine=cpu_core@clks@ + cpu_atom@clks@");
}

TEST(a_group_leaves_out_only_the_metrics_that_cannot_work)
{
	struct notices *notices = notices_create();
	CLEANUP(notice_list_deinit) struct notice_list posted = {};

	start(MADE_UP_NO_PMU);
	catalog->metrics.notices = notices;
	assert_true(made_up_vendor_text(
		catalog,
		"[{'MetricName': 'unknown', 'MetricExpr': 'NO.SUCH', 'MetricGroup': 'Some;None'},"
		" {'MetricName': 'good', 'MetricExpr': 'cs if #SMT_on else NO.SUCH', 'MetricGroup': 'Some'},"
		" {'MetricName': 'closed', 'MetricExpr': 'cycles', 'MetricGroup': 'Some'},"
		" {'MetricName': 'wrong', 'MetricExpr': '1 +', 'MetricGroup': 'Some;None'}]",
		&error));
	assert_refused("None", "metric 'unknown'");
	assert_refused("good,unknown", "metric 'unknown'");
	add("Some");
	assert_columns(ALWAYS_SHOWN " good");
	notices_read(notices, &posted);
	notices_destroy(notices);
	assert_int_equal(posted.all.count, 1);
	assert_non_null(strstr(posted.all.items[0].text, "3 of its 4 metrics"));
	assert_non_null(strstr(posted.all.items[0].text, "unknown, closed, wrong;"));
}

TEST(a_retirement_latency_is_the_vendors_mean_or_nothing)
{
	start(MADE_UP_HYBRID);
	assert_true(made_up_vendor_text(
		catalog,
		"[{'EventName': 'MISS', 'EventCode': '1', 'Unit': 'cpu_atom'},"
		" {'EventName': 'MISS', 'EventCode': '1', 'Unit': 'cpu_core', 'RetirementLatencyMean': 4.5},"
		" {'EventName': 'HIT', 'EventCode': '2', 'RetirementLatencyMean': 2},"
		" {'MetricName': 'known', 'MetricExpr': 'cpu_core@MISS@R * HIT:R'},"
		" {'MetricName': 'narrowed', 'MetricExpr': 'MISS:R', 'Unit': 'cpu_core'},"
		" {'MetricName': 'unknown', 'MetricExpr': 'cpu_atom@MISS@R'}]",
		&error));
	add("known,narrowed");
	assert_value("known", 9);
	assert_value("narrowed", 4.5);
	assert_true(value_of("known").estimated);
	assert_events("");
	assert_refused("unknown", "does not measure retirement latency");
}

TEST(a_vendors_metric_divides_by_the_size_of_its_row)
{
	start(MADE_UP_SERVER);
	assert_true(made_up_vendor_text(
		catalog,
		"[{'MetricName': 'size', 'MetricExpr': '#num_cpus_online*100 + #num_cores*10 + #num_packages'}]",
		&error));
	add("size");
	add("mine=#num_packages");
	assert_true(value_on("4-7", "size").value == 421);
	assert_true(value_on("0", "size").value == 121);
	assert_value("size", 842);
	assert_true(value_on("0", "mine").value == 2);
}

TEST(a_metric_for_another_cpu_does_not_borrow_this_ones_counts)
{
	start(MADE_UP_HYBRID);
	assert_true(made_up_vendor_text(
		catalog,
		"[{'MetricName': 'clks', 'MetricExpr': 'cycles', 'Unit': 'cpu_core'},"
		" {'MetricName': 'clks', 'MetricExpr': 'cycles', 'Unit': 'cpu_lowpower'}]",
		&error));
	add("clks");
	assert_events("cpu_core/cycles/");
	assert_refused("cpu_lowpower/clks", "it is for cpu_lowpower");
	assert_refused("wide=cycles * #slots", "does not give #slots");
	add("narrow=#slots if has_event(nonesuch) else 1");
}

TEST(two_names_for_one_topdown_share_are_in_two_groups)
{
	start(MADE_UP_HYBRID);
	add("both=topdown\\-retiring");
	add("big=cpu_core@topdown\\-retiring@ / cpu_core@topdown\\-be\\-bound@");
	assert_events("cpu_core/slots/+topdown-retiring+cpu_core/topdown-be-bound/ "
		      "slots#2+cpu_core/topdown-retiring/");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(defaults_are_those_that_work_and_fit, close_catalog),
		cmocka_unit_test_teardown(steal_is_shown_from_when_it_first_matters, close_catalog),
		cmocka_unit_test_teardown(steal_is_always_shown_if_it_is_named, close_catalog),
		cmocka_unit_test_teardown(evictable_defaults_give_way_to_the_users_hardware_events,
					  close_catalog),
		cmocka_unit_test_teardown(built_in_metrics_have_their_units, close_catalog),
		cmocka_unit_test_teardown(a_count_of_zero_is_a_value_and_an_uncounted_event_is_not,
					  close_catalog),
		cmocka_unit_test_teardown(what_the_user_names_is_required_and_stays_grouped,
					  close_catalog),
		cmocka_unit_test_teardown(metrics_use_metrics_in_any_order_but_not_themselves,
					  close_catalog),
		cmocka_unit_test_teardown(shared_metrics_are_linked_once_and_nesting_is_limited,
					  close_catalog),
		cmocka_unit_test_teardown(literals_and_predicates_decide_what_is_opened,
					  close_catalog),
		cmocka_unit_test_teardown(wrong_names_are_explained, close_catalog),
		cmocka_unit_test_teardown(a_hybrid_cpu_has_a_vendors_metric_for_each_kind_of_core,
					  close_catalog),
		cmocka_unit_test_teardown(a_group_leaves_out_only_the_metrics_that_cannot_work,
					  close_catalog),
		cmocka_unit_test_teardown(a_retirement_latency_is_the_vendors_mean_or_nothing,
					  close_catalog),
		cmocka_unit_test_teardown(a_vendors_metric_divides_by_the_size_of_its_row,
					  close_catalog),
		cmocka_unit_test_teardown(a_metric_for_another_cpu_does_not_borrow_this_ones_counts,
					  close_catalog),
		cmocka_unit_test_teardown(two_names_for_one_topdown_share_are_in_two_groups,
					  close_catalog),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
