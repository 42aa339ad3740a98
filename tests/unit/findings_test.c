#include "core/findings/findings.h"

#include "core/base/clock.h"
#include "tests/unit/unit.h"
#include "tests/unit/world.h"

#include <math.h>

#define MB 1048576.0
#define BASE 0x400000

/* Each a signal, and then its value. */
struct values {
	size_t count;
	double pairs[16];
};

#define VALUES(...) ((struct values){ COUNT_OF(((double[]){ __VA_ARGS__ })), { __VA_ARGS__ } })

static struct signal_row row_of(enum signal_subject subject, int id, struct values values)
{
	struct signal_row row = signal_row_of(subject, id);

	row.seconds = 1;
	row.in_target = true;
	for (size_t i = 0; i < values.count; i += 2)
		row.values[(int)values.pairs[i]] = values.pairs[i + 1];
	return row;
}

static void put(struct world *world, struct signal_row row)
{
	signal_table_add(&world->span.intervals.items[world->span.intervals.count - 1]->signals,
			 &row);
}

/* Starts a second on a machine of four CPUs and 1 GB. */
static void next_second(struct world *world, struct values values)
{
	struct signal_row row = row_of(SUBJECT_MACHINE, 0, values);

	row.values[SIGNAL_CPUS] = 4;
	row.values[SIGNAL_MEMORY_LIMIT] = 1024 * MB;
	world_seal(world);
	put(world, row);
}

static struct signal_row cgroup(const char *path, struct values values)
{
	struct signal_row row = row_of(SUBJECT_CGROUP, 0, values);

	row.texts[TEXT_CGROUP] = path;
	return row;
}

static struct signal_row process(int pid, const char *comm, const char *path, struct values values)
{
	struct signal_row row = row_of(SUBJECT_PROCESS, pid, values);

	row.pid = pid;
	row.texts[TEXT_COMM] = comm;
	row.texts[TEXT_CGROUP] = row.texts[TEXT_CPU_CGROUP] = row.texts[TEXT_MEMORY_CGROUP] = path;
	if (isnan(row.values[SIGNAL_MEMORY]))
		row.values[SIGNAL_MEMORY] = MB;
	return row;
}

static struct signal_row thread(int pid, int tid, const char *wchan, struct values values)
{
	struct signal_row row = row_of(SUBJECT_THREAD, tid, values);

	row.pid = pid;
	row.texts[TEXT_WCHAN] = wchan;
	return row;
}

static struct signal_row pinned(struct signal_row row, const char *cpus, int last)
{
	row.texts[TEXT_ALLOWED_CPUS] = cpus;
	row.values[SIGNAL_LAST_CPU] = last;
	return row;
}

static struct signal_row unwatched(struct signal_row row)
{
	row.in_target = false;
	return row;
}

/* A line for each: kind, impact, cgroup, pid and text. */
static void expect(const struct world *world, const char *expected)
{
	CLEANUP(findings_deinit) struct findings findings;
	autofree char *lines = mem_strdup("");

	findings_init(&findings, &world->span, NULL);
	array_each(each, &findings.all) {
		const struct finding *finding = *each;
		autofree char *earlier = lines;

		lines = mem_printf("%s%s%s %.0f %s %d: %s", earlier, *earlier ? "\n" : "",
				   finding_classes[finding->kind].name, fabs(finding->impact),
				   finding->cgroup ?: "-", finding->pid, finding->text);
	}
	assert_string_equal(lines, expected);
}

#define QUOTA(cpus, used, periods, throttled, time)                                                \
	VALUES(SIGNAL_CPUS, cpus, SIGNAL_CPU_TIME, used, SIGNAL_PERIODS, periods,                  \
	       SIGNAL_THROTTLED_PERIODS, throttled, SIGNAL_THROTTLED_TIME, time)
#define RUNS(time, delay) VALUES(SIGNAL_CPU_TIME, time, SIGNAL_RUN_DELAY, delay)
#define BUSY(cpus) VALUES(SIGNAL_CPU_TIME, cpus)

