/* CPython's line tables, descriptions of code, and mixed stacks. */
#include "sources/symbolize/python/stack.h"
#include "tests/unit/unit.h"

struct line_start {
	uint32_t instruction, line;
};

/* The tables are what each version compiles one function at line 10 to. The starts are from dis. */
static void check_lines(unsigned minor, const char *table, size_t size,
			const struct line_start *starts)
{
	struct python_lines lines = python_lines_decode(cursor_over(table, size - 1), minor, 10);

	for (; starts->line; starts++)
		for (uint32_t at = starts->instruction; at < starts[1].instruction; at++)
			assert_int_equal(python_lines_find(&lines, at), starts->line);
	assert_int_equal(lines.last_line, 215);
	if (minor > 9)
		assert_int_equal(python_lines_find(&lines, starts->instruction), 0);
	array_free(&lines.spans);
}

TEST(each_form_of_line_table_is_decoded)
{
	static const char v9[] = "\x00\x01\x08\x7f\x00\x4a\x04\x01\x02\x01\x02\xff\x06\x02";
	static const char v10[] =
		"\x08\x01\x00\x7f\x04\x4a\x02\x01\x02\x01\x04\xff\x04\xff\x04\x03";
	static const char v11[] =
		"\x80\x00\xd8\x08\x09\x88\x41\x89\x05\x80\x41\xf0\x52\x06\x00\x0b\x0c\xf0\x00\x02"
		"\x05\x0f\xdd\x0c\x0d\xd8\x0c\x0d\xf1\x03\x01\x0d\x0f\xf4\x00\x01\x0d\x0f\x88\x01"
		"\xf0\x03\x00\x0b\x0c\xf0\x00\x02\x05\x0f\xf0\x06\x00\x0c\x0d\x80\x48";
	// clang-format off
	static const struct line_start starts[][9] = {
		{ {0, 11}, {8, 212}, {12, 213}, {14, 214}, {16, 213}, {22, 215}, {26, 0} },
		{ {0, 11}, {8, 212}, {12, 213}, {14, 214}, {16, 213}, {20, 212}, {24, 215}, {28, 0} },
		{ {0, 10}, {2, 11}, {12, 212}, {16, 213}, {28, 214}, {30, 213}, {46, 212}, {50, 215},
		  {54, 0} },
	};
	// clang-format on

	check_lines(9, v9, sizeof(v9), starts[0]);
	check_lines(10, v10, sizeof(v10), starts[1]);
	check_lines(11, v11, sizeof(v11), starts[2]);
}

static struct python_code *describe(struct python_codes *codes, uint64_t id, uint32_t generation,
				    const char *file, const char *module)
{
	struct {
		struct python_description header;
		char texts[256];
	} record = {
		{ id, generation, 11, 1, { 1, strlen(file), 0, strlen(module) }, { 1, 1, 1, 1 } },
		.texts = "",
	};

	snprintf(record.texts, sizeof(record.texts), "f%s%s", file, module);
	python_codes_add(codes, &record, sizeof(record));
	return python_codes_find(codes, id);
}

TEST(the_package_is_the_top_one_or_the_script)
{
	static const char *const cases[][3] = {
		{ "/srv/app/shop/cart/items.py", "shop.cart", "shop" },
		{ "/usr/lib/python3.11/threading.py", "threading", "threading" },
		{ "/srv/app/manage.py", "__main__", "manage.py" },
		{ "/srv/app/manage.py", "__mp_main__", "manage.py" },
		{ "<frozen importlib._bootstrap>", "importlib", "importlib" },
		{ "<frozen os>", "", "os" },
		{ "<string>", "shop", "<string>" },
		{ "/venv/site-packages/flask/app.py", "", "flask" },
		{ "/venv/site-packages/six.py", "", "six" },
		{ "/srv/templates/caf\xe9.html", "", "caf\xc3\xa9.html" },
	};
	CLEANUP(python_codes_deinit) struct python_codes codes = {};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_string_equal(describe(&codes, 10 + i, 0, cases[i][0], cases[i][1])->package,
				    cases[i][2]);
}

TEST(code_that_is_out_of_use_is_forgotten)
{
	CLEANUP(python_codes_deinit) struct python_codes codes = {};

	describe(&codes, 10, 0, "once.py", "");
	describe(&codes, 13, 0, "in_use.py", "");
	describe(&codes, 11, 0, "again.py", "");
	describe(&codes, 11, 1, "again.py", "");
	assert_non_null(python_codes_find(&codes, 13));
	describe(&codes, 12, 2, "new.py", "");
	assert_null(python_codes_find(&codes, 10));
	assert_non_null(python_codes_find(&codes, 11));
	assert_non_null(python_codes_find(&codes, 13));
}

enum {
	FRAME_SIZE = 0x100,
	STACK_START = 0x7000,
};

struct stack_case {
	unsigned minor;
	/* Leaf first: Loop, interpreter, other C, generated code, or a greenlet's entry. */
	const char *native;
	/* A capital is a function, ? an unknown one, and a digit the native frame of an entry. */
	const char *python;
	const char *mixed; /* with a ! if it is cut */
	bool in_kernel, is_cut, has_tail_calls;
	size_t without_sp; /* the first frame that frame pointers found; or 0 */
};

