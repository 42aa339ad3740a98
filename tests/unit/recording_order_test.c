#include "sources/perfdata/ordering.h"

#include "tests/unit/unit.h"

enum {
	SIZE = 1000,
	MANY = 100000
};

TEST(a_mark_releases_the_round_before_it)
{
	CLEANUP(ordering_deinit) struct perfdata_ordering ordering = {};

	ordering_add(&ordering, SIZE, 20);
	ordering_add(&ordering, SIZE, 10);
	ordering_finish_round(&ordering);
	assert_int_equal(ordering.horizon, 0);
	ordering_add(&ordering, SIZE, 30);
	ordering_add(&ordering, SIZE, NO_TIME);
	ordering_finish_round(&ordering);
	assert_int_equal(ordering.horizon, 20);
	ordering_finish_round(&ordering);
	assert_int_equal(ordering.horizon, 30);
}

/* Runs of 1000 records from two CPUs in turn, each pair of runs covering the same time. */
static uint64_t time_of(uint64_t index)
{
	return index / 2000 * 1000 + index % 1000;
}

TEST(a_prescan_keeps_the_horizon_safe_and_close)
{
	CLEANUP(ordering_deinit) struct perfdata_ordering ordering = {};

	for (uint64_t i = 0; i < MANY; i++)
		ordering_prescan(&ordering, SIZE, time_of(i));
	ordering_end_prescan(&ordering, true);
	for (uint64_t i = 0; i < MANY; i++) {
		assert_true(ordering.horizon <= time_of(i));
		assert_true(ordering.horizon + 2000 > time_of(i));
		ordering_add(&ordering, SIZE, time_of(i));
	}
}

TEST(a_pipe_without_marks_does_not_hold_everything)
{
	CLEANUP(ordering_deinit) struct perfdata_ordering ordering = {};

	for (uint64_t time = 0; time < UINT64_C(20) * MANY; time++) {
		ordering_add(&ordering, SIZE, time);
		assert_true((time - ordering.horizon) * SIZE <= 256 << 20);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_mark_releases_the_round_before_it),
		cmocka_unit_test(a_prescan_keeps_the_horizon_safe_and_close),
		cmocka_unit_test(a_pipe_without_marks_does_not_hold_everything),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
