/* Moving through a recording by its marks: what is read, what is shown, and where findings begin.
 */
#include "tests/unit/unit.h"
#include "tests/unit/world.h"
#include "tui/screen/state/episodes.h"
#include "tui/screen/state/excerpt.h"
#include "tui/screen/state/time_text.h"

#include <math.h>

#define INTERVAL (10 * SECOND)
#define HOUR (3600 * SECOND)
#define ORIGIN (1000 * SECOND)
#define THROTTLED (1U << FINDING_THROTTLED)
#define GC (1U << FINDING_GC)

enum {
	AN_HOUR = 360, /* of marks */
	A_WEEK = 7 * 24 * AN_HOUR,
	BUSY = 10000, /* cells in an interval of 64 CPUs */
};

struct recording {
	struct marks marks;
	struct history history;
	struct period period;
};

static uint64_t newest(const struct recording *recording)
{
	const struct marks *marks = &recording->marks;

	return marks->all.count ? marks->all.items[marks->all.count - 1].end : ORIGIN;
}

static void add_marks(struct recording *recording, uint64_t gap, size_t count, uint64_t cells,
		      uint32_t findings)
{
	for (uint64_t start = newest(recording) + gap; count--; start += INTERVAL)
		array_push(&recording->marks.all,
			   (struct mark){ start, start + INTERVAL, .cells = cells,
					  .findings = findings });
}

static void recording_init(struct recording *recording, size_t count, uint64_t cells,
			   uint64_t window)
{
	*recording = (struct recording){ .period = { &recording->history, &recording->marks,
						     .is_recording = true, .window = window } };
	add_marks(recording, 0, count, cells, 0);
}

static void recording_deinit(struct recording *recording)
{
	period_deinit(&recording->period);
	array_free(&recording->marks.all);
}

#define NEW_RECORDING(name, ...)                                                                   \
	CLEANUP(recording_deinit) struct recording name; /* NOLINT */                              \
	recording_init(&(name), __VA_ARGS__)

TEST(a_small_recording_is_read_whole_and_a_large_one_from_its_end)
{
	NEW_RECORDING(small, AN_HOUR, 100, WINDOW_ALL);
	NEW_RECORDING(large, A_WEEK, BUSY, 0);
	NEW_RECORDING(hour, AN_HOUR, BUSY, 0);

	assert_int_equal(excerpt_first_window(&small.marks, false), WINDOW_ALL);
	assert_int_equal(excerpt_choose(&small.period).from, 0);
	assert_true(excerpt_choose(&small.period).step < INTERVAL);
	assert_int_equal(excerpt_first_window(&hour.marks, false), 300 * SECOND);
	assert_int_equal(excerpt_first_window(&hour.marks, true), WINDOW_ALL);
	large.period.window = excerpt_first_window(&large.marks, true);
	assert_int_equal(large.period.window, 300 * SECOND);

	const struct excerpt first = excerpt_choose(&large.period);

	assert_in_range(newest(&large) - first.from, 300 * SECOND, 600 * SECOND);
	assert_int_equal(first.to, UINT64_MAX);
}

TEST(what_is_read_follows_the_window_and_serves_for_a_step_each_way)
{
	for (uint64_t window = SECOND; window < 48 * HOUR; window *= 7) {
		NEW_RECORDING(week, A_WEEK, BUSY, window);

		period_seek(&week.period, ORIGIN + 80 * HOUR);

		const struct excerpt excerpt = excerpt_choose(&week.period);

		assert_in_range(excerpt.to - excerpt.from, window, 2 * window + 900 * SECOND);
		assert_in_range((excerpt.to - excerpt.from) / MAX(excerpt.step, INTERVAL), 10, 80);
		period_step(&week.period, -1);
		assert_true(excerpt_suits(&week.period, excerpt));
		period_step(&week.period, 2);
		assert_true(excerpt_suits(&week.period, excerpt));
		period_leap(&week.period, 1);
		period_leap(&week.period, 1);
		assert_false(excerpt_suits(&week.period, excerpt));
		assert_true(excerpt_suits(&week.period, excerpt_choose(&week.period)));
	}
}

TEST(a_shorter_window_is_read_more_finely)
{
	NEW_RECORDING(week, A_WEEK, 100, HOUR);

	const struct excerpt coarse = excerpt_choose(&week.period);

	period_step_window(&week.period, -1);
	assert_false(excerpt_suits(&week.period, coarse));
}

TEST(following_a_recorder_does_not_pile_up)
{
	NEW_RECORDING(folder, 1, BUSY, 300 * SECOND);
	struct excerpt excerpt = {};
	int loads = 0;

	for (int i = 0; i < 6 * AN_HOUR; i++) {
		add_marks(&folder, 0, 1, BUSY, 0);
		if (!excerpt_suits(&folder.period, excerpt)) {
			excerpt = excerpt_choose(&folder.period);
			loads++;
		}
		assert_true(newest(&folder) - MAX(excerpt.from, ORIGIN) < HOUR);
	}
	assert_in_range(loads, 6, 30);
}

TEST(windows_go_from_an_interval_to_what_the_recording_holds)
{
	const uint64_t expected[] = { SECOND,	    30 * SECOND, 60 * SECOND, 300 * SECOND,
				      900 * SECOND, HOUR,	 WINDOW_ALL };

	NEW_RECORDING(night, 5 * (size_t)AN_HOUR, BUSY, WINDOW_ALL);
	for (size_t i = 0; i < COUNT_OF(expected); i++) {
		period_step_window(&night.period, 1);
		assert_int_equal(night.period.window, expected[i]);
	}
}

