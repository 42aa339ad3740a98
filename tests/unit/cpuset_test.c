#include "core/base/array.h"
#include "core/topology/cpuset.h"
#include "tests/unit/unit.h"

enum {
	ROUNDS = 300
};

static void assert_prints(const char *text, const char *list, const char *mask)
{
	struct cpuset set;
	struct error error;

	assert_true(cpuset_parse(&set, text, &error));

	autofree char *as_list = cpuset_list(&set), *as_mask = cpuset_mask(&set);

	assert_string_equal(as_list, list);
	assert_string_equal(as_mask, mask);
}

TEST(lists_print_in_order_and_as_masks)
{
	assert_prints("0", "0", "1");
	assert_prints("8,0-3", "0-3,8", "10f");
	assert_prints("1,49", "1,49", "2000000000002");
	assert_prints("63-64,64,007", "7,63-64", "18000000000000080");
	assert_prints(" 0 - 1, 2\r\n", "0-2", "7");
}

TEST(the_empty_set_prints)
{
	autofree char *list = cpuset_list(&(struct cpuset){});
	autofree char *mask = cpuset_mask(&(struct cpuset){});

	assert_string_equal(list, "");
	assert_string_equal(mask, "0");
}

TEST(bad_lists_are_quoted)
{
	static const char *const bad[] = { "",	  ",",	 "1,",	",1",	 "1,,2",
					   "-1",  "1-",	 "3-1", "1-2-3", "a",
					   "0x1", "1 2", "1.5", "8192",	 "0-99999999999999999999" };
	struct cpuset set;

	for (size_t i = 0; i < COUNT_OF(bad); i++) {
		autofree char *quoted = mem_printf("'%s'", bad[i]);
		struct error error = {};

		assert_false(cpuset_parse(&set, bad[i], &error));
		assert_true(error.usage);
		assert_non_null(strstr(error.text, quoted));
	}
}

/* Overlapping ranges in any order, and the same CPUs marked in a plain array. */
static void make_random_set(unsigned *seed, struct cpuset *set, bool *members)
{
	const int bound = rand_r(seed) % 4 ? 200 : CPU_LIMIT;
	char list[512] = "";
	struct error error;

	memset(members, 0, CPU_LIMIT);
	for (int left = 1 + rand_r(seed) % 20, used = 0; left > 0; left--) {
		const int first = rand_r(seed) % bound;
		const int length = rand_r(seed) % 2 ? 0 : rand_r(seed) % 140;
		const int last = MIN(first + length, bound - 1);

		used += snprintf(list + used, sizeof(list) - used, "%s%d", used ? "," : "", first);
		if (length)
			used += snprintf(list + used, sizeof(list) - used, "-%d", last);
		memset(&members[first], true, last - first + 1);
	}
	assert_true(cpuset_parse(set, list, &error));
}

static void assert_members(const struct cpuset *set, const bool *members)
{
	int count = 0, previous = -1;

	for (int cpu = 0; cpu < CPU_LIMIT; cpu++) {
		assert_int_equal(cpuset_has(set, cpu), members[cpu]);
		if (members[cpu]) {
			assert_int_equal(cpuset_next(set, previous), cpu);
			previous = cpu;
			count++;
		}
	}
	assert_int_equal(cpuset_next(set, previous), -1);
	assert_int_equal(cpuset_last(set), previous);
	assert_int_equal(cpuset_count(set), count);
}

TEST(random_sets_survive_printing)
{
	bool members[CPU_LIMIT];
	struct cpuset set, again;
	struct error error;
	unsigned seed = 1;

	for (int round = 0; round < ROUNDS; round++) {
		make_random_set(&seed, &set, members);
		assert_members(&set, members);

		autofree char *list = cpuset_list(&set), *mask = cpuset_mask(&set);

		assert_true(cpuset_parse(&again, list, &error) && cpuset_equal(&set, &again));
		assert_true(cpuset_parse_mask(&again, mask) && cpuset_equal(&set, &again));
		assert_int_not_equal(mask[0], '0');
	}
}

TEST(random_sets_combine_like_plain_arrays)
{
	bool in_a[CPU_LIMIT], in_b[CPU_LIMIT], expected[CPU_LIMIT];
	struct cpuset a, b;
	unsigned seed = 2;

	for (int round = 0; round < ROUNDS; round++) {
		make_random_set(&seed, &a, in_a);
		make_random_set(&seed, &b, in_b);
		(round % 2 ? cpuset_unite : cpuset_intersect)(&a, &b);
		for (int cpu = 0; cpu < CPU_LIMIT; cpu++)
			expected[cpu] = round % 2 ? in_a[cpu] || in_b[cpu] : in_a[cpu] && in_b[cpu];
		assert_members(&a, expected);
	}
}

TEST(sysfs_masks_have_commas)
{
	struct cpuset set;

	assert_true(cpuset_parse_mask(&set, "0000,00020000,00000002"));

	autofree char *list = cpuset_list(&set);

	assert_string_equal(list, "1,49");
	assert_false(cpuset_parse_mask(&set, ""));
	assert_false(cpuset_parse_mask(&set, "0-3"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lists_print_in_order_and_as_masks),
		cmocka_unit_test(the_empty_set_prints),
		cmocka_unit_test(bad_lists_are_quoted),
		cmocka_unit_test(random_sets_survive_printing),
		cmocka_unit_test(random_sets_combine_like_plain_arrays),
		cmocka_unit_test(sysfs_masks_have_commas),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
