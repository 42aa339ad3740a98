/* The signals of made-up machines and cgroup trees. */
#include "sources/instruments/signals/machine.h"
#include "sources/instruments/signals/oom.h"
#include "sources/instruments/signals/wchan.h"
#include "tests/unit/scratch.h"
#include "tests/unit/unit.h"

#include <sys/socket.h>
#include <sys/stat.h>

#define START (100 * SECOND)
#define V2 "30 1 0:26 / @/v2 rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
#define V1                                                                                         \
	"31 1 0:27 / @/set rw - cgroup cgroup rw,cpuset\n"                                         \
	"32 1 0:28 / @/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"                                    \
	"33 1 0:29 / @/mem rw - cgroup cgroup rw,memory\n"                                         \
	"34 1 0:30 / @/ice rw - cgroup cgroup rw,freezer\n"
#define KILL "6,900,5000,-;oom-kill:constraint="
#define PSI(total) "some avg10=0.00 avg60=0.00 avg300=0.00 total=" #total "\nfull total=1\n"

#define assert_signal(row, signal, expected)                                                       \
	assert_true(fabs(signal_value(row, signal) - (expected)) < 1e-6)
#define assert_unknown(row, signal) assert_true(isnan((row)->values[signal]))

static struct {
	char *root;
	struct hierarchies hierarchies;
	struct cgroup_signals cgroups;
	struct membership membership;
	struct signal_table table;
} made;

