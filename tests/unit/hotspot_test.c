#include "sources/symbolize/hotspot/methods.h"
#include "tests/unit/fake_jvm.h"
#include "tests/unit/unit.h"

#define CODE(bytes) bytes, sizeof(bytes) - 1

enum {
	STACK = 0x70000,
	STACK_WORDS = 32,
	SP = STACK + 64,
	FP = STACK + 192,
	RAX = 0,
	RBX = 3,
	R13 = 13,
};

/* A word of the stack that is not set holds its address, and a register its number, plus these. */
#define SLOT(address) (0x100000000 + (address))
#define REGISTER(number) (0x200000000 + (number))

static struct thread {
	struct runtime *runtime;
	uint64_t words[STACK_WORDS];
	struct stack_range range;
	struct user_state user;
	struct record record;
	struct hotspot_leaf leaf;
} thread;

static void begin(enum user_abi abi)
{
	thread = (struct thread){ .runtime = fake_jvm_open(abi) };
	thread.range = (struct stack_range){ STACK, (uint8_t *)thread.words, sizeof(thread.words) };
	thread.user = (struct user_state){ abi, .known = (UINT64_C(1) << REGISTER_LIMIT) - 1,
					   .ranges = &thread.range, .range_count = 1 };
	for (size_t i = 0; i < STACK_WORDS; i++)
		thread.words[i] = SLOT(STACK + 8 * i);
	for (size_t i = 0; i < REGISTER_LIMIT; i++)
		thread.user.registers[i] = REGISTER(i);
	thread.user.registers[abi_registers(abi)->stack_pointer] = SP;
	thread.user.registers[abi_registers(abi)->frame_pointer] = FP;
	thread.record = (struct record){ .time = clock_now(), .sample.user = &thread.user };
}

static int end(void **state UNUSED)
{
	if (thread.runtime)
		hotspot_class.ops.close(TAKE(thread.runtime));
	return 0;
}

/* The next sample is later than all that has been read. */
static void pass_time(void)
{
	thread.record.time = MAX(fake.jvm.memory.round_time, clock_now()) + 1;
}

static void set_slot(uint64_t address, uint64_t value)
{
	thread.words[(address - STACK) / 8] = value;
}

static void assert_caller(uint64_t pc, uint64_t return_address, uint64_t sp, uint64_t fp)
{
	const struct native_frame frame = { pc, .place = PLACE_GENERATED, .interrupted = true };
	const struct abi_registers *abi = abi_registers(thread.user.abi);
	const struct stack_dump dump = { abi, &thread.range, 1 };
	struct register_state regs = { .known = thread.user.known }, caller = {};
	const struct runtime_ops *ops = thread.runtime->ops;

	memcpy(regs.values, thread.user.registers, sizeof(thread.user.registers));
	assert_true(ops->has_code(thread.runtime, &thread.record, &frame));
	assert_true(
		ops->find_caller(thread.runtime, &thread.record, &frame, &regs, &dump, &caller));
	assert_int_equal(caller.values[RETURN_ADDRESS], return_address);
	assert_int_equal(caller.values[abi->stack_pointer], sp);
	assert_int_equal(caller.values[abi->frame_pointer], fp);
}

/* As "inner:2 outer:1 ". */
static const char *names_at(uint64_t pc)
{
	static struct mixed_stack stack;
	static char text[256];
	const struct native_frame frame = { pc, .place = PLACE_GENERATED, .interrupted = true };
	size_t used = 0;

	thread.runtime->ops->symbolize(thread.runtime, &thread.record, &frame, 1, &stack);
	for (size_t i = 0; i < stack.depth; i++)
		used += snprintf(text + used, sizeof(text) - used, "%s:%u ",
				 ((const struct fake_function *)stack.frames[i].function)->name,
				 stack.frames[i].line);
	return text;
}

TEST(line_tables_have_short_and_wide_pairs_in_either_encoding)
{
	/* (0, 300), (5, 302), then back to (2, 299). */
	const struct {
		unsigned version;
		const char *bytes;
		size_t size;
	} tables[] = {
		{ 17, CODE("\xff\x00\xd8\x06\x2a\xff\x05\x05\0") },
		{ 21, CODE("\xff\x01\xd9\x07\x2a\xff\x06\x06\0") },
	};

	for (size_t i = 0; i < COUNT_OF(tables); i++) {
		struct java_lines table = line_table_decode(
			cursor_over(tables[i].bytes, tables[i].size), tables[i].version);

		assert_int_equal(line_table_find(&table, -1), 300);
		assert_int_equal(line_table_find(&table, 4), 299);
		assert_int_equal(line_table_find(&table, 5), 302);
		assert_int_equal(table.first_line, 299);
		assert_int_equal(table.last_line, 302);
		array_free(&table.entries);
		table = line_table_decode(cursor_over(tables[i].bytes, tables[i].size - 1),
					  tables[i].version);
		assert_int_equal(line_table_find(&table, 5), 0);
	}
}

