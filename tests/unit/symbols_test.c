#include "core/base/sort.h"
#include "core/symbols/builder.h"
#include "core/symbols/frame_cache.h"
#include "core/symbols/name_pool.h"
#include "core/symbols/source_paths.h"
#include "tests/unit/unit.h"

#define ADD(table, ...) assert_true(symtab_add(table, &(struct new_symbol){ .start = __VA_ARGS__ }))

/* "-" on a miss, "?" for a function with no name. */
static const char *name_at(const struct symtab *table, uint64_t address, uint32_t tick)
{
	struct symbol symbol;

	if (!symtab_find(table, address, tick, &symbol))
		return "-";
	return symbol.name ? symbol.name : "?";
}

static uint64_t start_of(struct symtab *table, const char *name)
{
	struct symbol symbol;

	return symtab_find_name(table, name, &symbol, 1) ? symbol.start : 0;
}

TEST(the_sort_orders_any_spread_of_keys)
{
	unsigned seed = 1;

	for (size_t width = 1; width <= 3; width++)
		for (int bits = 1; bits < 64; bits += 7) {
			const uint32_t count = rand_r(&seed) % 20000;
			autofree uint64_t *items = mem_alloc(count, width * sizeof(*items));
			uint64_t sum = 0;

			for (size_t i = 0; i < count; i++) {
				const uint64_t key = (uint64_t)rand_r(&seed)
						     << rand_r(&seed) % bits;

				items[i * width] = items[i * width + width - 1] =
					key % (1ULL << bits);
				sum += items[i * width];
			}
			sort_by_key(items, count, width * sizeof(*items));
			for (size_t i = 0; i < count; i++) {
				assert_true(!i || items[(i - 1) * width] <= items[i * width]);
				assert_int_equal(items[i * width], items[i * width + width - 1]);
				sum -= items[i * width];
			}
			assert_int_equal(sum, 0);
		}
}

static char *made_up_name(unsigned *seed)
{
	static const char *const words[] = {
		"_ZN4shop", "9Warehouse", "St6vectorIiSaIiEE", "E",
		"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
	};
	char *name = mem_strdup(rand_r(seed) % 50 ? "" : "gr\xc3\xbc\xff");

	for (int i = rand_r(seed) % 30; i; i--) {
		autofree char *shorter = name;

		name = rand_r(seed) % 8 ? mem_printf("%s%s", shorter, words[rand_r(seed) % 5])
					: mem_printf("%s%x", shorter, rand_r(seed));
	}
	return name;
}

TEST(the_pool_gives_back_every_name_in_less_room)
{
	struct name_pool pool = {};
	unsigned seed = 1;
	size_t spelled = 0;

	for (uint32_t i = 0; i < 10000; i++) {
		autofree char *name = made_up_name(&seed);

		assert_int_equal(name_pool_add(&pool, name, strlen(name)), i);
		spelled += strlen(name);
	}
	seed = 1;
	for (uint32_t i = 0; i < pool.count; i++) {
		autofree char *name = made_up_name(&seed);
		autofree char *text = name_pool_text(&pool, i);

		assert_string_equal(text, name);
	}
	assert_true(pool.bytes.count < spelled / 2);
	name_pool_deinit(&pool);
}

TEST(a_search_agrees_with_looking_at_every_symbol)
{
	enum {
		COUNT = 600,
		SPAN = 20000
	};
	const uint64_t base = UINT64_MAX - 2 * SPAN;
	struct new_symbol all[COUNT];
	struct symtab *table = symtab_create();
	unsigned seed = 1;

	for (size_t i = 0; i < COUNT; i++) {
		all[i] =
			(struct new_symbol){ base + rand_r(&seed) % SPAN,
					     1 + rand_r(&seed) % (i % 50 ? 20 : 900), .name = "f" };
		symtab_add(table, &all[i]);
	}
	symtab_finish(table);
	for (uint64_t address = base - 10; address < base + SPAN + 1000; address++) {
		const struct new_symbol *inner = NULL;
		struct symbol found;

		for (const struct new_symbol *one = all; one < all + COUNT; one++)
			if (address - one->start < one->size &&
			    (!inner || one->start > inner->start ||
			     (one->start == inner->start && one->size < inner->size)))
				inner = one;
		assert_int_equal(symtab_find(table, address, 0, &found), inner != NULL);
		assert_true(!inner || (found.start == inner->start &&
				       found.end == inner->start + inner->size));
	}
	symtab_release(table);
}