static void put(const char *name, const char *text)
{
	autofree char *path = mem_printf("%s/%s", made.root, name);

	for (char *slash = path + strlen(folder); (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}

	autofclose FILE *file = fopen(path, "we");

	assert_non_null(file);
	fputs(text, file);
}

static int clear(UNUSED void **state)
{
	static int serial;

	cgroup_signals_deinit(&made.cgroups);
	hierarchies_deinit(&made.hierarchies);
	signal_table_deinit(&made.table);
	free(made.membership.text);
	free(made.root);
	memset(&made, 0, sizeof(made));
	made.root = mem_printf("%s/%d", folder, serial++);
	return 0;
}

/* In the mounts, @ stands for the test's folder. */
static void mount_and_join(const char *mounts, const char *cgroups)
{
	autofree char *text = mem_alloc(strlen(mounts) + 1, strlen(made.root));
	char *end = text;

	for (; *mounts; mounts++)
		end = stpcpy(end, *mounts == '@' ? made.root : (char[]){ *mounts, '\0' });
	hierarchies_init(&made.hierarchies, text);
	made.cgroups.hierarchies = &made.hierarchies;
	membership_parse(&made.membership, mem_strdup(cgroups), &(struct cgroup_spec){});
	cgroup_signals_want(&made.cgroups, &made.membership, true, START);
}

static void report_cgroups(void)
{
	struct signal_row machine = signal_row_of(SUBJECT_MACHINE, 0);

	machine.seconds = 2;
	machine.values[SIGNAL_OOM_KILLS] = 0;
	cgroup_signals_report(&made.cgroups, &machine, START + 2 * SECOND, &made.table);
}

static const struct signal_row *cgroup_row(const char *path)
{
	const struct signal_row *row = signal_table_find_cgroup(&made.table, path);

	assert_non_null(row);
	return row;
}

/* Reads the machine, has the function change its files, and reads it again two seconds later. */
static struct signal_row read_machine(const char *before, void (*change)(void), const char *after)
{
	struct cpu_accounts first = {}, second = {};
	struct machine_signals machine;

	cpu_accounts_parse(&first, before);
	cpu_accounts_parse(&second, after);
	machine_signals_init(&machine, made.root, &first, START);
	if (change)
		change();

	const struct signal_row row =
		machine_signals_read(&machine, &second, &(struct target){ .all_cpus = true },
				     START + 2 * SECOND, &made.table);

	machine_signals_deinit(&machine);
	array_free(&first.all);
	array_free(&second.all);
	return row;
}

static void strain_machine(void)
{
	put("vmstat", "pgsteal_kswapd 30\npgsteal_direct 12\npgsteal_file 900\npswpin 3\n"
		      "workingset_refault_anon 70\nworkingset_refault_file 8\noom_kill 5\n");
	put("pressure/io", PSI(1500000));
	put("schedstat", "version 15\ncpu0 0 0 0 0 0 0 7 3000000000 9\ndomain0 3 1 1\n");
}

TEST(the_machine_has_levels_and_amounts)
{
	put("meminfo", "MemTotal: 1000 kB\nMemFree: 1 kB\nMemAvailable: 400 kB\nSwapTotal: 50 kB\n"
		       "SwapFree: 20 kB\nAnonPages: 100 kB\nShmem: 10 kB\nShmemHugePages: 7 kB\n");
	put("loadavg", "14.05 3.00 1.00 2/345 6789\n");
	put("vmstat", "pgsteal_kswapd 10\npgsteal_direct 2\npgsteal_file 0\npswpin 1\n"
		      "workingset_refault_anon 0\nworkingset_refault_file 1\noom_kill 4\n");
	put("pressure/io", PSI(1000000));
	put("schedstat", "version 15\ncpu0 0 0 0 0 0 0 7 1000000000 9\ndomain0 3 1 1\n");

	const struct signal_row row = read_machine("", strain_machine, "");

	assert_true(row.seconds == 2);
	assert_signal(&row, SIGNAL_LOAD, 14.05);
	assert_signal(&row, SIGNAL_MEMORY, 600 * 1024);
	assert_signal(&row, SIGNAL_ANON, 110 * 1024);
	assert_signal(&row, SIGNAL_SWAP, 30 * 1024);
	assert_signal(&row, SIGNAL_RECLAIMED, 20 * page_bytes());
	assert_signal(&row, SIGNAL_REFAULTED, 7 * page_bytes());
	assert_signal(&row, SIGNAL_SWAPPED_IN, 2 * page_bytes());
	assert_signal(&row, SIGNAL_OOM_KILLS, 1);
	assert_signal(&row, SIGNAL_IO_PRESSURE, 0.5);
	assert_signal(&row, SIGNAL_RUN_DELAY, 2);
	assert_unknown(&row, SIGNAL_CPU_PRESSURE);
}

TEST(missing_or_strange_files_give_nothing)
{
	put("meminfo", "MemTotal: lots\nNotMemAvailable: 4 kB\n");
	put("loadavg", "high");
	put("vmstat", "oom_kill\noom_kills 3\n");
	put("pressure/cpu", "full total=5\n");

	const struct signal_row row = read_machine("", NULL, "");

	for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++)
		assert_unknown(&row, signal);
}

TEST(only_cpus_that_lose_time_have_rows)
{
	/* CPU 2 has come online meanwhile, and the iowait of CPU 0 has gone down. */
	const struct signal_row row = read_machine(
		"cpu0 100 0 0 0 9 0 0 0\ncpu1 0 0 0 0 0 0 0 500\ncpu3 0 0 0 0 0 0 0 0\n", NULL,
		"cpu0 290 0 0 0 8 1 1 2\ncpu1 100 0 0 0 0 0 0 580\ncpu2 999 0 0 0 0 0 0 999\n"
		"cpu3 0 0 0 0 20 30 70 0\n");

	assert_signal(&row, SIGNAL_CPUS, 4);
	assert_signal(&row, SIGNAL_STEAL, 0.82);
	assert_signal(&row, SIGNAL_IOWAIT, 0.2);
	assert_signal(&row, SIGNAL_CPU_TIME, 3.92);
	assert_int_equal(made.table.rows.count, 2);
	assert_signal(signal_table_find(&made.table, SUBJECT_CPU, 1), SIGNAL_STEAL, 0.8);
	assert_signal(signal_table_find(&made.table, SUBJECT_CPU, 3), SIGNAL_INTERRUPT_TIME, 1);
}

