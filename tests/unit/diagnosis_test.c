/* When findings come, go and change on the screen. The signals are made up; the rules are real. */
#include "core/base/clock.h"
#include "tests/unit/unit.h"
#include "tests/unit/world.h"
#include "tui/screen/state/diagnosis.h"
#include "tui/screen/state/episodes.h"

struct watcher {
	struct world *world;
	struct history history;
	struct period period;
	struct diagnosis diagnosis;
};

/* What happens in a second: the part of it for which each of two cgroups is throttled. */
struct trouble {
	double api, db;
	bool kill;
};

static void watcher_init(struct watcher *watcher, uint64_t window)
{
	*watcher = (struct watcher){ world_create(), .history.budget = 64 << 20,
				     .period = { &watcher->history, .window = window } };
}

static void watcher_deinit(struct watcher *watcher)
{
	diagnosis_deinit(&watcher->diagnosis);
	period_deinit(&watcher->period);
	history_deinit(&watcher->history);
	world_destroy(watcher->world);
}

static void add_cgroup(struct interval *interval, const char *path, double throttled, bool kill)
{
	struct signal_row row = signal_row_of(SUBJECT_CGROUP, 0);

	row.in_target = true;
	row.seconds = 1;
	row.texts[TEXT_CGROUP] = path;
	row.values[SIGNAL_CPUS] = row.values[SIGNAL_CPU_TIME] = 1 - throttled;
	row.values[SIGNAL_PERIODS] = 10;
	row.values[SIGNAL_THROTTLED_PERIODS] = throttled ? 10 : 0;
	row.values[SIGNAL_THROTTLED_TIME] = throttled;
	row.values[SIGNAL_OOM_KILLS] = kill;
	signal_table_add(&interval->signals, &row);
}

static void follow(struct watcher *watcher)
{
	period_follow(&watcher->period);
	diagnosis_follow(&watcher->diagnosis, &watcher->period);
}

static void pass(struct watcher *watcher, int seconds, struct trouble trouble)
{
	while (seconds--) {
		struct interval *interval = world_seal(watcher->world);
		struct signal_row machine = signal_row_of(SUBJECT_MACHINE, 0);

		machine.seconds = 1;
		machine.values[SIGNAL_CPUS] = 4;
		machine.values[SIGNAL_OOM_KILLS] = trouble.kill;
		signal_table_add(&interval->signals, &machine);
		add_cgroup(interval, "/api", trouble.api, trouble.kill);
		add_cgroup(interval, "/db", trouble.db, false);
		history_add(&watcher->history, interval_hold(interval));
		span_deinit(&watcher->world->span);
		follow(watcher);
	}
}

static const struct trouble calm;

/* "throttled /api, ended throttled /db" */
static void assert_held(const struct watcher *watcher, const char *expected)
{
	static const char *const tenses[] = { "", "window ", "ended " };
	char text[200] = "";

	array_each(held, &watcher->diagnosis.all)
		snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s%s%s %s",
			 *text ? ", " : "", tenses[held->tense],
			 finding_classes[held->finding->kind].name, held->finding->cgroup);
	assert_string_equal(text, expected);
}

static const struct held_finding *worst(const struct watcher *watcher)
{
	return watcher->diagnosis.all.items;
}

TEST(a_cause_shows_within_two_seconds_whatever_the_window)
{
	const uint64_t windows[] = { SECOND, 5 * SECOND, 30 * SECOND, WINDOW_ALL };

	for (size_t i = 0; i < COUNT_OF(windows); i++) {
		CLEANUP(watcher_deinit) struct watcher watcher;

		watcher_init(&watcher, windows[i]);
		pass(&watcher, 100, calm);
		assert_held(&watcher, "");
		pass(&watcher, 2, (struct trouble){ .api = 0.4 });
		assert_held(&watcher, "throttled /api");
	}
}

TEST(one_that_has_ended_says_so_and_then_goes)
{
	CLEANUP(watcher_deinit) struct watcher watcher;

	watcher_init(&watcher, 5 * SECOND);
	pass(&watcher, 10, (struct trouble){ .api = 0.8 });
	pass(&watcher, 8, calm);
	assert_held(&watcher, "ended throttled /api");
	pass(&watcher, 2, (struct trouble){ .db = 0.4 });
	assert_held(&watcher, "throttled /db, ended throttled /api");
	pass(&watcher, 20, calm);
	assert_held(&watcher, "");
}

TEST(a_long_window_keeps_what_is_true_of_it)
{
	CLEANUP(watcher_deinit) struct watcher watcher;

	watcher_init(&watcher, WINDOW_ALL);
	pass(&watcher, 60, (struct trouble){ .api = 0.8 });
	pass(&watcher, 30, calm);
	assert_held(&watcher, "window throttled /api");
	assert_in_range(worst(&watcher)->finding->impact, 53, 65);
	period_step_window(&watcher.period, 1);
	follow(&watcher);
	assert_held(&watcher, "");
}

TEST(a_sentence_changes_every_three_seconds_at_most)
{
	CLEANUP(watcher_deinit) struct watcher watcher;
	double impact = 0;
	int changes = 0;

	watcher_init(&watcher, 5 * SECOND);
	for (int second = 0; second < 12; second++) {
		pass(&watcher, 1, (struct trouble){ .api = 0.4 + 0.04 * second });
		changes += worst(&watcher)->finding->impact != impact;
		impact = worst(&watcher)->finding->impact;
	}
	assert_int_equal(changes, 4);
}

