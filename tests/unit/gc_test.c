#include "core/findings/collectors.h"
#include "core/findings/findings.h"
#include "tests/unit/fake_symbolizer.h"
#include "tests/unit/unit.h"
#include "tests/unit/world.h"

enum {
	PID = 100,
	HELPER = 101,
	LIBRARY = 0x400000,
	PROGRAM = 0x500000,
};

enum made_up_function {
	JVM_COLLECT,
	JVM_DUMP,
	GO_SCAN,
	GO_OWN,
	NAMELESS
};

static void fill_tables(struct symbols *symbols, UNUSED const struct dso_user *user)
{
	static const char *const names[] = { "_ZN9MarkSweep12follow_stackEv",
					     "_ZN13VM_ThreadDump4doitEv", "runtime.scanobject",
					     "main.total" };

	symbols->functions = symtab_create();
	for (size_t i = 0; i < COUNT_OF(names); i++)
		symtab_add(symbols->functions,
			   &(struct new_symbol){ (i + 1) * FUNCTION_SIZE, FUNCTION_SIZE,
						 .name = names[i] });
	symtab_finish(symbols->functions);
}

static struct symbolizer *open_symbolizer(UNUSED struct symbolizer_factory *factory,
					  const struct dso_user *user)
{
	return fake_symbolizer_open(user, fill_tables);
}

/* Each second, a helper thread runs a library's function and the main thread its own. */
struct scene {
	const char *library, *thread;
	enum made_up_function function;
	unsigned helper_ms, own_ms;
	unsigned seconds, quiet_seconds; /* in the quiet ones the helper sleeps */
	double age, growth, delay;
};

static void add_second(struct world *world, const struct scene *scene, unsigned second)
{
	const uint64_t ip = LIBRARY + (scene->function + 1) * FUNCTION_SIZE;
	struct signal_row machine = signal_row_of(SUBJECT_MACHINE, 0);
	struct signal_row process = signal_row_of(SUBJECT_PROCESS, PID);

	for (unsigned i = 0; second >= scene->quiet_seconds && i < scene->helper_ms; i++)
		world_put(world, (struct record){ RECORD_SAMPLE, PID, HELPER,
						  .sample = { &clock_event, ip, MILLISECOND,
							      .count = 1, .mode = MODE_USER } });
	world_sample(world, PID, PROGRAM + (GO_OWN + 1) * FUNCTION_SIZE, scene->own_ms);

	struct interval *interval = world_seal(world);

	machine.values[SIGNAL_CPUS] = 4;
	process.pid = PID;
	process.in_target = true;
	process.texts[TEXT_COMM] = "app";
	process.values[SIGNAL_RUN_DELAY] = scene->delay;
	process.values[SIGNAL_AGE] = scene->age ?: 60;
	process.values[SIGNAL_MEMORY] = 1e8 * (1 + scene->growth * second);
	signal_table_add(&interval->signals, &machine);
	signal_table_add(&interval->signals, &process);
}

static void expect(struct scene scene, const char *expected)
{
	NEW_WORLD(world);
	struct findings findings;

	world->symbolizers.open = open_symbolizer;
	world_exec(world, PID, "app");
	world_map(world, PID, LIBRARY, scene.library, 1);
	world_map(world, PID, PROGRAM, "/app", 2);
	world_fork(world, PID, PID, HELPER);
	world_put(world, (struct record){ RECORD_COMM, PID, HELPER, .name = scene.thread });
	for (unsigned second = 0; second < MAX(scene.seconds, 1); second++)
		add_second(world, &scene, second);
	findings_init(&findings, &world->span, NULL);
	assert_string_equal(findings.all.count ? findings.all.items[0]->text : "", expected);
	findings_deinit(&findings);
}

#define JVM(name, code, ...) ((struct scene){ "/libjvm.so", name, code, .helper_ms = __VA_ARGS__ })
#define GO(...) ((struct scene){ "/server", "app", GO_SCAN, .helper_ms = __VA_ARGS__ })
#define FOUND                                                                                      \
	"app (100) collects garbage for 80% of its CPU time, or 0.8 CPUs; its hottest code is main.total"

TEST(hotspot_is_known_by_its_threads_with_or_without_symbols)
{
	expect(JVM("GC Thread#3", NAMELESS, 800, 200), FOUND);
	expect(JVM("ZWorkerYoung#0", JVM_DUMP, 800, 200), FOUND);
	expect(JVM("VM Thread", JVM_COLLECT, 800, 200), FOUND);
	expect(JVM("VM Thread", NAMELESS, 800, 200), FOUND);
}

TEST(other_work_is_not_collection)
{
	expect(JVM("VM Thread", JVM_DUMP, 800, 200), "");
	expect(JVM("C2 CompilerThre", JVM_COLLECT, 800, 200), "");
	expect((struct scene){ "/db", "GC Thread#0", NAMELESS, .helper_ms = 800, 200 }, "");
}

TEST(it_takes_most_of_the_time_of_a_busy_process)
{
	expect(GO(800, 200), FOUND);
	expect(GO(400, 600), "");
	expect(GO(400, 100), "");
	expect(GO(160, 40, .seconds = 5), "");
	expect(GO(160, 40, .delay = 0.8),
	       "app (100) collects garbage for 80% of its CPU time, or 0.2 CPUs; its hottest code is main.total");
}

TEST(one_collection_is_no_cause_unless_it_goes_on)
{
	expect(GO(900), "");
	expect(GO(4000, 100, .seconds = 5, .quiet_seconds = 4), "");
	expect(GO(900, .seconds = 3),
	       "app (100) collects garbage for 100% of its CPU time, or 0.9 CPUs");
}

TEST(a_program_that_starts_or_fills_its_heap_has_no_finding)
{
	expect(GO(800, 200, .age = 1), "");
	expect(GO(800, 200, .seconds = 5, .growth = 0.5), "");
	expect(GO(800, 200, .seconds = 5, .growth = 0.01), FOUND);
}

static enum gc_role role_of(const char *name)
{
	struct dso dso = { .kind = DSO_FILE, .name = "app" };

	return function_gc_role(&(struct function){ .dso = &dso, .name = name });
}

TEST(functions_have_roles_by_their_names)
{
	assert_int_equal(role_of("_ZN2v88internal9Scavenger7ProcessEv"), ROLE_COLLECTOR);
	assert_int_equal(role_of("_ZN2v88internal10JsonParser5ParseEv"), ROLE_OTHER);
	assert_int_equal(role_of("_ZN4game7Sweeper3runEv"), ROLE_OTHER);
	assert_int_equal(role_of("runtime.gcAssistAlloc"), ROLE_COLLECTOR);
	assert_int_equal(role_of("runtime.mallocgc"), ROLE_OTHER);
	assert_int_equal(role_of("net/http.(*conn).serve"), ROLE_PROGRAM);
	assert_int_equal(role_of("inflate.part.0"), ROLE_OTHER);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hotspot_is_known_by_its_threads_with_or_without_symbols),
		cmocka_unit_test(other_work_is_not_collection),
		cmocka_unit_test(it_takes_most_of_the_time_of_a_busy_process),
		cmocka_unit_test(one_collection_is_no_cause_unless_it_goes_on),
		cmocka_unit_test(a_program_that_starts_or_fills_its_heap_has_no_finding),
		cmocka_unit_test(functions_have_roles_by_their_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