TEST(a_throttled_service_is_not_said_to_lack_cpus)
{
	NEW_WORLD(world);

	next_second(world, BUSY(4));
	put(world, cgroup("/a.slice", QUOTA(0.8, 0.8, 10, 10, 3.2)));
	put(world, process(10, "api", "/a.slice/api", RUNS(0.8, 3.2)));
	put(world, process(20, "batch", "/a.slice2", RUNS(3.2, 0)));
	expect(world, "throttled 80 /a.slice -1: a.slice is throttled 80% of the time by its quota "
		      "of 0.8 CPUs, in 10 of 10 periods; api (10) uses the most");
}

TEST(delay_under_a_quota_that_was_only_just_read_has_no_known_cause)
{
	NEW_WORLD(world);
	struct signal_row fresh = cgroup("/a", QUOTA(0.2, 0, 0, 0, 0));

	fresh.seconds = 0.02;
	next_second(world, BUSY(4));
	put(world, fresh);
	put(world, process(10, "api", "/a", RUNS(0.2, 0.8)));
	put(world, process(20, "batch", "/", RUNS(3.8, 0)));
	expect(world, "");
}

TEST(throttled_time_on_many_cpus_counts_once)
{
	NEW_WORLD(world);

	next_second(world, BUSY(1));
	put(world, cgroup("/burst", QUOTA(1, 0.5, 10, 2, 0.6)));
	put(world, cgroup("/slight", QUOTA(1, 0.99, 10, 9, 0.02)));
	put(world, cgroup("/once", QUOTA(1, 0.1, 2, 1, 0.3)));
	put(world, unwatched(cgroup("/other", QUOTA(1, 1, 10, 10, 1))));
	expect(world, "throttled 20 /burst -1: burst is throttled 20% of the time by its quota of "
		      "1 CPU, in 2 of 10 periods");
}

TEST(a_subject_was_quiet_while_it_had_no_row)
{
	NEW_WORLD(world);

	next_second(world, BUSY(1));
	put(world, cgroup("/a", QUOTA(0.5, 0.5, 10, 10, 0.5)));
	for (int i = 0; i < 5; i++)
		next_second(world, BUSY(0));
	expect(world, "");
}

TEST(the_neighbours_on_its_cpu_are_named_and_are_not_victims)
{
	NEW_WORLD(world);

	next_second(world, BUSY(2));
	put(world, pinned(process(10, "api", "/api", RUNS(0.2, 0.8)), "1", 1));
	for (int pid = 20; pid < 24; pid++)
		put(world, pinned(process(pid, "xz", "/backup", RUNS(0.2, 0.8)), "1", 1));
	put(world, pinned(process(30, "far", "/api", RUNS(1, 0)), NULL, 3));
	expect(world, "cpu_contention 80 /api 10: api (10) waits for a CPU 80% of the time, behind "
		      "xz (0.8 CPUs in backup); it may run only on CPU 1");
}

TEST(brief_neighbours_are_named_from_samples)
{
	NEW_WORLD(world);

	world->cpu = 1;
	for (int pid = 20; pid < 27; pid++) {
		world_exec(world, pid, "cc1");
		world_sample(world, pid, BASE, 100);
	}
	next_second(world, BUSY(1));
	put(world, pinned(process(10, "api", "/", RUNS(0.3, 0.7)), "1", 1));
	expect(world,
	       "cpu_contention 70 / 10: api (10) waits for a CPU 70% of the time, behind cc1 "
	       "(0.7 CPUs); it may run only on CPU 1");
}

TEST(two_scripts_of_one_interpreter_are_neighbours)
{
	NEW_WORLD(world);

	next_second(world, BUSY(1));
	for (int pid = 10; pid < 14; pid++) {
		struct signal_row row =
			pinned(process(pid, "python3.11", "/", RUNS(0.25, 0.75)), "0", 0);

		row.texts[TEXT_CMDLINE] =
			pid == 10 ? "python3 api.py --key=secret" : "python3 hog.py";
		put(world, row);
	}
	expect(world, "cpu_contention 75 / 10: python3.11 (10) waits for a CPU 75% of the time, "
		      "behind python3.11 (0.8 CPUs); it may run only on CPU 0");
}

TEST(a_server_that_queues_behind_itself_is_only_busy)
{
	NEW_WORLD(world);

	next_second(world, BUSY(4));
	for (int pid = 10; pid < 26; pid++)
		put(world, process(pid, "postgres", "/db", RUNS(0.22, 0.7)));
	put(world, process(30, "proxy", "/", RUNS(0.48, 0.15)));
	expect(world, "");
}