TEST(a_scope_cannot_be_its_own_caller)
{
	const struct nmethod_info info = { .scopes = (uint8_t[]){ 0xff, 1, 1, 1 },
					   .scopes_size = 4,
					   .metadata = (uint64_t[]){ 1 },
					   .metadata_count = 1 };

	assert_false(debug_info_scope(&info, 17, 1, &(struct scope_desc){}));
}

TEST(hidden_classes_have_one_name_in_every_run)
{
	const char *names[][2] = {
		{ "com/acme/Cart$$Lambda$14", "com.acme.Cart$$Lambda" },
		{ "com/acme/Cart$$Lambda$14+0x0000000800c03000", "com.acme.Cart$$Lambda" },
		{ "Cart$$Lambda+0x800000010", "Cart$$Lambda" },
		{ "java/lang/invoke/LambdaForm$MH+0x00007f10", "java.lang.invoke.LambdaForm$MH" },
		{ "com/acme/Cart$1", "com.acme.Cart$1" },
	};

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		autofree char *name = mem_strdup(names[i][0]);

		class_name_normalize(name);
		assert_string_equal(name, names[i][1]);
	}
}

static const char x86_method[] = "\x55"			/*  0 push %rbp */
				 "\x48\x83\xec\x10"	/*  1 sub $16, %rsp */
				 "\x50"			/*  5 push %rax */
				 "\x58"			/*  6 pop %rax */
				 "\xe8\x00\x10\x00\x00" /*  7 call */
				 "\x48\x83\xc4\x10"	/* 12 add $16, %rsp */
				 "\x5d"			/* 16 pop %rbp */
				 "\xc3";		/* 17 ret */

static uint64_t compile_cart(uint32_t id, const char *class_name)
{
	const uint64_t code = fake_blob(0, "nmethod", 4, CODE(x86_method));

	fake_compile(code, id, fake_method(0, class_name, "outer", 10),
		     fake_method(1, class_name, "inner", 20), 12);
	return code;
}

TEST(an_x86_method_is_unwound_at_each_instruction)
{
	begin(ABI_X86_64);

	const uint64_t code = compile_cart(1, "Cart");

	assert_caller(code, SLOT(SP), SP + 8, FP);
	assert_caller(code + 1, SLOT(SP + 8), SP + 16, SLOT(SP));
	assert_caller(code + 5, SLOT(SP + 24), SP + 32, SLOT(SP + 16));
	assert_caller(code + 6, SLOT(SP + 32), SP + 40, SLOT(SP + 24));
	assert_caller(code + 12, SLOT(SP + 24), SP + 32, SLOT(SP + 16));
	assert_caller(code + 16, SLOT(SP + 8), SP + 16, SLOT(SP));
	assert_caller(code + 17, SLOT(SP), SP + 8, FP);
}

TEST(an_arm64_method_is_unwound_at_each_instruction)
{
	static const uint32_t words[] = {
		0xd10083ff, /* sub sp, sp, #32 */
		0xa9017bfd, /* stp x29, x30, [sp, #16] */
		0x94001000, /* bl */
		0xa9417bfd, /* ldp x29, x30, [sp, #16] */
		0x910083ff, /* add sp, sp, #32 */
		0xd65f03c0, /* ret */
	};

	begin(ABI_ARM64);

	const uint64_t code = fake_blob(0, "nmethod", 4, words, sizeof(words));

	fake_compile(code, 1, 0, 0, 12);
	assert_caller(code, REGISTER(30), SP, FP);
	assert_caller(code + 4, REGISTER(30), SP + 32, FP);
	assert_caller(code + 8, SLOT(SP + 24), SP + 32, SLOT(SP + 16));
	assert_caller(code + 12, SLOT(SP + 24), SP + 32, SLOT(SP + 16));
	assert_caller(code + 16, REGISTER(30), SP + 32, FP);
	assert_caller(code + 20, REGISTER(30), SP, FP);
}

TEST(a_barriers_own_frame_is_passed_over)
{
	static const uint32_t words[] = {
		0xa9bf7bfd, /* stp x29, x30, [sp, #-16]! */
		0x910003fd, /* mov x29, sp */
		0x910003bf, /* mov sp, x29 */
		0xa8c17bfd, /* ldp x29, x30, [sp], #16 */
		0x910003bf, /* mov sp, x29 */
		0xa8c17bfd, /* ldp x29, x30, [sp], #16 */
		0xd65f03c0, /* ret */
	};

	begin(ABI_ARM64);
	assert_caller(fake_blob(0, "stub", 0, words, sizeof(words)), SLOT(FP + 8), FP + 16,
		      SLOT(FP));
}

