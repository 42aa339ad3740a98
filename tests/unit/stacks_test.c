/* Inlined frames, call trees, and the folds of the flame graph. */
#include "core/base/text.h"
#include "core/model/builder.h"
#include "core/model/dso_symbols.h"
#include "core/query/call_path.h"
#include "tests/unit/unit.h"
#include "tests/unit/world.h"
#include "tui/reports/flame_layout.h"

enum {
	WIDTH = 80,
	HEIGHT = 18
};

/*
 * Stacks are written as "main;run/outer/inner", where outer was inlined into run, and inner into
 * outer. Each different text between semicolons is a location.
 */
struct program {
	struct symbolizer symbolizer;
	struct stringset locations, names;
	struct idmap read; /* how often each offset was preloaded */
	ARRAY(struct frame *) frames;
	struct world *world;
	struct dso *dso;
	struct builder builder;
	struct calltree tree;
	struct flame_layout layout;
};

static const struct frame *frames_at(struct program *program, uint64_t offset)
{
	autofree char *text = mem_strdup(program->locations.texts.items[offset]);
	const bool pending = !idmap_find(&program->read, offset);
	struct frame *frame = NULL;

	for (char *rest = text; rest && !(frame && pending);) {
		const char *name = stringset_intern(&program->names, strsep(&rest, "/"));
		const struct frame inner = { frame, .id = hash_text(!!frame, name), .name = name,
					     .line_pending = pending };

		frame = mem_copy(&inner, sizeof(inner));
		array_push(&program->frames, frame);
	}
	return frame;
}

static void symbolize(struct symbolizer *symbolizer, const struct location *locations,
		      const struct frame **frames, size_t count)
{
	for (size_t i = 0; i < count; i++)
		frames[i] = frames_at((struct program *)symbolizer, locations[i].offset);
}

static bool preload(struct symbolizer *symbolizer, const struct location *locations, size_t count,
		    UNUSED bool with_lines)
{
	for (size_t i = 0; i < count; i++)
		idmap_put(&((struct program *)symbolizer)->read, locations[i].offset)->number++;
	return true;
}

static void close_nothing(UNUSED struct symbolizer *symbolizer)
{
}

static int set_up(void **state)
{
	static const struct symbolizer_ops ops = { symbolize, .preload = preload,
						   .close = close_nothing };
	struct program *program = *state = NEW(struct program);

	program->symbolizer.ops = &ops;
	program->world = world_create();
	program->dso = dso_create(DSO_FILE, "/bin/app", &(struct file_id){ .inode = 1 }, NO_ID);
	program->dso->symbolizer = &program->symbolizer;
	program->dso->symbols->generation = 1;
	return 0;
}

static int tear_down(void **state)
{
	struct program *program = *state;

	flame_layout_deinit(&program->layout);
	calltree_deinit(&program->tree);
	world_destroy(program->world);
	dso_release(program->dso);
	array_each(frame, &program->frames)
		free(*frame);
	array_free(&program->frames);
	stringset_deinit(&program->locations);
	stringset_deinit(&program->names);
	idmap_deinit(&program->read);
	free(program);
	return 0;
}

/* "f*3" is three frames of f. A stack that starts with "[cut];" is cut. */
static void sample_in(struct program *program, const char *comm, unsigned count, const char *stack)
{
	struct builder *builder = &program->builder;
	const char *whole = text_after(stack, "[cut];");
	autofree char *text = mem_strdup(whole ?: stack);
	struct cell cell = { NO_INDEX, .detail = NO_INDEX, .samples = count, .weight = count,
			     .flags = CELL_HAS_STACK | (whole ? CELL_STACK_CUT : 0) };

	if (!builder->interval)
		builder_init(builder, span_end(&program->world->span));
	for (char *rest = text; rest;) {
		char *times = strsep(&rest, ";");
		const struct location location = { .offset = stringset_add(&program->locations,
									   strsep(&times, "*")) };

		for (long i = times ? strtol(times, NULL, 10) : 1; i; i--)
			cell.stack =
				builder_stack(builder, cell.stack,
					      builder_location(builder, program->dso, location));
	}
	cell.event = builder_event(builder, &clock_event);
	cell.thread = builder_thread(builder, &(struct thread){ .comm = comm });
	builder_add(builder, &cell);
}

static void sample(struct program *program, unsigned count, const char *stack)
{
	sample_in(program, "app", count, stack);
}

static void seal(struct program *program)
{
	struct world *world = program->world;

	array_push(
		&world->span.intervals,
		builder_seal(&program->builder, span_end(&world->span) + SECOND, &world->topology));
	program->builder = (struct builder){};
}

