/* Unwinds synthetic stacks, for the ABIs and corner cases that a live test cannot choose. */
#include "core/unwind/unwind.h"
#include "sources/perf/registers.h"
#include "tests/unit/unit.h"

#include <linux/perf_event.h>

/* Each function is 0x100 long, and has one CFI row. */
enum {
	ENTRY = 0x1000,	    /* outermost */
	FRAMELESS = 0x1100, /* the return address is on top of the stack, or in the link register */
	LINKED = 0x1200,    /* a frame pointer, and 16 bytes of its own */
	POPPED = 0x1300,    /* an epilogue whose row still gives the frame pointer's slot */
	PLT = 0x1400,
	ENDLESS = 0x1500,  /* a row that leads back to itself */
	NO_CFI = 0x1600,   /* in the file, with no CFI */
	SCRATCH = 0x1700,  /* its CFA is in rax */
	RED_ZONE = 0x1800, /* its CFA is in the word below the stack pointer */
	TRAMPOLINE = 0x1900,
	LEAVES_GOROUTINE = 0x1a00, /* with no frame */
	CALLBACK = 0x1b00,	   /* like LINKED, and found by the stack pointer */
	GO_SWITCH = 0x1c00,	   /* on arm64, with 16 bytes */
	ENTRY_STUB = 0x1d00,
	GENERATED = 0x2000,
	LOADING = 0x3000,
	CODE_END = 0x4000,
	STACK = 0x70000,
	OTHER_STACK = 0x50000,
	CALL = 0x10, /* where in a function its call returns to */
};

struct fixture {
	struct cfi_finder finder;
	struct cfi_table table;
	struct stack_range ranges[2];
	struct user_state user;
	struct record_sample sample;
	unsigned reads;
};

static void read_row(struct cfi_table *table, uint64_t offset, struct cfi_row_builder *row)
{
	struct fixture *fixture = CONTAINER_OF(table, struct fixture, table);
	const struct abi_registers *abi = abi_registers(fixture->user.abi ?: ABI_X86_64);
	const uint64_t function = offset & ~0xffULL;

	fixture->reads++;
	if (function == NO_CFI)
		return;
	if (function == ENTRY_STUB) {
		row->kind = FRAME_ENTRY_STUB;
		return;
	}
	if (function == GO_SWITCH) {
		row->kind = FRAME_SWITCHES_STACK;
		cfi_add_cfa(row, abi->stack_pointer, 16);
		cfi_add_op(row, CFI_RESTORE, RETURN_ADDRESS, -16);
		return;
	}
	row->kind = function == ENTRY ? FRAME_OUTERMOST : function == PLT ? FRAME_PLT : FRAME_PLAIN;
	if (function == TRAMPOLINE || function == LEAVES_GOROUTINE)
		row->kind = function == TRAMPOLINE ? FRAME_TRAMPOLINE : FRAME_LEAVES_GOROUTINE;
	if (function == SCRATCH) {
		cfi_add_op(row, CFI_REGISTER, 0, 0);
	} else if (function == RED_ZONE) {
		cfi_add_op(row, CFI_REGISTER, abi->stack_pointer, -8);
		cfi_add_op(row, CFI_DEREF, 0, 0);
		cfi_add_op(row, CFI_CONSTANT, 0, 8);
		cfi_add_op(row, CFI_ADD, 0, 0);
	} else if (function == CALLBACK) {
		row->kind = FRAME_CALLBACK;
		cfi_add_op(row, CFI_REGISTER, abi->stack_pointer, 16);
	} else if (function == LINKED) {
		row->kind = FRAME_WITH_RECORD;
		cfi_add_op(row, CFI_REGISTER, abi->link ? abi->stack_pointer : abi->frame_pointer,
			   abi->link ? 32 : 16);
	} else {
		cfi_add_op(row, CFI_REGISTER, abi->stack_pointer,
			   abi->link || function == ENDLESS ? 0 : 8);
	}
	cfi_add_op(row, CFI_SET_CFA, 0, 0);
	if (function == LINKED || function == POPPED)
		cfi_add_op(row, CFI_RESTORE, abi->frame_pointer, abi->link ? -32 : -16);
	if (function == ENDLESS || (abi->link && function == FRAMELESS)) {
		cfi_add_op(row, CFI_REGISTER, abi->link ?: RETURN_ADDRESS, 0);
		cfi_add_op(row, CFI_SET, RETURN_ADDRESS, 0);
	} else {
		cfi_add_op(row, CFI_RESTORE, RETURN_ADDRESS, abi->link ? -24 : -8);
	}
}

