#include "core/base/text.h"
#include "core/pmu/events/scale.h"
#include "core/pmu/events/scheduling.h"
#include "sources/perf/attr.h"
#include "tests/unit/made_up_sysfs.h"
#include "tests/unit/unit.h"

#include <inttypes.h>

static struct catalog *catalog;
static struct event_list list;
static struct error error;

static int close_catalog(UNUSED void **state)
{
	event_list_deinit(&list);
	made_up_close(catalog);
	return 0;
}

static const struct event *parse(const char *text)
{
	event_list_deinit(&list);
	if (!catalog_parse_events(catalog, text, &list, &error))
		fail_msg("%s", error.text);
	return list.all.items;
}

/* Each part is "type:config", then "/config1" and "@cpus" if it has them. */
static void assert_parts(const char *text, const char *expected)
{
	autofree char *found = NULL;
	size_t size;
	FILE *out = open_memstream(&found, &size);
	const struct event *event = parse(text);

	array_each(part, &event->parts) {
		autofree char *cpus = cpuset_list(&part->cpus);

		fprintf(out, " %" PRIu32 ":%" PRIx64, part->code.type, part->code.config);
		if (part->code.config1)
			fprintf(out, "/%" PRIx64, part->code.config1);
		if (part->bound)
			fprintf(out, "@%s", cpus);
	}
	fclose(out);
	assert_string_equal(found + 1, expected);
}

static void assert_refused(const char *text, const char *message)
{
	event_list_deinit(&list);
	assert_false(catalog_parse_events(catalog, text, &list, &error));
	assert_int_equal(list.all.count, 0);
	if (!strstr(error.text, message))
		fail_msg("'%s' lacks '%s'", error.text, message);
}

static void assert_named(struct event_code code, const char *expected)
{
	autofree char *name = event_code_name(&code, &(struct event_modifiers){});

	assert_string_equal(name, expected);
}

TEST(every_code_that_has_a_name_comes_back_from_it)
{
	static const size_t expected[] = { 10, 12, 0, 32 };

	catalog = made_up_open(MADE_UP_NO_PMU);
	for (uint32_t type = 0; type < COUNT_OF(expected); type++) {
		size_t named = 0;

		for (uint64_t i = 0; i < 16 * 4 * 3; i++) {
			const struct event_code code = { type, .config = i % 16 | i / 16 % 4 << 8 |
									 i / 64 << 16 };
			autofree char *name = event_code_name(&code, NULL);

			if (text_after(name, "type="))
				continue;
			assert_int_equal(parse(name)->parts.items[0].code.type, type);
			assert_int_equal(parse(name)->parts.items[0].code.config, code.config);
			named++;
		}
		assert_int_equal(named, expected[type]);
	}
	assert_named((struct event_code){ .config = 10 }, "type=0/config=0xa");
	assert_named((struct event_code){ .config = 0xa00000001 }, "instructions");
	assert_named((struct event_code){ .type = 3, .config = 0x10200 },
		     "L1-dcache-prefetch-misses");
	assert_named((struct event_code){ .type = 4, .config = 0x1a8 }, "r1a8");
	assert_named(parse("mem:4096:w")->parts.items[0].code, "mem:0x1000/4:w");
}

TEST(aliases_and_rejected_pairs_are_perfs)
{
	catalog = made_up_open(MADE_UP_NO_PMU);
	assert_parts("cpu-cycles", "0:0");
	assert_parts("idle-cycles-backend", "0:8");
	assert_parts("CS", "1:3");
	assert_parts("branch-misses", "0:5");
	assert_parts("branch-miss", "3:10005");
	assert_parts("L2", "3:2");
	assert_parts("l1-d-miss-write", "3:10100");
	assert_parts("Data-TLB-speculative-read-ops", "3:203");
	assert_refused("L1-icache-stores", "no such operation");
	assert_refused("iTLB-prefetch-misses", "no such operation");
	assert_refused("branch-stores", "no such operation");
	assert_refused("LLC-loads-stores", "unknown name");
	assert_refused("r10000000000000000", "unknown name");
	assert_int_equal(parse("user_time")->tool, TOOL_USER_TIME);
}

