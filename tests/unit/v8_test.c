#include "sources/symbolize/v8/deopt.h"
#include "sources/symbolize/v8/names.h"
#include "tests/unit/fake_v8.h"
#include "tests/unit/unit.h"

#define BYTES(text) cursor_over(text, sizeof(text) - 1)
#define WORDS(...)                                                                                 \
	cursor_over((const uint32_t[]){ __VA_ARGS__ }, sizeof((const uint32_t[]){ __VA_ARGS__ }))

enum {
	VERSION_COUNT = 4,
	NEWEST = 3,
	FP = 0x70000,
	IN_INNER = FAKE_CODE + 40,
};

#define INLINED "shop inner /node_modules/shop/a.js:4-6@5 shop outer /node_modules/shop/a.js:1-3@2 "

static uint64_t script;
static struct v8_function_id outer, inner;

static void begin(size_t version)
{
	fake_v8_open(version, ABI_X86_64);
	script = fake_script("/node_modules/shop/a.js");
	outer = fake_function(script, 1, "outer", 14, 30);
	inner = fake_function(script, 2, "inner", 45, 58);
	fake_compile(outer, inner, 0x90);
}

/* What BPF would note of a frame that returns to IN_INNER. */
static struct v8_frame see(struct v8_function_id function)
{
	__u64 code[2];

	memcpy(code, fake.bytes + (IN_INNER - FAKE_START - V8_SITE_BYTES / 2), sizeof(code));
	return (struct v8_frame){ FP, function, .site = { IN_INNER, v8_code_hash(code) } };
}

/* The frames of a sample that is taken now. A frame with no fp stands for no BPF. */
static const char *name_frames(struct v8_frame seen)
{
	static struct mixed_stack stack;
	static char text[512];
	uint64_t frames[(sizeof(struct v8_frames) + sizeof(seen)) / sizeof(uint64_t)] = {};
	const struct user_state user = { ABI_X86_64, .heap_frames = frames,
					 .heap_frames_size = seen.fp ? sizeof(frames) : 0 };
	const struct record record = { .time = clock_now(),
				       .sample = { .has_stack = true, .user = &user } };

	memcpy((char *)frames + sizeof(struct v8_frames), &seen, sizeof(seen));
	stack.depth = 0;
	stack.cut = false;
	*text = 0;
	v8_symbolize(&fake.process.base.base, &record,
		     &(struct native_frame){ IN_INNER - 1, FP - 64, FP, .place = PLACE_GENERATED },
		     1, &stack);
	for (const struct mixed_frame *frame = stack.frames; frame < stack.frames + stack.depth;
	     frame++)
		sprintf(text + strlen(text), "%s@%u ",
			((const struct fake_function *)frame->function)->text, frame->line);
	sprintf(text + strlen(text), "%s", stack.cut ? "cut" : "");
	return text;
}

TEST(inlined_functions_have_their_lines_and_are_read_once)
{
	for (size_t version = 0; version < VERSION_COUNT; version++) {
		begin(version);
		assert_string_equal(name_frames(see(outer)), INLINED);
		fake.calls = 0;
		assert_string_equal(name_frames(see(outer)), INLINED);
		assert_int_equal(fake.calls, 0);
		fake_v8_close();
	}
}

TEST(bytecode_has_lines)
{
	for (size_t version = 0; version < VERSION_COUNT; version++) {
		begin(version);

		struct v8_heap *heap = &fake.process.heap;
		struct v8_function *function =
			v8_function_find(&fake.process.functions, heap, &inner);
		const uint64_t start = fake.file.layout.bytecode_start - V8_HEAP_TAG;

		assert_int_equal(v8_bytecode_line(function, heap, &inner, start + 1), 4);
		assert_int_equal(v8_bytecode_line(function, heap, &inner, start + 2), 5);
		assert_int_equal(v8_bytecode_line(function, heap, &inner, start + 4), 0);
		fake_v8_close();
	}
}

TEST(isolates_share_a_script_only_if_its_source_is_the_same)
{
	begin(NEWEST);

	struct v8_functions *functions = &fake.process.functions;
	struct v8_heap *heap = &fake.process.heap;
	const struct v8_script *first = v8_function_find(functions, heap, &outer)->script;

	functions->thread++;
	assert_ptr_equal(v8_function_find(functions, heap, &outer)->script, first);
	assert_int_equal(fake.function_count, 1);
	functions->thread++;
	*(char *)memmem(fake.bytes, sizeof(fake.bytes), "outer()", 7) = 'u';
	v8_heap_flush(heap);
	assert_ptr_not_equal(v8_function_find(functions, heap, &outer)->script, first);
	fake_v8_close();
}

TEST(another_function_at_the_same_address_gives_no_name)
{
	begin(NEWEST);

	const struct v8_frame seen = see(outer);

	fake_set_u32(outer.shared, fake.file.layout.config.shared_literal_id, 9);
	assert_string_equal(name_frames(seen), "builtins [unknown JavaScript] :0-0@0 ");
	fake_v8_close();
}