static enum cfi_lookup find(struct cfi_finder *finder, uint64_t address, struct cfi_table **table,
			    uint64_t *offset)
{
	if (address < ENTRY || address >= CODE_END)
		return CODE_UNMAPPED;
	if (!table)
		return CODE_MAPPED;
	*table = address < GENERATED ? &CONTAINER_OF(finder, struct fixture, finder)->table : NULL;
	*offset = address;
	return address < LOADING ? CODE_MAPPED : CODE_PENDING;
}

static void keep_table(struct cfi_table *table UNUSED)
{
}

#define WORDS(...)                                                                                 \
	(const uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }) / sizeof(uint64_t)

static void set_register(struct fixture *fixture, unsigned reg, uint64_t value)
{
	fixture->user.registers[reg] = value;
	fixture->user.known |= UINT64_C(1) << reg;
}

static void set_up(struct fixture *fixture, enum user_abi abi, uint64_t ip, uint64_t frame_pointer,
		   const uint64_t *stack, size_t words)
{
	*fixture = (struct fixture){
		.finder = { .find = find },
		.table = { .read = read_row, .destroy = keep_table },
		.ranges = { { STACK, (const void *)stack, words * 8 } },
		.user = { .abi = abi, .ip = ip, .ranges = fixture->ranges, .range_count = 1 },
		.sample = { .ip = ip, .has_stack = true, .user = abi ? &fixture->user : NULL },
	};
	set_register(fixture, abi_registers(abi)->stack_pointer, STACK);
	set_register(fixture, abi_registers(abi)->frame_pointer, frame_pointer);
}

static void set_other_stack(struct fixture *fixture, const uint64_t *stack, size_t words)
{
	fixture->ranges[fixture->user.range_count++] =
		(struct stack_range){ OTHER_STACK, (const void *)stack, words * 8 };
}

static void set_callchain(struct fixture *fixture, const uint64_t *callchain, size_t depth)
{
	fixture->sample.callchain = callchain;
	fixture->sample.user_depth = depth;
}

static void expect(struct fixture *fixture, enum unwind_result result, const uint64_t *functions,
		   size_t count)
{
	static struct native_frame frames[STACK_DEPTH_LIMIT];
	size_t depth;

	assert_int_equal(unwind_user_stack(&fixture->sample, &fixture->finder, frames, &depth),
			 result);
	assert_int_equal(depth, count);
	for (size_t i = 0; i < count; i++)
		assert_int_equal(frames[i].address, functions[i] + (i ? CALL - 1 : 0));
	cfi_table_destroy(&fixture->table);
}

TEST(the_caller_of_a_frameless_leaf_is_kept)
{
	struct fixture fixture;

	set_up(&fixture, ABI_X86_64, FRAMELESS, STACK + 24,
	       WORDS(LINKED + CALL, 0, 0, 0, ENTRY + CALL));
	set_callchain(&fixture, WORDS(FRAMELESS, ENTRY + CALL));
	expect(&fixture, UNWIND_WHOLE, WORDS(FRAMELESS, LINKED, ENTRY));
}

