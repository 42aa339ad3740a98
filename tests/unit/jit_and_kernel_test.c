#include "core/base/clock.h"
#include "sources/symbolize/jit/jitdump.h"
#include "sources/symbolize/jit/perf_map.h"
#include "sources/symbolize/kernel/modules.h"
#include "sources/symbolize/kernel/tables.h"
#include "tests/unit/unit.h"

#include <sys/mman.h>

static const char *name_at(const struct symtab *table, uint64_t address, uint64_t time)
{
	struct symbol symbol;

	return symtab_find(table, address, clock_tick(time), &symbol) ? symbol.name : "-";
}

static struct symtab *read_map(struct perf_map *map, struct codes *codes, const char *text,
			       uint64_t time, bool finished)
{
	struct file_window window = window_on_memory(text, strlen(text));

	perf_map_read(map, &window, time, finished, codes);
	map->looked = time;
	return codes_settle(codes);
}

TEST(a_perf_map_reads_as_runtimes_and_people_write_it)
{
	struct perf_map map = {};
	struct codes codes = {};
	const struct symtab *table = read_map(&map, &codes,
					      "\xef\xbb\xbf"
					      "1000 10 JS:*parse app.js:1\r\n"
					      "\n# nothing\n2000 10\n2000 0 empty\n"
					      "0x0000000000003000 0X1A\tint Spin.crunch(int) \n"
					      "4000 10 no newline",
					      SECOND, true);

	assert_string_equal(name_at(table, 0x100f, SECOND), "JS:*parse app.js:1");
	assert_string_equal(name_at(table, 0x1010, SECOND), "-");
	assert_string_equal(name_at(table, 0x2000, SECOND), "-");
	assert_string_equal(name_at(table, 0x3019, SECOND), "int Spin.crunch(int)");
	assert_string_equal(name_at(table, 0x4000, SECOND), "no newline");
	codes_deinit(&codes);
}

TEST(an_address_reused_just_before_the_first_look_keeps_both_names)
{
	struct perf_map map = {};
	struct codes codes = {};

	read_map(&map, &codes, "1000 10 old\n1000 10 new\n", 5 * SECOND, false);
	assert_string_equal(name_at(codes.settled, 0x1000, 4 * SECOND), "old");
	assert_string_equal(name_at(codes.settled, 0x1000, 5 * SECOND), "new");
	codes_deinit(&codes);
}

TEST(half_a_line_never_stays_as_a_name)
{
	struct perf_map map = {};
	struct codes codes = {};

	assert_null(read_map(&map, &codes, "1000 10 par", SECOND, false));
	read_map(&map, &codes, "1000 10 par", 2 * SECOND, true);
	read_map(&map, &codes, "1000 10 parse\n", 3 * SECOND, false);
	assert_string_equal(name_at(codes.settled, 0x1000, 2 * SECOND), "parse");
	codes_deinit(&codes);
}

TEST(a_map_that_is_written_anew_names_the_time_after_it)
{
	struct perf_map map = {};
	struct codes codes = {};

	read_map(&map, &codes, "1000 10 old\n2000 10 kept\n", SECOND, false);
	read_map(&map, &codes, "1000 10 new\n2000 10 kept\n3000 10 more\n", 5 * SECOND, false);
	assert_string_equal(name_at(codes.settled, 0x1000, 4 * SECOND), "old");
	assert_string_equal(name_at(codes.settled, 0x1000, 5 * SECOND), "new");
	assert_string_equal(name_at(codes.settled, 0x2000, 5 * SECOND), "kept");
	assert_string_equal(name_at(codes.settled, 0x3000, SECOND), "more");
	codes_deinit(&codes);
}

TEST(a_jitdump_follows_code_that_moves)
{
	/* In pairs of 32-bit fields where the format has those. */
	const uint64_t words[] = {
		1ULL << 32 | 0x4a695444,
		40,
		0,
		0,
		0,
		64ULL << 32 | 0,
		SECOND,
		0,
		0x1000,
		0x1000,
		0x10,
		7,
		'f',
		64ULL << 32 | 1,
		2 * SECOND,
		0,
		0x2000,
		0x1000,
		0x2000,
		0x10,
		7,
	};
	struct file_window cut = window_on_memory(words, sizeof(words) - 1);
	struct file_window whole = window_on_memory(words, sizeof(words));
	struct jitdump dump = {};
	struct codes codes = {};

	jitdump_read(&dump, &cut, 3 * SECOND, &codes);
	assert_string_equal(name_at(codes_settle(&codes), 0x1000, SECOND), "f");
	assert_string_equal(name_at(codes_settle(&codes), 0x2000, 2 * SECOND), "-");
	jitdump_read(&dump, &whole, 3 * SECOND, &codes);
	assert_string_equal(name_at(codes_settle(&codes), 0x2000, 2 * SECOND), "f");
	jitdump_deinit(&dump);
	codes_deinit(&codes);
}

static void read_kallsyms(struct kernel_tables *tables, const char *text)
{
	autoclose const int fd = memfd_create("kallsyms", 0);

	assert_int_equal(pwrite(fd, text, strlen(text), 0), strlen(text));
	assert_true(kernel_tables_read(tables, fd));
}