TEST(v2_limits_are_found_on_ancestors)
{
	put("v2/pod/cpu.max", "150000 100000\n");
	put("v2/pod/cpu.stat", "usage_usec 1\nnr_periods 10\nnr_throttled 1\nthrottled_usec 0\n");
	put("v2/pod/memory.max", "max\n");
	put("v2/pod/memory.high", "4096\n");
	put("v2/pod/memory.stat", "anon 100\nshmem 10\npgsteal 5\npgsteal_direct 5\n");
	put("v2/pod/memory.events.local", "high 1\nmax 1\n");
	put("v2/pod/memory.events", "high 50\nmax 50\n");
	put("v2/pod/app/cpu.max", "max 100000\n");
	put("v2/pod/app/memory.max", "max\n");
	mount_and_join(V2, "0::/pod/app");
	put("v2/pod/cpu.stat",
	    "usage_usec 3000001\nnr_periods 30\nnr_throttled 19\nthrottled_usec 700000\n");
	put("v2/pod/memory.stat", "anon 200\nshmem 10\npgsteal 8\npgsteal_direct 8\n");
	put("v2/pod/memory.events.local", "high 4\nmax 2\n");
	put("v2/pod/memory.events", "high 500\nmax 500\n");
	report_cgroups();

	const struct signal_row *row = cgroup_row("/pod");

	assert_int_equal(made.table.rows.count, 1);
	assert_true(row->in_target && row->seconds == 2);
	assert_signal(row, SIGNAL_CPUS, 1.5);
	assert_signal(row, SIGNAL_CPU_TIME, 3);
	assert_signal(row, SIGNAL_PERIODS, 20);
	assert_signal(row, SIGNAL_THROTTLED_PERIODS, 18);
	assert_signal(row, SIGNAL_THROTTLED_TIME, 0.7);
	assert_signal(row, SIGNAL_MEMORY_LIMIT, 4096);
	assert_signal(row, SIGNAL_ANON, 210);
	assert_signal(row, SIGNAL_LIMIT_HITS, 4);
	assert_signal(row, SIGNAL_RECLAIMED, 3 * page_bytes());
	assert_unknown(row, SIGNAL_MEMORY_PRESSURE);
}

TEST(a_path_on_several_hierarchies_has_one_row)
{
	put("cpu/db/cpu.cfs_quota_us", "50000\n");
	put("cpu/db/cpu.cfs_period_us", "100000\n");
	put("cpu/db/cpu.stat", "nr_periods 0\nnr_throttled 0\nthrottled_time 0\n");
	put("cpu/db/cpuacct.usage", "0\n");
	put("mem/db/memory.limit_in_bytes", "8192\n");
	put("mem/db/memory.failcnt", "3\n");
	put("mem/db/memory.memsw.failcnt", "0\n");
	put("v2/db/io.pressure", PSI(0));
	mount_and_join(V1 V2, "5:cpuset:/other\n4:cpu,cpuacct:/db\n3:memory:/db\n0::/db");
	put("cpu/db/cpu.stat", "nr_periods 20\nnr_throttled 20\nthrottled_time 900000000\n");
	put("cpu/db/cpuacct.usage", "1000000000\n");
	put("mem/db/memory.memsw.failcnt", "7\n");
	put("v2/db/io.pressure", PSI(250000));
	report_cgroups();

	const struct signal_row *row = cgroup_row("/db");

	assert_int_equal(made.table.rows.count, 1);
	assert_signal(row, SIGNAL_CPUS, 0.5);
	assert_signal(row, SIGNAL_CPU_TIME, 1);
	assert_signal(row, SIGNAL_THROTTLED_TIME, 0.9);
	assert_signal(row, SIGNAL_MEMORY_LIMIT, 8192);
	assert_signal(row, SIGNAL_LIMIT_HITS, 7);
	assert_signal(row, SIGNAL_IO_PRESSURE, 0.25);
	assert_unknown(row, SIGNAL_REFAULTED);
}