static struct query query_by(struct program *program, enum key key)
{
	struct query query = world_query(program->world, KEY_BIT(key));

	query.children = true;
	return query;
}

/* Returns whether any was missing. */
static bool read_lines(struct program *program, enum key key)
{
	const struct query query = query_by(program, key);
	const bool missing = requests_prepare(&program->world->requests, &query);

	requests_settle(&program->world->requests, UINT64_MAX);
	return missing;
}

static struct calltree *renew_tree(struct program *program, enum key key)
{
	const struct query query = query_by(program, key);

	calltree_deinit(&program->tree);
	calltree_init(&program->tree, &query);
	return &program->tree;
}

static const char *name_of(const struct call_node *node)
{
	return node->comm ?: node->function.name ?: node->kind == CALL_CUT ? "[cut]" : "all";
}

static void print_node(const struct call_node *node, size_t depth, void *out)
{
	fprintf(out, "%s%zu:%s%s=%d/%d", depth ? " " : "", depth, name_of(node),
		node->inlined_weight ? "(i)" : "", (int)node->self.weight, (int)node->total.weight);
}

static void assert_tree(struct program *program, enum key key, const char *expected)
{
	autofree char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	calltree_visit(renew_tree(program, key), print_node, out);
	fclose(out);
	assert_string_equal(text, expected);
}

/* The path starts below the comm. */
static uint32_t find_node(struct calltree *tree, const char *path)
{
	autofree char *text = mem_printf("app;%s", path);
	uint32_t node = 0;

	for (char *rest = text; rest;) {
		const char *name = strsep(&rest, ";");

		calltree_expand(tree, node);

		const struct call_node *parent = &tree->nodes.items[node];

		for (node = parent->first_child;
		     !text_equal(name_of(&tree->nodes.items[node]), name);)
			assert_true(++node < parent->first_child + parent->child_count);
	}
	return node;
}

#define STACK_TEST(name)                                                                           \
	static void name##_in(struct program *program);                                            \
	static void name(void **state)                                                             \
	{                                                                                          \
		name##_in(*state);                                                                 \
	}                                                                                          \
	static void name##_in(struct program *program)

STACK_TEST(the_tree_has_a_node_for_each_path_across_intervals)
{
	sample(program, 3, "main;walk");
	sample(program, 4, "main;walk;walk;leaf");
	sample_in(program, "db", 1, "main");
	sample(program, 2, "[cut];walk;leaf");
	seal(program);
	sample(program, 5, "main;other");
	sample(program, 3, "main;walk;walk;leaf");
	seal(program);
	assert_tree(
		program, KEY_SYMBOL,
		"0:all=0/18 1:app=0/17 2:[cut]=0/2 3:walk=0/2 4:leaf=2/2 2:main=0/15 3:other=5/5 "
		"3:walk=3/10 4:walk=0/7 5:leaf=7/7 1:db=0/1 2:main=1/1");
}

static void run_inlined(struct program *program)
{
	sample(program, 6, "main;run/outer/inner");
	sample(program, 2, "main;run/outer;leaf");
	sample(program, 1, "main;run");
	seal(program);
	assert_true(read_lines(program, KEY_FUNCTION));
}

STACK_TEST(inlined_functions_are_nodes_of_a_tree_by_function)
{
	run_inlined(program);
	assert_tree(
		program, KEY_FUNCTION,
		"0:all=0/9 1:app=0/9 2:main=0/9 3:run=1/9 4:outer(i)=0/8 5:inner(i)=6/6 5:leaf=2/2");
	assert_tree(program, KEY_SYMBOL, "0:all=0/9 1:app=0/9 2:main=0/9 3:run=7/9 4:leaf=2/2");
}

STACK_TEST(symbols_stay_compiled_and_functions_are_innermost)
{
	struct query query = query_by(program, KEY_SYMBOL);

	run_inlined(program);
	assert_rows(&query, "run=7 leaf=2 main=0");
	query.keys = KEY_BIT(KEY_FUNCTION);
	assert_rows(&query, "inner=6 leaf=2 run=1 main=0 outer=0");
	query.keys = FUNCTION_KEYS;
	query.children = false;
	assert_rows(&query, "run/inner=6 leaf/leaf=2 run/run=1");
}