TEST(modifiers_reach_the_attribute)
{
	struct perf_event_attr attr;
	struct event_modifiers modifiers;
	struct event_code code;

	catalog = made_up_open(MADE_UP_NO_PMU);
	const struct event *event = parse("mem:0x1000/8:rw:uppGID");

	attr_init(&attr, &event->parts.items[0].code, &event->modifiers);
	assert_true(attr.bp_addr == 0x1000 && attr.bp_len == 8 && attr.bp_type == 3);
	assert_true(!attr.exclude_user && attr.exclude_kernel && attr.exclude_hv);
	assert_true(attr.exclude_host && !attr.exclude_guest && attr.exclude_idle && attr.pinned);
	attr_read(&attr, &code, &modifiers);
	autofree char *name = event_code_name(&code, &modifiers);

	assert_string_equal(name, "mem:0x1000/8:rw:uppGI");
	assert_false(parse("cs:GH")->modifiers.exclude_host ||
		     list.all.items->modifiers.exclude_guest);
	assert_false(parse("cs:p")->modifiers.levels_named);
	assert_refused("cs:uu", "bad modifiers 'uu'");
	assert_refused("cs:pppp", "bad modifiers");
	assert_refused("cs:x", "bad modifiers 'x'");
	assert_refused("mem:0x1000:q", "the access is");
	assert_refused("mem:0x1000/9", "the length is");
}

TEST(lists_and_groups)
{
	catalog = made_up_open(MADE_UP_SERVER);
	const struct event *events = parse("cs, {cycles:k,cpu/event=1,umask=2/}:uD,{faults},cs");

	assert_int_equal(list.all.count, 4);
	assert_string_equal(events[1].name, "cycles:kuD");
	assert_string_equal(events[2].name, "cpu/event=1,umask=2/uD");
	assert_true(!events[0].group && events[1].group && events[1].group == events[2].group);
	assert_true(events[3].group && events[3].group != events[1].group);
	assert_true(!events[1].modifiers.exclude_kernel && events[2].modifiers.exclude_kernel);
	assert_true(events[1].modifiers.pinned && !events[2].modifiers.pinned);
	assert_refused("cs,,faults", "column 4");
	assert_refused("{cs,faults", "expected , or }");
	assert_refused("{cs,{faults}}", "a name is missing");
	assert_refused("cs}", "expected a comma");
	assert_refused("cs/name=a/,faults/name=a/", "two events are called 'a'");
}

TEST(terms_fill_the_fields_that_sysfs_describes)
{
	catalog = made_up_open(MADE_UP_SERVER);
	assert_parts("cpu/event=0x7c7,umask=2,edge,cmask=1/", "4:7010402c7");
	assert_parts("cpu/mem-loads/", "4:1cd/3");
	assert_parts("cpu/ldlat=30,MEM-LOADS/pp", "4:1cd/1e");
	assert_parts("cpu/event=mem-loads/", "4:1cd/3");
	assert_parts("mem-loads/ldlat=4/", "4:1cd/4");
	assert_parts("cpu/r1a8/", "4:1a8");
	assert_parts("cpu/LLC-loads/", "3:2");
	assert_parts("cpu/needy,cmask=2/", "4:2000011");
	assert_parts("cycles/cpu=2-3/", "0:0@2-3");
	assert_string_equal(parse("cpu/config=5,name=mine,period=1000/")->name, "mine");
	assert_int_equal(list.all.items->rate.period, 1000);
	assert_refused("cpu/needy/", "needs a value for cmask");
	assert_refused("cpu/umask=0x100/", "the most is 0xff");
	assert_refused("cpu/umask=x/", "needs a number");
	assert_refused("cpu/mem-loads,needy,cmask=1/", "two events");
	assert_refused("cpu/event=1", "closing /");
	assert_refused("cs/period=0/", "above 0");
}

TEST(uncore_boxes_are_parts_of_one_event_on_their_own_cpus)
{
	static const char boxes[] = "20:304@0,4 21:304@0,4 22:304@0,4";

	catalog = made_up_open(MADE_UP_SERVER);
	assert_parts("uncore_imc_1/cas_count_read/", "21:304@0,4");
	assert_parts("imc/event=4,umask=3/", boxes);
	assert_parts("uncore_imc_*/cas_count_read/", boxes);
	assert_parts("cas_count_read", boxes);
	assert_true(list.all.items->parts.items[0].uncore);
	assert_true(list.all.items->scale == 64.0 / (1 << 20));
	assert_string_equal(list.all.items->unit, "MiB");
	assert_refused("clockticks", "uncore_cha/clockticks/ or uncore_imc/clockticks/");
}