TEST(the_interpreter_is_unwound_on_its_way_in_and_out)
{
	static const char entry[] = "\x58"	   /*  0 pop %rax */
				    "\x6a\x00"	   /*  1 push $0 */
				    "\x50"	   /*  3 push %rax */
				    "\x55"	   /*  4 push %rbp */
				    "\x48\x8b\xec" /*  5 mov %rsp, %rbp */
				    "\x74\x00"	   /*  8 je */
				    "\xc9"	   /* 10 leave */
				    "\x5f"	   /* 11 pop %rdi */
				    "\x48\x8b\xe3" /* 12 mov %rbx, %rsp */
				    "\xff\xe7";	   /* 15 jmp *%rdi */

	begin(ABI_X86_64);

	const uint64_t code = fake_interpreter(0, "native method entry point", CODE(entry));

	assert_caller(code, SLOT(SP), REGISTER(R13), FP);
	assert_caller(code + 3, REGISTER(RAX), REGISTER(R13), FP);
	assert_caller(code + 5, SLOT(SP + 8), REGISTER(R13), FP);
	assert_caller(code + 10, SLOT(FP + 8), SLOT(FP - 8), SLOT(FP));
	assert_caller(code + 11, SLOT(SP), REGISTER(RBX), FP);
	assert_caller(code + 12, REGISTER(5), REGISTER(RBX), FP);

	const uint64_t called = fake_method(0, "Cart", "called", 10);
	const uint64_t running = fake_method(1, "Cart", "running", 20);

	pass_time();
	thread.user.registers[RBX] = called;
	set_slot(FP + METHOD_SLOT, running);
	set_slot(FP + X86_BCP_SLOT, running + 0x20 + 48 + 8);
	assert_string_equal(names_at(code + 3), "Cart.called:10 ");
	assert_string_equal(names_at(code + 10), "Cart.running:21 ");
}

TEST(an_adapter_keeps_its_callers_stack_pointer)
{
	static const char adapter[] = "\x58"		 /*  0 pop %rax */
				      "\x4c\x8b\xec"	 /*  1 mov %rsp, %r13 */
				      "\x48\x83\xec\x20" /*  4 sub $32, %rsp */
				      "\x48\x89\x04\x24" /*  8 mov %rax, (%rsp) */
				      "\xff\xe1";	 /* 12 jmp *%rcx */

	begin(ABI_X86_64);

	const uint64_t code = fake_blob(0, "I2C/C2I adapters", 0, CODE(adapter));

	assert_caller(code + 4, REGISTER(RAX), SP, FP);
	assert_caller(code + 12, SLOT(SP), SP + 32, FP);
	assert_string_equal(names_at(code), "I2C/C2I adapters:0 ");
}

TEST(inlined_methods_have_their_lines_but_not_the_prologue)
{
	begin(ABI_X86_64);

	const uint64_t code = compile_cart(1, "com/acme/Cart");

	assert_string_equal(names_at(code + 5), "com.acme.Cart.inner:21 com.acme.Cart.outer:10 ");
	assert_string_equal(names_at(code), "com.acme.Cart.outer:10 ");

	const struct fake_function *last = &fake.functions[fake.function_count - 1];

	assert_string_equal(last->package, "com.acme");
	assert_string_equal(last->file, "com/acme/Cart.java");
}

TEST(a_loop_has_the_scope_of_its_poll_and_not_of_what_follows)
{
	static const char loop[] = "\x74\x06"		  /*  0 je 8 */
				   "\xe8\x00\x10\x00\x00" /*  2 call */
				   "\xc3"		  /*  7 ret */
				   "\x90\x90"		  /*  8 */
				   "\x85\x00"		  /* 10 test %eax, (%rax) */
				   "\xeb\xf2";		  /* 12 jmp 0 */

	begin(ABI_X86_64);

	const uint64_t code = fake_blob(0, "nmethod", 4, CODE(loop));

	fake_compile(code, 1, fake_method(0, "A", "outer", 10), fake_method(1, "A", "inner", 20),
		     10);
	fake_put(code - FAKE_CODE + FAKE_PC_DESCS, (int32_t[]){ 7, 1 }, 8);
	assert_string_equal(names_at(code), "A.inner:21 A.outer:10 ");
}

TEST(a_known_stack_takes_one_call_a_round)
{
	begin(ABI_X86_64);

	const uint64_t code = compile_cart(1, "Cart");

	for (int round = 0; round < 3; round++) {
		pass_time();
		fake.calls = 0;
		names_at(code + 5);
		names_at(code + 6);
	}
	assert_int_equal(fake.calls, 1);
}