TEST(the_public_alias_wins)
{
	struct symtab *table = symtab_create();

	ADD(table, 0x10, 8, "__libc_fork");
	ADD(table, 0x10, 8, "fork", .binding = BINDING_WEAK);
	ADD(table, 0x10, 8, "f", .binding = BINDING_LOCAL);
	ADD(table, 0x20, 8, "c@GLIBC_2.2.5", .old_version = true);
	ADD(table, 0x20, 8, "free");
	ADD(table, 0x30, 8, "open");
	ADD(table, 0x30, 8, "open64");
	ADD(table, 0x30, 100, "mark", .open_ended = true);
	symtab_finish(table);
	assert_string_equal(name_at(table, 0x17, 0), "fork");
	assert_string_equal(name_at(table, 0x20, 0), "free");
	assert_string_equal(name_at(table, 0x30, 0), "open");
	assert_string_equal(name_at(table, 0x38, 0), "-");
	assert_int_equal(start_of(table, "__libc_fork"), 0x10);
	assert_int_equal(start_of(table, "mark"), 0x30);
	symtab_release(table);
}

TEST(a_symbol_with_no_size_ends_where_other_code_starts)
{
	struct symtab *table = symtab_create();

	ADD(table, 0x100, 0x1000, "start", .open_ended = true);
	ADD(table, 0x140, .size = 0x20);
	ADD(table, 0x150, 0x1000, "label", .open_ended = true);
	ADD(table, 0x200, 0x10, "last", .open_ended = true);
	symtab_end_last(table, 0x208);
	symtab_finish(table);
	assert_string_equal(name_at(table, 0x13f, 0), "start");
	assert_string_equal(name_at(table, 0x140, 0), "?");
	assert_string_equal(name_at(table, 0x15f, 0), "label");
	assert_string_equal(name_at(table, 0x160, 0), "-");
	assert_string_equal(name_at(table, 0x207, 0), "last");
	assert_string_equal(name_at(table, 0x208, 0), "-");
	symtab_release(table);
}

TEST(the_time_picks_among_codes_that_reused_an_address)
{
	struct symtab *earlier = symtab_create_generated(NULL);

	ADD(earlier, 0x100, 0x40, "overwritten at once", .born = 5);
	ADD(earlier, 0xf0, 0x50, "first", .born = 5);
	symtab_finish(earlier);

	struct symtab *table = symtab_create_generated(earlier);

	ADD(table, 0x100, 0x10, "second", .born = 10);
	ADD(table, 0xe0, 0x100, "third", .born = 20);
	symtab_finish(table);
	assert_string_equal(name_at(table, 0x108, 1), "first");
	assert_string_equal(name_at(table, 0x108, 9), "first");
	assert_string_equal(name_at(table, 0x108, 10), "second");
	assert_string_equal(name_at(table, 0x108, 25), "third");
	assert_string_equal(name_at(earlier, 0x108, 25), "first");
	assert_int_equal(start_of(table, "overwritten at once"), 0);
	symtab_release(earlier);
	symtab_release(table);
}

TEST(the_name_tree_waits_for_a_look_up_by_name)
{
	struct symtab *table = symtab_create();
	struct symbol found[4];

	ADD(table, 0x10, 8, "_ZN4shop3addEi");
	ADD(table, 0x20, 8, "_ZN4shop3addEl");
	ADD(table, 0x30, 8, "_ZN4shop3addEl@plt");
	ADD(table, 0x40, 8, "_ZN4core3fmt5write17h0123456789abcdefE");
	symtab_finish(table);
	assert_string_equal(name_at(table, 0x20, 0), "_ZN4shop3addEl");
	assert_false(symtab_has_name_tree(table));
	assert_int_equal(symtab_find_name(table, "shop::add", found, COUNT_OF(found)), 2);
	assert_true(symtab_has_name_tree(table));
	assert_int_equal(start_of(table, "shop::add(long)"), 0x20);
	assert_int_equal(start_of(table, "_ZN4shop3addEl"), 0x20);
	assert_int_equal(start_of(table, "shop::add(long)@plt"), 0x30);
	assert_int_equal(start_of(table, "core::fmt::write::h0123456789abcdef"), 0x40);
	assert_int_equal(start_of(table, "shop::ad"), 0);
	symtab_release(table);
}