TEST(brief_waits_are_blamed_on_a_hog_and_not_on_a_partner)
{
	NEW_WORLD(world);
	NEW_WORLD(hogged);
	const struct values client =
		VALUES(SIGNAL_CPU_TIME, 0.5, SIGNAL_RUN_DELAY, 0.45, SIGNAL_TIMESLICES, 12000);

	next_second(world, BUSY(4));
	next_second(hogged, BUSY(4));
	put(world, process(10, "client", "/", client));
	put(hogged, process(10, "client", "/", client));
	for (int pid = 20; pid < 27; pid++) {
		put(world, process(pid, "server", "/", RUNS(0.5, 0.3)));
		put(hogged, process(pid, "hog", "/", RUNS(0.5, 0.5)));
	}
	expect(world, "");
	expect(hogged,
	       "cpu_contention 45 / 10: client (10) waits for a CPU 45% of the time, behind hog (3.5 CPUs)");
}

TEST(delay_beside_free_cpus_is_not_contention)
{
	NEW_WORLD(world);

	next_second(world, BUSY(1));
	put(world, process(10, "ping", "/", RUNS(0.5, 0.5)));
	put(world, process(20, "pong", "/", RUNS(0.5, 0.5)));
	expect(world, "");
}

static void put_full_thread(struct world *world, int pid, const char *comm, double age)
{
	put(world, process(pid, comm, "/", VALUES(SIGNAL_CPU_TIME, 0.98, SIGNAL_AGE, age)));
	put(world, thread(pid, pid + 1, NULL, BUSY(0.98)));
}

TEST(one_full_thread_is_found_with_its_function)
{
	NEW_WORLD(world);

	world_exec(world, 10, "redis");
	world_map(world, 10, BASE, "/bin/redis", 1);
	world_fork(world, 10, 10, 11);
	world_put(world,
		  (struct record){ RECORD_SAMPLE, 10, 11,
				   .sample = { &clock_event, BASE + 0x200, 1000, .count = 1 } });
	next_second(world, BUSY(1));
	put_full_thread(world, 10, "redis", 60);
	expect(world,
	       "single_thread 98 / 10: redis (10) fills one CPU with one thread, while 3 of 4 "
	       "CPUs are free; 100% of that is in beta");
}

TEST(full_workers_a_brief_job_and_a_full_machine_have_no_single_thread)
{
	NEW_WORLD(world);
	NEW_WORLD(full);

	next_second(world, BUSY(3));
	put_full_thread(world, 10, "nginx", 60);
	put_full_thread(world, 20, "nginx", 60);
	put_full_thread(world, 30, "cc1", 1.2);
	expect(world, "");
	next_second(full, BUSY(3.8));
	put_full_thread(full, 10, "redis", 60);
	expect(full, "");
}

TEST(lost_time_is_the_machine_s_or_that_of_the_cpus_which_bear_it)
{
	NEW_WORLD(world);
	NEW_WORLD(healthy);

	next_second(world, VALUES(SIGNAL_STEAL, 1.2, SIGNAL_INTERRUPT_TIME, 0.93));
	for (int cpu = 0; cpu < 4; cpu++)
		put(world, row_of(SUBJECT_CPU, cpu,
				  VALUES(SIGNAL_STEAL, 0.3, SIGNAL_INTERRUPT_TIME,
					 cpu == 2 ? 0.6 : 0.11)));
	expect(world,
	       "interrupts 60 - -1: CPU 2 loses 60% of its time to interrupts, against 11% on "
	       "the other CPUs\n"
	       "steal 30 - -1: This machine loses 30% of its CPU time to the hypervisor, or "
	       "1.2 of 4 CPUs");
	next_second(healthy, VALUES(SIGNAL_STEAL, 0.2, SIGNAL_INTERRUPT_TIME, 1.3));
	expect(healthy, "");
}

#define AT_LIMIT SIGNAL_MEMORY_LIMIT, 64 * MB, SIGNAL_LIMIT_HITS, 900, SIGNAL_RECLAIMED, 200 * MB

