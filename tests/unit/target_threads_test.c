/* On real children of the test, with and without their fork records. */
#include "core/base/clock.h"
#include "sources/instruments/counters/task_cputime.h"
#include "sources/instruments/target_threads.h"
#include "tests/unit/unit.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static struct target_threads threads;
static struct id_list children;
static struct idmap origins; /* by tid, plus one */
static int root;

static int start_child(void)
{
	const int pid = fork();

	if (pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		pause();
		_exit(0);
	}
	assert_true(pid > 0);
	array_push(&children.all, pid);
	return pid;
}

static void note_origin(UNUSED struct thread_listener *listener, const struct target_task *task,
			enum thread_origin origin)
{
	assert_null(idmap_find(&origins, task->tid));
	idmap_put(&origins, task->tid)->number = origin + 1;
}

static int origin_of(int tid)
{
	return (int)idmap_put(&origins, tid)->number - 1;
}

static void watch(int pid)
{
	static struct thread_listener listener = { note_origin };
	static const struct thread_filter filter = { { { &root, 1, 1 } }, .uid = NO_ID };
	static const struct target target = { .by_task = true, .by_descent = true };
	struct error error;

	root = pid;
	assert_true(target_threads_init(&threads, &filter, &target, &error));
	threads.listener = &listener;
	threads.hears_all = true;
}

static void update(void)
{
	target_threads_update(&threads, clock_now());
}

static void apply(enum record_kind kind, int pid, int parent, uint64_t time)
{
	target_threads_apply(&threads, &(struct record){ kind, pid, pid, .time = time,
							 .parent = { parent, parent } });
}

static int end_children(UNUSED void **state)
{
	array_each(child, &children.all) {
		kill(*child, SIGKILL);
		waitpid(*child, NULL, 0);
	}
	array_free(&children.all);
	idmap_deinit(&origins);
	target_threads_deinit(&threads);
	return 0;
}

TEST(only_a_child_without_a_fork_record_has_inherited_nothing)
{
	const int older = start_child();

	watch(getpid());

	const int missed = start_child(), recorded = start_child();

	update();
	apply(RECORD_FORK, recorded, root, clock_now());
	update();
	assert_true(target_threads_has_process(&threads, older));
	assert_int_equal(origin_of(missed), THREAD_JOINED);
	assert_int_equal(origin_of(recorded), THREAD_FORKED);
}

TEST(after_lost_records_a_child_is_taken_to_have_inherited)
{
	watch(getpid());

	const int child = start_child();

	apply(RECORD_LOST_SIDEBAND, NO_ID, NO_ID, 0);
	update();
	update();
	assert_int_equal(origin_of(child), THREAD_FORKED);
}

TEST(a_child_that_is_older_than_its_parents_events_lacks_them)
{
	watch(getpid());

	const int parent = start_child();
	const uint64_t early = clock_now();

	update();
	update();
	apply(RECORD_FORK, INT32_MAX, parent, early);
	apply(RECORD_FORK, INT32_MAX - 1, parent, clock_now());
	assert_int_equal(origin_of(INT32_MAX), THREAD_JOINED);
	assert_int_equal(origin_of(INT32_MAX - 1), THREAD_FORKED);
}

TEST(a_target_whose_exit_has_no_record_is_gone_once_its_samples_are_in)
{
	watch(start_child());
	kill(root, SIGKILL);
	waitid(P_PID, root, &(siginfo_t){}, WEXITED | WNOWAIT);
	update();
	assert_false(target_threads_are_gone(&threads));
	update();
	assert_true(target_threads_are_gone(&threads));
}

TEST(samples_may_trail_an_exit_until_a_stranger_takes_the_pid)
{
	watch(start_child());
	apply(RECORD_EXIT, root, getpid(), clock_now());
	assert_true(target_threads_claim(&threads, root, root));
	apply(RECORD_FORK, root, 1, clock_now());
	assert_false(target_threads_claim(&threads, root, root));
}

static int fork_for(uint64_t cpu_time)
{
	const int pid = fork();

	if (pid)
		return pid;
	while (clock_read(CLOCK_PROCESS_CPUTIME_ID) < cpu_time)
		;
	_exit(0);
}

TEST(the_time_of_ptops_other_children_is_not_the_commands)
{
	const int command = fork_for(0);
	struct task_cputime cputime = {};
	struct task_list tasks = {};

	waitid(P_PID, command, &(siginfo_t){}, WEXITED | WNOWAIT);
	array_push(&tasks.all, (struct target_task){ command, command, .from_exec = true });
	task_cputime_add_existing(&cputime, &tasks);
	waitpid(fork_for(20 * MILLISECOND), NULL, 0);

	const struct mode_times times = task_cputime_read(&cputime);

	assert_int_equal(times.user + times.system, 0);
	waitpid(command, NULL, 0);
	task_cputime_deinit(&cputime);
	array_free(&tasks.all);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(only_a_child_without_a_fork_record_has_inherited_nothing,
					  end_children),
		cmocka_unit_test_teardown(after_lost_records_a_child_is_taken_to_have_inherited,
					  end_children),
		cmocka_unit_test_teardown(a_child_that_is_older_than_its_parents_events_lacks_them,
					  end_children),
		cmocka_unit_test_teardown(
			a_target_whose_exit_has_no_record_is_gone_once_its_samples_are_in,
			end_children),
		cmocka_unit_test_teardown(samples_may_trail_an_exit_until_a_stranger_takes_the_pid,
					  end_children),
		cmocka_unit_test(the_time_of_ptops_other_children_is_not_the_commands),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
