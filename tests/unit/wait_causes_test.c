#include "sources/instruments/offcpu/wait_causes.h"
#include "tests/unit/unit.h"

static const struct {
	uint64_t start;
	const char *name;
} functions[] = {
	{ 0x1000, "do_syscall_64" },
	{ 0x2000, "__x64_sys_futex" },
	{ 0x3000, "vfs_read" },
	{ 0x4000, "pipe_read.cold" },
	{ 0x5000, "exit_to_user_mode_loop" },
	{ 0x6000, "mutex_lock" },
	{ 0x7000, "io_cqring_wait" },
	{ 0x7400, "do_wait.isra.0" },
	{ 0x7800, "do_wait_intr_irq" },
	{ 0x7c00, "timerfd_read_iter" },
	{ 0x8000, NULL },
};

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

static char *name_at(UNUSED void *context, uint64_t address)
{
	for (size_t i = COUNT_OF(functions); i--;)
		if (address >= functions[i].start)
			return mem_strdup(functions[i].name);
	return NULL;
}

TEST(the_function_nearest_the_leaf_gives_the_reason)
{
	CLEANUP(wait_causes_deinit) struct wait_causes causes = { .name_at = name_at };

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
	CLEANUP(wait_causes_deinit) struct wait_causes causes = { .name_at = name_at };

	assert_int_equal(SKIPPED(PIPE, READ, SYSCALL), 0);
	assert_int_equal(SKIPPED(EXIT, READ, SYSCALL), 1);
	assert_int_equal(SKIPPED(EXIT, SYSCALL), 2);
}

TEST(hidden_addresses_leave_no_chain)
{
	CLEANUP(wait_causes_deinit) struct wait_causes causes = { 0 };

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