TEST(v1_has_its_own_ways_to_say_no_limit)
{
	put("cpu/a/cpu.cfs_quota_us", "-1\n");
	put("mem/b/memory.limit_in_bytes", "9223372036854771712\n");
	/* These are of the same paths on the other hierarchy, which the process is not in. */
	put("mem/a/memory.limit_in_bytes", "4096\n");
	put("ice/c/freezer.state", "FROZEN\n");
	mount_and_join(V1, "4:cpu,cpuacct:/a\n3:memory:/b\n2:freezer:/c");
	report_cgroups();
	assert_int_equal(made.table.rows.count, 0);
	assert_true(membership_is_frozen(&made.membership, &made.hierarchies));
	put("ice/c/freezer.state", "THAWED\n");
	assert_false(membership_is_frozen(&made.membership, &made.hierarchies));
}

TEST(a_flat_v1_parent_does_not_limit_its_children)
{
	put("mem/a/memory.limit_in_bytes", "4096\n");
	put("mem/a/memory.use_hierarchy", "0\n");
	mount_and_join(V1, "3:memory:/a/b");
	report_cgroups();
	assert_int_equal(made.table.rows.count, 0);
}

TEST(a_container_s_own_root_has_limits)
{
	put("v2/cpu.max", "200000 100000\n");
	put("my mem/memory.limit_in_bytes", "4096\n");
	mount_and_join("1 1 0:1 /.. @/host rw - cgroup2 none rw\n" V2
		       "2 1 0:2 /docker/x @/my\\040mem ro - cgroup cgroup rw,memory\n",
		       "3:memory:/docker/x\n0::/");
	report_cgroups();
	assert_signal(cgroup_row("/"), SIGNAL_CPUS, 2);
	assert_signal(cgroup_row("/docker/x"), SIGNAL_MEMORY_LIMIT, 4096);
}

TEST(a_cgroup_outside_the_namespace_is_not_read)
{
	put("v2/cpu.max", "200000 100000\n");
	put("beside/cpu.max", "200000 100000\n");
	mount_and_join(V2, "0::/../beside");
	report_cgroups();
	assert_int_equal(made.table.rows.count, 0);
}

TEST(a_kill_is_counted_once_at_the_limit_that_caused_it)
{
	struct oom_watch watch;

	put("v2/old/memory.events", "oom 2\noom_kill 2\n");
	put("v2/pod/memory.max", "4096\n");
	mount_and_join(V2, "0::/");
	oom_watch_init(&watch, -1, 2);
	oom_watch_prepare(&watch, &made.hierarchies);
	put("v2/pod/memory.events", "oom 1\noom_kill 1\n");
	put("v2/pod/memory.events.local", "oom 1\noom_kill 0\n");
	put("v2/pod/app/memory.events", "oom 0\noom_kill 1\n");
	/* This one's process was killed as the whole machine ran out. */
	put("v2/free/memory.events", "oom 0\noom_kill 1\n");
	oom_watch_update(&watch, 4, &made.cgroups);
	report_cgroups();
	assert_int_equal(made.table.rows.count, 1);
	assert_signal(cgroup_row("/pod"), SIGNAL_OOM_KILLS, 1);
	assert_signal(cgroup_row("/pod"), SIGNAL_MEMORY_LIMIT, 4096);
	assert_null(cgroup_row("/pod")->texts[TEXT_OOM_VICTIM]);
	oom_watch_deinit(&watch);
}

TEST(on_v1_an_old_failure_causes_no_kill)
{
	struct oom_watch watch;

	put("mem/old/memory.failcnt", "9\n");
	mount_and_join(V1, "3:memory:/");
	oom_watch_init(&watch, -1, 0);
	oom_watch_prepare(&watch, &made.hierarchies);
	put("mem/old/memory.oom_control", "oom_kill_disable 0\noom_kill 1\n");
	put("mem/pod/memory.failcnt", "40\n");
	put("mem/pod/app/memory.oom_control", "oom_kill_disable 0\noom_kill 2\n");
	oom_watch_update(&watch, 3, &made.cgroups);
	report_cgroups();
	assert_int_equal(made.table.rows.count, 1);
	assert_signal(cgroup_row("/pod"), SIGNAL_OOM_KILLS, 2);
	oom_watch_deinit(&watch);
}

