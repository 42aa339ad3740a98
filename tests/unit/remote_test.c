#include "sources/symbolize/runtime/remote.h"
#include "tests/unit/unit.h"

#include <limits.h>
#include <sys/mman.h>

static struct runtime_process own_process(struct runtime_context *context)
{
	static struct remote_budget budget;

	*context = (struct runtime_context){ .budget = &budget };
	return (struct runtime_process){ .context = context, .pid = getpid(), .tid = getpid() };
}

static bool remote_read(struct runtime_process *process, uint64_t address, void *to, size_t size)
{
	struct remote_range range = { address, to, .size = size };

	return remote_read_ranges(process, &range, 1) && range.got == size;
}

TEST(ranges_after_an_unreadable_one_are_read)
{
	const size_t page = getpagesize();
	char *memory =
		mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char got[4][8] = {};
	struct runtime_context context;
	struct runtime_process process = own_process(&context);
	struct remote_range ranges[] = {
		{ 8, got[0], .size = 4 },
		{ (uintptr_t)memory + page - 3, got[1], .size = 8 },
		{ (uintptr_t) "none", got[2], .size = 0 },
		{ (uintptr_t) "last", got[3], .size = 4 },
	};

	memset(memory, 'x', page);
	mprotect(memory + page, page, PROT_NONE);
	assert_true(remote_read_ranges(&process, ranges, COUNT_OF(ranges)));
	assert_int_equal(ranges[0].got, 0);
	assert_int_equal(ranges[1].got, 3);
	assert_string_equal(got[1], "xxx");
	assert_string_equal(got[2], "");
	assert_string_equal(got[3], "last");
	assert_false(remote_read(&process, ranges[1].address, got[1], 4));
	munmap(memory, 2 * page);
}

TEST(one_call_takes_more_ranges_than_the_kernel_does)
{
	enum {
		COUNT = 2 * IOV_MAX + 1
	};
	static uint32_t from[COUNT], to[COUNT];
	static struct remote_range ranges[COUNT];
	struct runtime_context context;
	struct runtime_process process = own_process(&context);

	for (uint32_t i = 0; i < COUNT; i++) {
		from[i] = i;
		ranges[i] =
			(struct remote_range){ (uintptr_t)&from[i], &to[i], .size = sizeof(*to) };
	}
	assert_true(remote_read_ranges(&process, ranges, COUNT));
	assert_memory_equal(from, to, sizeof(to));
}

TEST(only_a_slow_process_has_to_wait_for_the_budget)
{
	struct runtime_context context;
	struct runtime_process process = own_process(&context);
	char letter;

	context.budget = &(struct remote_budget){ UINT64_MAX / 2 };
	assert_true(remote_read(&process, (uintptr_t) "a", &letter, 1));
	process.slow = true;
	assert_false(remote_read(&process, (uintptr_t) "a", &letter, 1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ranges_after_an_unreadable_one_are_read),
		cmocka_unit_test(one_call_takes_more_ranges_than_the_kernel_does),
		cmocka_unit_test(only_a_slow_process_has_to_wait_for_the_budget),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
