#include "core/base/cursor.h"
#include "core/base/idmap.h"
#include "core/base/notices.h"
#include "core/base/queue.h"
#include "core/base/stringset.h"
#include "core/base/text.h"
#include "tests/unit/unit.h"

#include <poll.h>

TEST(idmap_agrees_with_a_plain_array)
{
	enum {
		KEYS = 500
	};
	uint64_t expected[KEYS] = {};
	struct idmap map = {};
	unsigned seed = 1;

	for (uint64_t step = 1; step < 50000; step++) {
		const uint64_t key = rand_r(&seed) % KEYS;
		const struct idmap_entry *entry = idmap_find(&map, key);

		assert_int_equal(entry ? entry->number : 0, expected[key]);
		expected[key] = rand_r(&seed) % 2 ? step : 0;
		if (expected[key])
			idmap_put(&map, key)->number = step;
		else
			idmap_remove(&map, key);
	}
	idmap_deinit(&map);
}

TEST(lists_split_outside_brackets)
{
	struct stringset set = {};

	stringset_add_list(&set, "a,,map<int, long>::at(int, int),a,b");
	assert_int_equal(set.texts.count, 3);
	assert_string_equal(set.texts.items[1], "map<int, long>::at(int, int)");
	stringset_deinit(&set);
}

TEST(a_cursor_fails_for_good)
{
	const uint8_t bytes[] = { 1, 2, 3 };
	struct cursor cursor = cursor_over(bytes, sizeof(bytes));

	assert_int_equal(cursor_u8(&cursor), 1);
	assert_null(cursor_text(&cursor));
	assert_int_equal(cursor_u8(&cursor), 0);
	assert_true(cursor.failed);
}

TEST(a_queue_is_readable_while_it_holds_something)
{
	struct queue queue;
	int items[3];

	queue_init(&queue);
	for (int i = 0; i < 3; i++)
		queue_push(&queue, &items[i]);
	for (int i = 0; i <= 3; i++) {
		assert_int_equal(poll(&(struct pollfd){ queue.fd, POLLIN, 0 }, 1, 0), i < 3);
		assert_ptr_equal(queue_pop(&queue), i < 3 ? &items[i] : NULL);
	}
	queue_deinit(&queue);
}

TEST(notices_replace_their_topic_and_the_gravest_leads)
{
	struct notice_list list = {};

	notice_list_add(&list, NOTICE_HINT, "a", "first");
	notice_list_add(&list, NOTICE_BLOCKER, "b", "grave");
	notice_list_add(&list, NOTICE_HINT, "a", "second");
	assert_int_equal(list.all.count, 2);
	assert_string_equal(list.all.items[0].text, "grave");
	assert_string_equal(list.all.items[1].text, "second");
	notice_list_deinit(&list);
}

TEST(controls_and_broken_utf8_are_escaped)
{
	autofree char *shown = text_printable("a\033[2J\n\xc2\x9b\xff\xc0\xaf\xed\xa0\x80 é日");
	autofree char *valid = text_valid_utf8("\n\xe6\x97");

	assert_string_equal(shown, "a\\x1b[2J\\x0a\\xc2\\x9b\\xff\\xc0\\xaf\\xed\\xa0\\x80 é日");
	assert_string_equal(valid, "\n\\xe6\\x97");
}

TEST(numbers_are_whole_or_refused)
{
	uint64_t value;

	assert_true(text_to_u64("010", 0, &value) && value == 10);
	assert_true(text_to_u64("0x10", 0, &value) && value == 16);
	assert_false(text_to_u64("-1", 10, &value));
	assert_false(text_to_u64("1x", 10, &value));
	assert_false(text_to_u64("18446744073709551616", 10, &value));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(idmap_agrees_with_a_plain_array),
		cmocka_unit_test(lists_split_outside_brackets),
		cmocka_unit_test(a_cursor_fails_for_good),
		cmocka_unit_test(a_queue_is_readable_while_it_holds_something),
		cmocka_unit_test(notices_replace_their_topic_and_the_gravest_leads),
		cmocka_unit_test(controls_and_broken_utf8_are_escaped),
		cmocka_unit_test(numbers_are_whole_or_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
