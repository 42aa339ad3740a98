#include "core/base/worker.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#define SHORT_STUCK_TIME (100 * MILLISECOND)

struct test_job {
	struct job job;
	uint64_t cpu_time;
	int gate;		    /* it sleeps until this is readable, unless it is -1 */
	_Atomic(unsigned) finished; /* its place among those that have, from 1 */
};

static void run(struct job *job, const _Atomic(bool) *cancelled UNUSED)
{
	const struct test_job *test = CONTAINER_OF(job, struct test_job, job);
	const uint64_t end = clock_read(CLOCK_THREAD_CPUTIME_ID) + test->cpu_time;

	if (test->gate >= 0)
		poll(&(struct pollfd){ test->gate, POLLIN, 0 }, 1, -1);
	while (clock_read(CLOCK_THREAD_CPUTIME_ID) < end)
		continue;
}

static void finish(struct job *job)
{
	static _Atomic(unsigned) count;

	CONTAINER_OF(job, struct test_job, job)->finished = ++count;
}

static char *describe(const struct job *job)
{
	return mem_printf("resource %d", (int)job->resource);
}

static struct test_job job_on(uint64_t resource, uint64_t group, int gate)
{
	static const struct job_ops ops = { run, finish, describe };

	return (struct test_job){ { &ops, resource, .group = group }, .gate = gate };
}

static void await_finished(const struct test_job *test)
{
	for (const uint64_t deadline = clock_now() + 60 * SECOND; !test->finished; poll(NULL, 0, 1))
		assert_true(clock_now() < deadline);
}

/* NULL expects none. */
static void assert_stuck(const char *expected)
{
	struct stuck_list stuck = {};

	pools_watch(&stuck);
	assert_int_equal(stuck.all.count, expected != NULL);
	array_each(subject, &stuck.all) {
		assert_string_equal(*subject, expected);
		free(*subject);
	}
	array_free(&stuck.all);
}

TEST(a_stuck_job_holds_up_only_its_resource)
{
	autoclose const int gate = eventfd(0, 0);
	struct pool pool = { "test", 4, .stuck_time = SHORT_STUCK_TIME };
	struct test_job jobs[] = { job_on(1, 0, gate), job_on(1, 0, -1), job_on(2, 0, -1) };

	for (size_t i = 0; i < COUNT_OF(jobs); i++)
		pool_submit(&pool, &jobs[i].job);
	pool_settle(&pool);
	assert_true(!jobs[0].finished && !jobs[1].finished && jobs[2].finished);
	assert_stuck("resource 1");
	eventfd_write(gate, 1);
	await_finished(&jobs[1]);
	assert_in_range(jobs[0].finished, 1, jobs[1].finished);
	assert_stuck(NULL);
	assert_true(pool_deinit(&pool, 60 * SECOND));
}

TEST(a_long_job_is_waited_for_on_one_thread)
{
	struct pool pool = { "test", 4, .stuck_time = SHORT_STUCK_TIME };
	struct test_job jobs[] = { job_on(1, 0, -1), job_on(2, 0, -1) };

	jobs[0].cpu_time = 3 * SHORT_STUCK_TIME;
	for (size_t i = 0; i < COUNT_OF(jobs); i++)
		pool_submit(&pool, &jobs[i].job);
	pool_settle(&pool);
	assert_true(jobs[0].finished && jobs[1].finished);
	assert_int_equal(pool.threads, 1);
	assert_true(pool_deinit(&pool, 60 * SECOND));
}

TEST(a_stuck_group_gets_few_threads_and_its_queue_is_handed_back)
{
	autoclose const int gate = eventfd(0, 0);
	struct pool pool = { "test", 3, .stuck_time = SHORT_STUCK_TIME };
	struct test_job jobs[100], other = job_on(COUNT_OF(jobs), 2, -1);

	for (size_t i = 0; i < COUNT_OF(jobs); i++) {
		jobs[i] = job_on(i, 1, gate);
		pool_submit(&pool, &jobs[i].job);
	}
	pool_submit(&pool, &other.job);
	pool_settle(&pool);
	assert_true(other.finished);
	assert_int_equal(pool.threads, 3 + 1);
	assert_false(pool_deinit(&pool, MILLISECOND));
	eventfd_write(gate, 1);
	assert_true(pool_deinit(&pool, 60 * SECOND));
	for (size_t i = 0; i < COUNT_OF(jobs); i++)
		assert_true(jobs[i].finished);
}

TEST(calls_on_a_stuck_resource_fail_until_it_answers)
{
	autoclose const int gate = eventfd(0, 0);
	struct pool pool = { "test", 4, .stuck_time = SHORT_STUCK_TIME };
	struct test_job stuck = job_on(1, 0, gate), behind = job_on(1, 0, -1);
	struct test_job other = job_on(2, 0, -1), later = job_on(1, 0, -1);

	assert_false(pool_call(&pool, &stuck.job));
	assert_int_equal(errno, ETIMEDOUT);
	assert_false(pool_call(&pool, &behind.job));
	assert_true(behind.finished && !stuck.finished);
	assert_int_equal(pool_count_abandoned(&pool), 1);
	assert_true(pool_call(&pool, &other.job));
	eventfd_write(gate, 1);
	await_finished(&stuck);
	assert_true(pool_call(&pool, &later.job));
	assert_false(other.finished || later.finished);
	assert_true(pool_deinit(&pool, 60 * SECOND));
}

TEST(an_impatient_call_gives_up_on_a_job_that_is_not_stuck_yet)
{
	autoclose const int gate = eventfd(0, 0);
	struct pool pool = { "test", 4, .stuck_time = 600 * SECOND };
	struct test_job jobs[] = { job_on(1, 0, gate), job_on(1, 0, -1), job_on(2, 0, -1) };

	for (size_t i = 0; i < COUNT_OF(jobs); i++)
		jobs[i].job.impatient = true;
	jobs[2].cpu_time = SHORT_STUCK_TIME;
	pool_set_patience(10 * SECOND);
	assert_false(pool_call(&pool, &jobs[0].job));
	assert_false(pool_call(&pool, &jobs[1].job));
	assert_true(pool_call(&pool, &jobs[2].job));
	pool_set_patience(STUCK_TIME);
	eventfd_write(gate, 1);
	await_finished(&jobs[0]);
	assert_true(pool_deinit(&pool, 60 * SECOND));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stuck_job_holds_up_only_its_resource),
		cmocka_unit_test(a_long_job_is_waited_for_on_one_thread),
		cmocka_unit_test(a_stuck_group_gets_few_threads_and_its_queue_is_handed_back),
		cmocka_unit_test(calls_on_a_stuck_resource_fail_until_it_answers),
		cmocka_unit_test(an_impatient_call_gives_up_on_a_job_that_is_not_stuck_yet),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
