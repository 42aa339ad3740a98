/* The chains of inlined frames in tests/workloads/chains, as each compiler describes them. */
#include "core/base/text.h"
#include "core/symbols/names.h"
#include "sources/symbolize/dwarf/child/protocol.h"
#include "sources/symbolize/symbolizers.h"
#include "tests/unit/scratch.h"
#include "tests/unit/unit.h"

#define BUILD " -O2 -g -shared -fPIC -nostdlib -o program "
#define BOTH BUILD "first.c second.c"

struct program {
	struct notices *notices;
	struct symbolizers *symbolizers;
	struct symbolizer *symbolizer;
	struct symbols *symbols;
	ARRAY(const struct frame *) frames; /* of each byte of its code */
};

#define autoprogram CLEANUP(program_deinit) struct program

static void program_deinit(struct program *program)
{
	array_free(&program->frames);
	symbols_release(program->symbols);
	program->symbolizer->ops->close(program->symbolizer);
	symbolizers_destroy(program->symbolizers);
	notices_destroy(program->notices);
}

/* The command runs in an empty folder with the sources, and makes "program". */
static struct program build(const char *command)
{
	autofree char *path = mem_printf("%s/program", folder);
	struct program program = { .notices = notices_create() };
	ARRAY(struct location) locations = {};

	shell("rm -rf %1$s/* && cp tests/workloads/chains/* %1$s && cd %1$s && %2$s", folder,
	      command);
	program.symbolizers =
		symbolizers_create(&(struct symbolizers_options){ .notices = program.notices });
	program.symbolizer = symbolizers_open_path(program.symbolizers, path, &(struct error){});
	program.symbols = symbolizers_read(program.symbolizer, 0, false, NULL);
	array_each(segment, &program.symbols->info.segments) {
		for (uint64_t i = 0; i < segment->size; i++) {
			if (symtab_find(program.symbols->functions, segment->address + i, 0,
					&(struct symbol){})) {
				array_push(&locations,
					   (struct location){ .offset = segment->offset + i });
				array_push(&program.frames, NULL);
			}
		}
	}

	const struct symbolizer_ops *ops = program.symbolizer->ops;
	autofree const struct frame **plain = mem_alloc(locations.count, sizeof(*plain));

	ops->symbolize(program.symbolizer, locations.items, plain, locations.count);
	assert_true(ops->preload(program.symbolizer, locations.items, locations.count, true));
	ops->symbolize(program.symbolizer, locations.items, program.frames.items, locations.count);
	for (size_t i = 0; i < locations.count; i++) {
		assert_false(program.frames.items[i]->line_pending);
		assert_int_equal(frame_compiled(program.frames.items[i])->id, plain[i]->id);
	}
	array_free(&locations);
	return program;
}

/* "leaf shared.h:8 < first first.c:16", to be freed. */
static char *describe(const struct frame *frame)
{
	autofree char *name = name_demangle(frame->name ?: "?");
	autofree char *rest = frame->caller ? describe(frame->caller) : NULL;

	return mem_printf("%s %s:%u%s%s", name, basename(frame->file ?: "?"), frame->line,
			  rest ? " < " : "", rest ?: "");
}

/* The first chain that starts so. */
static const struct frame *chain(const struct program *program, const char *wanted)
{
	array_each(frame, &program->frames) {
		autofree char *text = describe(*frame);

		if (text_after(text, wanted))
			return *frame;
	}
	fail_msg("no address has %s", wanted);
	return NULL;
}

static void assert_notice(const struct program *program, const char *part)
{
	CLEANUP(notice_list_deinit) struct notice_list list = {};

	notices_read(program->notices, &list);
	assert_int_equal(list.all.count, !!part);
	if (part) {
		assert_has(list.all.items->text, "program lacks");
		assert_has(list.all.items->text, part);
	}
}

static void check_chains(const char *command)
{
	autoprogram program = build(command);
	const struct frame *leaf =
		chain(&program, "leaf shared.h:8 < middle first.c:10 < first first.c:16");
	const struct frame *twin = chain(&program, "twin first.c:5 < first first.c:17");

	assert_int_equal(chain(&program, "leaf shared.h:8 < second second.c:14")->id, leaf->id);
	assert_int_equal(chain(&program, "middle first.c:11 < first first.c:16")->id,
			 leaf->caller->id);
	assert_int_not_equal(chain(&program, "twin second.c:5 < second second.c:13")->id, twin->id);

	size_t out_of_line = 0;

	array_each(frame, &program.frames)
		out_of_line += !(*frame)->caller && (*frame)->id == leaf->id;
	assert_true(out_of_line);
	assert_notice(&program, NULL);
}

TEST(each_version_of_dwarf_gives_the_chains)
{
	check_chains("gcc -gdwarf-3" BOTH);
	check_chains("gcc -gdwarf-5 -gz" BOTH);
	check_chains("clang -gdwarf-5 -ffunction-sections" BOTH);
}

TEST(so_does_code_optimised_at_link_time)
{
	check_chains("gcc -flto -fno-ipa-icf" BOTH);
}

TEST(so_do_dwo_files)
{
	check_chains("gcc -gdwarf-4 -gsplit-dwarf" BOTH);
	check_chains("gcc -gdwarf-5 -gsplit-dwarf" BOTH);
}

#define SPLIT(flags) flags " -O2 -g -gsplit-dwarf -fPIC -c first.c second.c && gcc" BUILD "*.o"

TEST(so_do_dwo_files_that_moved_with_the_program)
{
	check_chains(
		"mkdir old && mv *.[ch] old && cd old && " SPLIT("clang -gdwarf-5") " && mv * ..");
}