TEST(a_hybrid_cpu_counts_on_each_kind_of_core)
{
	catalog = made_up_open(MADE_UP_HYBRID);
	assert_parts("instructions", "0:a00000001@4-7 0:400000001@0-3");
	assert_parts("LLC-load-misses", "3:a00010002@4-7 3:400010002@0-3");
	assert_parts("r1a8", "10:1a8@4-7 4:1a8@0-3");
	assert_parts("cpu/event=0x3c/", "10:3c@4-7 4:3c@0-3");
	assert_parts("cpu_atom/cycles/", "0:a00000000@4-7");
	assert_true(event_code_is_cycles(&list.all.items->parts.items[0].code));
	assert_false(list.all.items->parts.items[0].uncore);
	assert_parts("topdown-retiring", "10:c2@4-7 4:8000@0-3");
	assert_true(event_probe(&catalog->events, list.all.items) != ACCESS_NONE);
	assert_parts("msr/tsc,cpu=cpu_atom/", "11:0@4-7");
	assert_parts("cs", "1:3");
}

TEST(tracepoints_come_from_tracefs)
{
	catalog = made_up_open(MADE_UP_SERVER);
	assert_parts("sched:sched_switch", "2:13c");
	assert_string_equal(parse("*:sched_*:k")[1].name, "sched:sched_wakeup:k");
	assert_true(list.all.count == 2 && list.all.items[1].modifiers.exclude_user);
	assert_refused("sched:sched_swich", "did you mean sched:sched_switch?");
	assert_refused("..:events", "unknown tracepoint");
	made_up_close(catalog);
	catalog = made_up_open(MADE_UP_NO_PMU);
	assert_refused("sched:sched_switch", "mount -t tracefs nodev /sys/kernel/tracing");
	assert_false(error.usage);
}

TEST(a_typo_gets_the_nearest_name)
{
	catalog = made_up_open(MADE_UP_SERVER);
	assert_refused("cs,cycels:u", "event 'cycels:u': unknown name; did you mean cycles?");
	assert_true(error.usage);
	assert_refused("cache_misses", "did you mean cache-misses?");
	assert_refused("L1-dcache-lods", "did you mean L1-dcache-loads?");
	assert_refused("energy_pkg", "did you mean energy-pkg?");
	assert_refused("powr/energy-pkg/", "did you mean power?");
	assert_refused("cpu/umsk=1/", "did you mean umask?");
	assert_refused("zzzzzzzz", "ptop list");
}

TEST(vendor_events_are_encoded_for_their_pmus)
{
	catalog = made_up_open(MADE_UP_SERVER);
	assert_true(made_up_vendor_text(
		catalog,
		"[{'EventName': 'STALLS.ANY', 'EventCode': '0xA3', 'umask': '0x4', 'CounterMask': '4',"
		"  'Invert': '1', 'EdgeDetect': '0', 'MSRIndex': '0x00'},"
		" {'EventName': 'OCR.READ', 'EventCode': '0xB7, 0xBB', 'UMask': '1',"
		"  'MSRIndex': '0x1a6,0x1a7', 'MSRValue': '0x10001'},"
		" {'EventName': 'INST_RETIRED.ANY', 'UMask': '0x1'},"
		" {'EventName': 'wide', 'EventCode': 1991},"
		" {'EventName': ' UNC_M.RD', 'EventCode': '4', 'Unit': 'iMC ', 'ScaleUnit': '64Bytes'},"
		" {'EventName': 'l3', 'EventCode': '4', 'Unit': 'L3PMC'},"
		" {'ArchStdEvent': 'CPU_CYCLES'}]",
		&error));
	assert_parts("stalls.any", "4:48004a3");
	assert_parts("cpu/STALLS.ANY,cmask=1,inv=0/", "4:10004a3");
	assert_parts("OCR.READ:u", "4:1b7/10001");
	assert_parts("inst_retired.any", "4:c0");
	assert_parts("wide", "4:7000000c7");
	assert_parts("UNC_M.RD", "20:4@0,4 21:4@0,4 22:4@0,4");
	assert_true(list.all.items->scale == 64 && text_equal(list.all.items->unit, "Bytes"));
	assert_refused("l3", "needs the amd_l3 PMU");
	assert_refused("stals.any", "did you mean STALLS.ANY?");
}