TEST(a_popped_register_keeps_its_value)
{
	struct fixture fixture;

	set_up(&fixture, ABI_X86_64, POPPED, STACK + 8, WORDS(LINKED + CALL, 0, ENTRY + CALL));
	expect(&fixture, UNWIND_WHOLE, WORDS(POPPED, LINKED, ENTRY));
}

TEST(a_lazy_stub_may_have_pushed_two_words)
{
	struct fixture fixture;

	set_up(&fixture, ABI_X86_64, PLT, 0, WORDS(STACK, 3, FRAMELESS + CALL, ENTRY + CALL));
	expect(&fixture, UNWIND_WHOLE, WORDS(PLT, FRAMELESS, ENTRY));
}

TEST(the_callchain_goes_on_where_the_dump_ends)
{
	struct fixture fixture;

	set_up(&fixture, ABI_X86_64, FRAMELESS, STACK + 8,
	       WORDS(LINKED + CALL, STACK + 0x900, GENERATED + CALL));
	set_callchain(&fixture, WORDS(FRAMELESS, GENERATED + CALL, LINKED + CALL, ENTRY + CALL));
	expect(&fixture, UNWIND_WHOLE, WORDS(FRAMELESS, LINKED, GENERATED, LINKED, ENTRY));
}

TEST(the_callchain_is_not_followed_past_a_frame_that_is_not_in_it)
{
	struct fixture fixture;

	set_up(&fixture, ABI_X86_64, LINKED, STACK + 0x900, WORDS(0));
	set_callchain(&fixture, WORDS(LINKED, FRAMELESS + CALL, ENTRY + CALL));
	expect(&fixture, UNWIND_CUT, WORDS(LINKED, FRAMELESS));
}

TEST(the_callchain_is_dropped_when_the_leaf_used_the_frame_pointer_for_data)
{
	struct fixture fixture;

	set_up(&fixture, ABI_X86_64, FRAMELESS, 0x1234, WORDS(POPPED + CALL, LINKED + CALL));
	fixture.user.known &= ~(UINT64_C(1) << 6);
	set_callchain(&fixture, WORDS(FRAMELESS, ENTRY + CALL));
	expect(&fixture, UNWIND_CUT, WORDS(FRAMELESS, POPPED, LINKED));
}

TEST(data_is_never_taken_for_a_caller)
{
	struct fixture fixture;

	set_up(&fixture, ABI_X86_64, GENERATED, STACK, WORDS(STACK + 16, 0x99999, 0, ENTRY + CALL));
	expect(&fixture, UNWIND_CUT, WORDS(GENERATED));
}

TEST(a_null_frame_pointer_is_no_entry_point)
{
	struct fixture fixture;

	set_up(&fixture, ABI_X86_64, NO_CFI, STACK, WORDS(0, NO_CFI + CALL));
	expect(&fixture, UNWIND_CUT, WORDS(NO_CFI, NO_CFI));
	set_up(&fixture, ABI_ARM64, GENERATED, STACK, WORDS(0, 0));
	expect(&fixture, UNWIND_CUT, WORDS(GENERATED));
}

TEST(arm64_ends_where_a_row_restores_a_null_record)
{
	struct fixture fixture;

	set_up(&fixture, ABI_ARM64, LINKED, STACK, WORDS(0, 0));
	expect(&fixture, UNWIND_WHOLE, WORDS(LINKED));
}

TEST(a_caller_may_keep_its_cfa_in_a_scratch_register)
{
	struct fixture fixture;

	set_up(&fixture, ABI_X86_64, FRAMELESS, 0, WORDS(SCRATCH + CALL, 0, 0, ENTRY + CALL));
	set_register(&fixture, 0, STACK + 32);
	expect(&fixture, UNWIND_WHOLE, WORDS(FRAMELESS, SCRATCH, ENTRY));
}