static bool is_idle(const struct symtab *table, uint64_t address)
{
	struct symbol symbol;

	return symtab_find(table, address, 0, &symbol) && symbol.idle;
}

TEST(kallsyms_becomes_a_table_for_each_module)
{
	struct kernel_tables tables = { .with_kernel = true };

	read_kallsyms(&tables, "0000000000000000 A fixed_percpu_data\n"
			       "ffffffff81000000 T _stext\n"
			       "ffffffff81000000 t first\n"
			       "ffffffff81000030 T __pfx_do_idle\n"
			       "ffffffff81000040 T do_idle\n"
			       "ffffffff81000100 t odd_halt\n"
			       "ffffffff81000100 T __cpuidle_text_start\n"
			       "ffffffff81000200 T __schedule\n"
			       "ffffffff81000200 T __cpuidle_text_end\n"
			       "ffffffff81000300 T _etext\n"
			       "ffffffff82000000 D jiffies\n"
			       "ffffffffc0001100 t late\t[ext4]\n"
			       "ffffffffc0001000 t early\t[ext4]\n"
			       "ffffffffc0100000 t bpf_prog_00_x\t[bpf]\n");
	assert_string_equal(name_at(tables.functions, 0xffffffff8100002f, 0), "first");
	assert_string_equal(name_at(tables.functions, 0xffffffff81000030, 0), "-");
	assert_string_equal(name_at(tables.functions, 0xffffffff81000300, 0), "-");
	assert_string_equal(name_at(tables.functions, 0xffffffffc0001000, 0), "-");
	assert_true(is_idle(tables.functions, 0xffffffff81000040));
	assert_true(is_idle(tables.functions, 0xffffffff81000100));
	assert_false(is_idle(tables.functions, 0xffffffff81000200));
	assert_string_equal(
		name_at(kernel_tables_module(&tables, "[ext4]")->functions, 0xffffffffc00010ff, 0),
		"early");
	assert_int_equal(tables.bpf.count, 1);
	assert_null(tables.variables);
	assert_false(tables.hidden);
	kernel_tables_deinit(&tables);
}

TEST(a_module_ends_where_the_next_starts)
{
	char text[] = "ext4 65536 1 - Live 0xffffffffc0004000 (E)\n"
		      "jbd2 32768 1 ext4, Live 0xffffffffc0000000\n"
		      "hidden 4096 0 - Live 0x0000000000000000";
	struct modules modules = {};

	modules_parse(&modules, text);
	assert_int_equal(modules.all.count, 2);
	assert_int_equal(modules_find(&modules, "[jbd2]", 0)->end, 0xffffffffc0004000);
	assert_int_equal(modules_find(&modules, "[ext4]", 0)->end, 0xffffffffc0014000);
	array_free(&modules.all);
}

TEST(a_fork_inherits_only_the_names_that_are_known_to_precede_it)
{
	struct perf_map map = {};
	struct codes parent = {}, child = {}, recorded = {};
	const char *text = "1000 10 old\n1000 10 reused\n2000 10 early\n3000 10 kept\n"
			   "2008 10 doubtful\n4000 10 alone\n5000 10 a\n5000 10 b\n3000 10 late\n";
	autofree char *before = mem_strndup(text, strstr(text, "2008") - text);

	read_map(&map, &parent, before, SECOND, false);
	codes_mark(&parent, SECOND, SECOND);
	read_map(&map, &parent, text, 3 * SECOND, false);
	codes_mark(&parent, 3 * SECOND, 3 * SECOND);
	codes_inherit(&child, &parent, 2 * SECOND);
	codes_inherit(&recorded, &parent, 0);

	static const struct {
		uint64_t address;
		const char *live, *recorded;
	} expected[] = { { 0x1000, "reused", "-" },    { 0x2000, "-", "-" },
			 { 0x2010, "-", "-" },	       { 0x3000, "kept", "-" },
			 { 0x4000, "alone", "alone" }, { 0x5000, "-", "-" } };

	for (size_t i = 0; i < COUNT_OF(expected); i++) {
		assert_string_equal(name_at(child.settled, expected[i].address, 4 * SECOND),
				    expected[i].live);
		assert_string_equal(name_at(recorded.settled, expected[i].address, 4 * SECOND),
				    expected[i].recorded);
	}
	codes_deinit(&parent);
	codes_deinit(&child);
	codes_deinit(&recorded);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_fork_inherits_only_the_names_that_are_known_to_precede_it),
		cmocka_unit_test(a_perf_map_reads_as_runtimes_and_people_write_it),
		cmocka_unit_test(an_address_reused_just_before_the_first_look_keeps_both_names),
		cmocka_unit_test(half_a_line_never_stays_as_a_name),
		cmocka_unit_test(a_map_that_is_written_anew_names_the_time_after_it),
		cmocka_unit_test(a_jitdump_follows_code_that_moves),
		cmocka_unit_test(kallsyms_becomes_a_table_for_each_module),
		cmocka_unit_test(a_module_ends_where_the_next_starts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