TEST(only_one_that_is_much_worse_takes_the_lead)
{
	CLEANUP(watcher_deinit) struct watcher watcher;

	watcher_init(&watcher, 5 * SECOND);
	pass(&watcher, 5, (struct trouble){ .api = 0.55, .db = 0.5 });
	pass(&watcher, 10, (struct trouble){ .api = 0.5, .db = 0.55 });
	assert_held(&watcher, "throttled /api, throttled /db");
	pass(&watcher, 4, (struct trouble){ .api = 0.5, .db = 0.9 });
	assert_held(&watcher, "throttled /db, throttled /api");
}

TEST(a_kill_stays_for_minutes_with_its_time_though_the_screen_was_frozen)
{
	CLEANUP(watcher_deinit) struct watcher watcher;

	watcher_init(&watcher, 5 * SECOND);
	pass(&watcher, 3, calm);
	period_toggle_freeze(&watcher.period);
	pass(&watcher, 1, (struct trouble){ .kill = true });

	const uint64_t time = span_end(&watcher.history.all);

	pass(&watcher, 20, calm);
	assert_held(&watcher, "");
	period_toggle_freeze(&watcher.period);
	pass(&watcher, 2, (struct trouble){ .db = 0.5 });
	assert_held(&watcher, "oom_kill /api, throttled /db");
	assert_int_equal(worst(&watcher)->seen, time);
	pass(&watcher, 60, (struct trouble){ .db = 0.5 });
	assert_held(&watcher, "throttled /db, ended oom_kill /api");
	pass(&watcher, 540, calm);
	assert_held(&watcher, "");
}

TEST(the_past_has_its_own_findings)
{
	CLEANUP(watcher_deinit) struct watcher watcher;

	watcher_init(&watcher, 5 * SECOND);
	pass(&watcher, 10, (struct trouble){ .api = 0.8 });
	pass(&watcher, 10, calm);
	pass(&watcher, 1, (struct trouble){ .kill = true });
	pass(&watcher, 9, (struct trouble){ .db = 0.8 });
	period_step(&watcher.period, -11);
	follow(&watcher);
	assert_held(&watcher, "");
	period_step(&watcher.period, -10);
	pass(&watcher, 30, (struct trouble){ .db = 0.8 });
	assert_held(&watcher, "throttled /api");
	period_toggle_freeze(&watcher.period);
	follow(&watcher);
	assert_held(&watcher, "oom_kill /api, throttled /db");
}

TEST(a_kill_stays_for_as_long_as_it_is_in_the_window)
{
	CLEANUP(watcher_deinit) struct watcher watcher;

	watcher_init(&watcher, WINDOW_ALL);
	period_toggle_freeze(&watcher.period);
	pass(&watcher, 1, (struct trouble){ .kill = true });
	pass(&watcher, 700, calm);
	period_toggle_freeze(&watcher.period);
	follow(&watcher);
	assert_held(&watcher, "ended oom_kill /api");
}

TEST(the_finding_that_was_sought_shows_first_and_undiluted)
{
	CLEANUP(watcher_deinit) struct watcher watcher;
	struct marks marks = {};

	watcher_init(&watcher, 30 * SECOND);
	pass(&watcher, 1, (struct trouble){ .kill = true });
	pass(&watcher, 40, calm);
	pass(&watcher, 1, (struct trouble){ .api = 0.3 });
	pass(&watcher, 5, calm);
	marks_follow_span(&marks, &watcher.history.all);

	const struct episode last = episode_find(&marks, UINT64_MAX, true);

	assert_int_equal(last.number, 2);
	period_seek_findings(&watcher.period, last.mark->end, last.kinds);
	follow(&watcher);
	assert_held(&watcher, "throttled /api, oom_kill /api");
	assert_in_range(worst(&watcher)->finding->impact, 29, 31);
	period_toggle_freeze(&watcher.period);
	assert_int_equal(watcher.period.span.intervals.count, 30);
	array_free(&marks.all);
}

TEST(zeroing_clears_them)
{
	CLEANUP(watcher_deinit) struct watcher watcher;

	watcher_init(&watcher, 5 * SECOND);
	pass(&watcher, 3, (struct trouble){ .api = 0.8, .kill = true });
	period_zero(&watcher.period, span_end(&watcher.history.all));
	follow(&watcher);
	assert_held(&watcher, "");
	pass(&watcher, 3, calm);
	assert_held(&watcher, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cause_shows_within_two_seconds_whatever_the_window),
		cmocka_unit_test(one_that_has_ended_says_so_and_then_goes),
		cmocka_unit_test(a_long_window_keeps_what_is_true_of_it),
		cmocka_unit_test(a_sentence_changes_every_three_seconds_at_most),
		cmocka_unit_test(only_one_that_is_much_worse_takes_the_lead),
		cmocka_unit_test(
			a_kill_stays_for_minutes_with_its_time_though_the_screen_was_frozen),
		cmocka_unit_test(the_past_has_its_own_findings),
		cmocka_unit_test(a_kill_stays_for_as_long_as_it_is_in_the_window),
		cmocka_unit_test(the_finding_that_was_sought_shows_first_and_undiluted),
		cmocka_unit_test(zeroing_clears_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
