#include "core/model/growth.h"
#include "tests/unit/unit.h"

#include <math.h>

#define MB (1024.0 * 1024)

static unsigned seed;

static double uniform(void)
{
	return rand_r(&seed) / (double)RAND_MAX;
}

/* In seconds; NAN if growth was never seen. */
struct outcome {
	double first, last;
	double rate; /* in MB a second, when it was last seen */
	unsigned beginnings;
};

/* The curve gives megabytes, and has one parameter. */
static struct outcome follow(double (*curve)(double time, double parameter), double parameter,
			     double seconds, double pause)
{
	struct outcome outcome = { NAN, .last = NAN };
	struct growth growth = {};

	for (unsigned i = 0; i * pause < seconds; i++) {
		const double time = i * pause + 0.02 * uniform();
		const bool before = growth.rate > 0;

		growth_feed(&growth, 5000 + time, (100 + curve(time, parameter)) * MB);
		if (growth.rate <= 0)
			continue;
		outcome.first = fmin(outcome.first, time);
		outcome.last = time;
		outcome.rate = growth.rate / MB;
		outcome.beginnings += !before;
		assert_true(growth.seconds >= 10 && growth.seconds <= time + 0.1);
	}
	return outcome;
}

static void expect_none(double (*curve)(double time, double parameter), double parameter)
{
	const double first = follow(curve, parameter, 3600, 1).first;

	if (!isnan(first))
		fail_msg("with %g, growth at %.0f s", parameter, first);
}

static void expect_leak(struct outcome outcome, double rate, double within, double until)
{
	if (!(outcome.first <= within && outcome.last > until - 6 && outcome.beginnings == 1 &&
	      fabs(outcome.rate / rate - 1) < 0.3))
		fail_msg("%g MB/s: %g from %.0f to %.0f s, begun %u times", rate, outcome.rate,
			 outcome.first, outcome.last, outcome.beginnings);
}

static double leak(double time, double rate)
{
	return rate * time;
}

TEST(a_fast_leak_is_found_in_twelve_seconds_and_slower_ones_later)
{
	expect_leak(follow(leak, 1, 2000, 1), 1, 12, 2000);
	expect_leak(follow(leak, 200, 2000, 1), 200, 12, 2000);
	expect_leak(follow(leak, 1, 2000, 0.1), 1, 12, 2000);
	expect_leak(follow(leak, 1, 2000, 5), 1, 30, 2000);
	expect_leak(follow(leak, 0.4, 2000, 1), 0.4, 36, 2000);
	expect_leak(follow(leak, 0.05, 2000, 1), 0.05, 900, 2000);
	expect_none(leak, 0.01);
	expect_none(leak, 0);
	expect_none(leak, -0.02);
}

static double steps(double time, double period)
{
	return 2 * period * floor(time / period);
}

TEST(a_leak_in_steps_is_found)
{
	expect_leak(follow(steps, 0.7, 2000, 1), 2, 16, 2000);
	expect_leak(follow(steps, 3, 2000, 1), 2, 40, 2000);
	expect_leak(follow(steps, 5, 2000, 1), 2, 50, 2000);
	expect_leak(follow(steps, 10, 2000, 1), 2, 130, 2000);
	expect_leak(follow(steps, 60, 2000, 1), 2, 1000, 2000);
}

static double churn(UNUSED double time, double size)
{
	return size * uniform();
}

static double leak_beside_churn(double time, double rate)
{
	return rate * time + churn(time, 64);
}

TEST(a_buffer_that_comes_and_goes_neither_hides_a_leak_nor_makes_one)
{
	for (seed = 0; seed < 50;) {
		const unsigned next = seed + 1;

		assert_true(follow(leak_beside_churn, 10, 60, 0.1).first < 35);
		assert_true(follow(leak_beside_churn, 1, 200, 0.1).first < 120);
		assert_true(follow(leak_beside_churn, 1, 400, 1).first < 330);
		expect_none(churn, 64);
		expect_none(churn, 1000);
		seed = next;
	}
}

static double warm_up(double time, double seconds)
{
	return 30 * fmin(time, seconds);
}

TEST(a_warm_up_is_no_leak_and_growth_ends_soon_after_it_stops)
{
	for (int seconds = 1; seconds <= 10; seconds++)
		expect_none(warm_up, seconds);
	for (int seconds = 13; seconds < 2000; seconds += 37) {
		const struct outcome outcome = follow(warm_up, seconds, 3600, 1);

		assert_true(outcome.last < seconds + 7);
		assert_int_equal(outcome.beginnings, 1);
	}
}

static double leak_after_warm_up(double time, double start)
{
	return warm_up(time, 4) + 2 * fdim(time, start);
}

TEST(a_leak_that_starts_later_is_found_as_soon)
{
	expect_leak(follow(leak_after_warm_up, 0, 600, 1), 2, 17, 600);
	expect_leak(follow(leak_after_warm_up, 301, 600, 1), 2, 314, 600);
}

static double cache(double time, double time_constant)
{
	return 2000 * (1 - exp(-time / time_constant));
}

TEST(a_cache_whose_growth_slows_is_no_leak)
{
	for (int time_constant = 2; time_constant < 90; time_constant += 7)
		expect_none(cache, time_constant);
	assert_true(follow(cache, 200, 3600, 1).last < 100);
}

static double sawtooth(double time, double period)
{
	return 10 * fmod(time, period);
}

TEST(a_sawtooth_is_no_leak_once_it_has_fallen)
{
	for (int tenths = 15; tenths < 105; tenths += 4)
		expect_none(sawtooth, tenths / 10.0);
	for (int period = 11; period < 300; period += 6)
		assert_false(follow(sawtooth, period, 3600, 1).last > period + 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_fast_leak_is_found_in_twelve_seconds_and_slower_ones_later),
		cmocka_unit_test(a_leak_in_steps_is_found),
		cmocka_unit_test(a_buffer_that_comes_and_goes_neither_hides_a_leak_nor_makes_one),
		cmocka_unit_test(a_warm_up_is_no_leak_and_growth_ends_soon_after_it_stops),
		cmocka_unit_test(a_leak_that_starts_later_is_found_as_soon),
		cmocka_unit_test(a_cache_whose_growth_slows_is_no_leak),
		cmocka_unit_test(a_sawtooth_is_no_leak_once_it_has_fallen),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
