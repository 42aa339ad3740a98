#include "core/base/text.h"
#include "core/query/baseline.h"
#include "core/query/labels.h"
#include "tests/unit/fake_symbolizer.h"
#include "tests/unit/unit.h"
#include "tests/unit/world.h"

static void run_two_programs(struct world *world)
{
	world_exec(world, 10, "web");
	world_map(world, 10, 0x1000, "/bin/web", 1);
	world_exec(world, 20, "db");
	world_map(world, 20, 0x1000, "/bin/db", 2);
	world_sample(world, 10, 0x1110, 300);
	world_sample(world, 10, 0x1120, 100);
	world->cpu = 3;
	world_sample(world, 20, 0x1200, 250);
	world_sample(world, 20, KERNEL_BASE + 0x300, 100);
	world_sample(world, 0, KERNEL_BASE + KERNEL_IDLE, 1000);
	world_sample(world, 0, KERNEL_BASE + KERNEL_WORK, 50);
	world_seal(world);
}

TEST(idle_time_is_no_symbol_but_interrupt_work_is)
{
	NEW_WORLD(world);
	const struct query query = world_query(world, BY_FUNCTION);
	struct table table;

	run_two_programs(world);
	assert_rows(&query, "web/alpha=400 db/beta=250 [kernel]/gamma=100 [kernel]/beta=50");
	table_init(&table, &query);
	assert_int_equal(table.taken, 1800);
	assert_float_equal(table_share(&table, table.rows.items[0].self.weight), 50, 0.001);
	assert_float_equal(table_cpu_percent(&table, &table.rows.items[0].self), 40, 0.001);
	table_deinit(&table);
}

TEST(a_derived_table_is_the_one_that_the_samples_give)
{
	NEW_WORLD(world);
	const struct query by_function = world_query(world, KEY_BIT(KEY_SYMBOL));
	struct query by_dso = world_query(world, KEY_BIT(KEY_DSO));
	CLEANUP(table_deinit) struct table functions = {}, derived = {}, summed = {};

	run_two_programs(world);
	by_dso.hottest = true;
	assert_true(query_follows_from_functions(&by_dso));
	table_init(&functions, &by_function);
	table_init(&summed, &by_dso);
	table_derive(&derived, &by_dso, &functions);
	assert_int_equal(derived.rows.count, 3);
	for (size_t i = 0; i < derived.rows.count; i++) {
		const struct row *row = &derived.rows.items[i], *wanted = &summed.rows.items[i];

		assert_int_equal(row->id, wanted->id);
		assert_int_equal(row->self.samples, wanted->self.samples);
		assert_int_equal(row->self.weight, wanted->self.weight);
		assert_int_equal(row->hottest_weight, wanted->hottest_weight);
		assert_float_equal(row->self.cpu_seconds, wanted->self.cpu_seconds, 1e-6);
	}
}

TEST(a_scope_narrows_in_every_way)
{
	NEW_WORLD(world);
	struct query query = world_query(world, BY_FUNCTION);
	struct stringset names = {};
	struct cpuset cpus = {};

	run_two_programs(world);
	cpuset_add(&cpus, 0);
	stringset_add_list(&names, "db,gamma");
	query.scope = &(struct scope){ .cpus = &cpus };
	assert_rows(&query, "web/alpha=400");
	query.scope = &(struct scope){ .one_process = true, .pid = 20, .hide_user = true };
	assert_rows(&query, "[kernel]/gamma=100");
	query.scope = &(struct scope){ .comms = &names, .hide_kernel = true };
	assert_rows(&query, "db/beta=250");
	query.scope = &(struct scope){ .dsos = &names };
	assert_rows(&query, "db/beta=250");
	query.scope = &(struct scope){ .symbols = &names };
	assert_rows(&query, "[kernel]/gamma=100");
	stringset_deinit(&names);
}

TEST(each_socket_has_its_hottest_function)
{
	NEW_WORLD(world);
	struct query query = world_query(world, KEY_BIT(KEY_SOCKET));
	struct function function;
	struct table table;

	run_two_programs(world);
	world_sample(world, 20, 0x1200, 1);
	world_seal(world);
	query.hottest = true;
	assert_rows(&query, "S1=401 S0=400");
	table_init(&table, &query);
	assert_true(row_hottest(&table.rows.items[0], &function));
	assert_string_equal(function.name, "beta");
	table_deinit(&table);
}

