/* Runtimes' functions: their rows, their matches with a baseline, and their source. */
#include "core/query/baseline.h"
#include "core/query/calltree.h"
#include "core/query/labels.h"
#include "core/query/line_shares.h"
#include "core/symbols/names.h"
#include "sources/symbolize/runtime/packages.h"
#include "sources/symbolize/runtime/source_listing.h"
#include "tests/unit/scratch.h"
#include "tests/unit/unit.h"
#include "tests/unit/world.h"

#include <signal.h>
#include <sys/wait.h>

enum {
	USER = 54321
};

struct shop {
	struct world *world;
	struct runtime_context context;
	struct runtime_file file;
	struct runtime_process process;
};

static struct shop *shop_create(void)
{
	static const struct runtime_class python = { RUNTIME_PYTHON, .label = "python" };
	struct shop *shop = NEW(struct shop);

	shop->world = world_create();
	shop->context.packages = packages_create();
	shop->file.class = &python;
	shop->process = (struct runtime_process){
		.file = &shop->file, .context = &shop->context, .pid = getpid(), .tid = getpid()
	};
	return shop;
}

static void shop_destroy(struct shop **shop)
{
	world_destroy((*shop)->world);
	packages_destroy((*shop)->context.packages);
	free(*shop);
}

#define NEW_SHOP(name) CLEANUP(shop_destroy) struct shop *name = shop_create() // NOLINT

static uint32_t call(struct shop *shop, uint32_t caller, const char *name, const char *file,
		     uint32_t first_line, uint32_t line)
{
	struct builder *builder = &shop->world->aggregator.builder;
	const struct runtime_function *function = packages_add(
		&shop->process,
		&(struct function_description){ "shop", name, file, .first_line = first_line });
	const struct location location = { .offset = runtime_offset(function->index, line) };

	loader_update(&shop->world->loader, function->dso);
	return builder_stack(builder, caller, builder_location(builder, function->dso, location));
}

static void sample(struct shop *shop, uint32_t stack, uint32_t count)
{
	struct builder *builder = &shop->world->aggregator.builder;
	const struct thread thread = { getpid(), getpid(), (int)geteuid(), .comm = "shop",
				       .process_comm = "shop" };

	builder_add(builder, &(struct cell){ stack, builder_thread(builder, &thread), NO_INDEX,
					     .event = builder_event(builder, &clock_event),
					     .flags = CELL_HAS_STACK, .samples = count,
					     .weight = count * MILLISECOND });
}

static void run(struct shop *shop, const char *name, const char *file, uint32_t first_line,
		uint32_t count)
{
	sample(shop, call(shop, NO_INDEX, name, file, first_line, first_line + 1), count);
}

static struct query query_of_interval(struct shop *shop, size_t index, struct span *span)
{
	struct query query = world_query(shop->world, BY_FUNCTION);

	*span = (struct span){ { &shop->world->span.intervals.items[index], 1, 1 } };
	query.span = span;
	return query;
}

TEST(names_are_not_demangled_and_match_only_whole)
{
	NEW_SHOP(shop);
	CLEANUP(stringset_deinit) struct stringset names = {};
	struct query query = world_query(shop->world, KEY_BIT(KEY_SYMBOL));

	run(shop, "_Z3foov", "/shop/a.py", 1, 3);
	run(shop, "Cart.<lambda>", "/shop/a.py", 5, 2);
	run(shop, "get(x)", "/shop/a.py", 9, 1);
	world_expect(
		shop->world, BY_FUNCTION,
		"[python] shop/_Z3foov=3 [python] shop/Cart.<lambda>=2 [python] shop/get(x)=1");
	stringset_add_list(&names, "foo,get,Cart.<lambda>");
	query.scope = &(struct scope){ .symbols = &names };
	assert_rows(&query, "Cart.<lambda>=2");
}

