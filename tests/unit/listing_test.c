/* Listings of tests/workloads/hot_line.c, as each compiler builds it. */
#include "core/base/text.h"
#include "core/symbols/listing.h"
#include "sources/symbolize/symbolizers.h"
#include "tests/unit/scratch.h"
#include "tests/unit/unit.h"

/* The command runs in a folder with the sources, and makes "program". */
static struct listing *listing_of_work(const char *command, int uid)
{
	autofree char *program = mem_printf("%s/program", folder);
	struct symbolizers_options options = { .notices = notices_create() };
	struct symbolizers *symbolizers;
	struct symbol work;
	struct error error;

	shell("cp tests/workloads/hot_line.c tests/workloads/burn.h %s && cd %s && %s", folder,
	      folder, command);
	symbolizers = symbolizers_create(&options);

	struct symbolizer *symbolizer = symbolizers_open_path(symbolizers, program, &error);
	struct symbols *symbols = symbolizers_read(symbolizer, 0, false, NULL);

	assert_int_equal(symtab_find_name(symbols->functions, "work", &work, 1), 1);

	struct listing *listing = symbolizer->ops->annotate(symbolizer, work.start, work.end,
							    &(struct source_user){ .uid = uid });

	assert_ptr_equal(listing_find(listing, work.start), listing->instructions.items);
	assert_non_null(listing_find(listing, work.end - 1));
	assert_null(listing_find(listing, work.end));
	symbols_release(symbols);
	symbolizer->ops->close(symbolizer);
	symbolizers_destroy(symbolizers);
	notices_destroy(options.notices);
	return listing;
}

static const struct listing_instruction *instruction_with(const struct listing *listing,
							  const char *text, size_t skip)
{
	array_each(instruction, &listing->instructions)
		if (strstr(instruction->text, text) && !skip--)
			return instruction;
	fail_msg("no instruction has %s", text);
	return NULL;
}

static void check_sources(const char *command, const char *inlined)
{
	struct listing *listing = listing_of_work(command, (int)geteuid());
	const struct listing_line *lines = listing->lines.items;
	const struct listing_instruction *hot = instruction_with(listing, "mul", 0);
	const struct listing_instruction *warm = instruction_with(listing, "mul", 1);

	assert_null(listing->remark);
	assert_string_equal(lines[0].text, "KEPT int work(uint64_t value)");
	assert_true(text_ends_with(lines[0].file, "/hot_line.c"));
	assert_string_equal(lines[hot->line].text, "        SPIN(value, 7000000) /* HOT */");
	assert_has(lines[hot->line + 1].text, "A line with no code");
	assert_null(lines[hot->line].inlined);
	assert_int_equal(hot->own_line, hot->line);
	assert_has(lines[warm->line].text, "WARM");
	assert_has(lines[warm->line].inlined, inlined);
	assert_has(lines[warm->own_line].text, "CALL");
	listing_destroy(listing);
}

TEST(gcc_gives_lines_and_inlined_functions)
{
	check_sources("gcc -O2 -g hot_line.c -o program", "stir");
}

TEST(so_does_clang_with_no_table_of_ranges)
{
	check_sources("clang -O2 -g hot_line.c -o program", "stir");
}

TEST(so_does_code_optimised_at_link_time)
{
	check_sources("gcc -O2 -g -flto hot_line.c -o program", "stir");
}

TEST(a_function_that_the_linker_dropped_is_not_listed)
{
	shell("cp tests/workloads/dropped.c %s", folder);
	check_sources("gcc -O2 -g -ffunction-sections -Wl,--gc-sections dropped.c -o program",
		      "stir");
	check_sources("clang -O2 -g -ffunction-sections -Wl,--gc-sections dropped.c -o program",
		      "stir");
}

TEST(inlined_cxx_functions_are_demangled)
{
	check_sources("sed -i 's/^static inline/inline/' hot_line.c && "
		      "clang -x c++ -O2 -g hot_line.c -o program",
		      "stir(unsigned long)");
}

TEST(so_does_split_dwarf)
{
	check_sources("gcc -O2 -g -gsplit-dwarf hot_line.c -o program", "stir");
}

TEST(with_only_a_line_table_the_function_still_comes_first)
{
	struct listing *listing = listing_of_work(
		"gcc -O2 -g -gsplit-dwarf hot_line.c -o program && rm *.dwo", (int)geteuid());

	assert_has(listing->remark, "hot_line.dwo is missing");
	assert_string_equal(listing->lines.items[0].text, "{");
	assert_has(listing->lines.items[1].text, "HOT");
	listing_destroy(listing);
}