TEST(code_that_was_replaced_around_the_sample_has_neither_name)
{
	begin(ABI_X86_64);

	const uint64_t code = compile_cart(1, "Old");

	assert_string_equal(names_at(code + 5), "Old.inner:21 Old.outer:10 ");
	pass_time();
	compile_cart(2, "New");
	assert_string_equal(names_at(code + 5), "[unknown Java code]:0 ");

	/* BPF tells which it was. */
	thread.leaf =
		(struct hotspot_leaf){ code + 5, code - FAKE_CODE + FAKE_BLOB, .compile_id = 1 };
	thread.user.heap_frames = (const void *)&thread.leaf;
	thread.user.heap_frames_size = sizeof(thread.leaf);
	assert_string_equal(names_at(code + 5), "Old.inner:21 Old.outer:10 ");

	thread.user.heap_frames_size = 0;
	pass_time();
	names_at(code + 5);
	pass_time();
	assert_string_equal(names_at(code + 5), "New.inner:21 New.outer:10 ");
}

TEST(code_that_came_after_the_sample_does_not_name_it)
{
	begin(ABI_X86_64);

	const uint64_t code = compile_cart(2, "New");

	thread.leaf =
		(struct hotspot_leaf){ code + 5, code - FAKE_CODE + FAKE_BLOB, .compile_id = 1 };
	thread.user.heap_frames = (const void *)&thread.leaf;
	thread.user.heap_frames_size = sizeof(thread.leaf);
	assert_string_equal(names_at(code + 5), "[unknown Java code]:0 ");
}

TEST(code_that_is_first_seen_after_an_unloading_names_only_later_samples)
{
	begin(ABI_X86_64);

	const uint64_t code = compile_cart(2, "New");

	fake.jvm.memory.unload_counter = FAKE_STATICS + 0x80;
	fake_put_number(fake.jvm.memory.unload_counter, 1, sizeof(uint64_t));
	assert_string_equal(names_at(code + 5), "[unknown Java code]:0 ");
	pass_time();
	assert_string_equal(names_at(code + 5), "New.inner:21 New.outer:10 ");
}

TEST(a_method_that_is_replaced_within_a_round_does_not_name_older_code)
{
	begin(ABI_X86_64);

	const uint64_t code = compile_cart(1, "Old");

	fake.jvm.memory.unload_counter = FAKE_STATICS + 0x80;
	assert_caller(code, SLOT(SP), SP + 8, FP);
	fake_put_number(fake.jvm.memory.unload_counter, 1, sizeof(uint64_t));
	compile_cart(2, "New");
	assert_string_equal(names_at(code + 5), "[unknown Java code]:0 ");
}

TEST(the_last_samples_of_a_jvm_keep_their_names)
{
	begin(ABI_X86_64);

	const uint64_t code = compile_cart(1, "Cart");

	names_at(code + 5);
	pass_time();
	fake.jvm.process.gone = true;
	assert_string_equal(names_at(code + 6), "Cart.inner:21 Cart.outer:10 ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(line_tables_have_short_and_wide_pairs_in_either_encoding,
					  end),
		cmocka_unit_test_teardown(a_scope_cannot_be_its_own_caller, end),
		cmocka_unit_test_teardown(hidden_classes_have_one_name_in_every_run, end),
		cmocka_unit_test_teardown(an_x86_method_is_unwound_at_each_instruction, end),
		cmocka_unit_test_teardown(an_arm64_method_is_unwound_at_each_instruction, end),
		cmocka_unit_test_teardown(a_barriers_own_frame_is_passed_over, end),
		cmocka_unit_test_teardown(the_interpreter_is_unwound_on_its_way_in_and_out, end),
		cmocka_unit_test_teardown(an_adapter_keeps_its_callers_stack_pointer, end),
		cmocka_unit_test_teardown(inlined_methods_have_their_lines_but_not_the_prologue,
					  end),
		cmocka_unit_test_teardown(a_loop_has_the_scope_of_its_poll_and_not_of_what_follows,
					  end),
		cmocka_unit_test_teardown(a_known_stack_takes_one_call_a_round, end),
		cmocka_unit_test_teardown(code_that_was_replaced_around_the_sample_has_neither_name,
					  end),
		cmocka_unit_test_teardown(code_that_came_after_the_sample_does_not_name_it, end),
		cmocka_unit_test_teardown(
			code_that_is_first_seen_after_an_unloading_names_only_later_samples, end),
		cmocka_unit_test_teardown(
			a_method_that_is_replaced_within_a_round_does_not_name_older_code, end),
		cmocka_unit_test_teardown(the_last_samples_of_a_jvm_keep_their_names, end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
