/* On real children of the test, with and without their fork records. */
#include "core/pmu/counts/times.h"
#include "sources/instruments/target_threads.h"
#include "sources/procfs/process.h"
#include "tests/unit/unit.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static struct target_threads threads;
static struct id_list children, missed_forks;
static int own_pid;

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

static void note_missed_fork(UNUSED struct thread_listener *listener,
			     const struct target_task *task, enum thread_origin origin)
{
	if (origin == THREAD_MISSED_FORK)
		array_push(&missed_forks.all, task->tid);
}

static void update(void)
{
	target_threads_update(&threads, 0, &(struct thread_listener){ note_missed_fork });
}

static void seek(void)
{
	target_threads_seek_missed_forks(&threads, true);
	update();
}

static int watch_self_with_an_older_child(UNUSED void **state)
{
	const int older = start_child();
	struct process_stat stat;
	struct error error;

	assert_true(process_read_stat(older, older, &stat));
	while (stat.start_ticks >= clock_read(CLOCK_BOOTTIME) / TICK)
		poll(NULL, 0, 1);
	own_pid = getpid();
	return !target_threads_init(
		&threads, &(struct thread_filter){ { { &own_pid, 1, 1 } }, .uid = NO_ID }, &error);
}

static int end_children(UNUSED void **state)
{
	array_each(child, &children.all) {
		kill(*child, SIGKILL);
		waitpid(*child, NULL, 0);
	}
	array_free(&children.all);
	array_free(&missed_forks.all);
	target_threads_deinit(&threads);
	return 0;
}

TEST(only_a_child_without_a_fork_record_is_a_missed_fork)
{
	const int missed = start_child(), recorded = start_child();

	seek();
	target_threads_note(&threads, &(struct record){ RECORD_FORK, recorded, recorded,
							.parent = { own_pid, own_pid } });
	update();
	update();
	assert_int_equal(missed_forks.all.count, 1);
	assert_int_equal(missed_forks.all.items[0], missed);
	assert_true(target_threads_has(&threads, missed) && target_threads_has(&threads, recorded));
	assert_false(target_threads_has(&threads, children.all.items[0]));
}

TEST(after_lost_records_none_is_taken_for_a_missed_fork)
{
	start_child();
	seek();
	target_threads_note(&threads, &(struct record){ .kind = RECORD_LOST_SIDEBAND });
	update();
	assert_int_equal(missed_forks.all.count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(only_a_child_without_a_fork_record_is_a_missed_fork,
						watch_self_with_an_older_child, end_children),
		cmocka_unit_test_setup_teardown(after_lost_records_none_is_taken_for_a_missed_fork,
						watch_self_with_an_older_child, end_children),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
