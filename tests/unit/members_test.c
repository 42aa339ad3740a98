/* On real children of the test, whose births are told or kept back. */
#include "core/base/clock.h"
#include "sources/live/members.h"
#include "sources/live/offspring.h"
#include "tests/unit/unit.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static struct members members;
static struct id_list children, stragglers;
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

static void ignore(UNUSED struct member_listener *listener, UNUSED const struct target_task *task)
{
}

static void note_straggler(UNUSED struct straggler_listener *listener,
			   const struct target_task *task)
{
	array_push(&stragglers.all, task->tid);
}

static void update(void)
{
	members_update(&members, 0, &(struct member_listener){ .born = ignore, .joined = ignore });
}

static void seek(void)
{
	static struct straggler_listener listener = { note_straggler };

	members_seek_stragglers(&members, &listener);
	update();
}

static int watch_self_with_an_older_child(UNUSED void **state)
{
	const int older = start_child();
	struct error error;

	while (offspring_is_young(older, clock_read(CLOCK_BOOTTIME)))
		poll(NULL, 0, 1);
	own_pid = getpid();
	return !members_init(
		&members, &(struct member_rules){ { { &own_pid, 1, 1 } }, .uid = NO_ID }, &error);
}

static int end_children(UNUSED void **state)
{
	array_each(child, &children.all) {
		kill(*child, SIGKILL);
		waitpid(*child, NULL, 0);
	}
	array_free(&children.all);
	array_free(&stragglers.all);
	members_deinit(&members);
	return 0;
}

TEST(only_a_child_whose_birth_went_unrecorded_is_a_straggler)
{
	const int missed = start_child(), heir = start_child();

	seek();
	members_note(&members,
		     &(struct record){ RECORD_FORK, heir, heir, .parent = { own_pid, own_pid } });
	update();
	update();
	assert_int_equal(stragglers.all.count, 1);
	assert_int_equal(stragglers.all.items[0], missed);
	assert_true(members_has(&members, missed) && members_has(&members, heir));
	assert_false(members_has(&members, children.all.items[0]));
}

TEST(after_lost_records_none_is_taken_for_a_straggler)
{
	start_child();
	seek();
	members_note(&members, &(struct record){ .kind = RECORD_LOST_SIDEBAND });
	update();
	assert_int_equal(stragglers.all.count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(
			only_a_child_whose_birth_went_unrecorded_is_a_straggler,
			watch_self_with_an_older_child, end_children),
		cmocka_unit_test_setup_teardown(after_lost_records_none_is_taken_for_a_straggler,
						watch_self_with_an_older_child, end_children),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