TEST(a_stack_pointer_in_a_red_zone_that_was_not_copied_is_found_in_the_frame)
{
	struct fixture fixture;

	set_up(&fixture, ABI_X86_64, RED_ZONE, 0,
	       WORDS(STACK + 8, FRAMELESS + CALL, 0, STACK + 32, ENTRY + CALL));
	expect(&fixture, UNWIND_WHOLE, WORDS(RED_ZONE, ENTRY));
}

TEST(a_trampoline_has_only_aligned_the_stack)
{
	struct fixture fixture;

	set_up(&fixture, ABI_X86_64, TRAMPOLINE, 0, WORDS(POPPED + CALL, ENTRY + CALL));
	expect(&fixture, UNWIND_WHOLE, WORDS(TRAMPOLINE, ENTRY));
	set_register(&fixture, 7, STACK + 8);
	expect(&fixture, UNWIND_WHOLE, WORDS(TRAMPOLINE, ENTRY));
	/* It may have done so with a frame record. */
	set_up(&fixture, ABI_X86_64, TRAMPOLINE, STACK,
	       WORDS(STACK + 16, LINKED + CALL, 0, ENTRY + CALL));
	expect(&fixture, UNWIND_WHOLE, WORDS(TRAMPOLINE, LINKED, ENTRY));
}

TEST(a_callback_leads_through_c_and_back_to_its_goroutine)
{
	struct fixture fixture;

	/* After the callback's frame comes the address that stands for the C code. */
	set_up(&fixture, ABI_X86_64, FRAMELESS, OTHER_STACK,
	       WORDS(CALLBACK + CALL, 0, FRAMELESS + CALL - 1, ENTRY + CALL));
	expect(&fixture, UNWIND_WHOLE, WORDS(FRAMELESS, CALLBACK, FRAMELESS, ENTRY));
	set_other_stack(&fixture, WORDS(0, POPPED + CALL, LEAVES_GOROUTINE + CALL));
	expect(&fixture, UNWIND_WHOLE, WORDS(FRAMELESS, CALLBACK, POPPED, LEAVES_GOROUTINE, ENTRY));
	/* Half of the way through C is not kept. */
	fixture.ranges[1].size -= 8;
	expect(&fixture, UNWIND_WHOLE, WORDS(FRAMELESS, CALLBACK, FRAMELESS, ENTRY));
}

TEST(the_system_stack_leads_to_where_the_goroutine_was_left)
{
	struct fixture fixture;

	set_up(&fixture, ABI_X86_64, FRAMELESS, 0, WORDS(LEAVES_GOROUTINE + CALL));
	set_other_stack(&fixture, WORDS(FRAMELESS + CALL, ENTRY + CALL));
	expect(&fixture, UNWIND_CUT, WORDS(FRAMELESS, LEAVES_GOROUTINE));
	fixture.user.goroutine_sp = OTHER_STACK;
	expect(&fixture, UNWIND_WHOLE, WORDS(FRAMELESS, LEAVES_GOROUTINE, FRAMELESS, ENTRY));
}

TEST(go_on_arm64_needs_only_the_place_of_its_frame_record)
{
	struct fixture fixture;

	set_up(&fixture, ABI_ARM64, GO_SWITCH, OTHER_STACK, WORDS(0));
	set_other_stack(&fixture, WORDS(0x1234, LINKED + CALL, 0, 0, ENTRY + CALL));
	expect(&fixture, UNWIND_WHOLE, WORDS(GO_SWITCH, LINKED, ENTRY));
}

TEST(only_cfi_leads_to_the_entry_of_a_coroutine)
{
	struct fixture fixture;

	set_up(&fixture, ABI_X86_64, FRAMELESS, 0, WORDS(ENTRY_STUB + CALL - 1));
	expect(&fixture, UNWIND_WHOLE, WORDS(FRAMELESS, ENTRY_STUB));
	set_up(&fixture, ABI_X86_64, GENERATED, STACK, WORDS(0, ENTRY_STUB + CALL - 1));
	expect(&fixture, UNWIND_CUT, WORDS(GENERATED));
}