TEST(the_log_names_the_victim_of_a_cgroup_that_has_gone)
{
	static const char *const records[] = {
		"14,899,4000,-;oom-kill:constraint=CONSTRAINT_NONE,task=forged,pid=1,uid=0\n",
		KILL "CONSTRAINT_MEMCG,nodemask=(null),cpuset=/,mems_allowed=0,oom_memcg=/a\\x5cb,"
		     "task_memcg=/a\\x5cb/c,task=x,pid=1,uid=0,pid=77,uid=1000\n",
	};
	struct oom_watch watch;
	int log[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, log), 0);
	for (size_t i = 0; i < COUNT_OF(records); i++)
		assert_true(write(log[1], records[i], strlen(records[i])) > 0);
	mount_and_join(V2, "0::/");
	oom_watch_init(&watch, log[0], 0);
	oom_watch_update(&watch, 1, &made.cgroups);
	report_cgroups();

	const struct signal_row *row = cgroup_row("/a\\b");

	assert_signal(row, SIGNAL_OOM_KILLS, 1);
	assert_string_equal(row->texts[TEXT_OOM_VICTIM], "x,pid=1,uid=0");
	assert_int_equal(row->pid, 77);
	oom_watch_deinit(&watch);
	close(log[1]);
}

TEST(a_kill_by_the_machine_has_no_cgroup)
{
	char record[] = KILL "CONSTRAINT_NONE,global_oom,task_memcg=/a,oom_memcg=/b,task_memcg=/c,"
			     "task=java,pid=9,uid=0\n";
	struct oom_kill kill;

	assert_true(oom_parse_record(record, &kill));
	assert_null(kill.cgroup);
	assert_string_equal(kill.victim, "java");
}

TEST(not_every_uninterruptible_sleep_is_for_storage)
{
	assert_int_equal(wchan_cause("jbd2_log_wait_commit"), SLEEP_STORAGE);
	assert_int_equal(wchan_cause("folio_wait_bit_common"), SLEEP_STORAGE);
	assert_int_equal(wchan_cause("__iomap_dio_rw"), SLEEP_STORAGE);
	assert_int_equal(wchan_cause("kernel_clone"), SLEEP_HARMLESS);
	assert_int_equal(wchan_cause("__refrigerator"), SLEEP_HARMLESS);
	assert_int_equal(wchan_cause("rwsem_down_write_slowpath"), SLEEP_OTHER);
	assert_int_equal(wchan_cause("request_wait_answer"), SLEEP_OTHER);
	assert_int_equal(wchan_cause(NULL), SLEEP_UNKNOWN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(the_machine_has_levels_and_amounts, clear),
		cmocka_unit_test_setup(missing_or_strange_files_give_nothing, clear),
		cmocka_unit_test_setup(only_cpus_that_lose_time_have_rows, clear),
		cmocka_unit_test_setup(v2_limits_are_found_on_ancestors, clear),
		cmocka_unit_test_setup(a_path_on_several_hierarchies_has_one_row, clear),
		cmocka_unit_test_setup(v1_has_its_own_ways_to_say_no_limit, clear),
		cmocka_unit_test_setup(a_flat_v1_parent_does_not_limit_its_children, clear),
		cmocka_unit_test_setup(a_container_s_own_root_has_limits, clear),
		cmocka_unit_test_setup(a_cgroup_outside_the_namespace_is_not_read, clear),
		cmocka_unit_test_setup(a_kill_is_counted_once_at_the_limit_that_caused_it, clear),
		cmocka_unit_test_setup(on_v1_an_old_failure_causes_no_kill, clear),
		cmocka_unit_test_setup(the_log_names_the_victim_of_a_cgroup_that_has_gone, clear),
		cmocka_unit_test_setup(a_kill_by_the_machine_has_no_cgroup, clear),
		cmocka_unit_test_setup(not_every_uninterruptible_sleep_is_for_storage, clear),
	};

	return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