/* An offset is an index into the texts. With none, the file is out of reach. */
static bool read_names(void *context, struct idmap *names)
{
	const char *const *texts = context;

	array_each(entry, &names->entries) {
		const char *text = texts ? texts[entry->key] : "wrong";
		struct unread_name *name = entry->pointer =
			mem_alloc(1, sizeof(*name) + strlen(text) + 1);

		name->old_version = strchr(text, '@');
		memcpy(name->text, text, strlen(text) + 1);
	}
	return texts;
}

static const struct frame *frame_at(struct frame_cache *cache, uint64_t offset)
{
	const struct frame *frame = NULL;

	frame_cache_symbolize(cache, &(struct location){ .offset = offset }, &frame, 1);
	return frame;
}

static void set_table(struct frame_cache *cache, struct symtab *table, bool new_code)
{
	struct symbols *symbols = symbols_create("made up");

	symtab_finish(table);
	symbols->functions = table;
	frame_cache_set_symbols(cache, symbols, new_code);
}

TEST(names_that_stay_in_their_file_come_as_they_are_wanted)
{
	static const char *texts[] = { NULL, "__libc_fork", "fork", "cfree@V1", "outer", "never" };
	const struct location wanted[] = {
		{ .offset = 0x10 }, { .offset = 0x1c }, { .offset = 0x30 }, { .offset = 0x31 }
	};
	struct symtab *table = symtab_create();
	struct frame_cache cache;

	frame_cache_init(&cache, DSO_FILE);
	assert_null(frame_at(&cache, 0x10));
	ADD(table, 0x10, 8, .name_offset = 1);
	ADD(table, 0x10, 8, .name_offset = 2, .binding = BINDING_WEAK);
	ADD(table, 0x10, 16, .name_offset = 4);
	ADD(table, 0x30, 8, .name_offset = 3);
	ADD(table, 0x40, 8, .name_offset = 5);
	ADD(table, 0x50, 8, "stub@plt");
	set_table(&cache, table, false);
	assert_false(symtab_is_whole(table));

	const struct frame *early = frame_at(&cache, 0x10);

	assert_int_equal(early->kind, FUNCTION_LOADING);
	assert_true(frame_cache_read_names(&cache, wanted, COUNT_OF(wanted), read_names, texts));
	assert_false(frame_cache_read_names(&cache, wanted, COUNT_OF(wanted), read_names, texts));
	assert_int_equal(early->kind, FUNCTION_NAMED);
	assert_string_equal(early->name, "fork");
	assert_string_equal(frame_at(&cache, 0x1c)->name, "outer");
	assert_string_equal(frame_at(&cache, 0x50)->name, "stub@plt");
	assert_int_equal(frame_at(&cache, 0x40)->kind, FUNCTION_LOADING);
	frame_cache_read_names(&cache, &(struct location){ .offset = 0x40 }, 1, read_names, NULL);
	assert_int_equal(frame_at(&cache, 0x40)->kind, FUNCTION_UNNAMED);
	assert_string_equal(frame_at(&cache, 0x30)->name, "cfree");

	/* The file has gone, so a load of all its names leaves the same table. */
	frame_cache_set_symbols(&cache, symbols_hold(cache.symbols), false);
	assert_ptr_equal(frame_at(&cache, 0x10), early);
	frame_cache_deinit(&cache);
}

static void set_one_function(struct frame_cache *cache, const char *name, bool new_code)
{
	struct symtab *table = symtab_create();

	ADD(table, 0x10, 8, name);
	set_table(cache, table, new_code);
}

