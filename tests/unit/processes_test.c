#include "core/query/row_signals.h"
#include "tests/unit/unit.h"
#include "tests/unit/world.h"

#include <math.h>

static void put_process(struct world *world, int pid, const char *comm, const char *cmdline,
			uint64_t birth, double memory)
{
	struct signal_row row = signal_row_of(SUBJECT_PROCESS, pid);

	row.birth = birth;
	row.texts[TEXT_COMM] = comm;
	row.texts[TEXT_CMDLINE] = cmdline;
	row.values[SIGNAL_MEMORY] = memory;
	signal_table_add(&world->signals, &row);
}

TEST(samples_keep_the_command_line_of_their_time_when_intervals_merge)
{
	NEW_WORLD(world);
	const struct query query = world_query(world, KEY_BIT(KEY_CMDLINE));
	const char *expected = "db: UPDATE=8 db: idle=4 gone=2 sh=1";

	world_exec(world, 10, "sh");
	world_sample(world, 10, 0x1000, 1);
	world_exec(world, 10, "db");
	world_sample(world, 10, 0x1000, 8);
	put_process(world, 10, "db", "db: UPDATE", 1, 100);
	world_seal(world);
	world_sample(world, 10, 0x1000, 4);
	world_exec(world, 11, "gone");
	world_sample(world, 11, 0x1000, 2);
	put_process(world, 10, "db", "db: idle", 1, 100);
	world_seal(world);
	assert_rows(&query, expected);

	struct interval *merged = interval_merge(world->span.intervals.items[0],
						 world->span.intervals.items[1], SIZE_MAX);

	span_deinit(&world->span);
	array_push(&world->span.intervals, merged);
	assert_rows(&query, expected);
}

static double memory_of_top_row(struct world *world)
{
	struct query query = world_query(world, KEY_BIT(KEY_PID));
	CLEANUP(table_deinit) struct table table;

	query.signals = true;
	table_init(&table, &query);
	return signal_value(row_process_signals(&table, table.rows.items), SIGNAL_MEMORY);
}

TEST(a_row_has_the_latest_memory_of_its_own_process)
{
	NEW_WORLD(world);

	world_exec(world, 10, "db");
	world_sample(world, 10, 0x1000, 1);
	put_process(world, 10, "db", NULL, 1, 100);
	world_seal(world);
	put_process(world, 10, "db", NULL, 1, 200);
	world_seal(world);
	assert_float_equal(memory_of_top_row(world), 200, 0);
	put_process(world, 10, "db", NULL, 2, 900);
	world_seal(world);
	assert_float_equal(memory_of_top_row(world), 100, 0);
}

static void start(struct world *world, int pid, const char *name, unsigned samples)
{
	world_fork(world, 1, pid, pid);
	world_sample(world, pid, 0x1000, 1);
	world_exec(world, pid, name);
	world_sample(world, pid, 0x1000, samples - 1);
}

static void end_second(struct world *world, struct history *history, int exiting)
{
	if (exiting)
		world_put(world, (struct record){ RECORD_EXIT, exiting, .tid = exiting });
	history_add(history, interval_hold(world_seal(world)));
}

TEST(short_lived_processes_of_one_name_share_a_row_over_their_whole_lives)
{
	NEW_WORLD(world);
	struct history history = { .budget = 1 << 20 };
	struct query query = world_query(world, KEY_BIT(KEY_PROCESS));

	world_exec(world, 1, "make");
	start(world, 10, "cc1", 20);
	start(world, 11, "cc1", 10);
	start(world, 12, "cc1", 25);
	start(world, 13, "as", 2);
	end_second(world, &history, 13);
	end_second(world, &history, 10);
	world_sample(world, 11, 0x1000, 1);
	end_second(world, &history, 11);
	for (int i = 0; i < 3; i++)
		end_second(world, &history, 0);
	end_second(world, &history, 12);
	assert_rows(&query, "11=31 12=25 13=2");
	query.keys = KEY_BIT(KEY_PID);
	query.scope = &(struct scope){ .short_lived = short_lived_id("cc1") };
	assert_rows(&query, "10=20 11=11");
	history_deinit(&history);
}

static double quota_of(const struct signal_table *table, const char *path)
{
	return signal_value(cgroup_limiter(table, path, SIGNAL_CPUS), SIGNAL_CPUS);
}

TEST(a_cgroup_has_the_lowest_limit_above_it)
{
	static const struct {
		const char *path;
		double quota;
	} cgroups[] = {
		{ "/", INFINITY }, { "/a", 2 }, { "/a/b", 4 }, { "/a/c", 1 }, { "/ab", INFINITY }
	};
	CLEANUP(signal_table_deinit) struct signal_table table = {};

	for (size_t i = 0; i < COUNT_OF(cgroups); i++) {
		struct signal_row row = signal_row_of(SUBJECT_CGROUP, 0);

		row.texts[TEXT_CGROUP] = cgroups[i].path;
		row.values[SIGNAL_CPUS] = cgroups[i].quota;
		signal_table_add(&table, &row);
	}
	assert_true(quota_of(&table, "/a/b") == 2 && quota_of(&table, "/a/c") == 1);
	assert_true(quota_of(&table, "/a/unread") == 2);
	assert_true(isinf(quota_of(&table, "/ab")) && isinf(quota_of(&table, "/")));
	assert_true(isnan(quota_of(&table, "/unread")) && isnan(quota_of(&table, NULL)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(samples_keep_the_command_line_of_their_time_when_intervals_merge),
		cmocka_unit_test(a_row_has_the_latest_memory_of_its_own_process),
		cmocka_unit_test(
			short_lived_processes_of_one_name_share_a_row_over_their_whole_lives),
		cmocka_unit_test(a_cgroup_has_the_lowest_limit_above_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