TEST(trends_follow_a_row_through_the_intervals)
{
	NEW_WORLD(world);
	const struct query query = world_query(world, BY_FUNCTION);
	struct table table;
	double trend[2];

	run_two_programs(world);
	world_sample(world, 10, 0x1100, 100);
	world_seal(world);
	table_init(&table, &query);
	query_trends(&query, &table.rows.items[0].id, 1, trend);
	assert_float_equal(trend[0] / trend[1], 4, 0.001);
	table_deinit(&table);
}

/* gamma calls beta, which calls itself and then alpha. */
static void run_recursion(struct world *world)
{
	world_exec(world, 10, "app");
	world_kernel_stack(world, 10, 7, (const uint64_t[]){ 0x100, 0x210, 0x220, 0x400, 0 });
	world_kernel_stack(world, 10, 3, (const uint64_t[]){ 0x200, 0x400, 0 });
	world_seal(world);
}

TEST(children_count_recursion_once)
{
	NEW_WORLD(world);
	struct query query = world_query(world, KEY_BIT(KEY_SYMBOL));
	struct function beta;
	struct table table;

	run_recursion(world);
	query.children = true;
	assert_rows(&query, "alpha=7 beta=3 gamma=0");
	table_init(&table, &query);
	assert_float_equal(table_share(&table, table.rows.items[0].children_weight), 70, 0.001);
	assert_float_equal(table_share(&table, table.rows.items[1].children_weight), 100, 0.001);
	assert_float_equal(table_share(&table, table.rows.items[2].children_weight), 100, 0.001);
	row_function(&table.rows.items[1], &beta);
	table_deinit(&table);

	query.relative = &beta;
	query.relation = RELATION_CALLERS;
	assert_rows(&query, "gamma=10 beta=7");
	query.relation = RELATION_CALLEES;
	assert_rows(&query, "alpha=7 beta=7");
}

TEST(a_baseline_follows_a_function_through_an_upgrade)
{
	NEW_WORLD(world);
	struct query query = world_query(world, BY_FUNCTION);
	struct comparison comparison;
	struct table before, now;
	struct span old = {};

	world_map(world, 10, 0x1000, "/lib/libz.so.1.2", 1);
	world_sample(world, 10, 0x1100, 100);
	world_sample(world, 10, 0x1200, 50);
	world_seal(world);
	old = world->span;
	world->span = (struct span){};
	world_map(world, 11, 0x7000, "/lib/libz.so.1.3", 2);
	world_sample(world, 11, 0x7100, 400);
	world_sample(world, 11, 0x7300, 20);
	world_seal(world);

	table_init(&now, &query);
	query.span = &old;
	table_init(&before, &query);
	comparison_init(&comparison, &now, &before);

	const struct change *changes = comparison.changes.items;

	assert_int_equal(comparison.changes.count, 3);
	assert_float_equal(changes[0].now - changes[0].before, 30, 0.001);
	assert_true(!changes[0].is_new && changes[1].is_new && changes[2].vanished);
	assert_float_equal(changes[2].before, 5, 0.001);
	comparison_deinit(&comparison);
	table_deinit(&before);
	table_deinit(&now);
	span_deinit(&old);
}

TEST(a_scope_takes_other_versions_of_its_dso_only_on_request)
{
	NEW_WORLD(world);
	struct query query = world_query(world, BY_FUNCTION);
	struct scope scope = {};

	world_map(world, 10, 0x1000, "/lib/libz.so.1.2", 1);
	world_map(world, 11, 0x1000, "/lib/libz.so.1.3", 2);
	world_map(world, 12, 0x1000, "/lib/libc.so.6", 3);
	for (int pid = 10; pid <= 12; pid++)
		world_sample(world, pid, 0x1100, pid);
	scope_narrow_to_dso(&scope, world_seal(world)->dsos.items[0]);
	query.scope = &scope;
	assert_rows(&query, "libz.so.1.2/alpha=10");
	scope.any_version = true;
	assert_rows(&query, "libz.so.1.3/alpha=11 libz.so.1.2/alpha=10");
}

