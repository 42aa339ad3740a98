#include "sources/instruments/counters/by_thread.h"
#include "sources/instruments/counters/task_cputime.h"
#include "sources/procfs/system.h"

#include <errno.h>

struct thread_counters {
	int pid, tid;
	char *cgroup;
	struct process_stat stat; /* as last read */
	struct mode_times last_ticks;
	bool late; /* it ran before its groups were opened, and the stat covers that part */
	ARRAY(struct counter_group *) groups;
};

struct by_descriptor {
	struct by_thread base;
	struct plan *plan;
	const struct target *target;
	struct cpuset cpus; /* on each of which a thread has a group; empty if it has one for all */
	struct idmap threads; /* by tid */
	size_t spare;	      /* descriptors */
	bool had_forks;	      /* since the last reading */
	bool left_some_out;
};

static void release(struct by_descriptor *self, struct thread_counters *thread)
{
	array_each(group, &thread->groups) {
		self->spare += (*group)->count;
		counter_group_close(*group);
	}
	array_free(&thread->groups);
	free(thread->cgroup);
	free(thread);
}

static void open_group(struct by_descriptor *self, struct thread_counters *thread, int cpu,
		       bool from_exec)
{
	const struct counter_target target = { COUNT_ON_THREAD, thread->tid, cpu,
					       .from_exec = from_exec };
	struct counter_group *group = counter_group_open(self->plan, &target, &self->spare);

	if (group)
		array_push(&thread->groups, group);
}

static bool has_descriptors(struct by_descriptor *self)
{
	const size_t cpus = MAX(cpuset_count(&self->cpus), 1);

	if (cpus * self->plan->specs.count <= self->spare)
		return true;
	self->left_some_out = true;
	notices_post(self->plan->notices, NOTICE_WARNING, BY_THREAD_TOPIC,
		     "Only %zu threads are counted apart: " DESCRIPTOR_ADVICE ", or run as root",
		     self->threads.entries.count, descriptor_limit());
	return false;
}

static void add_thread(struct by_descriptor *self, const struct target_task *task, bool forked)
{
	struct process_stat stat;

	if (idmap_find(&self->threads, task->tid) || !has_descriptors(self) ||
	    !process_read_stat(task->pid, task->tid, &stat))
		return;

	struct thread_counters *thread = NEW(struct thread_counters);

	*thread = (struct thread_counters){
		task->pid, task->tid,	      process_read_cgroup(task->pid),
		stat,	   stat_times(&stat), .late = forked && self->target->all_cpus
	};
	if (!cpuset_count(&self->cpus))
		open_group(self, thread, ANY_CPU, task->from_exec);
	cpuset_each(cpu, &self->cpus)
		open_group(self, thread, cpu, task->from_exec);
	if (thread->groups.count)
		idmap_put(&self->threads, task->tid)->pointer = thread;
	else
		release(self, thread);
}

static void attach(struct by_thread *base, const struct target_task *task,
		   enum thread_origin origin)
{
	struct by_descriptor *self = CONTAINER_OF(base, struct by_descriptor, base);

	self->had_forks |= origin == THREAD_FORKED;
	add_thread(self, task, origin == THREAD_FORKED);
}

static void rename_thread(struct by_thread *base, int tid, const char *comm)
{
	struct thread_counters *thread =
		idmap_pointer(&CONTAINER_OF(base, struct by_descriptor, base)->threads, tid);

	if (thread)
		snprintf(thread->stat.comm, sizeof(thread->stat.comm), "%s", comm);
}

/* The stat has the time and the faults from before the groups opened. The rest was missed. */
static struct count count_before_open(const struct counter_spec *spec,
				      const struct process_stat *stat)
{
	const uint64_t time = (stat->user_ticks + stat->system_ticks) * TICK;

	switch (spec->attr.type == PERF_TYPE_SOFTWARE ? spec->attr.config : PERF_COUNT_SW_MAX) {
	case PERF_COUNT_SW_CPU_CLOCK:
	case PERF_COUNT_SW_TASK_CLOCK:
		return count_exact((double)time * (spec->event ? spec->event->scale : 1));
	case PERF_COUNT_SW_PAGE_FAULTS:
		return count_exact((double)(stat->minor_faults + stat->major_faults));
	case PERF_COUNT_SW_PAGE_FAULTS_MIN:
		return count_exact((double)stat->minor_faults);
	case PERF_COUNT_SW_PAGE_FAULTS_MAJ:
		return count_exact((double)stat->major_faults);
	default:
		return (struct count){ .missed = (float)time };
	}
}