STACK_TEST(callers_and_scopes_reach_inlined_functions)
{
	run_inlined(program);

	struct calltree *tree = renew_tree(program, KEY_FUNCTION);
	const uint32_t node = find_node(tree, "main;run;outer");
	const struct function outer = tree->nodes.items[node].function;
	struct query query = world_query(program->world, KEY_BIT(KEY_FUNCTION));
	struct stringset names = {};
	struct scope scope = { .function = outer.id, .extent = EXTENT_COPIES };

	query.relative = &outer;
	query.relation = RELATION_CALLERS;
	assert_rows(&query, "run=8");
	query.relation = RELATION_CALLEES;
	assert_rows(&query, "inner=6 leaf=2");
	query.relation = RELATION_NONE;
	query.scope = &scope;
	assert_rows(&query, "inner=6");
	scope.extent = EXTENT_INNERMOST;
	assert_rows(&query, "");

	scope = (struct scope){ .symbols = &names };
	stringset_add(&names, "outer");
	assert_rows(&query, "inner=6");
	stringset_add(&names, "run");
	assert_rows(&query, "inner=6 run=1");
	stringset_deinit(&names);
}

STACK_TEST(each_location_is_read_once_and_only_for_functions)
{
	sample(program, 1, "main;run/inner*50");
	seal(program);
	assert_false(read_lines(program, KEY_SYMBOL));
	assert_true(read_lines(program, KEY_FUNCTION));
	sample(program, 1, "main;run/inner");
	seal(program);
	assert_false(read_lines(program, KEY_FUNCTION));
	sample(program, 1, "main;new");
	seal(program);
	assert_true(read_lines(program, KEY_FUNCTION));
	assert_int_equal(program->read.entries.count, 3);
	array_each(entry, &program->read.entries)
		assert_int_equal(entry->number, 1);
}

static bool is_named(const struct call_node *node, void *name)
{
	return text_equal(name_of(node), name);
}

STACK_TEST(a_search_counts_each_stack_once)
{
	sample(program, 16, "[cut];main;run/outer*3");
	run_inlined(program);

	struct calltree *tree = renew_tree(program, KEY_FUNCTION);

	assert_int_equal(calltree_weigh(tree, is_named, "outer"), 24);
	assert_int_equal(calltree_weigh(tree, is_named, "leaf"), 2);
	assert_int_equal(calltree_weigh(tree, is_named, "[cut]"), 16);
	assert_int_equal(calltree_weigh(tree, is_named, "app"), 25);
	assert_int_equal(calltree_weigh(tree, is_named, "none"), 0);
}

STACK_TEST(a_path_follows_its_node_when_inlined_frames_arrive)
{
	struct call_path path = {};
	uint32_t node;

	sample(program, 7, "main/often;run/a/b;leaf");
	sample(program, 2, "main/seldom;run/a/b;leaf");
	sample(program, 1, "main;run/a/b;leaf");
	seal(program);

	struct calltree *tree = renew_tree(program, KEY_FUNCTION);

	call_path_set(&path, tree, find_node(tree, "main;run;leaf"));
	read_lines(program, KEY_FUNCTION);
	assert_true(call_path_follow(&path, renew_tree(program, KEY_FUNCTION), &node));
	assert_int_equal(node, find_node(tree, "main;often;run;a;b;leaf"));

	/* From then on it is exact, and gives the nearest caller of a node that has gone. */
	span_deinit(&program->world->span);
	sample(program, 2, "main/seldom;run/a/b;leaf");
	sample(program, 1, "main/often;run");
	seal(program);
	assert_false(call_path_follow(&path, renew_tree(program, KEY_FUNCTION), &node));
	assert_int_equal(node, find_node(tree, "main;often;run"));
	array_free(&path.steps);
}

/* The rows as "all|app|+20|main|left right", where +20 is a fold. */
static void assert_graph(struct program *program, uint32_t root, uint32_t kept,
			 const char *expected)
{
	struct flame_layout *layout = &program->layout;
	autofree char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	flame_layout_renew(layout, &program->tree, root, kept, WIDTH, HEIGHT);
	for (int row = 0; row < layout->rows; row++) {
		const char *separator = row ? "|" : "";

		for (int x = 0; x < WIDTH; x++) {
			const struct flame_box *box = flame_box_at(layout, row, x);

			if (!box || box->x != x)
				continue;
			fputs(separator, out);
			separator = " ";
			if (box->folded)
				fprintf(out, "+%u", box->folded);
			else
				fputs(name_of(&program->tree.nodes.items[box->node]), out);
		}
	}
	fclose(out);
	assert_string_equal(text, expected);
}