TEST(thrashing_comes_before_the_disk_wait_that_it_causes)
{
	NEW_WORLD(world);

	/* The machine's refaults and pressure are the cgroup's. */
	next_second(world, VALUES(SIGNAL_REFAULTED, 200 * MB, SIGNAL_MEMORY_PRESSURE, 0.3,
				  SIGNAL_RECLAIMED, 20 * MB));
	put(world, cgroup("/db", VALUES(AT_LIMIT, SIGNAL_REFAULTED, 200 * MB,
					SIGNAL_MEMORY_PRESSURE, 0.3)));
	put(world, process(10, "db", "/db", VALUES(SIGNAL_MEMORY, 60 * MB, SIGNAL_DISK_WAIT, 0.9)));
	put(world, process(20, "big", "/", VALUES(SIGNAL_MEMORY, 500 * MB)));
	expect(world,
	       "memory_reclaim 30 /db -1: db is at its memory limit of 64 MB, and reads back "
	       "200 MB/s of what it drops, which stalls it 30% of the time; the largest is db "
	       "(10) with 60 MB\n"
	       "disk_wait 90 /db 10: db (10) waits for storage 90% of the time");
}

TEST(streaming_through_the_page_cache_is_not_thrashing)
{
	NEW_WORLD(world);

	next_second(world, VALUES(SIGNAL_RECLAIMED, 300 * MB, SIGNAL_REFAULTED, 3 * MB));
	put(world,
	    cgroup("/logs", VALUES(AT_LIMIT, SIGNAL_REFAULTED, 0, SIGNAL_MEMORY_PRESSURE, 0.03)));
	/* Its parent has the pressure too, and no limit. */
	put(world, cgroup("/", VALUES(SIGNAL_MEMORY_LIMIT, INFINITY, SIGNAL_MEMORY_PRESSURE, 0.5)));
	expect(world, "");
}

TEST(reclaim_is_found_without_psi)
{
	NEW_WORLD(world);

	next_second(world, VALUES(SIGNAL_MEMORY, 990 * MB, SIGNAL_RECLAIMED, 30 * MB,
				  SIGNAL_SWAPPED_IN, 12 * MB));
	put(world, cgroup("/old", VALUES(AT_LIMIT, SIGNAL_MAJOR_FAULTS, 2500)));
	expect(world,
	       "memory_reclaim nan - -1: This machine is short of memory with its 1.0 GB, and swaps 12 MB/s\n"
	       "memory_reclaim nan /old -1: old is at its memory limit of 64 MB, and has 2.5k "
	       "major faults a second");
}

TEST(each_kill_is_told_once)
{
	NEW_WORLD(world);
	struct signal_row row =
		cgroup("/job", VALUES(SIGNAL_MEMORY_LIMIT, 64 * MB, SIGNAL_OOM_KILLS, 2));

	row.pid = 10;
	row.texts[TEXT_OOM_VICTIM] = "worker";
	next_second(world, VALUES(SIGNAL_OOM_KILLS, 3));
	put(world, row);
	put(world, unwatched(cgroup("/other", VALUES(SIGNAL_OOM_KILLS, 1))));
	expect(world,
	       "oom_kill nan /job 10: worker (10) was killed for memory in job, whose limit is "
	       "64 MB; there were 2 such kills");
	world->span.intervals.items[0]->signals.rows.items[1].values[SIGNAL_OOM_KILLS] = 1;
	expect(world,
	       "oom_kill nan - -1: A process was killed for memory by the kernel\n"
	       "oom_kill nan /job 10: worker (10) was killed for memory in job, whose limit is 64 MB");
}

TEST(a_kill_needs_no_long_span_and_is_not_told_again)
{
	NEW_WORLD(world);
	CLEANUP(findings_deinit) struct findings first, second;

	next_second(world, VALUES(SIGNAL_OOM_KILLS, 1, SIGNAL_STEAL, 4));
	next_second(world, VALUES(SIGNAL_OOM_KILLS, 0, SIGNAL_STEAL, 4));

	struct interval **parts = world->span.intervals.items;

	parts[0]->start = parts[0]->end - SECOND / 2;
	parts[1]->end = parts[1]->start + SECOND / 2;
	findings_init(&first, &(struct span){ { parts, .count = 1 } }, NULL);
	assert_int_equal(first.all.count, 1);
	assert_int_equal(first.all.items[0]->kind, FINDING_OOM_KILL);
	findings_init(&second, &(struct span){ { parts + 1, .count = 1 } }, &world->span);
	assert_int_equal(second.all.count, 1);
	assert_int_equal(second.all.items[0]->kind, FINDING_STEAL);
}

