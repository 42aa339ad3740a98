#include "core/base/stringset.h"
#include "core/topology/builder.h"
#include "core/topology/grouping.h"
#include "tests/unit/unit.h"

static struct cpuset cpus(const char *list)
{
	struct cpuset set;
	struct error error;

	assert_true(cpuset_parse(&set, list, &error));
	return set;
}

static void describe(struct topology_builder *builder, enum place_level level, int id,
		     const char *list)
{
	const struct cpuset siblings = cpus(list);

	topology_builder_set_siblings(builder, level, &siblings);
	cpuset_each(cpu, &siblings)
		topology_builder_set_id(builder, level, cpu, id);
}

static void describe_cache(struct topology_builder *builder, int level, int id, const char *list)
{
	const struct cpuset siblings = cpus(list);

	topology_builder_set_cache(builder, level, id, &siblings);
}

static void assert_rows(const struct topology *topology, enum grouping grouping,
			const char *expected)
{
	autofree char *rows = mem_strdup("");
	struct group_map map;

	group_map_init(&map, topology, grouping);
	array_each(group, &map.groups) {
		autofree char *list = cpuset_list(&group->cpus), *before = rows;

		rows = mem_printf("%s%s%s=%s", before, *before ? " " : "", group->label, list);
	}
	assert_string_equal(rows, expected);
	group_map_deinit(&map);
}

TEST(sparse_ids_stay_and_may_repeat_across_sockets)
{
	struct topology_builder builder = { .online = cpus("0-5") };

	describe(&builder, PLACE_SOCKET, 10, "0-1,4");
	describe(&builder, PLACE_SOCKET, 2, "2-3,5");
	describe(&builder, PLACE_CORE, 0, "0,4");
	describe(&builder, PLACE_CORE, 8, "1");
	describe(&builder, PLACE_CORE, 0, "2,5");
	describe(&builder, PLACE_CORE, 8, "3");

	struct topology *topology = topology_builder_finish(&builder);

	assert_int_equal(grouping_default(topology), GROUP_SOCKET);
	assert_rows(topology, GROUP_GLOBAL, "all=0-5");
	assert_rows(topology, GROUP_NODE, "N0=0-5");
	assert_rows(topology, GROUP_SOCKET, "S2=2-3,5 S10=0-1,4");
	assert_rows(topology, GROUP_CLUSTER, "S2-D0-CLS0=2-3,5 S10-D0-CLS0=0-1,4");
	assert_rows(topology, GROUP_CACHE, "S2-D0=2-3,5 S10-D0=0-1,4");
	assert_rows(topology, GROUP_CORE, "S2-D0-C0=2,5 S2-D0-C8=3 S10-D0-C0=0,4 S10-D0-C8=1");
	assert_rows(topology, GROUP_THREAD, "");
	topology_destroy(topology);
}

TEST(cores_with_one_id_do_not_merge)
{
	struct topology_builder builder = { .online = cpus("0-3") };

	for (int cpu = 0; cpu < 4; cpu++) {
		topology_builder_set_id(&builder, PLACE_CLUSTER, cpu, cpu / 2);
		topology_builder_set_id(&builder, PLACE_CORE, cpu, cpu % 2);
	}

	struct topology *topology = topology_builder_finish(&builder);

	assert_int_equal(grouping_default(topology), GROUP_CORE);
	assert_rows(topology, GROUP_CORE, "S0-D0-C0=0 S0-D0-C1=1 S0-D0-C2=2 S0-D0-C3=3");
	assert_rows(topology, GROUP_CLUSTER, "S0-D0-CLS0=0-1 S0-D0-CLS1=2-3");
	topology_destroy(topology);
}

TEST(a_cache_label_names_only_what_its_cpus_share)
{
	struct topology_builder builder = { .online = cpus("0-4") };

	describe(&builder, PLACE_SOCKET, -1, "0-2");
	describe(&builder, PLACE_SOCKET, -1, "3-4");
	describe(&builder, PLACE_DIE, 0, "0");
	describe(&builder, PLACE_DIE, 1, "1-2");
	describe_cache(&builder, 3, 0, "0-1");
	describe_cache(&builder, 2, 0, "0");
	describe_cache(&builder, 3, 1, "2-3");
	describe_cache(&builder, 2, 1, "4");

	struct topology *topology = topology_builder_finish(&builder);

	assert_rows(topology, GROUP_CACHE, "S0-L3-ID0=0-1 L3-ID1=2-3 S1-D0-L2-ID2=4");
	topology_destroy(topology);
}

