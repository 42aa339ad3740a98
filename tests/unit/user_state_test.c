#include "core/model/user_state.h"
#include "core/unwind/cfi.h"
#include "tests/unit/unit.h"

enum {
	START = 0x7000,
	WORDS = 1024,
	SAVED_REGISTERS = 20,
};

static bool read_word(const struct user_state *user, size_t index, uint64_t *word)
{
	const struct stack_dump dump = { abi_registers(user->abi), user->ranges,
					 user->range_count };

	return stack_dump_read(&dump, START + index * sizeof(*word), word);
}

TEST(a_compact_copy_keeps_every_value_and_the_zeros_near_one)
{
	static const size_t used[] = { 0, 30, 400, 401, 900 };
	uint64_t stack[WORDS] = {}, word;
	const struct stack_range range = { START, (const void *)stack, sizeof(stack) };
	const struct user_state user = { ABI_X86_64, 0x1234, .ranges = &range, .range_count = 1 };

	for (size_t i = 0; i < COUNT_OF(used); i++)
		stack[used[i]] = 0x400000 + i;

	autofree struct user_state *copy = user_state_compact(&user);

	assert_int_equal(copy->ip, user.ip);
	assert_in_range(user_state_size(copy), 0, user_state_size(&user) / 4);
	for (size_t i = 0; i < COUNT_OF(used); i++) {
		for (size_t at = MAX(used[i], SAVED_REGISTERS) - SAVED_REGISTERS;
		     at <= used[i] + SAVED_REGISTERS; at++) {
			assert_true(read_word(copy, at, &word));
			assert_int_equal(word, stack[at]);
		}
	}
	assert_false(read_word(copy, 200, &word));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_compact_copy_keeps_every_value_and_the_zeros_near_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
