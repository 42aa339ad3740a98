#include "core/base/clock.h"
#include "tests/unit/unit.h"
#include "tests/unit/world.h"

TEST(records_of_several_cpus_apply_in_order_of_time)
{
	NEW_WORLD(world);

	/* One ring holds the samples, and is read before the one that holds the mappings. */
	world->time = 100;
	world_sample(world, 10, 0x1100, 2);
	world->time = 300;
	world_sample(world, 10, 0x1100, 1);
	world->time = 50;
	world_map(world, 10, 0x1000, "/first", 1);
	world->time = 200;
	world_map(world, 10, 0x1000, "/second", 2);
	world_expect(world, BY_FUNCTION, "first/alpha=2 second/alpha=1");
}

TEST(the_order_holds_back_what_is_past_the_horizon)
{
	struct order order;
	unsigned seed = 7, taken = 0;
	uint64_t last = 0;

	order_init(&order);
	for (uint64_t round = 1; round <= 20; round++) {
		for (int i = 0; i < 1000; i++)
			order.sink.put(&order.sink,
				       &(struct record){ RECORD_COMM, .name = "name",
							 .time = (round - 1) * 1000 + 1 +
								 rand_r(&seed) % 1500 });
		for (const struct record *record; (record = order_peek(&order, round * 1000));
		     taken++) {
			assert_in_range(record->time, last, round * 1000);
			assert_string_equal(record->name, "name");
			last = record->time;
			order_pop(&order);
		}
	}
	assert_in_range(taken, 19500, 19999);
	order_deinit(&order);
}

TEST(a_space_agrees_with_a_map_of_pages)
{
	enum {
		PAGES = 200
	};
	uint64_t offsets[PAGES] = {}, frozen_offsets[PAGES];
	struct space space = {}, frozen = {};
	unsigned seed = 3;

	for (uint64_t step = 1; step < 3000; step++) {
		const uint64_t start = rand_r(&seed) % PAGES, length = 1 + rand_r(&seed) % 20;
		const uint64_t end = MIN(start + length, PAGES);

		if (step % 100 == 1) {
			space_deinit(&frozen);
			frozen = space_copy(&space);
			memcpy(frozen_offsets, offsets, sizeof(offsets));
		}
		space_map(&space, &(struct mapping){ start, end, .offset = step * PAGES });
		for (uint64_t page = start; page < end; page++)
			offsets[page] = step * PAGES + page - start;
		for (uint64_t page = 0; page < PAGES; page++) {
			space_use(&space);

			const struct mapping *now = space_find(&space, page);
			const struct mapping *then = space_find(&frozen, page);

			assert_int_equal(now ? now->offset + page - now->start : 0, offsets[page]);
			assert_int_equal(then ? then->offset + page - then->start : 0,
					 frozen_offsets[page]);
		}
	}
	space_deinit(&space);
	space_deinit(&frozen);
}

TEST(a_child_has_its_parents_mappings_until_it_execs)
{
	NEW_WORLD(world);

	world_exec(world, 10, "shell");
	world_map(world, 10, 0x1000, "/bin/shell", 1);
	world_fork(world, 10, 11, 11);
	world_sample(world, 11, 0x1100, 4);
	world_exec(world, 11, "tool");
	world_sample(world, 11, 0x1100, 1);
	world_map(world, 11, 0x1000, "/bin/tool", 2);
	world_sample(world, 11, 0x1200, 3);
	world_sample(world, 10, 0x1300, 2);
	world_expect(
		world, BY_FUNCTION | KEY_BIT(KEY_COMM),
		"shell/alpha/shell=4 tool/beta/tool=3 shell/gamma/shell=2 [unknown]/[unknown]/tool=1");
}

TEST(threads_share_mappings_and_outlive_their_leader)
{
	NEW_WORLD(world);

	world_exec(world, 10, "server");
	world_fork(world, 10, 10, 11);
	world_map(world, 10, 0x1000, "/server", 1);
	world_put(world, (struct record){ RECORD_EXIT, 10, .tid = 10 });
	world_seal(world);
	machine_sweep(&world->aggregator.machine, SECOND);
	world_put(world, (struct record){ RECORD_SAMPLE, 10, 11,
					  .sample = { &clock_event, 0x1100, 1, .count = 1 } });
	world_expect(world, KEY_BIT(KEY_SYMBOL) | KEY_BIT(KEY_COMM) | KEY_BIT(KEY_TID),
		     "alpha/server/11=1");
}

