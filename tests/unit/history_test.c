#include "tests/unit/fake_symbolizer.h"
#include "tests/unit/unit.h"
#include "tests/unit/world.h"

enum {
	SAMPLES = 400
};

/* Samples that hardly ever agree, as on a large machine. 70% are in the hot function. */
static void run_second(struct world *world, struct history *history, uint64_t hot, unsigned *seed)
{
	for (int i = 0; i < SAMPLES; i++) {
		const uint64_t function = i % 10 < 7 ? hot : 0x300;

		world->cpu = rand_r(seed) % 4;
		world_sample(world, 10 + rand_r(seed) % 8,
			     0x1000 + function + rand_r(seed) % FUNCTION_SIZE, 1);
	}
	history_add(history, interval_hold(world_seal(world)));
	span_deinit(&world->span);
}

static void run(struct world *world, struct history *history, int seconds, uint64_t hot)
{
	unsigned seed = 1;

	for (int pid = 10; pid < 18; pid++)
		world_map(world, pid, 0x1000, "/app", 1);
	while (seconds--)
		run_second(world, history, hot, &seed);
}

static void assert_hottest(struct world *world, const struct span *span, const char *name)
{
	struct query query = world_query(world, KEY_BIT(KEY_SYMBOL));
	struct function function;
	struct table table;

	query.span = span;
	table_init(&table, &query);
	row_function(&table.rows.items[0], &function);
	assert_string_equal(function.name, name);
	assert_float_equal(table_share(&table, table.rows.items[0].self.weight), 70, 1);
	assert_float_equal(table_cpu_percent(&table, &table.total), SAMPLES / 10.0, 0.01);
	assert_int_equal(table.taken, SAMPLES * (uint64_t)span_seconds(span));
	table_deinit(&table);
}

TEST(ten_minutes_fit_the_budget_and_keep_their_phases)
{
	NEW_WORLD(world);
	struct history history = { .budget = 2 << 20 };
	struct span past;
	size_t bytes = 0;

	run(world, &history, 100, 0x100);
	run(world, &history, 500, 0x200);
	array_each(interval, &history.all.intervals)
		bytes += interval_bytes(*interval);
	assert_in_range(bytes, history.budget / 2, history.budget);
	assert_int_equal(span_seconds(&history.all), 600);

	history_span(&history, 0, 90 * SECOND, 5 * SECOND, &past);
	assert_hottest(world, &past, "alpha");
	span_deinit(&past);
	history_span(&history, 0, UINT64_MAX, 5 * SECOND, &past);
	assert_int_equal(past.intervals.count, 5);
	assert_hottest(world, &past, "beta");
	span_deinit(&past);
	history_deinit(&history);
}

TEST(no_merge_crosses_the_fence)
{
	NEW_WORLD(world);
	struct history history = { .budget = 1 << 20, .fence = 13 * SECOND };
	struct span since;

	run(world, &history, 13, 0x100);
	run(world, &history, 200, 0x200);
	history_span(&history, history.fence, UINT64_MAX, UINT64_MAX, &since);
	assert_int_equal(span_start(&since), history.fence);
	assert_hottest(world, &since, "beta");
	span_deinit(&since);
	history_deinit(&history);
}

TEST(a_summary_is_exact_in_few_intervals)
{
	NEW_WORLD(world);
	struct history history = { .budget = SIZE_MAX };
	struct query query = world_query(world, KEY_BIT(KEY_SYMBOL));

	run(world, &history, 100, 0x100);
	query.span = &history.all;
	assert_rows(&query, "alpha=28000 gamma=12000");
	assert_in_range(history.all.intervals.count, 1, 8);
	history_deinit(&history);
}

TEST(a_summary_past_its_limit_keeps_its_totals)
{
	NEW_WORLD(world);
	struct history history = { .budget = SIZE_MAX, .merge_limit = 64 << 10 };

	run(world, &history, 1, 0x100);
	assert_false(history.is_resampled);
	run(world, &history, 299, 0x100);
	assert_true(history.is_resampled);
	assert_in_range(history.bytes, 1, 4 * history.merge_limit);
	assert_hottest(world, &history.all, "alpha");
	history_deinit(&history);
}

static bool is_loaded(const struct dso *dso)
{
	return fake_frames(dso->symbolizer)->loaded;
}

