#include "sources/instruments/counters/task_groups.h"

#include "sources/bpf/tracker.h"
#include "sources/procfs/process.h"
#include "sources/procfs/system.h"

enum {
	/* Each takes over a kilobyte of the kernel's memory, and a busy thread's are all read. */
	BY_CPU_DESCRIPTOR_LIMIT = 32768,
	/* A fork copies every counter, so beyond this a new thread gets only those for totals. */
	BY_CPU_LIMIT = 8,
	FEWEST_WORTH_SWEEPING = 64,
};

static void close_trees(struct task_groups *groups)
{
	array_each(tree, &groups->trees) {
		array_each(group, &tree->groups)
			counter_group_close(*group);
		array_free(&tree->groups);
		counter_group_close(tree->clock);
	}
	array_free(&groups->trees);
}

void task_groups_deinit(struct task_groups *groups)
{
	close_trees(groups);
	idmap_deinit(&groups->living);
}

static size_t descriptors_per_tree(const struct task_groups *groups, enum task_detail detail)
{
	const struct counter_target target = { .kind = COUNT_ON_TASK_TREE, .cpu = ANY_CPU };
	const size_t clock = groups->plan->specs.count ? 1 : 0;

	if (detail != TASKS_BY_CPU)
		return detail == TASKS_IN_TOTAL ? descriptors_needed(&target, groups->plan) : 0;
	return clock + descriptors_needed_on(target, groups->plan, &groups->cpus);
}

/* Half the limit at most, since sampling takes a descriptor for each thread and CPU too. */
static void choose_detail(struct task_groups *groups, size_t thread_count)
{
	const size_t limit = descriptor_limit();
	const size_t by_cpu = thread_count * descriptors_per_tree(groups, TASKS_BY_CPU);
	const size_t in_total = thread_count * descriptors_per_tree(groups, TASKS_IN_TOTAL);
	const bool many_cpus = cpuset_count(&groups->cpus) > BY_CPU_LIMIT;

	groups->spare = MIN(descriptors_to_spare(), limit / 2);
	if (by_cpu <= groups->spare &&
	    (!groups->all_cpus || (by_cpu <= BY_CPU_DESCRIPTOR_LIMIT && !many_cpus)))
		groups->detail = TASKS_BY_CPU;
	else if (in_total <= groups->spare && groups->all_cpus)
		groups->detail = TASKS_IN_TOTAL;
	else
		groups->detail = TASKS_UNCOUNTED;

	if (groups->detail == TASKS_BY_CPU)
		notices_withdraw(groups->plan->notices, DESCRIPTOR_TOPIC);
	else if (groups->detail == TASKS_IN_TOTAL && many_cpus)
		notices_post(
			groups->plan->notices, NOTICE_HINT, DESCRIPTOR_TOPIC,
			"Counters are totals only (--global): by CPU they need BPF, or they would slow down each new thread; %s, or name CPUs with -C",
			tracker_advice());
	else if (by_cpu <= groups->spare)
		notices_post(
			groups->plan->notices, NOTICE_HINT, DESCRIPTOR_TOPIC,
			"Counters are totals only (--global): by CPU, %zu threads need %zu descriptors, and ptop's descriptor limit for that is %d; name fewer threads, or a cgroup with -G",
			thread_count, by_cpu, BY_CPU_DESCRIPTOR_LIMIT);
	else
		notices_post(groups->plan->notices, NOTICE_WARNING, DESCRIPTOR_TOPIC,
			     "%s: %zu threads need %zu descriptors, and " DESCRIPTOR_ADVICE,
			     groups->detail == TASKS_IN_TOTAL
				     ? "Counters are totals only (--global)"
				     : "Events are not counted",
			     thread_count, by_cpu, limit);
}

static void open_tree(struct task_groups *groups, const struct target_task *root)
{
	struct counter_target target = { COUNT_ON_TASK_TREE, root->tid, ANY_CPU,
					 .from_exec = root->from_exec,
					 .only_threads = groups->no_inherit };
	struct task_tree tree = {};
	struct counter_group *group;

	if (groups->detail == TASKS_IN_TOTAL &&
	    (group = counter_group_open(groups->plan, &target, &groups->spare)))
		array_push(&tree.groups, group);
	if (groups->detail == TASKS_BY_CPU) {
		target.column_limit = TIME_COLUMN_COUNT;
		tree.clock = counter_group_open(groups->plan, &target, &groups->spare);
		target.column_limit = 0;
		cpuset_each(cpu, &groups->cpus) {
			target.cpu = cpu;
			if ((group = counter_group_open(groups->plan, &target, &groups->spare)))
				array_push(&tree.groups, group);
		}
	}
	if (tree.groups.count)
		array_push(&groups->trees, tree);
	else
		counter_group_close(tree.clock);
}

void task_groups_attach(struct task_groups *groups, const struct task_list *tasks)
{
	if (!groups->living.entries.count && !groups->trees.count)
		choose_detail(groups, tasks->all.count);

	const size_t needed = descriptors_per_tree(groups, groups->detail);

	array_each(task, &tasks->all) {
		task_groups_note_fork(groups, task->pid, task->tid);
		if (needed <= groups->spare)
			open_tree(groups, task);
		else
			groups->needs_reopening = true;
	}
}

void task_groups_note_fork(struct task_groups *groups, int pid, int tid)
{
	idmap_put(&groups->living, tid)->number = pid;
}

void task_groups_add_cpu(struct task_groups *groups, int cpu)
{
	groups->needs_reopening |=
		groups->detail == TASKS_BY_CPU && !cpuset_has(&groups->cpus, cpu);
	cpuset_add(&groups->cpus, cpu);
}

static void sweep_dead_threads(struct task_groups *groups)
{
	for (size_t i = groups->living.entries.count; i-- > 0;) {
		const struct idmap_entry thread = groups->living.entries.items[i];

		if (!process_has_thread((int)thread.number, (int)thread.key))
			idmap_remove(&groups->living, thread.key);
	}
	groups->last_living = groups->living.entries.count;
}

/*
 * A root's groups must stay open while any descendant lives, and nothing says when the last one
 * exits. So to drop dead trees, add a CPU or change the detail, everything is opened again with
 * each living thread as a root.
 */
static void reopen(struct task_groups *groups)
{
	close_trees(groups);
	sweep_dead_threads(groups);
	choose_detail(groups, groups->living.entries.count);
	array_each(thread, &groups->living.entries)
		open_tree(groups, &(struct target_task){ .pid = (int)thread->number,
							 .tid = (int)thread->key });
	groups->needs_reopening = false;
}

static void read_tree(struct task_tree *tree, struct counts *counts)
{
	const bool idle = tree->clock && counter_group_read(tree->clock, NULL) == GROUP_IDLE;

	array_each(group, &tree->groups) {
		struct count *row = counts_cpu_row(counts, (*group)->cpu);

		if (idle)
			counter_group_read_idle(*group, row);
		else
			counter_group_read(*group, row);
	}
}

void task_groups_read(struct task_groups *groups, struct counts *counts)
{
	array_each(tree, &groups->trees)
		read_tree(tree, counts);
	if (groups->living.entries.count > 2 * groups->last_living + FEWEST_WORTH_SWEEPING) {
		sweep_dead_threads(groups);
		groups->needs_reopening |=
			groups->trees.count > 2 * groups->last_living + FEWEST_WORTH_SWEEPING;
	}
	if (groups->needs_reopening)
		reopen(groups);
}
