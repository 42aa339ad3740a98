#include "sources/procfs/process.h"
#include "sources/procfs/system.h"
#include "tests/unit/unit.h"

#include <math.h>

#define MS MILLISECOND

TEST(time_on_other_cpus_is_not_multiplexing)
{
	uint64_t lead = 0;

	assert_int_equal(count_time_on_cpu(250 * MS, 250 * MS, &lead), 250 * MS);
	assert_int_equal(count_time_on_cpu(0, 0, &lead), 0);
	assert_int_equal(count_time_on_cpu(100 * MS, 250 * MS, &lead), 250 * MS);
	assert_int_equal(count_time_on_cpu(0, 250 * MS, &lead), 250 * MS);
}

TEST(a_pause_between_two_reads_is_not_multiplexing)
{
	uint64_t lead = 0;

	assert_int_equal(count_time_on_cpu(260 * MS, 250 * MS, &lead), 260 * MS);
	assert_int_equal(count_time_on_cpu(240 * MS, 250 * MS, &lead), 240 * MS);
	assert_int_equal(lead, 0);
}

TEST(hybrid_counters_share_a_task_s_time)
{
	const struct counter_delta big = { 0, 1000 * MS, 300 * MS }, unused = { 0, 1000 * MS, 0 };

	assert_int_equal(count_share_of_time(&big, 1000 * MS), 300 * MS);
	assert_int_equal(count_share_of_time(&big, 500 * MS), 600 * MS);
	assert_int_equal(count_share_of_time(&unused, 1000 * MS), 0);
	assert_int_equal(count_share_of_time(&unused, 0), 1000 * MS);
}

struct busy_errors {
	double worst, total; /* in ticks */
};

/* A CPU that is busy for a share of the time, of which the timer's ticks see a share. */
static struct busy_errors watch(double busy, double seen, uint64_t interval)
{
	struct busy_errors errors = {};
	struct cpu_clock clock;

	cpu_clock_start(&clock, &(struct cpu_account){}, 0);
	for (uint64_t now = interval; now < 200 * interval; now += interval) {
		const struct cpu_account account = {
			.modes.user = (uint64_t)((double)now * busy * seen) / TICK * TICK,
			.idle = (uint64_t)((double)now * (1 - busy)) / TICK * TICK,
		};
		struct count row[TIME_COLUMN_COUNT] = {};

		cpu_clock_advance(&clock, &account, now);
		cpu_clock_fill_row(&clock, row);

		const double error = (row[COLUMN_BUSY].value - (double)interval * busy) / TICK;

		assert_true(row[COLUMN_USER].value + row[COLUMN_SYSTEM].value <=
			    row[COLUMN_BUSY].value);
		errors.worst = fmax(errors.worst, fabs(error));
		errors.total += error;
	}
	return errors;
}

TEST(idle_and_full_cpus_are_exact_on_short_intervals)
{
	assert_true(watch(0, 1, 103 * MS).worst == 0);
	assert_true(watch(1, 1, 103 * MS).worst == 0);
}

TEST(work_that_dodges_the_timer_still_counts)
{
	assert_true(fabs(watch(0.37, 0, 103 * MS).total) <= 2);
	assert_true(fabs(watch(0.37, 2, 103 * MS).total) <= 2);
	assert_true(watch(0.37, 1, 103 * MS).worst <= 1);
}

static struct reading user_time(uint64_t busy, struct mode_times seen, struct mode_times *last)
{
	struct count row[TIME_COLUMN_COUNT] = {};

	times_divide((double)busy, &seen, last, row);
	return count_reading(&row[COLUMN_USER]);
}

TEST(ticks_divide_busy_time_only_if_they_add_up_to_it)
{
	struct mode_times last = {};

	assert_true(user_time(0, (struct mode_times){}, &last).counted);
	assert_false(user_time(4 * MS, (struct mode_times){}, &last).counted);
	assert_true(user_time(408 * MS, (struct mode_times){ 300 * MS, .system = 100 * MS }, &last)
			    .value == 306 * MS);
	assert_true(user_time(4 * MS, (struct mode_times){}, &last).value == 3 * MS);
	assert_false(
		user_time(900 * MS, (struct mode_times){ 100 * MS, .system = 0 }, &last).counted);
}

static double guess_user_time(uint64_t busy, struct mode_times whole_cpu)
{
	struct count row[TIME_COLUMN_COUNT] = { [COLUMN_BUSY] = count_exact((double)busy) };
	struct cpu_clock clock;

	cpu_clock_start(&clock, &(struct cpu_account){}, 0);
	cpu_clock_advance(&clock, &(struct cpu_account){ .modes = whole_cpu }, SECOND);
	cpu_clock_guess_modes(&clock, 0.5, row);
	assert_true(row[COLUMN_USER].estimated);
	return row[COLUMN_USER].value;
}