TEST(waits_for_storage_add_up_over_a_service_and_name_a_heavy_writer)
{
	NEW_WORLD(world);

	next_second(world, VALUES(SIGNAL_IO_PRESSURE, 0.8));
	for (int pid = 10; pid < 18; pid++)
		put(world, process(pid, "postgres", "/db",
				   VALUES(SIGNAL_DISK_WAIT, 0.1, SIGNAL_CPU_TIME, 0.025,
					  SIGNAL_WRITTEN, MB)));
	put(world, process(20, "tar", "/", VALUES(SIGNAL_WRITTEN, 90 * MB, SIGNAL_DISK_WAIT, 0.2)));
	put(world,
	    process(30, "jbd2/vda1-8", "/", VALUES(SIGNAL_DISK_WAIT, 0.9, SIGNAL_MEMORY, 0)));
	expect(world,
	       "disk_wait 80 /db -1: postgres (8 processes) waits for storage 80% of the time, as "
	       "it writes 8.0 MB/s; tar (20) writes 90 MB/s");
}

TEST(pressure_with_no_one_waiter_is_the_machine_s)
{
	NEW_WORLD(world);

	next_second(world, VALUES(SIGNAL_IO_PRESSURE, 0.6));
	expect(world, "disk_wait 60 - -1: Tasks on this machine wait for storage 60% of the time");
	world->span.intervals.items[0]->signals.rows.items[0].in_target = false;
	expect(world, "");
}

TEST(threads_that_are_stuck_in_one_place_are_one_finding_until_they_wake)
{
	NEW_WORLD(world);

	next_second(world, VALUES(SIGNAL_IO_PRESSURE, 0.9));
	put(world, process(10, "web", "/", VALUES(SIGNAL_DISK_WAIT, 2)));
	put(world, thread(10, 11, "rpc_wait", VALUES(SIGNAL_STUCK_TIME, 3)));
	put(world, thread(10, 12, "rpc_wait", VALUES(SIGNAL_STUCK_TIME, 7.5)));
	put(world, thread(10, 13, "io_schedule", VALUES(SIGNAL_STUCK_TIME, 1)));
	expect(world,
	       "stuck 100 / 10: web (10) has been stuck for 7 s or more, in uninterruptible sleep at "
	       "rpc_wait, with 2 threads");
	next_second(world, BUSY(0));
	expect(world,
	       "stuck 100 / 10: web (10) was stuck for 7 s or more, in uninterruptible sleep at "
	       "rpc_wait, with 2 threads");
}

TEST(unknown_signals_give_no_finding)
{
	NEW_WORLD(world);
	const struct values none = {};

	next_second(world, none);
	for (enum signal_subject subject = SUBJECT_CPU; subject <= SUBJECT_THREAD; subject++)
		put(world, row_of(subject, 1, none));
	put(world, cgroup("/a", none));
	put(world, process(10, "a", NULL, none));
	expect(world, "");
}

TEST(a_merge_adds_amounts_keeps_levels_and_drops_the_quietest_rows)
{
	NEW_WORLD(world);

	for (int second = 1; second <= 2; second++) {
		next_second(world, VALUES(SIGNAL_CPU_TIME, second, SIGNAL_LOAD, second));
		for (int pid = 1; pid <= 100; pid++) {
			struct signal_row row = process(pid, "p", "/", BUSY(pid / 100.0));

			row.birth = pid == 99 ? second : 0;
			put(world, row);
		}
	}

	struct interval *const *parts = world->span.intervals.items;
	struct interval *merged =
		interval_merge(parts[0], parts[1], 4 * 60 * sizeof(struct signal_row));
	const struct signal_table *table = &merged->signals;
	const struct signal_row *machine = signal_table_find(table, SUBJECT_MACHINE, 0);

	assert_true(signal_rate(machine, SIGNAL_CPU_TIME) == 1.5);
	assert_true(signal_value(machine, SIGNAL_LOAD) == 2);
	assert_true(signal_value(signal_table_find(table, SUBJECT_PROCESS, 100), SIGNAL_CPU_TIME) ==
		    2);
	assert_true(signal_table_find(table, SUBJECT_PROCESS, 99)->seconds == 1);
	assert_null(signal_table_find(table, SUBJECT_PROCESS, 30));
	interval_release(merged);
}