TEST(a_reused_pid_is_another_process)
{
	NEW_WORLD(world);

	world_exec(world, 1, "init");
	world_exec(world, 10, "old");
	world_map(world, 10, 0x1000, "/old", 1);
	world_sample(world, 10, 0x1100, 2);
	world_put(world, (struct record){ RECORD_EXIT, 10, .tid = 10 });
	world_fork(world, 1, 10, 10);
	world_sample(world, 10, 0x1100, 1);
	world_expect(world, KEY_BIT(KEY_DSO) | KEY_BIT(KEY_PID), "old/10=2 [unknown]/10=1");

	const struct query by_process = world_query(world, KEY_BIT(KEY_PID));

	assert_rows(&by_process, "10=2 10=1");
}

TEST(two_files_of_one_name_are_two_dsos)
{
	const struct file_id ids[] = {
		{ .inode = 1, .generation = 1 },
		{ .inode = 1 }, /* the first again, as /proc tells it */
		{ .inode = 1, .generation = 2 },
		{ .inode = 2, .generation = 1 },
		{ .minor = 1, .inode = 1, .generation = 1 },
		{ .inode = 1, .generation = 1, .stamp = 5 },
	};
	NEW_WORLD(world);

	for (int i = 0; i < (int)COUNT_OF(ids); i++) {
		world_put(world,
			  (struct record){ RECORD_MMAP, 10 + i, 10 + i,
					   .map = { 0x1000, 0x2000, 0, MAPPING_EXEC,
						    i == 1 ? "/app (deleted)" : "/app", ids[i] } });
		world_sample(world, 10 + i, 0x1100, 1);
	}
	world_expect(world, KEY_BIT(KEY_DSO), "app=2 app=1 app=1 app=1 app=1");
}

TEST(an_address_outside_every_symbol_stays_an_address)
{
	NEW_WORLD(world);

	world_map(world, 10, 0x1000, "/app", 1);
	world_sample(world, 10, 0x13ff, 2);
	world_sample(world, 10, 0x1400, 1);
	world_expect(world, KEY_BIT(KEY_SYMBOL), "gamma=2 0x400=1");
}

static bool describe_from_proc(UNUSED struct source *source, int pid, int tid, UNUSED bool whole,
			       struct record_sink *sink)
{
	sink->put(sink,
		  &(struct record){
			  RECORD_MMAP, pid, tid,
			  .map = { 0x1000, 0x2000, 0, MAPPING_EXEC, "/true", { .inode = 9 } } });
	return true;
}

TEST(lost_changes_are_made_good_from_the_source)
{
	NEW_WORLD(world);

	world->source.synthesize = describe_from_proc;
	world_exec(world, 10, "app");
	world_map(world, 10, 0x1000, "/stale", 1);
	world_sample(world, 10, 0x1100, 1);
	world_put(world, (struct record){ .kind = RECORD_LOST_SIDEBAND });
	world_sample(world, 10, 0x1100, 2);
	world_expect(world, KEY_BIT(KEY_DSO), "true=2 stale=1");
}

static bool answer_nothing(UNUSED struct source *source, UNUSED int pid, UNUSED int tid,
			   UNUSED bool whole, UNUSED struct record_sink *sink)
{
	return false;
}

TEST(a_process_that_does_not_answer_is_asked_again_and_so_is_its_child)
{
	NEW_WORLD(world);

	world->source.synthesize = answer_nothing;
	world_sample(world, 10, 0x1100, 1);
	world_fork(world, 10, 11, 11);
	world_expect(world, KEY_BIT(KEY_DSO), "[unknown]=1");
	world->source.synthesize = describe_from_proc;
	world->time = SECOND / 2;
	world_sample(world, 10, 0x1100, 2);
	world_sample(world, 11, 0x1100, 3);
	world_expect(world, KEY_BIT(KEY_DSO), "true=5 [unknown]=1");
}

TEST(the_source_is_not_asked_about_a_program_that_is_being_replaced)
{
	NEW_WORLD(world);

	world->source.synthesize = describe_from_proc;
	world_sample(world, 10, 0x1100, 1);
	world_exec(world, 10, "true");
	world_expect(world, KEY_BIT(KEY_DSO), "[unknown]=1");
}

TEST(losses_and_throttling_are_kept)
{
	NEW_WORLD(world);
	struct table table;

	world_put(world, (struct record){ RECORD_LOST_SAMPLES, .lost = { &clock_event, 40 } });
	world_put(world, (struct record){ RECORD_THROTTLE, .lost = { &clock_event, 1 } });
	world_seal(world);

	const struct query query = world_query(world, 0);

	table_init(&table, &query);
	assert_int_equal(table.lost, 40);
	assert_int_equal(table.throttled, 1);
	table_deinit(&table);
}

