#include "sources/instruments/offcpu/wait_causes.h"
#include "tests/unit/unit.h"

#include <sys/mman.h>

static const char kallsyms[] = "0000000000000000 A fixed_percpu_data\n"
			       "0000000000001000 T do_syscall_64\n"
			       "0000000000002000 T __x64_sys_futex\n"
			       "0000000000002000 t an_alias\n"
			       "0000000000003000 T vfs_read\n"
			       "0000000000004000 t pipe_read.cold\n"
			       "0000000000005000 t exit_to_user_mode_loop\n"
			       "0000000000006000 T mutex_lock\n"
			       "0000000000007000 t io_cqring_wait\n"
			       "0000000000007400 t do_wait.isra.0\n"
			       "0000000000007800 T do_wait_intr_irq\n"
			       "0000000000007c00 t timerfd_read_iter\n"
			       "\n"
			       "0000000000008000 T _etext\n"
			       "0000000000009000 t pipe_of_a_driver\t[module]\n";

/* Return addresses. The first is the byte after a call that ends its function. */
enum {
	SYSCALL = 0x2000,
	FUTEX = 0x2010,
	READ = 0x3010,
	PIPE = 0x4010,
	EXIT = 0x5010,
	MUTEX = 0x6000,
	RING = 0x7010,
	WAIT = 0x7410,
	ANY_WAIT = 0x7810,
	TIMER = 0x7c10,
	MODULE = 0x9010,
};

#define CHAIN(...) .addresses = { __VA_ARGS__ }, .depth = COUNT_OF(((const int[]){ __VA_ARGS__ }))
#define REASON(...) wait_causes_explain(&causes, &(struct kernel_callchain){ __VA_ARGS__ })
#define SKIPPED(...) wait_causes_skip(&causes, &(struct kernel_callchain){ CHAIN(__VA_ARGS__) })

static bool read_text(struct wait_causes *causes, const char *text)
{
	autoclose const int fd = memfd_create("kallsyms", MFD_CLOEXEC);

	assert_int_equal(pwrite(fd, text, strlen(text), 0), strlen(text));
	return wait_causes_read(causes, fd);
}

TEST(the_function_nearest_the_leaf_gives_the_reason)
{
	CLEANUP(wait_causes_deinit) struct wait_causes causes = { 0 };

	assert_true(read_text(&causes, kallsyms));
	assert_int_equal(REASON(CHAIN(FUTEX, SYSCALL)), WAIT_LOCK);
	assert_int_equal(REASON(CHAIN(PIPE, READ, SYSCALL)), WAIT_PIPE);
	assert_int_equal(REASON(CHAIN(PIPE, READ, SYSCALL), .callee = MUTEX), WAIT_LOCK);
	assert_int_equal(REASON(CHAIN(WAIT, SYSCALL)), WAIT_CHILD);
	assert_int_equal(REASON(CHAIN(ANY_WAIT, TIMER, READ, SYSCALL)), WAIT_SLEEP);
	assert_int_equal(REASON(CHAIN(MODULE, READ, SYSCALL)), WAIT_OTHER);
	assert_int_equal(REASON(CHAIN(READ, SYSCALL), .in_iowait = true), WAIT_DISK);
	assert_int_equal(REASON(CHAIN(RING, SYSCALL), .in_iowait = true), WAIT_POLL);
}

TEST(the_way_back_to_user_space_is_no_leaf)
{
	CLEANUP(wait_causes_deinit) struct wait_causes causes = { 0 };

	assert_true(read_text(&causes, kallsyms));
	assert_int_equal(SKIPPED(PIPE, READ, SYSCALL), 0);
	assert_int_equal(SKIPPED(EXIT, READ, SYSCALL), 1);
	assert_int_equal(SKIPPED(EXIT, SYSCALL), 2);
}

TEST(hidden_addresses_leave_no_chain)
{
	CLEANUP(wait_causes_deinit) struct wait_causes causes = { 0 };

	assert_false(
		read_text(&causes, "0000000000000000 T do_futex\n0000000000000000 T pipe_read\n"));
	assert_int_equal(SKIPPED(PIPE, READ), 2);
	assert_int_equal(REASON(CHAIN(PIPE, READ)), WAIT_OTHER);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_function_nearest_the_leaf_gives_the_reason),
		cmocka_unit_test(the_way_back_to_user_space_is_no_leaf),
		cmocka_unit_test(hidden_addresses_leave_no_chain),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