static size_t make_native(const struct stack_case *test, struct native_frame *frames)
{
	size_t count = 0;

	for (const char *kind = test->native; *kind; kind++, count++)
		frames[count] = (struct native_frame){
			.address = *kind,
			.sp = test->without_sp && count >= test->without_sp
				      ? 0
				      : STACK_START + count * FRAME_SIZE,
			.place = *kind == 'c' || *kind == 'e' ? PLACE_OTHER
				 : *kind == 'g'		      ? PLACE_GENERATED
							      : PLACE_RUNTIME,
			.dso_name =
				*kind == 'e' ? "_greenlet.cpython-312-x86_64-linux-gnu.so" : NULL,
		};
	return count;
}

static void check_stack(struct stack_case test)
{
	struct python_interpreter interpreter = { .layout.minor = test.minor,
						  .loop = { { 'L', 1 } },
						  .has_tail_calls = test.has_tail_calls };
	const struct runtime_process process = { .file = &interpreter.base };
	CLEANUP(python_codes_deinit) struct python_codes codes = {};
	autofree struct mixed_stack *stack = NEW(struct mixed_stack);
	struct runtime_function functions[16];
	struct python_frame python[COUNT_OF(functions)];
	struct native_frame native[COUNT_OF(functions)];
	char mixed[2 * COUNT_OF(functions)] = "";
	size_t count = 0;

	for (const char *item = test.python; *item; item++) {
		if (*item >= '0' && *item <= '9') {
			python[count - 1].entry = STACK_START + (*item - '0') * FRAME_SIZE + 8;
			continue;
		}
		functions[count].index = (uint8_t)*item;
		if (*item != '?')
			describe(&codes, *item, 0, "", "")->function = &functions[count];
		python[count++] = (struct python_frame){ .code = *item };
	}

	const struct user_state user = { ABI_X86_64, .heap_frames = python,
					 .heap_frames_size = count * sizeof(*python) };
	const struct record_sample sample = { .mode = test.in_kernel ? MODE_KERNEL : MODE_USER,
					      .has_stack = true,
					      .user = &user };

	stack->cut = test.is_cut;
	python_mix_stack(&process, &codes, &sample, native, make_native(&test, native), stack);
	for (size_t i = 0; i < stack->depth; i++)
		mixed[i] = (char)(stack->frames[i].function ? stack->frames[i].function->index
							    : stack->frames[i].address);
	mixed[stack->depth] = stack->cut ? '!' : '\0';
	assert_string_equal(mixed, test.mixed);
}

#define CHECK_STACK(version, frames, ...)                                                          \
	check_stack(                                                                               \
		(struct stack_case){ .minor = version, .native = frames, .python = __VA_ARGS__ })

TEST(only_other_files_show_between_python_frames)
{
	CHECK_STACK(12, "iLiciLic", "AB1C5", .mixed = "ABcCic");
	CHECK_STACK(9, "iLiLicLic", "ABC", .mixed = "ABcCic");
	CHECK_STACK(12, "LgiLgic", "A0B3", .mixed = "ABic");
}

TEST(the_interpreter_shows_only_under_a_leaf_outside_it)
{
	CHECK_STACK(12, "iciLc", "A3", .mixed = "Ac");
	CHECK_STACK(12, "ciiLc", "A3", .mixed = "ciiAc");
	CHECK_STACK(12, "iiLc", "A2", .mixed = "iiAc", .in_kernel = true);
	CHECK_STACK(14, "ciiLc", "A3", .mixed = "ciAc", .has_tail_calls = true);
}

TEST(a_loop_without_a_frame_moves_no_function)
{
	CHECK_STACK(12, "LiLicLc", "A2B5", .mixed = "AcBc");
	CHECK_STACK(9, "LicLiLc", "AB", .mixed = "ABc");
	CHECK_STACK(9, "LiLicLc", "AB", .mixed = "AcBc");
}

TEST(a_greenlet_ends_at_its_entry)
{
	CHECK_STACK(12, "LieiLc", "AB0", .mixed = "ABie");
	CHECK_STACK(9, "eLiec", "A", .mixed = "eAie", .is_cut = true);
}

TEST(python_frames_go_on_past_a_cut)
{
	CHECK_STACK(12, "ciLic", "A2B7C9", .mixed = "ciAcBC!", .is_cut = true);
	CHECK_STACK(12, "ciLcLc", "A2B4", .mixed = "ciAcBc", .without_sp = 2);
	CHECK_STACK(12, "cicc", "A5B7", .mixed = "ciAB!", .without_sp = 2);
}

TEST(what_is_not_proved_stays_native_or_cuts_the_stack)
{
	CHECK_STACK(12, "LiLc", "?0B2", .mixed = "LiLc");
	CHECK_STACK(12, "LiLc", "A0?B2", .mixed = "A!");
	CHECK_STACK(12, "LiLc", "A9", .mixed = "LiLc");
	CHECK_STACK(12, "LiLc", "A0B", .mixed = "AB!");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_form_of_line_table_is_decoded),
		cmocka_unit_test(the_package_is_the_top_one_or_the_script),
		cmocka_unit_test(code_that_is_out_of_use_is_forgotten),
		cmocka_unit_test(only_other_files_show_between_python_frames),
		cmocka_unit_test(the_interpreter_shows_only_under_a_leaf_outside_it),
		cmocka_unit_test(a_loop_without_a_frame_moves_no_function),
		cmocka_unit_test(a_greenlet_ends_at_its_entry),
		cmocka_unit_test(python_frames_go_on_past_a_cut),
		cmocka_unit_test(what_is_not_proved_stays_native_or_cuts_the_stack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