static struct topology *two_cores(const char *online, const char *first, const char *second)
{
	struct topology_builder builder = { .online = cpus(online) };

	describe(&builder, PLACE_SOCKET, 0, online);
	describe(&builder, PLACE_CORE, 0, first);
	describe(&builder, PLACE_CORE, 0, second);
	return topology_builder_finish(&builder);
}

TEST(labels_stay_when_cpus_come_and_go)
{
	struct topology *before = two_cores("1,3", "1", "3");
	struct topology *now = two_cores("0,2-3", "0", "2-3");
	struct topology *joined = topology_extend(before, now);

	assert_rows(before, GROUP_CORE, "S0-D0-C0=1 S0-D0-C1=3");
	assert_rows(joined, GROUP_CORE, "S0-D0-C0=1 S0-D0-C1=2-3 S0-D0-C2=0");
	assert_rows(joined, GROUP_SOCKET, "S0=0-3");
	topology_destroy(before);
	topology_destroy(now);
	topology_destroy(joined);
}

/* Nested lists of random widths, some of them missing, with ids that mean nothing. */
static struct topology *random_machine(unsigned *seed, int *threads)
{
	static const enum place_level levels[] = { PLACE_CORE, PLACE_CLUSTER, PLACE_DIE,
						   PLACE_SOCKET };
	struct topology_builder builder = {};
	int width = *threads = 1 + rand_r(seed) % 3;

	for (int cpu = 0; cpu < 48; cpu++)
		if (cpu == 0 || rand_r(seed) % 5)
			cpuset_add(&builder.online, cpu);
	for (size_t i = 0; i < COUNT_OF(levels); i++, width *= 1 + rand_r(seed) % 3) {
		const bool known = i == 0 || rand_r(seed) % 4;

		for (int first = 0; known && first < 48; first += width) {
			autofree char *list = mem_printf("%d-%d", first, first + width - 1);

			describe(&builder, levels[i], rand_r(seed) % 8 - 1, list);
			describe_cache(&builder, (int)i + 1, rand_r(seed) % 8 - 1, list);
		}
	}
	return topology_builder_finish(&builder);
}

static void assert_partition(const struct topology *topology, const struct group_map *map)
{
	struct stringset labels = {};
	int members = 0;

	array_each(group, &map->groups) {
		stringset_add(&labels, group->label);
		members += cpuset_count(&group->cpus);
	}
	assert_int_equal(labels.texts.count, map->groups.count);
	assert_int_equal(members, cpuset_count(&topology->cpus));
	for (int cpu = -1; cpu < 50; cpu++) {
		const struct group *group = group_map_find(map, cpu);

		assert_int_equal(group && cpuset_has(&group->cpus, cpu),
				 cpuset_has(&topology->cpus, cpu));
	}
	stringset_deinit(&labels);
}

TEST(on_any_machine_labels_differ_and_cores_are_whole)
{
	unsigned seed = 1;
	int threads;

	for (int round = 0; round < 100; round++) {
		struct topology *topology = random_machine(&seed, &threads);
		struct group_map map;

		for (enum grouping grouping = 0; grouping < GROUP_THREAD; grouping++) {
			group_map_init(&map, topology, grouping);
			assert_partition(topology, &map);
			group_map_deinit(&map);
		}
		group_map_init(&map, topology, GROUP_CORE);
		cpuset_each(a, &topology->cpus)
			cpuset_each(b, &topology->cpus)
				assert_int_equal(group_map_find(&map, a) == group_map_find(&map, b),
						 a / threads == b / threads);
		group_map_deinit(&map);
		topology_destroy(topology);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sparse_ids_stay_and_may_repeat_across_sockets),
		cmocka_unit_test(cores_with_one_id_do_not_merge),
		cmocka_unit_test(a_cache_label_names_only_what_its_cpus_share),
		cmocka_unit_test(labels_stay_when_cpus_come_and_go),
		cmocka_unit_test(on_any_machine_labels_differ_and_cores_are_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