#define GROWS(rate, age)                                                                           \
	VALUES(SIGNAL_GROWTH, (rate)*MB, SIGNAL_GROWTH_TIME, 30, SIGNAL_MEMORY, 100 * MB,          \
	       SIGNAL_AGE, age)

TEST(growth_has_the_time_left_until_the_nearest_limit)
{
	NEW_WORLD(world);

	next_second(world, VALUES(SIGNAL_MEMORY, 424 * MB));
	put(world, cgroup("/a", VALUES(SIGNAL_MEMORY_LIMIT, 300 * MB, SIGNAL_MEMORY, 290 * MB,
				       SIGNAL_ANON, 220 * MB)));
	put(world, cgroup("/a/web", VALUES(SIGNAL_MEMORY_LIMIT, 500 * MB, SIGNAL_ANON, 200 * MB)));
	put(world, process(10, "web", "/a/web", GROWS(1, 40)));
	put(world, process(11, "web", "/a/web", GROWS(1, 40)));
	put(world, process(12, "web", "/a/web", GROWS(0, 40)));
	put(world, process(20, "java", "/b", GROWS(2, 900)));
	put(world, process(21, "java", "/b", GROWS(9, 40)));
	put(world, process(22, "node", "/b", GROWS(9, 40)));
	put(world, unwatched(process(23, "other", "/b", GROWS(9, 40))));
	expect(world,
	       "memory_growth nan /a/web -1: web (2 processes) grows by 2.0 MB/s, now 200 MB: 40 s left until the limit of 300 MB in a; steady for 30 s\n"
	       "memory_growth nan /b 20: java (20) grows by 2.0 MB/s, now 100 MB: 5 min left until the machine's 1.0 GB are used up; steady for 30 s");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_throttled_service_is_not_said_to_lack_cpus),
		cmocka_unit_test(delay_under_a_quota_that_was_only_just_read_has_no_known_cause),
		cmocka_unit_test(throttled_time_on_many_cpus_counts_once),
		cmocka_unit_test(a_subject_was_quiet_while_it_had_no_row),
		cmocka_unit_test(the_neighbours_on_its_cpu_are_named_and_are_not_victims),
		cmocka_unit_test(brief_neighbours_are_named_from_samples),
		cmocka_unit_test(two_scripts_of_one_interpreter_are_neighbours),
		cmocka_unit_test(a_server_that_queues_behind_itself_is_only_busy),
		cmocka_unit_test(brief_waits_are_blamed_on_a_hog_and_not_on_a_partner),
		cmocka_unit_test(delay_beside_free_cpus_is_not_contention),
		cmocka_unit_test(one_full_thread_is_found_with_its_function),
		cmocka_unit_test(full_workers_a_brief_job_and_a_full_machine_have_no_single_thread),
		cmocka_unit_test(lost_time_is_the_machine_s_or_that_of_the_cpus_which_bear_it),
		cmocka_unit_test(thrashing_comes_before_the_disk_wait_that_it_causes),
		cmocka_unit_test(streaming_through_the_page_cache_is_not_thrashing),
		cmocka_unit_test(reclaim_is_found_without_psi),
		cmocka_unit_test(each_kill_is_told_once),
		cmocka_unit_test(a_kill_needs_no_long_span_and_is_not_told_again),
		cmocka_unit_test(waits_for_storage_add_up_over_a_service_and_name_a_heavy_writer),
		cmocka_unit_test(pressure_with_no_one_waiter_is_the_machine_s),
		cmocka_unit_test(
			threads_that_are_stuck_in_one_place_are_one_finding_until_they_wake),
		cmocka_unit_test(unknown_signals_give_no_finding),
		cmocka_unit_test(a_merge_adds_amounts_keeps_levels_and_drops_the_quietest_rows),
		cmocka_unit_test(growth_has_the_time_left_until_the_nearest_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