TEST(a_program_that_has_gone_keeps_only_the_names_that_history_shows)
{
	NEW_WORLD(world);
	struct history history = { .budget = SIZE_MAX };
	struct query query = world_query(world, BY_FUNCTION);
	struct dso_list idle = {};

	world_map(world, 10, 0x1000, "/gone", 1);
	world_map(world, 11, 0x1000, "/asleep", 2);
	world_sample(world, 10, 0x1200, 2);
	world_sample(world, 11, 0x1200, 1);
	world_put(world, (struct record){ RECORD_EXIT, 10, .tid = 10 });
	for (int second = 0; second < 30; second++)
		history_add(&history, interval_hold(world_seal(world)));
	machine_sweep(&world->aggregator.machine, world->time);
	dsos_list_idle(&world->aggregator.machine.dsos, world->time, &idle);
	assert_int_equal(idle.all.count, 1);
	assert_true(is_loaded(idle.all.items[0]));
	requests_unload(&world->requests, &history, idle.all.items, idle.all.count);
	requests_settle(&world->requests, UINT64_MAX);
	assert_false(is_loaded(idle.all.items[0]));
	query.span = &history.all;
	assert_rows(&query, "gone/beta=2 asleep/beta=1");

	/* Merging needs no table either. */
	for (int second = 0; second < 10; second++) {
		world_sample(world, 11, 0x1200, 1);
		history_add(&history, interval_hold(world_seal(world)));
	}
	assert_true(history.all.intervals.items[0]->end > 30 * SECOND);
	assert_rows(&query, "asleep/beta=11 gone/beta=2");
	dso_list_deinit(&idle);
	history_deinit(&history);
}

/* What the session does with a collector message that lists the idle DSOs. */
static void unload_idle(struct world *world, const struct history *history)
{
	CLEANUP(dso_list_deinit) struct dso_list idle = {};

	dsos_list_idle(&world->aggregator.machine.dsos, world->time, &idle);
	requests_unload(&world->requests, history, idle.all.items, idle.all.count);
	requests_settle(&world->requests, UINT64_MAX);
}

static struct dso *run_once_and_idle(struct world *world, struct history *history)
{
	world_map(world, 10, 0x1000, "/gone", 1);
	world_sample(world, 10, 0x1200, 2);
	world_put(world, (struct record){ RECORD_EXIT, 10, .tid = 10 });
	for (int second = 0; second < 30; second++)
		history_add(history, interval_hold(world_seal(world)));
	machine_sweep(&world->aggregator.machine, world->time);
	return interval_dso(world->span.intervals.items[0], 0);
}

TEST(a_program_that_runs_again_before_its_unload_is_sent_is_named)
{
	NEW_WORLD(world);
	CLEANUP(history_deinit) struct history history = { .budget = SIZE_MAX };
	struct dso *dso = run_once_and_idle(world, &history);
	struct query query = world_query(world, BY_FUNCTION);

	world_map(world, 11, 0x1000, "/gone", 1);
	world_sample(world, 11, 0x1300, 1);

	struct interval *next = world_seal(world);

	/* The main thread is one message behind. */
	requests_unload(&world->requests, &history, &dso, 1);
	history_add(&history, interval_hold(next));
	requests_reload(&world->requests, next);
	requests_settle(&world->requests, UINT64_MAX);
	query.span = &history.all;
	assert_rows(&query, "gone/beta=2 gone/gamma=1");
}

TEST(tables_that_a_search_loads_again_go_once_it_has_ended)
{
	NEW_WORLD(world);
	CLEANUP(history_deinit) struct history history = { .budget = SIZE_MAX };
	const struct dso *dso = run_once_and_idle(world, &history);
	struct name_match match;

	unload_idle(world, &history);
	assert_false(is_loaded(dso));
	for (int refresh = 0; refresh < 2; refresh++) {
		requests_find_name(&world->requests, &history.all, "alpha", &match, 1);
		requests_settle(&world->requests, UINT64_MAX);
		unload_idle(world, &history);
		assert_true(is_loaded(dso));
	}
	unload_idle(world, &history);
	assert_false(is_loaded(dso));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ten_minutes_fit_the_budget_and_keep_their_phases),
		cmocka_unit_test(no_merge_crosses_the_fence),
		cmocka_unit_test(a_summary_is_exact_in_few_intervals),
		cmocka_unit_test(a_summary_past_its_limit_keeps_its_totals),
		cmocka_unit_test(a_program_that_has_gone_keeps_only_the_names_that_history_shows),
		cmocka_unit_test(a_program_that_runs_again_before_its_unload_is_sent_is_named),
		cmocka_unit_test(tables_that_a_search_loads_again_go_once_it_has_ended),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