TEST(a_bad_vendor_file_is_refused_with_the_cause)
{
	static const char *const cases[][2] = {
		{ "[{'EventName': 'a',\n}]", "line 2" },
		{ "[{'EventName': 'a'},\r\n]", "no comma before" },
		{ "// mine\n[]", "no comments" },
		{ " \n", "it is empty" },
		{ "\xff\xfe[", "UTF-16" },
		{ "{'EventName': 'a'}", "expected a list" },
		{ "[{'Name': 'a'}]", "entry 1 has no EventName" },
		{ "[{'EventName': 'a'}]", "event 'a': it has no EventCode" },
		{ "[{'EventName': 'a', 'EventCode': 'A3'}]", "EventCode is 'A3', not a number" },
		{ "[{'EventName': 'a', 'EventCode': -1}]", "not a whole number" },
		{ "[{'MetricName': 'a', 'MetricExpr': '1', 'ScaleUnit': 100}]", "needs quotes" },
		{ "[{'MetricName': 'a'}]", "metric 'a': it has no MetricExpr" },
		{ "[{'EventName': 'a', 'EventCode': '1,5'}]", "EventCode is '1,5'" },
		{ "[{'EventName': 'a', 'EventCode': '0xB7, or so'}]", "not a number" },
		{ "[{'EventName': 'a', 'EventCode': '1', 'CounterMask': '1 000'}]",
		  "CounterMask is" },
		{ "[{'EventName': 'a', 'EventCode': '1', 'Unit': 7}]", "'a': Unit is text" },
		{ "[{'EventName': 'a', 'EventCode': '1', 'ScaleUnit': '6,4B'}]",
		  "event 'a': ScaleUnit is '6,4B'" },
		{ "[{'MetricName': 'a', 'MetricExpr': '1', 'ScaleUnit': '0,001k'}]",
		  "metric 'a': ScaleUnit is '0,001k'" },
		{ "[{'EventName': 'a', 'EventCode': '1', 'RetirementLatencyMean': '4,5'}]",
		  "RetirementLatencyMean must be" },
	};

	catalog = made_up_open(MADE_UP_NO_PMU);
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_false(made_up_vendor_text(catalog, cases[i][0], &error));
		assert_non_null(strstr(error.text, cases[i][1]));
	}
	assert_true(made_up_vendor_text(catalog, "\xef\xbb\xbf{'Power': 'A group'}\r\n", &error));
}

TEST(every_listed_event_parses)
{
	size_t count, works = 0;

	catalog = made_up_open(MADE_UP_HYBRID);
	const struct catalog_entry *entries = catalog_entries(catalog, &count);

	for (size_t i = 0; i < count; i++)
		if (entries[i].kind == CATALOG_EVENT) {
			assert_string_equal(parse(entries[i].name)->name, entries[i].name);
			works += catalog_entry_works(catalog, &entries[i]);
		}
	assert_int_equal(works, 10 + 12 + 3 + 32 + 5 + 1);
}

TEST(memory_events_are_precise_unless_the_user_says_how_precise)
{
	static const char *const spellings[] = {
		"mem-loads",
		"MEM-STORES:u",
		"cpu/mem-loads,ldlat=30/",
		"cpu/mem-stores/",
		"{mem-loads}:u",
		"slow.loads",
		"cpu/event=0xcd,umask=1,ldlat=8/",
	};

	catalog = made_up_open(MADE_UP_SERVER);
	assert_true(made_up_vendor_text(catalog,
					"[{'EventName': 'SLOW.LOADS', 'EventCode': '0xcd',"
					"  'MSRIndex': '0x3F6', 'MSRValue': '0x80'}]",
					&error));
	for (size_t i = 0; i < COUNT_OF(spellings); i++) {
		assert_int_equal(parse(spellings[i])->modifiers.precise, 2);
		assert_true(event_has_data_address(list.all.items));
	}
	assert_string_equal(parse("mem-loads")->name, "mem-loads");
	assert_int_equal(parse("mem-loads:p")->modifiers.precise, 1);
	assert_int_equal(parse("{mem-loads}:ppp")->modifiers.precise, 3);
	assert_int_equal(parse("mem-loads:P")->modifiers.precise, 0);
	assert_false(event_has_data_address(parse("cpu/event=0xcd/")));
	made_up_close(catalog);
	catalog = made_up_open(MADE_UP_NO_PMU);
	assert_refused("mem-loads", "needs Intel's precise sampling");
}