TEST(a_long_name_loses_its_package_before_its_method)
{
	static const struct {
		const char *name;
		size_t columns;
		const char *shown;
	} cases[] = {
		{ "com.acme.Cart.total", 19, "com.acme.Cart.total" },
		{ "com.acme.Cart.total", 18, "~acme.Cart.total" },
		{ "com.acme.Cart.<init>", 12, "~Cart.<init>" },
		{ "com.acme.Cart$$Lambda/0x1f00.run", 24, "~Cart$$Lambda/0x1f00.run" },
		{ "Cart.total.<locals>.<lambda>", 20, "~<locals>.<lambda>" },
		{ "com.acme.Cart.total", 5, "total" },
		{ "com.acme.Cart.total", 4, "tot~" },
		{ "<module>", 6, "<modu~" },
		{ "a.b.c.", 1, "c" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		autofree char *shown = name_shorten_dotted(cases[i].name, cases[i].columns, "~");

		assert_string_equal(shown, cases[i].shown);
	}
}

TEST(a_line_has_as_much_of_its_path_as_it_needs)
{
	NEW_SHOP(shop);
	const struct query query = world_query(shop->world, KEY_BIT(KEY_SRCLINE));

	run(shop, "total", "/srv/shop/cart.py", 13, 4);
	run(shop, "work", "/srv/shop/a/util.py", 1, 3);
	run(shop, "work", "/srv/shop/b/util.py", 1, 2);
	sample(shop, call(shop, NO_INDEX, "total", "/srv/shop/cart.py", 13, 0), 1);
	world_seal(shop->world);
	requests_prepare(&shop->world->requests, &query);
	assert_rows(&query, "cart.py:14=4 a/util.py:2=3 b/util.py:2=2 ??:0 (total)=1");
}

TEST(functions_of_one_name_get_marks)
{
	static const char *const expected[] = { "alone", "work (cart.py)", "work (a/util.py)",
						"work (b/util.py:1)", "work (b/util.py:9)" };
	NEW_SHOP(shop);
	const struct query query = world_query(shop->world, BY_FUNCTION);
	CLEANUP(table_deinit) struct table table;
	CLEANUP(labels_deinit) struct labels labels;

	run(shop, "alone", "/shop/cart.py", 20, 5);
	run(shop, "work", "/shop/cart.py", 1, 4);
	run(shop, "work", "/shop/a/util.py", 1, 3);
	run(shop, "work", "/shop/b/util.py", 1, 2);
	run(shop, "work", "/shop/b/util.py", 9, 1);
	world_seal(shop->world);
	labels_init(&labels, query.span);
	table_init(&table, &query);
	assert_int_equal(table.rows.count, COUNT_OF(expected));
	for (size_t i = 0; i < COUNT_OF(expected); i++) {
		struct function function;

		row_function(&table.rows.items[i], &function);

		autofree char *name = namesakes_qualify(&labels.functions, &function,
							function_text(&function, true));

		assert_string_equal(name, expected[i]);
	}
}

/* Weights of 40, 30, 20 and 10 now were 4, 3, 2 and nothing before. */
static void deploy_again(struct shop *shop)
{
	run(shop, "total", "/srv/1/shop/cart.py", 10, 4);
	run(shop, "<lambda>", "/shop/a.py", 1, 3);
	run(shop, "<lambda>", "/shop/a.py", 2, 2);
	run(shop, "work", "/shop/a.py", 9, 1);
	world_seal(shop->world);
	run(shop, "total", "/srv/2/shop/cart.py", 15, 40);
	run(shop, "<lambda>", "/shop/a.py", 1, 30);
	run(shop, "<lambda>", "/shop/a.py", 2, 20);
	run(shop, "work", "/shop/b.py", 9, 10);
	world_seal(shop->world);
}

TEST(a_baseline_follows_moved_lines_and_keeps_namesakes_apart)
{
	NEW_SHOP(shop);
	struct span spans[2];
	CLEANUP(table_deinit) struct table before, now;
	CLEANUP(comparison_deinit) struct comparison comparison;

	deploy_again(shop);

	const struct query earlier = query_of_interval(shop, 0, &spans[0]),
			   later = query_of_interval(shop, 1, &spans[1]);

	table_init(&before, &earlier);
	table_init(&now, &later);
	comparison_init(&comparison, &now, &before);
	assert_int_equal(comparison.changes.count, 5);
	for (size_t i = 0; i < 3; i++)
		assert_float_equal(
			comparison.changes.items[i].before,
			table_measure(&before, &before.rows.items[i].self, comparison.measure),
			1e-6);
	assert_true(comparison.changes.items[3].is_new);
	assert_true(comparison.changes.items[4].vanished);
}

TEST(so_does_a_call_tree)
{
	NEW_SHOP(shop);
	struct span spans[2];
	CLEANUP(calltree_deinit) struct calltree before, now;

	deploy_again(shop);

	const struct query earlier = query_of_interval(shop, 0, &spans[0]),
			   later = query_of_interval(shop, 1, &spans[1]);

	calltree_init(&before, &earlier);
	calltree_init(&now, &later);
	calltree_expand(&now, 0);
	calltree_expand(&now, 1);

	const uint32_t comm = calltree_match(&before, 0, &now, 1);

	assert_int_equal(now.nodes.items[1].child_count, 4);
	for (uint32_t node = 2; node < now.nodes.count; node++) {
		const uint32_t match = calltree_match(&before, comm, &now, node);
		const uint64_t samples = now.nodes.items[node].total.samples;

		assert_int_equal(match == NO_INDEX ? 0 : before.nodes.items[match].total.samples,
				 samples == 10 ? 0 : samples / 10);
	}
}

static struct function hottest_function(const struct query *query)
{
	CLEANUP(table_deinit) struct table table;
	struct function function;

	table_init(&table, query);
	row_function(table.rows.items, &function);
	return function;
}

TEST(a_line_gets_its_own_samples_and_those_of_its_callees)
{
	NEW_SHOP(shop);
	struct query query = world_query(shop->world, BY_FUNCTION);
	const uint32_t outer = call(shop, NO_INDEX, "walk", "/a.py", 1, 3);
	CLEANUP(line_shares_deinit) struct line_shares shares, own;

	sample(shop, call(shop, outer, "walk", "/a.py", 1, 2), 7);
	sample(shop, call(shop, outer, "visit", "/a.py", 9, 10), 3);
	world_seal(shop->world);

	const struct function walk = hottest_function(&query);

	line_shares_init(&own, &query, &walk);
	assert_int_equal(own.total.samples, 7);
	query.children = true;
	line_shares_init(&shares, &query, &walk);
	assert_int_equal(shares.total.samples, 10);
	assert_int_equal(shares.lines.count, 2);
	assert_int_equal(shares.lines.items[0].self.samples, 7);
	assert_int_equal(shares.lines.items[1].number, 3);
	assert_int_equal(shares.lines.items[1].callees.samples, 3);
	assert_int_equal(shares.user.pid, getpid());
}

TEST(resampled_history_keeps_each_functions_weight)
{
	NEW_SHOP(shop);
	const struct query query = world_query(shop->world, BY_FUNCTION);
	CLEANUP(table_deinit) struct table table;

	for (uint32_t line = 1; line <= 2000; line++)
		for (uint32_t first_line = 1; first_line <= 10; first_line++)
			sample(shop, call(shop, NO_INDEX, "work", "/a.py", first_line, line), 1);

	struct interval *older = world_seal(shop->world), *newer = world_seal(shop->world);
	struct interval *merged = interval_merge(older, newer, 32 << 10);

	span_deinit(&shop->world->span);
	shop->world->span = (struct span){};
	array_push(&shop->world->span.intervals, merged);
	table_init(&table, &query);
	assert_in_range(merged->cells.count, 100, 1000);
	assert_int_equal(table.rows.count, 10);

	const uint64_t one_run = 20000 / merged->cells.count + 1;

	array_each(row, &table.rows)
		assert_in_range(row->self.samples, 2000 - 2 * one_run, 2000 + 2 * one_run);
}

/* It waits in the scratch folder, or in a root of that name, until it is stopped. */
static int start_process(int uid, bool jailed)
{
	int ready[2];
	char byte;

	assert_int_equal(pipe(ready), 0);

	const int pid = fork();

	if (!pid) {
		if (chdir(folder) || (jailed && (chroot(".") || chdir("/src"))) || setuid(uid) ||
		    write(ready[1], "", 1) != 1)
			_exit(1);
		alarm(60);
		pause();
	}
	close(ready[1]);
	assert_int_equal(read(ready[0], &byte, 1), 1);
	close(ready[0]);
	return pid;
}

static void stop_process(const int *pid)
{
	if (*pid > 0 && kill(*pid, SIGKILL) == 0)
		waitpid(*pid, NULL, 0);
}

#define NEW_PROCESS(name, uid, jailed)                                                             \
	CLEANUP(stop_process) int name = start_process(uid, jailed) // NOLINT
#define USER_OF(uid, pid) (&(struct source_user){ uid, pid, pid, clock_now() })

/* The lines as "3=text 4=-", and a part of the remark; or NULL if there must be none. */
static void assert_listing(struct source_request request, uint32_t sampled, const char *lines,
			   const char *remark)
{
	autofree char *text = mem_strdup("");

	request.sampled.items = &sampled;
	request.sampled.count = 1;

	struct listing *listing = source_listing_create(&request);

	array_each(line, &listing->lines) {
		autofree char *earlier = text;

		text = mem_printf("%s%s%u=%s", earlier, *earlier ? " " : "", line->number,
				  line->text ?: "-");
	}
	assert_string_equal(text, lines);
	if (remark)
		assert_has(listing->remark, remark);
	else
		assert_string_equal(listing->remark ?: "", "");
	listing_destroy(listing);
}

static int make_sources(void **state)
{
	make_folder(state);
	shell("cd %s && chmod 755 . && mkdir -p src/main/java/com/acme && mkfifo fifo && "
	      "seq 3000 >cart.py && seq 9 >src/main/java/com/acme/Cart.java && echo inside >src/a.py && "
	      "echo 'package com.acme;' >Loose.java && echo secret >secret && chmod -R go+rX . && "
	      "chmod 600 secret && ln -s %s/cart.py src/out.py && touch -d tomorrow new.py",
	      folder, folder);
	return 0;
}

TEST(a_function_is_listed_as_far_as_it_is_known_to_reach)
{
	NEW_PROCESS(pid, geteuid(), false);
	struct source_request request = {
		.user = USER_OF(geteuid(), pid), .file = "cart.py", false, 3, 5
	};

	assert_listing(request, 4, "3=3 4=4 5=5", NULL);
	assert_listing(request, 0, "0=- 3=3 4=4 5=5", NULL);
	request.last_line = 0;
	assert_listing(request, 4, "3=3 4=4 5=5 6=6 7=7 8=8", NULL);
	assert_listing(request, UINT32_MAX, "3=3 4=4 5=5 6=6 4294967295=-", NULL);
	request.first_line = 0;
	assert_listing(request, 2999, "2995=2995 2996=2996 2997=2997 2998=2998 2999=2999 3000=3000",
		       NULL);
}

TEST(a_line_with_no_text_is_listed_with_the_reason)
{
	static const char *const cases[][2] = {
		{ "<string>", "is no file" },		{ "node:fs", "built into node" },
		{ "gone.py", "is not there" },		{ "fifo", "not a regular file" },
		{ "/dev/zero", "not a regular" },	{ NULL, "which file" },
		{ "new.py", "newer than the process" },
	};
	NEW_PROCESS(pid, geteuid(), false);

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_listing(
			(struct source_request){
				.user = USER_OF(geteuid(), pid), .file = cases[i][0], false, 1, 9 },
			4, "4=-", cases[i][1]);
}

TEST(java_source_is_looked_for_in_the_usual_places)
{
	NEW_PROCESS(pid, geteuid(), false);
	struct source_request request = {
		.user = USER_OF(geteuid(), pid), .file = "com/acme/Cart.java", true, 4, 4
	};

	assert_listing(request, 4, "2=2 3=3 4=4 5=5", NULL);
	request.file = "com/acme/Loose.java";
	request.first_line = 1;
	assert_listing(request, 1, "1=package com.acme;", NULL);
	request.file = "org/other/Loose.java";
	assert_listing(request, 1, "1=-", "org/other/Loose.java is in none of the usual places");
}

TEST(source_is_read_with_the_least_rights_that_the_process_had)
{
	if (geteuid() != 0)
		skip();

	NEW_PROCESS(pid, USER, false);
	NEW_PROCESS(roots, 0, false);
	struct source_request request = {
		.user = USER_OF(0, roots), .file = "secret", false, 1, 1
	};

	assert_listing(request, 1, "1=secret", NULL);
	request.user = USER_OF(USER, pid);
	assert_listing(request, 1, "1=-", "not readable");
	request.user = USER_OF(0, pid);
	assert_listing(request, 1, "1=-", "not readable");
	request.user = USER_OF(USER, roots);
	assert_listing(request, 1, "1=-", "not readable");

	/* It dropped its rights after it was first seen, and then named the file. */
	CLEANUP(process_view_deinit) struct process_view view;

	assert_true(process_view_read(&view, roots, roots));
	request.earlier = &view;
	request.earlier_uid = USER;
	request.user = USER_OF(0, roots);
	assert_listing(request, 1, "1=-", "not readable");
	request.user = USER_OF(0, INT32_MAX);
	assert_listing(request, 1, "1=-", "not readable");
	request.earlier = NULL;
	/* The pid has been reused since the sample. */
	request.user = &(struct source_user){ 0, roots, roots, clock_now() - SECOND };
	assert_listing(request, 1, "1=-", "has gone");
}

TEST(source_outlasts_a_worker_but_not_its_container)
{
	if (geteuid() != 0)
		skip();

	NEW_PROCESS(master, 0, true);
	NEW_PROCESS(worker, USER, true);
	CLEANUP(process_view_deinit) struct process_view view;
	struct source_request request = {
		"out.py", false, 1, 1, .user = USER_OF(USER, worker), .earlier = &view
	};

	assert_true(process_view_read(&view, worker, worker));
	assert_listing(request, 1, "1=-", "is not there");
	request.file = "a.py";
	assert_listing(request, 1, "1=inside", NULL);
	stop_process(&worker);
	worker = 0;
	assert_listing(request, 1, "1=inside", NULL);
	request.user = USER_OF(0, INT32_MAX);
	assert_listing(request, 1, "1=-", "has gone");
	stop_process(&master);
	master = 0;
	request.user = USER_OF(USER, view.pid);
	assert_listing(request, 1, "1=-", "container that has gone");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_are_not_demangled_and_match_only_whole),
		cmocka_unit_test(a_long_name_loses_its_package_before_its_method),
		cmocka_unit_test(a_line_has_as_much_of_its_path_as_it_needs),
		cmocka_unit_test(functions_of_one_name_get_marks),
		cmocka_unit_test(a_baseline_follows_moved_lines_and_keeps_namesakes_apart),
		cmocka_unit_test(so_does_a_call_tree),
		cmocka_unit_test(a_line_gets_its_own_samples_and_those_of_its_callees),
		cmocka_unit_test(resampled_history_keeps_each_functions_weight),
		cmocka_unit_test(a_function_is_listed_as_far_as_it_is_known_to_reach),
		cmocka_unit_test(a_line_with_no_text_is_listed_with_the_reason),
		cmocka_unit_test(java_source_is_looked_for_in_the_usual_places),
		cmocka_unit_test(source_is_read_with_the_least_rights_that_the_process_had),
		cmocka_unit_test(source_outlasts_a_worker_but_not_its_container),
	};

	return cmocka_run_group_tests(tests, make_sources, remove_folder);
}