static void rename_before_confirmation(void)
{
	if (fake.calls == 2)
		fake_set(script, 16, fake_string("other.js"));
}

TEST(what_changes_while_it_is_read_is_not_believed)
{
	begin(NEWEST);
	v8_map_type(&fake.process.heap, FAKE_MAPS + V8_HEAP_TAG);
	fake.calls = 0;
	fake.before_call = rename_before_confirmation;
	assert_null(v8_function_find(&fake.process.functions, &fake.process.heap, &outer));
	assert_non_null(v8_function_find(&fake.process.functions, &fake.process.heap, &outer));
	assert_string_equal(fake.functions[0].text, "other.js outer other.js:1-3");
	fake_v8_close();
}

TEST(code_that_came_after_the_sample_does_not_name_it)
{
	begin(NEWEST);

	const struct v8_frame seen = see(outer);

	fake_compile(outer, inner, 0xcc);
	assert_string_equal(name_frames(seen), "shop outer /node_modules/shop/a.js:1-3@0 cut");
	fake_v8_close();
}

TEST(the_same_bytes_of_another_function_are_read_again)
{
	begin(NEWEST);
	name_frames(see(outer));
	fake_compile(inner, outer, 0x90);
	assert_string_equal(
		name_frames(see(inner)),
		"shop outer /node_modules/shop/a.js:1-3@5 shop inner /node_modules/shop/a.js:4-6@2 ");
	fake_v8_close();
}

TEST(the_same_bytes_do_not_name_a_frame_that_had_no_function)
{
	begin(NEWEST);

	const struct v8_frame seen = see((struct v8_function_id){});

	fake_compile(inner, outer, 0x90);
	assert_null(strstr(name_frames(seen), "inner"));
	fake_v8_close();
}

TEST(without_bpf_code_names_only_samples_between_two_readings)
{
	begin(NEWEST);
	assert_null(strstr(name_frames((struct v8_frame){}), "outer"));
	assert_string_equal(name_frames((struct v8_frame){}), INLINED);
	fake_compile(inner, outer, 0x90);
	assert_null(strstr(name_frames((struct v8_frame){}), "outer"));
	fake_v8_close();
}

static uint64_t indirect_string(uint32_t type, uint32_t length, uint64_t first, uint64_t second)
{
	return fake_array(type, length, (uint64_t[]){ first, second }, 2 * sizeof(first));
}

static void assert_text(char *text, const char *expected)
{
	assert_string_equal(text ?: "(none)", expected);
	free(text);
}

TEST(strings_are_read_in_each_form)
{
	begin(NEWEST);

	struct v8_heap *heap = &fake.process.heap;
	const uint64_t wide = fake_array(0, 3, (uint16_t[]){ 0x20ac, 0xd83d, 0xde00 }, 6);
	const uint64_t plain = fake_string("caf\xe9 noir");
	const uint64_t external = indirect_string(42, 4, 0, plain - V8_HEAP_TAG + V8_ARRAY_ITEMS);
	const uint64_t cons = indirect_string(33, 7, external, indirect_string(37, 3, wide, 0));
	const uint64_t slice = indirect_string(35, 3, cons, SMI(2));
	const uint64_t loop = indirect_string(37, 1, fake.next + V8_HEAP_TAG, 0);

	assert_text(v8_string_text(heap, cons), "café€😀");
	assert_text(v8_string_text(heap, slice), "fé€");
	assert_text(v8_string_text(heap, loop), "");
	assert_text(v8_string_text(heap, SMI(3)), "");
	assert_true(v8_heap_confirm(heap));
	fake_v8_close();
}

TEST(names_are_those_that_programs_use)
{
	assert_text(v8_builtin_name("ArrayPrototypeSort"), "Array.prototype.sort");
	assert_text(v8_builtin_name("ArrayForEach"), "Array.prototype.forEach");
	assert_text(v8_builtin_name("JsonStringify"), "JSON.stringify");
	assert_text(v8_builtin_name("ObjectGetPrototypeOf"), "Object.getPrototypeOf");
	assert_text(v8_builtin_name("StringPrototypeToLowerCaseIntl"),
		    "String.prototype.toLowerCase");
	assert_text(v8_builtin_name("DateUTC"), "Date.UTC");
	assert_text(v8_builtin_name("PromiseConstructor"), "Promise");
	assert_text(v8_builtin_name("PromiseAllResolveElementClosure"), "(none)");
	assert_text(v8_script_path("file:///a%20b/100%.mjs?v=2"), "/a b/100%.mjs");
	assert_text(v8_package_name("/s/node_modules/a/node_modules/express/lib/x.js"), "express");
	assert_text(v8_package_name("/s/node_modules/@babel/core/x.js"), "@babel/core");
	assert_text(v8_package_name("/s/node_modules/lone.js"), "lone.js");
	assert_text(v8_package_name("node:internal/fs/utils"), "node");
}