TEST(what_exited_processes_alone_used_is_freed)
{
	NEW_WORLD(world);
	const size_t own_dsos = world->aggregator.machine.dsos.all.count;

	for (int pid = 10; pid < 110; pid++) {
		world_exec(world, pid, "brief");
		world_map(world, pid, 0x1000, "/brief", pid);
		world_put(world, (struct record){ RECORD_EXIT, pid, .tid = pid });
	}
	world_seal(world);
	machine_sweep(&world->aggregator.machine, SECOND);
	assert_int_equal(world->aggregator.machine.processes.entries.count, 0);
	assert_int_equal(world->aggregator.machine.dsos.all.count, own_dsos + 1); /* the kernel */
}

/* The guest's addresses are also the host's, as where both run one kernel. */
static void put_guest_sample(struct world *world, int pid, enum cpu_mode mode, bool has_stack)
{
	static const uint64_t host_chain[] = { KERNEL_BASE + 0x200, KERNEL_BASE + 0x310, 0x1100,
					       0x1210 };
	static const struct user_state host_registers = { ABI_X86_64, 0x1100, .known = ~0U };
	struct record_sample sample = { &clock_event,
					mode == MODE_GUEST_KERNEL ? KERNEL_BASE + KERNEL_IDLE
								  : 0x1100,
					MILLISECOND, .count = 1, .mode = mode };

	if (has_stack) {
		sample.has_stack = true;
		sample.kernel_depth = sample.user_depth = 2;
		sample.callchain = host_chain;
		sample.user = &host_registers;
	}
	sample.ip += world->time;
	world_put(world, (struct record){ RECORD_SAMPLE, pid, pid, .sample = sample });
}

TEST(a_guest_has_two_rows_and_nothing_of_the_hosts)
{
	for (int has_stack = 0; has_stack < 2; has_stack++) {
		NEW_WORLD(world);

		world_exec(world, 10, "vcpu");
		world_map(world, 10, 0x1000, "/qemu", 1);
		put_guest_sample(world, 10, MODE_GUEST_KERNEL, has_stack);
		put_guest_sample(world, 10, MODE_GUEST_USER, has_stack);
		put_guest_sample(world, 10, MODE_GUEST_USER, has_stack);

		const struct interval *interval = world_seal(world);
		struct query query = world_query(world, BY_FUNCTION | KEY_BIT(KEY_COMM));

		query.children = true;
		assert_rows(
			&query,
			"[guest user]/[guest user]/vcpu=2 [guest kernel]/[guest kernel]/vcpu=1");
		assert_int_equal(interval->locations.count, 2);
		array_each(cell, &interval->cells)
			assert_int_equal(cell->flags & ~CELL_KERNEL,
					 has_stack ? CELL_HAS_STACK : 0);
		query.scope = &(struct scope){ .hide_kernel = true };
		assert_rows(&query, "[guest user]/[guest user]/vcpu=2");
		query.scope = &(struct scope){ .hide_user = true };
		assert_rows(&query, "[guest kernel]/[guest kernel]/vcpu=1");
	}
}

TEST(a_guest_outside_the_pid_namespace_is_not_idle)
{
	NEW_WORLD(world);

	put_guest_sample(world, 0, MODE_GUEST_KERNEL, false);
	put_guest_sample(world, 0, MODE_GUEST_KERNEL, false);
	put_guest_sample(world, 0, MODE_GUEST_USER, false);
	world_expect(world, KEY_BIT(KEY_DSO) | KEY_BIT(KEY_COMM),
		     "[guest kernel]/[outside]=2 [guest user]/[outside]=1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(records_of_several_cpus_apply_in_order_of_time),
		cmocka_unit_test(the_order_holds_back_what_is_past_the_horizon),
		cmocka_unit_test(a_space_agrees_with_a_map_of_pages),
		cmocka_unit_test(a_child_has_its_parents_mappings_until_it_execs),
		cmocka_unit_test(threads_share_mappings_and_outlive_their_leader),
		cmocka_unit_test(a_reused_pid_is_another_process),
		cmocka_unit_test(two_files_of_one_name_are_two_dsos),
		cmocka_unit_test(an_address_outside_every_symbol_stays_an_address),
		cmocka_unit_test(lost_changes_are_made_good_from_the_source),
		cmocka_unit_test(a_process_that_does_not_answer_is_asked_again_and_so_is_its_child),
		cmocka_unit_test(the_source_is_not_asked_about_a_program_that_is_being_replaced),
		cmocka_unit_test(losses_and_throttling_are_kept),
		cmocka_unit_test(what_exited_processes_alone_used_is_freed),
		cmocka_unit_test(a_guest_has_two_rows_and_nothing_of_the_hosts),
		cmocka_unit_test(a_guest_outside_the_pid_namespace_is_not_idle),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