static void add_counts_before_open(const struct plan *plan, struct thread_counters *thread,
				   struct count *row)
{
	array_each(spec, &plan->specs) {
		const struct count count = count_before_open(spec, &thread->stat);

		if (spec->opened && (!spec->event || spec->part == spec->event->parts.items))
			count_add(&row[spec->column], &count);
	}
	thread->stat.user_ticks = thread->stat.system_ticks = thread->stat.guest_ticks = 0;
	thread->late = false;
}

/* False once it has exited. Only a thread that has run is checked. */
static bool read_thread(const struct by_descriptor *self, struct thread_counters *thread,
			struct counts *counts)
{
	autofree struct count *own = mem_alloc(counts->columns.count, sizeof(*own));
	bool ran = thread->late, alive = true;
	struct mode_times ticks = {};

	array_each(group, &thread->groups)
		ran |= counter_group_read(*group, own) == GROUP_COUNTING;
	if (thread->late)
		add_counts_before_open(self->plan, thread, own);
	if (ran) {
		const struct mode_times before = stat_times(&thread->stat);

		alive = process_read_stat(thread->pid, thread->tid, &thread->stat)
				? !thread->stat.exited
				: errno == ETIMEDOUT;

		const struct mode_times after = stat_times(&thread->stat);

		ticks = mode_times_since(&before, &after);
	}
	if (self->target->all_cpus)
		times_divide(own[COLUMN_BUSY].value, &ticks, &thread->last_ticks, own);
	counts_add_row(counts,
		       counts_thread_row(counts, &(struct counted_thread){ thread->pid, thread->tid,
									   thread->stat.comm,
									   thread->cgroup }),
		       own);
	return alive;
}

/* Threads without groups of their own are in the CPUs' rows, through inherited counters. */
static void add_untracked_threads(struct counts *counts)
{
	autofree struct count *rest = mem_alloc(counts->columns.count, sizeof(*rest));

	for (size_t column = COLUMN_BUSY; column < counts->columns.count; column++) {
		const struct count sum = counts_column_total(counts, column);
		const struct reading total = count_reading(&sum);
		double seen = 0;

		for (size_t i = 0; i < counts->threads.count; i++)
			seen += count_reading(&counts_thread_cells(counts, i)[column]).value;
		if (total.counted)
			rest[column] = count_exact(MAX(total.value - seen, 0));
	}
	if (rest[COLUMN_BUSY].value >= MILLISECOND)
		counts_add_row(counts, counts_thread_row(counts, &OTHER_THREADS_ROW), rest);
}

static void read_threads(struct by_thread *base, struct counts *counts)
{
	struct by_descriptor *self = CONTAINER_OF(base, struct by_descriptor, base);

	for (size_t i = self->threads.entries.count; i-- > 0;) {
		struct thread_counters *thread = self->threads.entries.items[i].pointer;

		if (read_thread(self, thread, counts))
			continue;
		idmap_remove(&self->threads, thread->tid);
		release(self, thread);
	}
	if (self->had_forks || self->left_some_out)
		add_untracked_threads(counts);
	self->had_forks = false;
}

static void destroy(struct by_thread *base)
{
	struct by_descriptor *self = CONTAINER_OF(base, struct by_descriptor, base);

	array_each(entry, &self->threads.entries)
		release(self, entry->pointer);
	idmap_deinit(&self->threads);
	free(self);
}

struct by_thread *by_descriptor_open(const struct instrument_context *context, struct plan *plan,
				     const struct task_list *tasks)
{
	struct by_descriptor *self = NEW(struct by_descriptor);

	*self = (struct by_descriptor){
		.base = { context, attach, rename_thread, .read = read_threads,
			  .destroy = destroy },
		.plan = plan,
		.target = &context->target,
		.spare = descriptors_to_spare() / 2,
	};
	if (!context->target.all_cpus)
		self->cpus = context->target.cpus;
	else if (plan_needs_cpus(plan))
		self->cpus = context->online;
	array_each(task, &tasks->all)
		add_thread(self, task, false);
	return &self->base;
}