TEST(baseline_code_has_lines_only_if_its_table_fits_the_bytecode)
{
	const struct v8_bytecode_sizes sizes = { { { [9] = 2 }, { [9] = 3 } } };
	v8_spans of_bytecode = {}, spans = {};

	v8_spans_decode(&of_bytecode, BYTES("\x02\x04\x0c\x04")); /* 1 at offset 0, and 2 at 6 */
	v8_spans_of_baseline(&spans, BYTES("\x10\x04\x84\x01\x04"), BYTES("\x09x\x00\x09xx\x09x"),
			     &of_bytecode, &sizes);
	assert_int_equal(v8_position_at(&spans, 151).character, 1);
	assert_int_equal(v8_position_at(&spans, 152).character, 2);
	v8_spans_of_baseline(&spans, BYTES("\x10\x04"), BYTES("\x09x\x09x"), &of_bytecode, &sizes);
	assert_int_equal(spans.count, 0);
	array_free(&spans);
	array_free(&of_bytecode);
}

TEST(maglev_code_has_the_positions_of_its_exits)
{
	struct v8_layout layout = *v8_layout_of(13, 6);
	v8_spans exits = {}, spans = {};

	layout.abi = ABI_X86_64;
	/* Backwards: at 16, character 9 of the function; at 20, character 4 of inlining 0. */
	v8_exits_decode(&exits,
			BYTES("\0\0\0\0\0\x4b"
			      "\0\0\0\x04\x04\x47"
			      "\x01\0\x4f"
			      "\xff\xff\xff\xff\0\x4b"
			      "\0\0\0\x09\x10\x47"),
			&layout);
	/* jo 16; nops; call, which returns to 11; nops; a slow path that jumps back to 2. */
	v8_spans_of_maglev(&spans,
			   BYTES("\x70\x0e\x90\x90\x90\x90\xe8xxxx\xeb\x00\x90\xeb\xf2"
				 "exitexit"),
			   WORDS(0, 1, 0x91, 0, 0x0015010b), &exits, &layout);
	assert_int_equal(v8_position_at(&spans, 0).character, 10);
	assert_int_equal(v8_position_at(&spans, 10).character, 5);
	assert_int_equal(v8_position_at(&spans, 10).inlining, 1);
	assert_int_equal(v8_position_at(&spans, 14).inlining, 0);
	array_free(&spans);
	array_free(&exits);
}

/* A letter for each offset: f for in the frame, l for the link register, or a slot's number. */
static void assert_states(typeof(v8_builtin_state) *find, struct cursor code, enum user_abi abi,
			  const char *expected)
{
	for (size_t i = 0; expected[i]; i++) {
		const struct v8_frame_state state = find(code, i, abi);
		const int letter = state.place == RETURN_ON_STACK ? '0' + (int)state.slot / 8
								  : "f l"[state.place];

		if (expected[i] != ' ')
			assert_int_equal(letter, expected[i]);
	}
}

TEST(a_frame_is_known_at_each_instruction)
{
	/* push rbp; mov rbp, rsp; push rsi; call; mov rsp, rbp; pop rbp; ret 8 */
	assert_states(v8_compiled_state,
		      BYTES("\x55\x48\x89\xe5\x56\xe8xxxx\x48\x89\xec\x5d\xc2\x08\x00"), ABI_X86_64,
		      "01  ff    f  f0");
	/* The baseline prologue: pop r15; push rbp; mov rbp, rsp */
	assert_states(v8_builtin_state, BYTES("\x41\x5f\x55\x48\x89\xe5"), ABI_X86_64, "1 01");
	/* mov ebx, 8; call; push rax */
	assert_states(v8_baseline_state, BYTES("\xbb\x08\0\0\0\xe8xxxx\x50"), ABI_X86_64,
		      "0    0    f");
	/* stp fp, lr, [sp, -16]!; mov fp, sp; bl; mov sp, fp; ldp fp, lr, [sp], 16; ret */
	assert_states(v8_compiled_state,
		      WORDS(0xa9bf7bfd, 0x910003fd, 0x94000100, 0x910003bf, 0xa8c17bfd, 0xd65f03c0),
		      ABI_ARM64, "l   1   f   f   f   l");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(inlined_functions_have_their_lines_and_are_read_once),
		cmocka_unit_test(bytecode_has_lines),
		cmocka_unit_test(isolates_share_a_script_only_if_its_source_is_the_same),
		cmocka_unit_test(another_function_at_the_same_address_gives_no_name),
		cmocka_unit_test(what_changes_while_it_is_read_is_not_believed),
		cmocka_unit_test(code_that_came_after_the_sample_does_not_name_it),
		cmocka_unit_test(the_same_bytes_of_another_function_are_read_again),
		cmocka_unit_test(the_same_bytes_do_not_name_a_frame_that_had_no_function),
		cmocka_unit_test(without_bpf_code_names_only_samples_between_two_readings),
		cmocka_unit_test(strings_are_read_in_each_form),
		cmocka_unit_test(names_are_those_that_programs_use),
		cmocka_unit_test(baseline_code_has_lines_only_if_its_table_fits_the_bytecode),
		cmocka_unit_test(maglev_code_has_the_positions_of_its_exits),
		cmocka_unit_test(a_frame_is_known_at_each_instruction),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