TEST(a_row_that_gets_nowhere_ends_the_walk)
{
	struct fixture fixture;

	set_up(&fixture, ABI_X86_64, FRAMELESS, 0, WORDS(ENDLESS + CALL));
	expect(&fixture, UNWIND_CUT, WORDS(FRAMELESS, ENDLESS));
}

TEST(cfi_that_is_loading_defers_the_sample)
{
	struct fixture fixture;

	set_up(&fixture, ABI_X86_64, FRAMELESS, 0, WORDS(LOADING + CALL));
	expect(&fixture, UNWIND_PENDING, WORDS(FRAMELESS));
}

TEST(arm64_returns_by_the_link_register_and_drops_signatures)
{
	const uint64_t wide = UINT64_C(0x2b) << 48, narrow = UINT64_C(0x1a5b) << 39;
	struct fixture fixture;

	set_up(&fixture, ABI_ARM64, FRAMELESS, STACK,
	       WORDS(STACK + 32, narrow + LINKED + CALL, 0, 0, 0, wide + ENTRY + CALL));
	set_register(&fixture, 30, wide + LINKED + CALL);
	expect(&fixture, UNWIND_WHOLE, WORDS(FRAMELESS, LINKED, LINKED, ENTRY));
}

TEST(arm64_finds_the_stack_pointer_again_after_generated_code)
{
	struct fixture fixture;

	set_up(&fixture, ABI_ARM64, GENERATED, STACK,
	       WORDS(STACK + 32, LINKED + CALL, 0, NO_CFI + CALL, 0, ENTRY + CALL));
	expect(&fixture, UNWIND_WHOLE, WORDS(GENERATED, LINKED, ENTRY));
}

TEST(arm64_keeps_the_caller_of_a_leaf_with_no_cfi)
{
	struct fixture fixture;

	set_up(&fixture, ABI_ARM64, GENERATED, STACK, WORDS(0, ENTRY + CALL));
	set_register(&fixture, 30, LINKED + CALL);
	expect(&fixture, UNWIND_WHOLE, WORDS(GENERATED, LINKED, ENTRY));
	/* Once it has made its record, that caller is not counted twice. */
	set_up(&fixture, ABI_ARM64, GENERATED, STACK,
	       WORDS(STACK + 16, LINKED + CALL, 0, ENTRY + CALL));
	set_register(&fixture, 30, LINKED + CALL);
	expect(&fixture, UNWIND_WHOLE, WORDS(GENERATED, LINKED, ENTRY));
}

TEST(a_callchain_alone_is_whole_only_at_an_entry_point)
{
	struct fixture fixture;

	set_up(&fixture, ABI_NONE, LINKED, 0, NULL, 0);
	set_callchain(&fixture, WORDS(LINKED, LOADING + CALL, ENTRY + CALL));
	expect(&fixture, UNWIND_WHOLE, WORDS(LINKED, LOADING, ENTRY));
	assert_int_equal(fixture.reads, 1);
	set_callchain(&fixture, WORDS(LINKED, LINKED + CALL, 0x99999, ENTRY + CALL));
	expect(&fixture, UNWIND_CUT, WORDS(LINKED, LINKED));
}

TEST(a_kernel_thread_has_no_user_part)
{
	struct fixture fixture;

	set_up(&fixture, ABI_NONE, 0xffffffff81000000, 0, NULL, 0);
	fixture.sample.mode = MODE_KERNEL;
	expect(&fixture, UNWIND_WHOLE, NULL, 0);
}

TEST(each_row_is_read_once_and_the_cache_is_bounded)
{
	struct fixture fixture;

	set_up(&fixture, ABI_X86_64, 0, 0, NULL, 0);
	assert_ptr_equal(cfi_table_find(&fixture.table, LINKED),
			 cfi_table_find(&fixture.table, LINKED + 1));
	assert_int_equal(cfi_table_find(&fixture.table, LINKED)->kind, FRAME_WITH_RECORD);
	assert_int_equal(fixture.reads, 2);
	for (uint64_t offset = 0; offset < 100000; offset++)
		cfi_table_find(&fixture.table, offset);
	assert_true(fixture.table.by_offset.entries.count < 70000);
	cfi_table_destroy(&fixture.table);
}

