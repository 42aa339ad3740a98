/* The signals of real child processes, and the calls that can block. */
#include "sources/instruments/signals/process.h"
#include "sources/instruments/signals/wchan.h"
#include "sources/procfs/topology.h"
#include "tests/unit/unit.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static char *own_name; /* argv[0] */
static int gate[2];

static char *answer(int id)
{
	return mem_printf("%d", id);
}

static char *block(int id)
{
	char byte;

	return read(gate[0], &byte, 1) == 1 ? answer(id) : NULL;
}

static void ask(struct locked_batch *batch, char *(*call)(int id), int owner, char **text)
{
	array_push(&batch->reads, (struct batch_read){ call, owner, owner, .text = text });
}

TEST(a_blocked_call_holds_up_only_its_owner)
{
	autofree char *before = NULL, *blocked = NULL, *same_owner = NULL, *after = NULL;
	struct locked_batch batch = {};

	assert_int_equal(pipe(gate), 0);
	ask(&batch, answer, 1, &before);
	ask(&batch, block, 2, &blocked);
	ask(&batch, answer, 2, &same_owner);
	ask(&batch, answer, 3, &after);
	locked_batch_run(&batch);
	assert_string_equal(before, "1");
	assert_string_equal(after, "3");
	assert_null(same_owner);
	assert_int_equal(write(gate[1], "", 1), 1);
	while (!same_owner) {
		poll(NULL, 0, 1);
		ask(&batch, answer, 2, &same_owner);
		locked_batch_run(&batch);
	}
	assert_null(blocked);
	locked_batch_deinit(&batch);
}

struct watched_child {
	int pid;
	struct cpuset online;
	struct cgroup_spec no_cgroup;
	struct process_reader reader;
	struct process_signals *signals;
	struct signal_table table;
};

static void start_child(struct watched_child *child, void (*body)(void))
{
	const uint64_t birth = clock_now();
	struct error error;

	*child = (struct watched_child){ .pid = fork() };
	if (!child->pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		body();
		_exit(0);
	}
	assert_true(topology_read_online("", &child->online, &error));
	child->reader = (struct process_reader){ &child->no_cgroup, .online = &child->online };
	child->signals = process_signals_create(child->pid, true, 0, birth);
}

static struct signal_row read_child(struct watched_child *child)
{
	uint64_t cpu_time;

	poll(NULL, 0, 1);
	process_signals_prepare(child->signals, &child->reader, true, true, clock_now());
	locked_batch_run(&child->reader.batch);
	assert_true(process_signals_finish(child->signals, &child->reader, &cpu_time));

	const struct signal_row row = process_signals_row(child->signals, &child->reader, true);

	threads_report(&child->signals->threads, &row, false, &child->table);
	return row;
}

static void end_child(struct watched_child *child)
{
	kill(child->pid, SIGKILL);
	waitpid(child->pid, NULL, 0);
	process_signals_destroy(child->signals);
	process_reader_deinit(&child->reader);
	signal_table_deinit(&child->table);
}

static void work_and_rename(void)
{
	while (clock_read(CLOCK_PROCESS_CPUTIME_ID) < 5 * MILLISECOND)
		;
	memcpy(own_name, "idle\0", sizeof("idle\0"));
	prctl(PR_SET_NAME, "a) R\nb");
	raise(SIGSTOP);
}

TEST(a_new_process_counts_from_zero_and_may_rename_itself)
{
	struct watched_child child;

	start_child(&child, work_and_rename);
	read_child(&child);
	waitpid(child.pid, NULL, WUNTRACED);

	const struct signal_row row = read_child(&child);

	assert_int_equal(row.state, 'T');
	assert_int_equal(row.uid, geteuid());
	assert_true(row.values[SIGNAL_CPU_TIME] >= 0.005 && row.values[SIGNAL_MEMORY] > 0);
	assert_string_equal(row.texts[TEXT_COMM], "a) R\nb");
	assert_memory_equal(row.texts[TEXT_CMDLINE], "idle  ", strlen("idle  "));
	assert_non_null(row.texts[TEXT_USER]);
	end_child(&child);
}

static int outwait_parent(UNUSED void *unused)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	return poll(NULL, 0, 60000);
}

static void wait_in_vfork(void)
{
	static char stack[1 << 18] __attribute__((aligned(16)));

	clone(outwait_parent, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
}

TEST(the_parent_of_a_vfork_is_neither_stuck_nor_on_disk)
{
	struct watched_child child;

	start_child(&child, wait_in_vfork);
	for (enum sleep_cause cause = SLEEP_UNKNOWN; cause != SLEEP_HARMLESS; poll(NULL, 0, 1)) {
		autofree char *wchan = wchan_read(child.pid, child.pid);

		cause = wchan_cause(wchan);
		if (!wchan && clock_now() > child.signals->last.time + 5 * SECOND)
			break;
	}

	const struct signal_row row = read_child(&child);

	assert_int_equal(row.state, 'D');
	assert_false(row.values[SIGNAL_DISK_WAIT] > 0);
	assert_false(threads_any_blocked(&child.signals->threads));
	end_child(&child);
}

int main(UNUSED int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_new_process_counts_from_zero_and_may_rename_itself),
		cmocka_unit_test(the_parent_of_a_vfork_is_neither_stuck_nor_on_disk),
		cmocka_unit_test(a_blocked_call_holds_up_only_its_owner),
	};

	own_name = argv[0];
	return cmocka_run_group_tests(tests, NULL, NULL);
}