TEST(namesakes_get_labels_that_tell_them_apart)
{
	NEW_WORLD(world);
	const char *const paths[] = { "/v1/app", "/v2/app", "/bin/db", "/bin/db", "/bin/web" };
	const char *const expected[] = { "app (v1/)", "app (v2/)", "db (inode 3)", "db (inode 4)",
					 "web" };
	struct labels labels;

	for (int i = 0; i < (int)COUNT_OF(paths); i++) {
		world_map(world, 10 + i, 0x1000, paths[i], 1 + i);
		world_sample(world, 10 + i, 0x1100, 1);
	}

	const struct interval *interval = world_seal(world);

	labels_init(&labels, &world->span);
	for (size_t i = 0; i < COUNT_OF(expected); i++)
		assert_string_equal(dso_label(&labels, interval->dsos.items[i]), expected[i]);
	labels_deinit(&labels);
}

static void map_data(struct world *world, int pid, uint64_t start, const char *path, unsigned flags)
{
	world_put(world, (struct record){ RECORD_MMAP, pid, pid,
					  .map = { start,
						   start + 0x4000,
						   0,
						   flags,
						   path,
						   { .inode = path[1] == '/' ? 0 : 7 } } });
}

static void fault(struct world *world, int pid, uint64_t address, unsigned count)
{
	world_put(world,
		  (struct record){ RECORD_SAMPLE, pid, pid,
				   .sample = { &fault_event, 0, count, address, .count = count } });
}

TEST(cache_lines_meet_in_a_file_and_not_in_private_memory)
{
	NEW_WORLD(world);
	struct query query = world_query(world, KEY_BIT(KEY_DCACHELINE));

	map_data(world, 10, 0x10000, "/shared", MAPPING_WRITE | MAPPING_SHARED);
	map_data(world, 11, 0x20000, "/shared", MAPPING_WRITE | MAPPING_SHARED);
	map_data(world, 10, 0x80000, "//anon", MAPPING_WRITE);
	map_data(world, 11, 0x80000, "//anon", MAPPING_WRITE);
	fault(world, 10, 0x10048, 5);
	fault(world, 11, 0x20070, 5);
	fault(world, 10, 0x80000, 3);
	fault(world, 11, 0x80000, 2);
	fault(world, 11, 0x90000, 1);
	world_seal(world);
	query.event = &fault_event;
	assert_rows(
		&query,
		"shared+0x40=10 [anon:10]+0x80000=3 [anon:11]+0x80000=2 [unmapped:11]+0x90000=1");
}

TEST(a_variable_in_bss_is_named)
{
	NEW_WORLD(world);
	struct query query =
		world_query(world, KEY_BIT(KEY_SYMBOL_DADDR) | KEY_BIT(KEY_DCACHELINE));

	map_data(world, 10, 0x10000, "/app", MAPPING_EXEC);
	map_data(world, 10, 0x14000, "//anon", MAPPING_WRITE);
	fault(world, 10, 0x14088, 1);
	world_seal(world);
	query.event = &fault_event;
	assert_rows(&query, "counter/counter+0x80=1");
}

TEST(a_container_shows_by_its_short_id)
{
	autofree char *docker = cgroup_label(
		"/system.slice/docker-0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef.scope");
	autofree char *service = cgroup_label("/system.slice/db.service");

	assert_string_equal(docker, "0123456789ab");
	assert_string_equal(service, "/system.slice/db.service");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(idle_time_is_no_symbol_but_interrupt_work_is),
		cmocka_unit_test(a_derived_table_is_the_one_that_the_samples_give),
		cmocka_unit_test(a_scope_narrows_in_every_way),
		cmocka_unit_test(each_socket_has_its_hottest_function),
		cmocka_unit_test(trends_follow_a_row_through_the_intervals),
		cmocka_unit_test(children_count_recursion_once),
		cmocka_unit_test(a_baseline_follows_a_function_through_an_upgrade),
		cmocka_unit_test(a_scope_takes_other_versions_of_its_dso_only_on_request),
		cmocka_unit_test(namesakes_get_labels_that_tell_them_apart),
		cmocka_unit_test(cache_lines_meet_in_a_file_and_not_in_private_memory),
		cmocka_unit_test(a_variable_in_bss_is_named),
		cmocka_unit_test(a_container_shows_by_its_short_id),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