TEST(perf_registers_take_their_dwarf_numbers)
{
	uint64_t values[33];
	struct user_state user;

	for (size_t i = 0; i < COUNT_OF(values); i++)
		values[i] = (UINT64_C(1) << 32) + i;
	registers_decode(&user, MACHINE_X86, PERF_SAMPLE_REGS_ABI_64, 0xff0fff, values);
	assert_int_equal(user.known, 0xffff);
	assert_int_equal(user.ip, values[8]);
	assert_int_equal(user.registers[3], values[1]); /* rbx */
	assert_int_equal(user.registers[15], values[19]);
	registers_decode(&user, MACHINE_X86, PERF_SAMPLE_REGS_ABI_32, 0xff01c0, values);
	assert_int_equal(user.known, 0x30);
	assert_int_equal(user.registers[4], 1); /* esp, less the upper half */
	registers_decode(&user, MACHINE_ARM64, PERF_SAMPLE_REGS_ABI_64, 0x1ffffffff, values);
	assert_int_equal(user.ip, values[32]);
	assert_int_equal(user.registers[31], values[31]);
	registers_decode(&user, MACHINE_ARM64, PERF_SAMPLE_REGS_ABI_32, 0x1ffffffff, values);
	assert_int_equal(user.abi, ABI_NONE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_caller_of_a_frameless_leaf_is_kept),
		cmocka_unit_test(a_popped_register_keeps_its_value),
		cmocka_unit_test(a_lazy_stub_may_have_pushed_two_words),
		cmocka_unit_test(the_callchain_goes_on_where_the_dump_ends),
		cmocka_unit_test(the_callchain_is_not_followed_past_a_frame_that_is_not_in_it),
		cmocka_unit_test(
			the_callchain_is_dropped_when_the_leaf_used_the_frame_pointer_for_data),
		cmocka_unit_test(data_is_never_taken_for_a_caller),
		cmocka_unit_test(a_null_frame_pointer_is_no_entry_point),
		cmocka_unit_test(arm64_ends_where_a_row_restores_a_null_record),
		cmocka_unit_test(a_caller_may_keep_its_cfa_in_a_scratch_register),
		cmocka_unit_test(
			a_stack_pointer_in_a_red_zone_that_was_not_copied_is_found_in_the_frame),
		cmocka_unit_test(a_trampoline_has_only_aligned_the_stack),
		cmocka_unit_test(a_callback_leads_through_c_and_back_to_its_goroutine),
		cmocka_unit_test(the_system_stack_leads_to_where_the_goroutine_was_left),
		cmocka_unit_test(go_on_arm64_needs_only_the_place_of_its_frame_record),
		cmocka_unit_test(only_cfi_leads_to_the_entry_of_a_coroutine),
		cmocka_unit_test(a_row_that_gets_nowhere_ends_the_walk),
		cmocka_unit_test(cfi_that_is_loading_defers_the_sample),
		cmocka_unit_test(arm64_returns_by_the_link_register_and_drops_signatures),
		cmocka_unit_test(arm64_finds_the_stack_pointer_again_after_generated_code),
		cmocka_unit_test(arm64_keeps_the_caller_of_a_leaf_with_no_cfi),
		cmocka_unit_test(a_callchain_alone_is_whole_only_at_an_entry_point),
		cmocka_unit_test(a_kernel_thread_has_no_user_part),
		cmocka_unit_test(each_row_is_read_once_and_the_cache_is_bounded),
		cmocka_unit_test(perf_registers_take_their_dwarf_numbers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
