/* Infers frames from small pieces of machine code. */
#include "sources/symbolize/cfi/code_analyzer.h"
#include "tests/unit/unit.h"

enum {
	UNKNOWN = -1,
	OUTERMOST = -2,
	BY_FRAME_POINTER = -3,
	NO_ENTRY = 0x10000,
};

#define CODE(bytes) cursor_over(bytes, sizeof(bytes) - 1)
#define WORDS(...)                                                                                 \
	cursor_over((const uint32_t[]){ __VA_ARGS__ }, sizeof((uint32_t[]){ __VA_ARGS__ }))

/* How far the CFA is above the stack pointer. */
static int cfa_at(enum user_abi abi, struct cursor code, uint64_t entry, uint64_t offset)
{
	struct code_ops ops = {};
	struct inferred_frames frames = {};
	struct cfi_row_builder row = {};

	code_analyzer_add(&ops, abi, 0, code);
	code_analyzer_run(&ops, entry, &frames);

	const bool known = inferred_frames_row(&frames, abi, offset, &row);

	array_free(&frames.spans);
	if (!known || row.kind == FRAME_OUTERMOST)
		return known ? OUTERMOST : UNKNOWN;
	return row.kind == FRAME_WITH_RECORD ? BY_FRAME_POINTER : row.ops[0].operand;
}

static int x86_cfa_at(struct cursor code, uint64_t offset)
{
	return cfa_at(ABI_X86_64, code, NO_ENTRY, offset);
}

TEST(x86_instructions_have_their_lengths)
{
	const struct cursor all[] = {
		CODE("\x48\xb8\1\2\3\4\5\6\7\x08"),	/* movabs */
		CODE("\x66\xc7\x44\x24\x08\1\2"),	/* movw $i,8(%rsp) */
		CODE("\xf7\x05\1\2\3\4\5\6\7\x08"),	/* testl $i,d(%rip) */
		CODE("\xf7\xd8"),			/* neg */
		CODE("\x64\x48\x8b\x04\x25\x28\0\0\0"), /* mov %fs:0x28,%rax */
		CODE("\x66\x0f\x3a\x0f\xc1\x04"),	/* palignr */
		CODE("\xc5\xf8\x77"),			/* vzeroupper */
		CODE("\xc4\xe3\x7d\x39\xc1\x01"),	/* vextracti128 */
		CODE("\x62\xf1\xfe\x48\x6f\x46\x01"),	/* vmovdqu64 */
		CODE("\xf3\x0f\x1e\xfa"),		/* endbr64 */
	};

	for (size_t i = 0; i < COUNT_OF(all); i++) {
		struct code_ops ops = {};
		struct cursor code = all[i];

		code_ops_read(&ops, &code, ABI_X86_64);
		assert_false(code.failed);
		assert_int_equal(ops.offset, all[i].left);
		assert_int_equal(ops.list.count, 0);
	}
}

TEST(a_frame_is_tracked_through_calls)
{
	/* push %rbx; sub $16,%rsp; call *%rax; add $16,%rsp; pop %rbx; ret */
	const struct cursor code = CODE("\x53\x48\x83\xec\x10\xff\xd0\x48\x83\xc4\x10\x5b\xc3");

	assert_int_equal(x86_cfa_at(code, 0), 8);
	assert_int_equal(x86_cfa_at(code, 1), 16);
	assert_int_equal(x86_cfa_at(code, 6), 32);
	assert_int_equal(x86_cfa_at(code, 12), 8);
	assert_int_equal(x86_cfa_at(code, 13), UNKNOWN);
}

TEST(a_call_that_does_not_return_does_not_run_into_the_next_function)
{
	/* push %rbx; call *%rax; then push %rbx; push %rbp; push %rax; call *%rax; pop 3 times; ret
	 */
	const struct cursor code = CODE("\x53\xff\xd0\x53\x55\x50\xff\xd0\x58\x5d\x5b\xc3");
	/* 0: jmp 0; then push %rbx; call 0; then push %rbx; 9: jmp 9 */
	const struct cursor endless = CODE("\xeb\xfe\x53\xe8\xf8\xff\xff\xff\x53\xeb\xfe");

	assert_int_equal(x86_cfa_at(code, 2), 16);
	assert_int_equal(x86_cfa_at(code, 7), 32);
	assert_int_equal(x86_cfa_at(endless, 7), 16);
	assert_int_equal(x86_cfa_at(endless, 9), 16);
}