TEST(frames_outlast_their_table_and_keep_their_id_in_the_next)
{
	struct frame_cache cache;

	frame_cache_init(&cache, DSO_FILE);
	set_one_function(&cache, NULL, false);

	const struct frame *stripped = frame_at(&cache, 0x10);

	set_one_function(&cache, "parse", false);

	const struct frame *named = frame_at(&cache, 0x11), *kept = named;

	assert_int_equal(stripped->kind, FUNCTION_UNNAMED);
	assert_int_equal(named->id, stripped->id);
	set_one_function(&cache, "parse", false);
	assert_ptr_equal(frame_at(&cache, 0x12), named);
	frame_cache_unload(&cache);
	frame_cache_symbolize(&cache, &(struct location){ .offset = 0x11 }, &kept, 1);
	assert_string_equal(kept->name, "parse");
	assert_null(frame_at(&cache, 0x11));
	frame_cache_deinit(&cache);
}

TEST(a_jit_map_that_is_read_again_does_not_rename_the_past)
{
	const struct location locations[] = { { .tick = 5, .offset = 0x10 },
					      { .tick = 900, .offset = 0x10 } };
	const struct frame *frames[2] = {};
	struct frame_cache cache;

	frame_cache_init(&cache, DSO_JIT);
	set_one_function(&cache, "first", true);
	frame_cache_symbolize(&cache, locations, frames, 1);
	frame_cache_unload(&cache);
	set_one_function(&cache, "last", true);
	frames[1] = frames[0];
	frame_cache_symbolize(&cache, locations, frames, 2);
	assert_string_equal(frames[0]->name, "first");
	assert_string_equal(frames[1]->name, "last");
	frame_cache_deinit(&cache);
}

TEST(lines_follow_a_new_name_but_not_new_code)
{
	struct frame_cache cache;

	frame_cache_init(&cache, DSO_FILE);
	set_one_function(&cache, NULL, false);
	assert_true(frame_at(&cache, 0x10)->line_pending);
	frame_cache_set_lines(&cache, 0x10,
			      &(struct frame_line){ .file = "/src/parse.c", .line = 14 }, 1);
	frame_cache_set_lines(&cache, 0x11, &(struct frame_line){}, 1);
	assert_false(frame_at(&cache, 0x11)->line_pending);

	set_one_function(&cache, "parse", false);
	assert_string_equal(frame_at(&cache, 0x10)->name, "parse");
	assert_string_equal(frame_at(&cache, 0x10)->file, "/src/parse.c");
	assert_int_equal(frame_at(&cache, 0x10)->line, 14);
	assert_true(frame_at(&cache, 0x11)->line_pending);

	set_one_function(&cache, "other", true);
	assert_null(frame_at(&cache, 0x10)->file);
	frame_cache_deinit(&cache);
}

TEST(a_source_file_has_as_many_folders_as_distinguish_it)
{
	struct source_paths paths = {};

	source_paths_add(&paths, "/a/net/util.c");
	source_paths_add(&paths, "/a/net/util.c");
	assert_string_equal(source_paths_shorten(&paths, "/a/net/util.c"), "util.c");
	source_paths_add(&paths, "/a/disk/util.c");
	source_paths_add(&paths, "disk/util.c");
	assert_string_equal(source_paths_shorten(&paths, "/a/net/util.c"), "net/util.c");
	assert_string_equal(source_paths_shorten(&paths, "/a/disk/util.c"), "a/disk/util.c");
	assert_string_equal(source_paths_shorten(&paths, "disk/util.c"), "disk/util.c");
	source_paths_deinit(&paths);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_sort_orders_any_spread_of_keys),
		cmocka_unit_test(the_pool_gives_back_every_name_in_less_room),
		cmocka_unit_test(a_search_agrees_with_looking_at_every_symbol),
		cmocka_unit_test(the_public_alias_wins),
		cmocka_unit_test(a_symbol_with_no_size_ends_where_other_code_starts),
		cmocka_unit_test(the_time_picks_among_codes_that_reused_an_address),
		cmocka_unit_test(the_name_tree_waits_for_a_look_up_by_name),
		cmocka_unit_test(names_that_stay_in_their_file_come_as_they_are_wanted),
		cmocka_unit_test(frames_outlast_their_table_and_keep_their_id_in_the_next),
		cmocka_unit_test(a_jit_map_that_is_read_again_does_not_rename_the_past),
		cmocka_unit_test(lines_follow_a_new_name_but_not_new_code),
		cmocka_unit_test(a_source_file_has_as_many_folders_as_distinguish_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