TEST(so_does_a_package)
{
	check_chains(SPLIT("gcc -gdwarf-4") " && dwp -o program.dwp *.dwo && rm *.dwo");
}

TEST(a_dwo_file_from_another_build_is_not_believed)
{
	autoprogram program = build(SPLIT("gcc") " && cp second.dwo first.dwo");

	chain(&program, "first shared.h:8");
	chain(&program, "leaf shared.h:8 < second second.c:14");
	assert_notice(&program, "from another build");
}

TEST(a_dwo_file_is_read_with_the_rights_of_the_programs_owner)
{
	if (geteuid() != 0)
		skip();

	autoprogram program = build(SPLIT("gcc") " && chmod 755 . && chmod 644 second.dwo && "
						 "chmod 600 first.dwo && chown 54321 program");

	chain(&program, "first shared.h:8");
	chain(&program, "leaf shared.h:8 < second second.c:14");
	assert_notice(&program, "first.dwo is missing, unreadable");
}

TEST(dwarf_names_the_functions_that_have_no_symbols)
{
	check_chains("gcc -fvisibility=hidden" BOTH
		     " && objcopy -S --keep-section='.debug_*' program");
	check_chains("gcc -Wl,-x" BOTH);
}

TEST(a_debug_file_needs_no_symbols_either)
{
	check_chains("gcc -fvisibility=hidden" BOTH " && objcopy --only-keep-debug program all && "
		     "objcopy -S --keep-section='.debug_*' all program.debug && "
		     "objcopy -S --add-gnu-debuglink=program.debug program");
}

TEST(a_large_compressed_file_is_read_in_parts)
{
	/* Each padding unit has over half a megabyte of entries. */
	check_chains("seq -f 'e%.0f,' 70000 | sed '1s/^/enum {/; $s/$/};/' > pad.c && "
		     "gcc -g -fno-eliminate-unused-debug-types -c pad.c && "
		     "gcc -gz" BUILD "pad.o first.c pad.o second.c");
}

TEST(cxx_functions_have_their_namespaces_and_classes)
{
	autoprogram program = build("g++" BUILD "scopes.cc");

	chain(&program, "app::(anonymous namespace)::Hidden::step scopes.cc:12 < first");
	chain(&program, "first::{lambda}::operator() scopes.cc:37 < first scopes.cc:39");
	/* Only an out-of-line copy has an extent. */
	assert_true(chain(&program, "app::shared(int) scopes.cc:19 < first")->end);
	assert_true(chain(&program, "app::local(int) scopes.cc:24 < first")->end);
}

TEST(a_function_that_was_split_and_joined_does_not_call_itself)
{
	autoprogram program = build("gcc -O2 -g -o program halves.c");

	assert_null(chain(&program, "halves halves.c:11")->caller);
}

TEST(damage_costs_lines_but_not_names)
{
	autoprogram program =
		build("gcc -gdwarf-5" BOTH " && objcopy --dump-section .debug_str=old program && "
		      "tr '\\0' x < old > new && objcopy --update-section .debug_str=new program");

	chain(&program, "first first.c:16");
	assert_notice(&program, "damaged");
}

TEST(a_file_with_no_dwarf_has_no_lines_to_wait_for)
{
	autoprogram program = build("gcc" BOTH " && strip -g program");

	chain(&program, "first ?:0");
	assert_notice(&program, NULL);
}

static bool decodes(const uint32_t *words, size_t size)
{
	CLEANUP(frame_chains_deinit) struct frame_chains chains;

	return frame_chains_decode(&chains, mem_copy(words, size), size, 1);
}

#define DECODES(...)                                                                               \
	decodes((const uint32_t[]){ __VA_ARGS__ }, sizeof((const uint32_t[]){ __VA_ARGS__ }))

/* A chain is its length, and then the function, the file and the line of each frame. */
TEST(a_childs_reply_is_checked)
{
	assert_true(DECODES(1, 0, 1, 0x00616161, 7));
	assert_false(DECODES(1, 0, 0));
	assert_false(DECODES(1, 2, 0, 7));
	assert_false(DECODES(1, 0, 2, 7));
	assert_false(DECODES(1, 0, 1, 0x61616161, 0x61616161));
	assert_false(DECODES(2, 0, 0, 7, 0, 0, 7));
	assert_false(DECODES(UINT32_MAX, 0, 0, 7));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_version_of_dwarf_gives_the_chains),
		cmocka_unit_test(so_does_code_optimised_at_link_time),
		cmocka_unit_test(so_do_dwo_files),
		cmocka_unit_test(so_do_dwo_files_that_moved_with_the_program),
		cmocka_unit_test(so_does_a_package),
		cmocka_unit_test(a_dwo_file_from_another_build_is_not_believed),
		cmocka_unit_test(a_dwo_file_is_read_with_the_rights_of_the_programs_owner),
		cmocka_unit_test(dwarf_names_the_functions_that_have_no_symbols),
		cmocka_unit_test(a_debug_file_needs_no_symbols_either),
		cmocka_unit_test(a_large_compressed_file_is_read_in_parts),
		cmocka_unit_test(cxx_functions_have_their_namespaces_and_classes),
		cmocka_unit_test(a_function_that_was_split_and_joined_does_not_call_itself),
		cmocka_unit_test(damage_costs_lines_but_not_names),
		cmocka_unit_test(a_file_with_no_dwarf_has_no_lines_to_wait_for),
		cmocka_unit_test(a_childs_reply_is_checked),
	};

	return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