TEST(steps_cross_a_gap_and_a_seek_stays_in_it)
{
	NEW_RECORDING(folder, AN_HOUR, BUSY, 30 * SECOND);
	const uint64_t stop = newest(&folder);
	struct period *period = &folder.period;

	add_marks(&folder, HOUR, AN_HOUR, BUSY, 0);
	period_seek(period, stop);
	assert_null(period_gap(period));
	period_step(period, 1);
	assert_int_equal(period_target(period), stop + HOUR + INTERVAL);
	for (int step = -1; step <= 1; step += 2) {
		period_seek(period, stop + HOUR / 2);
		assert_ptr_equal(period_gap(period), &folder.marks.all.items[AN_HOUR]);
		period_step(period, step);
		assert_int_equal(period_target(period), step < 0 ? stop : stop + HOUR + INTERVAL);
	}
}

TEST(the_earlier_window_stays_until_history_has_the_next)
{
	NEW_WORLD(world);
	NEW_RECORDING(file, 0, 0, SECOND);
	struct period *period = &file.period;

	for (int i = 0; i < 3; i++) {
		const struct interval *interval = world_seal(world);

		array_push(&file.marks.all, (struct mark){ interval->start, .end = interval->end });
	}

	const struct mark *marks = file.marks.all.items;

	file.history.all = world->span;
	period->held.to = marks[0].end;
	period_seek(period, marks[0].end);
	period_choose_spans(period);
	period_step(period, 1);
	period_choose_spans(period);
	assert_false(period->is_current);
	assert_int_equal(period->end, marks[0].end);
	assert_int_equal(span_end(&period->span), marks[0].end);
	period->held.to = marks[1].end;
	period_choose_spans(period);
	assert_true(period->is_current);
	assert_int_equal(span_start(&period->span), marks[1].start);
}

TEST(a_gap_does_not_dilute_a_trend)
{
	struct interval first = { .start = 0, .end = 10 }, second = { .start = 50, .end = 60 };
	struct interval *both[] = { &first, &second };
	const struct span span = { { both, 2, 2 } };
	double cells[3];

	span_resample(&span, (double[]){ 4, 8 }, cells, COUNT_OF(cells));
	assert_true(cells[0] == 4 && isnan(cells[1]) && cells[2] == 8);
	assert_int_equal(span_gaps(&span), 40);
}

TEST(an_episode_is_where_a_kind_begins_though_it_flickers)
{
	NEW_RECORDING(file, 10, 1, SECOND);
	const struct marks *marks = &file.marks;

	add_marks(&file, 0, 5, 1, THROTTLED);
	add_marks(&file, 0, 2, 1, 0);
	add_marks(&file, 0, 3, 1, THROTTLED);
	add_marks(&file, 0, 1, 1, THROTTLED | GC);
	add_marks(&file, HOUR, 1, 1, THROTTLED | 1U << 31);

	const size_t firsts[] = { 10, 20, 21 };
	const uint32_t kinds[] = { THROTTLED, GC, THROTTLED };
	uint64_t time = 0;

	for (size_t i = 0; i < COUNT_OF(firsts); i++) {
		const struct episode episode = episode_find(marks, time, false);

		assert_ptr_equal(episode.mark, &marks->all.items[firsts[i]]);
		assert_int_equal(episode.kinds, kinds[i]);
		assert_int_equal(episode.number, i + 1);
		assert_int_equal(episode.total, 3);
		time = episode.mark->end;
	}
	assert_null(episode_find(marks, time, false).mark);
	assert_int_equal(episode_find(marks, time, true).kinds, GC);
	assert_int_equal(episode_find(marks, 0, false).end, marks->all.items[20].end);
}

TEST(an_hour_that_repeats_has_its_zone)
{
	const uint64_t change = 1792890000 * SECOND; /* 2026-10-25 01:00 UTC */

	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	tzset();
	assert_string_equal(time_text_of(change - HOUR - SECOND, TIME_SECONDS).text, "01:59:59");
	assert_string_equal(time_text_of(change - HOUR / 2, TIME_MINUTES).text, "02:30 CEST");
	assert_string_equal(time_text_of(change + HOUR / 2, TIME_MINUTES).text, "02:30 CET");
	assert_string_equal(time_text_of(change + HOUR, TIME_MINUTES).text, "03:00");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_small_recording_is_read_whole_and_a_large_one_from_its_end),
		cmocka_unit_test(what_is_read_follows_the_window_and_serves_for_a_step_each_way),
		cmocka_unit_test(a_shorter_window_is_read_more_finely),
		cmocka_unit_test(following_a_recorder_does_not_pile_up),
		cmocka_unit_test(windows_go_from_an_interval_to_what_the_recording_holds),
		cmocka_unit_test(steps_cross_a_gap_and_a_seek_stays_in_it),
		cmocka_unit_test(the_earlier_window_stays_until_history_has_the_next),
		cmocka_unit_test(a_gap_does_not_dilute_a_trend),
		cmocka_unit_test(an_episode_is_where_a_kind_begins_though_it_flickers),
		cmocka_unit_test(an_hour_that_repeats_has_its_zone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