TEST(a_scale_is_a_whole_number_and_then_a_unit)
{
	static const struct {
		const char *text;
		struct scale scale;
	} good[] = {
		{ "100%", { 100, "%" } },
		{ " 1 core clocks", { 1, "core clocks" } },
		{ "6.25E-2MB/s", { 0.0625, "MB/s" } },
		{ "1e3per_1k", { 1000, "per_1k" } },
		{ ".5", { 0.5, NULL } },
		{ "1events", { 1, "events" } },
		{ "1/s", { 1, "/s" } },
	};
	static const char *const bad[] = {
		"0,001k", "1,5", "1.000.000", "1 000B", "1\u00a0000B", "1_000", "2^10",	 "1/1000s",
		"0x10B",  "0%",	 "-1%",	      "%",	"inf",	       "nan",	"1e999",
	};
	struct scale scale;

	for (size_t i = 0; i < COUNT_OF(good); i++) {
		assert_true(scale_parse(good[i].text, &scale));
		assert_true(scale.factor == good[i].scale.factor);
		assert_true(text_equal(scale.unit, good[i].scale.unit));
	}
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		if (scale_parse(bad[i], &scale))
			fail_msg("'%s' reads as %g", bad[i], scale.factor);
}

TEST(the_units_of_a_system_on_a_chip_are_found_by_their_names)
{
	catalog = made_up_open(MADE_UP_ARM);
	assert_true(made_up_vendor_text(
		catalog,
		"[{'Unit': 'core', 'CountersNumFixed': '3', 'CountersNumGeneric': 8},"
		" {'EventName': 'reads', 'ConfigCode': '0x0', 'Unit': 'hisi_sccl,l3c'},"
		" {'EventName': 'rows', 'EventCode': '0x2a', 'Unit': 'imx8_ddr', 'Compat': 'x'},"
		" {'EventName': 'mesh', 'EventidCode': '0x3', 'NodeType': '0x5', 'Unit': 'arm_cmn'},"
		" {'EventName': 'home', 'ConfigCode': '0x1', 'Unit': 'hisi_sccl,hha'}]",
		&error));
	assert_parts("reads", "20:0@0,4 21:0@0,4");
	assert_parts("rows", "23:2a@0,4");
	assert_parts("mesh", "24:30005@0,4");
	assert_refused("home", "needs the hisi_sccl,hha PMU");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(every_code_that_has_a_name_comes_back_from_it,
					  close_catalog),
		cmocka_unit_test_teardown(aliases_and_rejected_pairs_are_perfs, close_catalog),
		cmocka_unit_test_teardown(modifiers_reach_the_attribute, close_catalog),
		cmocka_unit_test_teardown(lists_and_groups, close_catalog),
		cmocka_unit_test_teardown(terms_fill_the_fields_that_sysfs_describes,
					  close_catalog),
		cmocka_unit_test_teardown(uncore_boxes_are_parts_of_one_event_on_their_own_cpus,
					  close_catalog),
		cmocka_unit_test_teardown(a_hybrid_cpu_counts_on_each_kind_of_core, close_catalog),
		cmocka_unit_test_teardown(tracepoints_come_from_tracefs, close_catalog),
		cmocka_unit_test_teardown(a_typo_gets_the_nearest_name, close_catalog),
		cmocka_unit_test_teardown(vendor_events_are_encoded_for_their_pmus, close_catalog),
		cmocka_unit_test_teardown(a_bad_vendor_file_is_refused_with_the_cause,
					  close_catalog),
		cmocka_unit_test_teardown(every_listed_event_parses, close_catalog),
		cmocka_unit_test_teardown(
			memory_events_are_precise_unless_the_user_says_how_precise, close_catalog),
		cmocka_unit_test(a_scale_is_a_whole_number_and_then_a_unit),
		cmocka_unit_test_teardown(the_units_of_a_system_on_a_chip_are_found_by_their_names,
					  close_catalog),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