TEST(a_file_saved_on_windows_reads_the_same)
{
	check_sources("sed -i '1s/^/\\xef\\xbb\\xbf/; s/$/\\r/' hot_line.c && "
		      "gcc -O2 -g hot_line.c -o program",
		      "stir");
}

TEST(without_dwarf_there_are_instructions_with_named_targets)
{
	struct listing *listing = listing_of_work("gcc -O2 hot_line.c -o program", 0);

	assert_int_equal(listing->lines.count, 0);
	assert_has(listing->remark, "-g");
	assert_int_equal(instruction_with(listing, "<report>", 0)->line, -1);
	instruction_with(listing, "<fflush@plt>", 0);
	instruction_with(listing, "<+0x", 0);
	listing_destroy(listing);
}

TEST(calls_through_the_got_are_named)
{
#ifndef __x86_64__
	skip();
#endif
	struct listing *listing = listing_of_work("gcc -O2 -fno-plt hot_line.c -o program", 0);

	assert_has(instruction_with(listing, "(%rip) <fflush@got>", 0)->text, "call   *");
	listing_destroy(listing);
}

/* The lines keep their numbers, and the remark says why they have no text. */
static void check_refusal(const char *change, int uid, const char *reason)
{
	autofree char *command = mem_printf("gcc -O2 -g hot_line.c -o program && %s", change);
	struct listing *listing = listing_of_work(command, uid);

	shell("rm -f %s/*", folder);
	assert_has(listing->remark, reason);
	assert_true(listing->lines.count > 0);
	array_each(line, &listing->lines)
		assert_null(line->text);
	listing_destroy(listing);
}

TEST(only_regular_text_files_of_bounded_size_are_shown)
{
	const int uid = (int)geteuid();

	check_refusal("rm hot_line.c", uid, "is not there");
	check_refusal("rm hot_line.c && mkfifo hot_line.c", uid, "not a regular file");
	check_refusal("ln -sf /dev/zero hot_line.c", uid, "not a regular file");
	check_refusal("truncate -s 33M hot_line.c", uid, "larger than");
	check_refusal("cp program hot_line.c", uid, "not UTF-8");
}

TEST(a_source_that_was_edited_since_is_remarked_on)
{
	struct listing *listing =
		listing_of_work("gcc -O2 -g hot_line.c -o program && touch -d '1 hour ago' program",
				(int)geteuid());

	assert_has(listing->remark, "is newer than the program");
	listing_destroy(listing);
}

TEST(root_shows_only_what_the_user_could_read)
{
	enum {
		USER = 54321
	};

	if (geteuid() != 0)
		skip();
	check_refusal("chmod 755 . && chmod 640 hot_line.c", USER, "not readable");
	check_refusal("chmod 700 . && chmod 644 hot_line.c", USER, "not readable");
	check_refusal("chmod 755 . && chmod 600 hot_line.c && chown 54321 program", NO_ID,
		      "not readable");

	struct listing *listing = listing_of_work(
		"chown 54321 hot_line.c && chmod 600 hot_line.c && gcc -O2 -g hot_line.c -o program",
		USER);

	assert_non_null(listing->lines.items[0].text);
	listing_destroy(listing);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(gcc_gives_lines_and_inlined_functions),
		cmocka_unit_test(so_does_clang_with_no_table_of_ranges),
		cmocka_unit_test(so_does_code_optimised_at_link_time),
		cmocka_unit_test(a_function_that_the_linker_dropped_is_not_listed),
		cmocka_unit_test(inlined_cxx_functions_are_demangled),
		cmocka_unit_test(so_does_split_dwarf),
		cmocka_unit_test(with_only_a_line_table_the_function_still_comes_first),
		cmocka_unit_test(a_file_saved_on_windows_reads_the_same),
		cmocka_unit_test(without_dwarf_there_are_instructions_with_named_targets),
		cmocka_unit_test(calls_through_the_got_are_named),
		cmocka_unit_test(only_regular_text_files_of_bounded_size_are_shown),
		cmocka_unit_test(a_source_that_was_edited_since_is_remarked_on),
		cmocka_unit_test(root_shows_only_what_the_user_could_read),
	};

	return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