TEST(a_case_has_the_frame_of_its_jump_table)
{
	/* push %rbx; jmp *%rax; then call *%rdx; pop %rbx; ret; then ret */
	const struct cursor code = CODE("\x53\xff\xe0\xff\xd2\x5b\xc3\xc3");

	assert_int_equal(x86_cfa_at(code, 4), 16);
	assert_int_equal(x86_cfa_at(code, 7), 8);
}

TEST(a_frame_of_variable_size_needs_a_frame_pointer)
{
	/* push %rbp; mov %rsp,%rbp; sub %rax,%rsp; call *%rdx; leave; ret */
	const struct cursor linked = CODE("\x55\x48\x89\xe5\x48\x29\xc4\xff\xd2\xc9\xc3");

	assert_int_equal(x86_cfa_at(linked, 8), BY_FRAME_POINTER);
	assert_int_equal(x86_cfa_at(linked, 10), 8);
	/* push %rbp; sub %rax,%rsp; call *%rdx */
	assert_int_equal(x86_cfa_at(CODE("\x55\x48\x29\xc4\xff\xd2"), 5), UNKNOWN);
}

TEST(only_the_entry_points_are_outermost)
{
	/* call 5; then ret */
	const struct cursor start = CODE("\xe8\0\0\0\0\xc3");
	/* mov $56,%al; syscall; jne 10; pop %rdi; call *%rax; hlt; 10: ret */
	const struct cursor clone = CODE("\xb0\x38\x0f\x05\x75\x04\x5f\xff\xd0\xf4\xc3");

	assert_int_equal(cfa_at(ABI_X86_64, start, 0, 4), OUTERMOST);
	assert_int_equal(cfa_at(ABI_X86_64, start, 0, 5), 8);
	assert_int_equal(cfa_at(ABI_X86_64, CODE("\x0f\x05\xc3"), 0, 2), 8); /* syscall; ret */
	assert_int_equal(x86_cfa_at(clone, 8), OUTERMOST);
	assert_int_equal(x86_cfa_at(clone, 4), 8);
	assert_int_equal(x86_cfa_at(clone, 10), 8);
}

TEST(arm64_frames_need_no_record)
{
	/* stp x19,x30,[sp,#-32]!; blr x1; ldp x19,x30,[sp],#32; ret */
	const struct cursor bare = WORDS(0xa9be7bf3, 0xd63f0020, 0xa8c27bf3, 0xd65f03c0);
	/* stp x29,x30,[sp,#-16]!; mov x29,sp; blr x1; ldp x29,x30,[sp],#16; ret */
	const struct cursor linked =
		WORDS(0xa9bf7bfd, 0x910003fd, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0);

	assert_int_equal(cfa_at(ABI_ARM64, bare, NO_ENTRY, 0), 0);
	assert_int_equal(cfa_at(ABI_ARM64, bare, NO_ENTRY, 7), 32);
	assert_int_equal(cfa_at(ABI_ARM64, bare, NO_ENTRY, 12), 0);
	assert_int_equal(cfa_at(ABI_ARM64, linked, NO_ENTRY, 11), BY_FRAME_POINTER);
	assert_int_equal(cfa_at(ABI_ARM64, linked, NO_ENTRY, 16), 0);
}

TEST(code_past_the_limit_is_unknown)
{
	enum {
		LIMIT = 1 << 20
	};
	autofree uint8_t *returns = memset(mem_alloc(LIMIT + 1, 1), 0xc3, LIMIT + 1);

	assert_int_equal(x86_cfa_at(cursor_over(returns, LIMIT + 1), LIMIT - 2), 8);
	assert_int_equal(x86_cfa_at(cursor_over(returns, LIMIT + 1), LIMIT), UNKNOWN);
}

TEST(a_function_ends_at_the_first_return_that_nothing_jumps_past)
{
	/* jne 3; ret; 3: ret; then ret */
	assert_int_equal(code_function_size(CODE("\x75\x01\xc3\xc3\xc3"), ABI_X86_64), 4);
	assert_int_equal(code_function_size(CODE("\x90\x90"), ABI_X86_64), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(x86_instructions_have_their_lengths),
		cmocka_unit_test(a_frame_is_tracked_through_calls),
		cmocka_unit_test(a_call_that_does_not_return_does_not_run_into_the_next_function),
		cmocka_unit_test(a_case_has_the_frame_of_its_jump_table),
		cmocka_unit_test(a_frame_of_variable_size_needs_a_frame_pointer),
		cmocka_unit_test(only_the_entry_points_are_outermost),
		cmocka_unit_test(arm64_frames_need_no_record),
		cmocka_unit_test(code_past_the_limit_is_unknown),
		cmocka_unit_test(a_function_ends_at_the_first_return_that_nothing_jumps_past),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