/* Of the samples since the last call. */
static void assert_refresh(struct program *program, const char *expected)
{
	span_deinit(&program->world->span);
	seal(program);
	renew_tree(program, KEY_SYMBOL);
	assert_graph(program, 0, NO_INDEX, expected);
}

static void run_branches(struct program *program, unsigned strays)
{
	sample(program, 60, "start;s*20;main;left;l;l;l;l");
	sample(program, 40 - strays, "start;s*20;main;right;r;r;r;r");
	if (strays)
		sample(program, strays, "start;s*10;stray");
}

#define BRANCHES "main|left right|l r|l r|l r|l r"

STACK_TEST(a_graph_opens_where_its_stacks_branch)
{
	run_branches(program, 3);
	sample(program, 3, "[cut];lost");
	assert_refresh(program, "all|app|[cut] +21|lost " BRANCHES);
	flame_layout_toggle_folds(&program->layout);
	flame_layout_renew(&program->layout, &program->tree, 0, NO_INDEX, WIDTH, HEIGHT);
	assert_int_equal(program->layout.rows, 29);
	flame_layout_toggle_folds(&program->layout);
	assert_graph(program, 0, NO_INDEX, "all|app|[cut] +21|lost " BRANCHES);
}

STACK_TEST(chains_below_a_branch_fold_and_keep_their_hot_end)
{
	sample(program, 50, "main;left;l*4000;a;b;c;d;hot");
	sample(program, 50, "main;right");
	assert_refresh(program, "all|app|main|left right|+3996|l|l|l|l|a|b|c|d|hot");
}

STACK_TEST(a_graph_that_fits_is_not_folded)
{
	sample(program, 1, "a;b;c;d;e;f;g;h;i;j;k;l;m;n;o;p");
	assert_refresh(program, "all|app|a|b|c|d|e|f|g|h|i|j|k|l|m|n|o|p");
}

STACK_TEST(noise_does_not_move_a_fold)
{
	static const char split[] = "all|app|+10|s|s stray|+9|" BRANCHES;

	for (unsigned strays = 4; strays < 8; strays++) {
		run_branches(program, strays);
		assert_refresh(program, "all|app|+21|" BRANCHES);
	}
	for (unsigned strays = 9; strays >= 3; strays -= 2) {
		run_branches(program, strays);
		assert_refresh(program, split);
	}
	run_branches(program, 1);
	assert_refresh(program, "all|app|+21|" BRANCHES);
}

STACK_TEST(a_selection_or_a_zoom_inside_a_fold_shows)
{
	static const char stray[] = "start;s;s;s;s;s;s;s;s;s;s;stray";

	run_branches(program, 4);
	assert_refresh(program, "all|app|+21|" BRANCHES);
	assert_graph(program, 0, find_node(&program->tree, stray),
		     "all|app|+10|s|+10 stray|" BRANCHES);
	assert_graph(program, find_node(&program->tree, stray), NO_INDEX, "all|app|+10|s|stray");
}

STACK_TEST(only_the_paths_in_sight_are_built)
{
	for (int i = 0; i < 400; i++) {
		autofree char *stack = mem_printf("main;f%d;deep*100", i);

		sample(program, 1, stack);
	}
	assert_refresh(program, "all|app|main");
	assert_int_equal(program->tree.nodes.count, 3 + 400);
}

STACK_TEST(a_narrow_stack_is_followed_only_when_zoomed_into)
{
	sample(program, 98, "wide");
	sample(program, 2, "narrow;deep*4000;leaf");
	assert_refresh(program,
		       "all|app|narrow wide|+246|deep|deep|deep|deep|deep|deep|deep|deep|deep");
	assert_graph(program, find_node(&program->tree, "narrow"), NO_INDEX,
		     "all|app|narrow|+3992|deep|deep|deep|deep|deep|deep|deep|deep|leaf");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(the_tree_has_a_node_for_each_path_across_intervals,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(inlined_functions_are_nodes_of_a_tree_by_function,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(symbols_stay_compiled_and_functions_are_innermost,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(callers_and_scopes_reach_inlined_functions, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(each_location_is_read_once_and_only_for_functions,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_search_counts_each_stack_once, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_path_follows_its_node_when_inlined_frames_arrive,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_graph_opens_where_its_stacks_branch, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(chains_below_a_branch_fold_and_keep_their_hot_end,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_graph_that_fits_is_not_folded, set_up, tear_down),
		cmocka_unit_test_setup_teardown(noise_does_not_move_a_fold, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_selection_or_a_zoom_inside_a_fold_shows, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(only_the_paths_in_sight_are_built, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_narrow_stack_is_followed_only_when_zoomed_into,
						set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
