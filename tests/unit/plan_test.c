#include "sources/instruments/counters/group.h"
#include "tests/unit/unit.h"

#include <errno.h>

struct scene {
	struct event_list events;
	struct target target;
	struct notices *notices;
	struct plan plan;
};

static void end_scene(struct scene *scene)
{
	plan_deinit(&scene->plan);
	event_list_deinit(&scene->events);
	notices_destroy(scene->notices);
}

#define SCENE CLEANUP(end_scene) struct scene scene = { .notices = notices_create() }

static struct event *add_event(struct scene *scene, const char *name, unsigned group)
{
	array_push(&scene->events.all,
		   (struct event){ mem_strdup(name), .scale = 1, .group = group });
	return &scene->events.all.items[scene->events.all.count - 1];
}

static void add_software(struct scene *scene, const char *name, uint64_t config)
{
	struct event *event = add_event(scene, name, 0);

	array_push(&event->parts,
		   (struct event_part){ .code = { EVENT_SOFTWARE, .config = config } });
}

/* An event on two PMUs, each with a mask of its CPUs. */
static void add_pair(struct scene *scene, const char *name, unsigned group, bool uncore,
		     uint64_t first, uint64_t second)
{
	struct event *event = add_event(scene, name, group);

	array_push(&event->parts,
		   (struct event_part){ { .type = 8 }, true, uncore, .cpus = { { first } } });
	array_push(&event->parts,
		   (struct event_part){ { .type = 9 }, true, uncore, .cpus = { { second } } });
}

static void make_plan(struct scene *scene)
{
	plan_init(&scene->plan, &scene->events, &scene->target, scene->notices);
}

static bool check(const struct scene *scene, struct error *error)
{
	return plan_check(&scene->plan, &scene->target, &(struct cpuset){ { 0xf } }, error);
}

/* What would be opened there, as name@type, with + between the members of a group. */
static void assert_opens(const struct scene *scene, enum counter_scope kind, int cpu,
			 const char *expected)
{
	autofree char *text = mem_strdup("");
	const struct counter_spec *last = NULL;

	array_each(spec, &scene->plan.specs) {
		if (!counter_applies(&(struct counter_target){ .kind = kind, .cpu = cpu }, spec))
			continue;

		autofree char *before = text;
		const char *joint = last && last->kernel_group == spec->kernel_group ? "+" : " ";

		text = mem_printf("%s%s%s@%u", before, last ? joint : "",
				  spec->event ? spec->event->name : "clock", spec->attr.type);
		last = spec;
	}
	assert_string_equal(text, expected);
}

TEST(a_hybrid_group_becomes_one_for_each_pmu)
{
	SCENE;

	add_software(&scene, "faults", PERF_COUNT_SW_PAGE_FAULTS);
	add_pair(&scene, "a", 1, false, 0x3, 0xc);
	add_pair(&scene, "b", 1, false, 0x3, 0xc);
	add_pair(&scene, "c", 0, false, 0x3, 0xc);
	add_software(&scene, "cs", PERF_COUNT_SW_CONTEXT_SWITCHES);
	scene.target.by_task = true;
	make_plan(&scene);
	assert_opens(&scene, COUNT_ON_CPU, 1, "faults@1+cs@1 a@8+b@8 c@8");
	assert_opens(&scene, COUNT_ON_CPU, 2, "faults@1+cs@1 a@9+b@9 c@9");
	assert_opens(&scene, COUNT_ON_TASK_TREE, ANY_CPU,
		     "clock@1+faults@1+cs@1 a@8+b@8 a@9+b@9 c@8 c@9");
}

TEST(uncore_boxes_open_only_on_their_own_cpus)
{
	SCENE;

	add_pair(&scene, "reads", 1, true, 0x5, 0x5);
	add_pair(&scene, "writes", 1, true, 0x5, 0x5);
	make_plan(&scene);
	assert_opens(&scene, COUNT_ON_UNCORE, 2, "reads@8+writes@8 reads@9+writes@9");
	assert_opens(&scene, COUNT_ON_UNCORE, 1, "");
	assert_opens(&scene, COUNT_ON_CPU, 2, "");
	assert_opens(&scene, COUNT_ON_TASK_TREE, ANY_CPU, "");
}

TEST(a_task_has_no_uncore_count)
{
	struct error error;
	SCENE;

	add_pair(&scene, "reads", 0, true, 0x5, 0x5);
	scene.target.by_task = true;
	make_plan(&scene);
	assert_false(check(&scene, &error));
	assert_non_null(strstr(error.text, "'reads'"));
}

TEST(switches_are_not_counted_from_user_mode)
{
	SCENE;

	add_software(&scene, "cs", PERF_COUNT_SW_CONTEXT_SWITCHES);
	add_software(&scene, "faults", PERF_COUNT_SW_PAGE_FAULTS);
	scene.target = (struct target){ .by_task = true, .user_only = true };
	make_plan(&scene);
	assert_opens(&scene, COUNT_ON_TASK_TREE, 0, "clock@1+faults@1");
	assert_true(scene.plan.specs.items[1].attr.exclude_kernel);
	assert_int_equal(scene.plan.specs.items[1].column, TIME_COLUMN_COUNT + 1);
}

TEST(only_a_named_event_that_is_refused_everywhere_is_an_error)
{
	struct error error;
	SCENE;

	add_pair(&scene, "a", 0, false, 0x3, 0xc);
	make_plan(&scene);
	scene.plan.specs.items[0].failure = ENOENT;
	assert_true(check(&scene, &error));
	scene.plan.specs.items[0].failure = EINVAL;
	assert_false(check(&scene, &error));
	scene.plan.events.all.items[0].optional = true;
	assert_true(check(&scene, &error));
	scene.plan.events.all.items[0].optional = false;
	scene.plan.specs.items[1].opened = true;
	assert_true(check(&scene, &error));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_hybrid_group_becomes_one_for_each_pmu),
		cmocka_unit_test(uncore_boxes_open_only_on_their_own_cpus),
		cmocka_unit_test(a_task_has_no_uncore_count),
		cmocka_unit_test(switches_are_not_counted_from_user_mode),
		cmocka_unit_test(only_a_named_event_that_is_refused_everywhere_is_an_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