TEST(a_target_s_modes_on_one_cpu_fit_into_that_cpu_s)
{
	assert_true(guess_user_time(400 * MS, (struct mode_times){
						      500 * MS, .system = 500 * MS }) == 200 * MS);
	assert_true(guess_user_time(SECOND, (struct mode_times){ SECOND, .system = 0 }) ==
		    SECOND - TICK);
	assert_true(guess_user_time(SECOND, (struct mode_times){ 0, .system = SECOND }) == TICK);
}

TEST(iowait_steal_and_interrupts_stay_within_the_interval)
{
	struct cpu_account account = { .modes = { 100 * MS, .system = 400 * MS },
				       .stolen = 200 * MS,
				       .idle = 300 * MS,
				       .iowait = 250 * MS,
				       .interrupts = 300 * MS };
	struct count row[TIME_COLUMN_COUNT] = {};
	struct cpu_clock clock;

	cpu_clock_start(&clock, &(struct cpu_account){}, 0);
	cpu_clock_advance(&clock, &account, SECOND);
	cpu_clock_fill_row(&clock, row);
	assert_true(row[COLUMN_IOWAIT].value == 250 * MS && row[COLUMN_STEAL].value == 200 * MS);
	assert_true(fabs(row[COLUMN_INTERRUPTS].value - 300 * MS) < 10);

	/* The kernel takes iowait back, and a paused guest learns of all its steal at once. */
	account.idle += SECOND;
	account.iowait -= 50 * MS;
	account.stolen += 5 * SECOND;
	cpu_clock_advance(&clock, &account, 2 * SECOND);
	cpu_clock_fill_row(&clock, row);
	assert_true(row[COLUMN_IOWAIT].value == 0 && row[COLUMN_INTERRUPTS].value == 0);
	assert_true(row[COLUMN_STEAL].value == SECOND);
}

TEST(proc_stat_lists_the_online_cpus)
{
	struct cpu_accounts accounts = {};

	cpu_accounts_parse(&accounts, "cpu  9 9 9 9 9 9 9 9 0 0\n"
				      "cpu0 1 2 4 8 16 32 64 128 1 1\n"
				      "cpu12 5 0 0 0 0 0 0 0 0 0\n"
				      "intr 3 4\n");
	assert_int_equal(accounts.all.count, 2);
	assert_int_equal(accounts.all.items[0].account.modes.user, 3 * TICK);
	assert_int_equal(accounts.all.items[0].account.modes.system, 100 * TICK);
	assert_int_equal(accounts.all.items[0].account.idle, 24 * TICK);
	assert_int_equal(accounts.all.items[0].account.stolen, 128 * TICK);
	assert_int_equal(accounts.all.items[0].account.iowait, 16 * TICK);
	assert_int_equal(accounts.all.items[0].account.interrupts, 96 * TICK);
	assert_int_equal(accounts.all.items[1].cpu, 12);
	array_free(&accounts.all);
}

TEST(a_name_cannot_forge_a_task_s_account)
{
	struct process_stat account;

	assert_true(process_parse_stat("80 (a) Z 1 (\n) S 7 80 80 0 -1 4194304 "
				       "100 0 3 0 11 12 13 14 20 -5 6 0 999",
				       &account));
	assert_string_equal(account.comm, "a) Z 1 (\n");
	assert_false(account.exited);
	assert_int_equal(account.parent, 7);
	assert_int_equal(account.minor_faults + account.major_faults, 103);
	assert_int_equal(account.system_ticks, 12);
	assert_int_equal(account.child_user_ticks, 13);
	assert_int_equal(account.thread_count, 6);
	assert_false(process_parse_stat("80 (a)", &account));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(time_on_other_cpus_is_not_multiplexing),
		cmocka_unit_test(a_pause_between_two_reads_is_not_multiplexing),
		cmocka_unit_test(hybrid_counters_share_a_task_s_time),
		cmocka_unit_test(idle_and_full_cpus_are_exact_on_short_intervals),
		cmocka_unit_test(work_that_dodges_the_timer_still_counts),
		cmocka_unit_test(ticks_divide_busy_time_only_if_they_add_up_to_it),
		cmocka_unit_test(a_target_s_modes_on_one_cpu_fit_into_that_cpu_s),
		cmocka_unit_test(iowait_steal_and_interrupts_stay_within_the_interval),
		cmocka_unit_test(proc_stat_lists_the_online_cpus),
		cmocka_unit_test(a_name_cannot_forge_a_task_s_account),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
