#include "sources/instruments/counters/group.h"

#include "sources/procfs/system.h"

#include <errno.h>
#include <sched.h>
#include <sys/ioctl.h>

enum {
	KERNEL_GROUP_LIMIT = 64,
	ATTEMPTS = 8,
};

struct group_reading {
	uint64_t count, enabled, running, values[KERNEL_GROUP_LIMIT];
};

static bool is_task(enum counter_scope kind)
{
	return kind == COUNT_ON_TASK_TREE || kind == COUNT_ON_THREAD;
}

bool counter_applies(const struct counter_target *target, const struct counter_spec *spec)
{
	if (target->column_limit && spec->column >= target->column_limit)
		return false;
	if (spec->only_by_thread && target->kind == COUNT_ON_TASK_TREE)
		return false;
	if (!spec->event)
		return target->kind == COUNT_ON_CGROUP || is_task(target->kind);
	return spec->part->uncore == (target->kind == COUNT_ON_UNCORE) &&
	       (!spec->part->bound || target->cpu == ANY_CPU ||
		cpuset_has(&spec->part->cpus, target->cpu));
}

size_t descriptors_needed(const struct counter_target *target, const struct plan *plan)
{
	size_t count = 0;

	array_each(spec, &plan->specs)
		count += counter_applies(target, spec);
	return count;
}

size_t descriptors_needed_on(struct counter_target target, const struct plan *plan,
			     const struct cpuset *cpus)
{
	size_t count = 0;

	cpuset_each(cpu, cpus) {
		target.cpu = cpu;
		count += descriptors_needed(&target, plan);
	}
	return count;
}

static int open_spec(struct counter_spec *spec, const struct counter_target *target,
		     const struct counter *leader)
{
	struct perf_event_attr attr = spec->attr;

	attr.read_format =
		PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr.inherit = target->kind == COUNT_ON_TASK_TREE;
	ATTR_NEWER(&attr)->inherit_thread = attr.inherit && target->only_threads;
	/* A member that joins a running group would wait for the next context switch to start. */
	attr.disabled = !leader;
	attr.enable_on_exec = !leader && target->from_exec;
	if (leader)
		attr.pinned = attr.exclusive = false;

	const int fd = attr_open(
		&attr, target->kind == COUNT_ON_CGROUP || is_task(target->kind) ? target->id : -1,
		target->cpu, leader ? leader->fd : -1,
		target->kind == COUNT_ON_CGROUP ? PERF_FLAG_PID_CGROUP : 0);

	spec->attr.exclude_guest = attr.exclude_guest;
	return fd;
}

static bool may_leave_group(const struct counter_spec *spec)
{
	return spec->kernel_group == SOFTWARE_GROUP || spec->event->optional ||
	       spec->event->modifiers.weak_group;
}

/* Opens it as a member, or else as a new leader. False and errno on failure. */
static bool open_counter(struct counter *counter, struct counter_spec *spec,
			 const struct counter_target *target, struct counter **leader)
{
	const bool joins = *leader && (*leader)->spec->kernel_group == spec->kernel_group &&
			   !spec->ungrouped && (*leader)->group_size < KERNEL_GROUP_LIMIT;

	*counter = (struct counter){ spec, .fd = joins ? open_spec(spec, target, *leader) : -1 };
	if (counter->fd >= 0) {
		(*leader)->group_size++;
		return true;
	}
	counter->fd = open_spec(spec, target, NULL);
	if (counter->fd < 0)
		return false;
	if (joins && !may_leave_group(spec)) {
		close(take_fd(&counter->fd));
		spec->group_full = true;
		errno = EINVAL;
		return false;
	}
	counter->group_size = 1;
	*leader = counter;
	return true;
}

/* Counters that fail go to the end, so that each kernel group stays contiguous. */
static struct counter_group *open_counters(struct plan *plan, const struct counter_target *target)
{
	const size_t count = descriptors_needed(target, plan);
	struct counter_group *group = mem_alloc(1, sizeof(*group) + count * sizeof(struct counter));
	struct counter *leader = NULL;
	size_t opened = 0, failed = 0;

	*group = (struct counter_group){ target->kind, target->cpu, count };
	array_each(spec, &plan->specs) {
		if (!counter_applies(target, spec))
			continue;
		if (open_counter(&group->counters[opened], spec, target, &leader)) {
			spec->opened = true;
			opened++;
			continue;
		}
		if (errno != ESRCH && errno != ENODEV)
			spec->failure = errno;
		group->counters[count - ++failed] = (struct counter){ spec, .fd = -1 };
	}
	if (!opened)
		free(TAKE(group));
	return group;
}

/*
 * While a child is copying or dropping an inherited group, the kernel refuses to read it. A child
 * that was forked between the opening of two members makes that last for as long as it lives.
 */
static ssize_t read_kernel_group(const struct counter *leader, struct group_reading *reading)
{
	ssize_t size;

	for (int attempt = 1; (size = read(leader->fd, reading, sizeof(*reading))) < 0 &&
			      errno == ECHILD && attempt < ATTEMPTS;
	     attempt++)
		sched_yield();
	return size;
}

static bool kernel_groups_are_whole(const struct counter_group *group)
{
	struct group_reading reading;

	for (size_t i = 0; group->kind == COUNT_ON_TASK_TREE && i < group->count; i++)
		if (group->counters[i].group_size > 1 &&
		    read_kernel_group(&group->counters[i], &reading) < 0)
			return false;
	return true;
}

/*
 * As in perf, a weak group that does not fit is split into single events, since even its larger
 * pieces might never be scheduled.
 */
static bool break_up_weak_groups(struct plan *plan, const struct counter_group *group)
{
	bool broken = false;

	for (size_t i = 1; i < group->count; i++) {
		const struct counter_spec *split = group->counters[i].spec;

		if (!group->counters[i].group_size || split->ungrouped ||
		    !split->event->modifiers.weak_group ||
		    split->kernel_group != group->counters[i - 1].spec->kernel_group)
			continue;
		array_each(spec, &plan->specs)
			spec->ungrouped |= spec->kernel_group == split->kernel_group;
		broken = true;
	}
	return broken;
}

struct counter_group *counter_group_open(struct plan *plan, const struct counter_target *target,
					 size_t *spare)
{
	struct counter_group *group = open_counters(plan, target);

	for (int attempt = 1; group && attempt < ATTEMPTS; attempt++) {
		if (!break_up_weak_groups(plan, group) && kernel_groups_are_whole(group))
			break;
		counter_group_close(group);
		group = open_counters(plan, target);
	}
	for (size_t i = 0; group && !target->from_exec && i < group->count; i++)
		if (group->counters[i].group_size)
			ioctl(group->counters[i].fd, PERF_EVENT_IOC_ENABLE, 0);
	if (group && spare)
		*spare -= MIN(group->count, *spare);
	return group;
}

void counter_group_close(struct counter_group *group)
{
	/* Members go first: without their leader, each would be made a group of its own. */
	for (size_t i = group ? group->count : 0; i-- > 0;)
		if (group->counters[i].fd >= 0)
			close(group->counters[i].fd);
	free(group);
}

int counter_group_fd(const struct counter_group *group, size_t column)
{
	for (size_t i = 0; i < group->count; i++)
		if (group->counters[i].spec->column == column)
			return group->counters[i].fd;
	return -1;
}

/* A total can dip while an exiting child's counts are moved to its parent. */
static uint64_t advance(uint64_t *total, uint64_t now)
{
	const uint64_t gain = now - MIN(*total, now);

	*total += gain;
	return gain;
}

/* False if the kernel has broken up the group, as it does when a CPU goes offline. */
static bool update_kernel_group(struct counter *leader)
{
	struct group_reading reading;
	const ssize_t size = read_kernel_group(leader, &reading);

	if (size > 0 && reading.count != leader->group_size)
		return false;
	for (size_t i = 0; i < leader->group_size; i++) {
		struct counter *member = &leader[i];

		member->evicted = size == 0;
		/* After an error, the next reading makes up for this one. */
		if (size > 0)
			member->delta = (struct counter_delta){
				advance(&member->total.value, reading.values[i]),
				advance(&member->total.enabled, reading.enabled),
				advance(&member->total.running, reading.running),
			};
	}
	return true;
}

/* A task that moves among hybrid CPUs is on one PMU at a time, so the parts share its time. */
static uint64_t time_on_own_pmu(const struct counter_group *group, const struct counter *counter)
{
	uint64_t running = 0;

	if (counter->spec->event->parts.count == 1)
		return counter->delta.running;
	for (size_t i = 0; i < group->count; i++)
		if (group->counters[i].spec->column == counter->spec->column)
			running += group->counters[i].delta.running;
	return count_share_of_time(&counter->delta, running);
}

static struct count count_of(const struct counter_group *group, struct counter *counter)
{
	const struct counter_spec *spec = counter->spec;
	const struct counter_delta *clock = &group->counters[0].delta;
	const bool bound_task = is_task(group->kind) && group->cpu != ANY_CPU;
	const double value = (double)counter->delta.value * (spec->event ? spec->event->scale : 1);
	uint64_t wanted = counter->delta.enabled;

	if (counter->fd < 0 || counter->evicted)
		return count_scaled(0, bound_task ? clock->running : MAX(clock->enabled, 1), 0);
	if (!spec->event || spec->kernel_group == SOFTWARE_GROUP)
		wanted = counter->delta.running;
	else if (bound_task)
		wanted = count_time_on_cpu(counter->delta.running, clock->running, &counter->lead);
	else if (group->cpu == ANY_CPU && spec->part->bound)
		wanted = time_on_own_pmu(group, counter);
	return count_scaled(value, wanted, counter->delta.running);
}

static enum group_state update(struct counter_group *group)
{
	const struct counter *first = &group->counters[0];

	for (size_t i = 0; i < group->count; i++)
		group->counters[i].delta = (struct counter_delta){};
	if (!update_kernel_group(group->counters))
		return GROUP_DEAD;
	if (group->kind == COUNT_ON_CPU && !first->delta.enabled && !first->evicted)
		return GROUP_DEAD;
	if (!first->spec->event && !first->delta.value)
		return GROUP_IDLE;
	for (size_t i = first->group_size; i < group->count; i++)
		if (group->counters[i].group_size && !update_kernel_group(&group->counters[i]))
			return GROUP_DEAD;
	return GROUP_COUNTING;
}

enum group_state counter_group_read(struct counter_group *group, struct count *row)
{
	const enum group_state state = update(group);

	if (!row || state == GROUP_DEAD)
		return state;
	for (size_t i = 0; i < group->count; i++) {
		struct counter *counter = &group->counters[i];
		const struct count count = count_of(group, counter);

		/* An event that opened nowhere has no count at all, not even a missed one. */
		if (counter->spec->opened && (counter->fd >= 0 || count.missed > 0))
			count_add(&row[counter->spec->column], &count);
	}
	return state;
}

void counter_group_read_idle(const struct counter_group *group, struct count *row)
{
	for (size_t i = 0; i < group->count; i++)
		row[group->counters[i].spec->column].counted |= group->counters[i].fd >= 0;
}

static void fit_descriptors(struct cpu_groups *groups, const struct cpuset *cpus)
{
	const size_t needed = descriptors_needed_on(groups->target, groups->plan, cpus);
	const size_t spare = needed ? descriptors_to_spare() : 0;

	if (needed <= spare)
		return;
	groups->target.column_limit = groups->plan->column_count;
	while (descriptors_needed_on(groups->target, groups->plan, cpus) > spare)
		groups->target.column_limit--;
	notices_post(
		groups->plan->notices, NOTICE_WARNING, DESCRIPTOR_TOPIC,
		"Some counters are left out: %d CPUs need %zu descriptors, and " DESCRIPTOR_ADVICE,
		cpuset_count(cpus), needed, descriptor_limit());
}

void cpu_groups_init(struct cpu_groups *groups, struct plan *plan,
		     const struct counter_target *target, const struct cpuset *cpus)
{
	*groups = (struct cpu_groups){ .plan = plan, .target = *target };
	fit_descriptors(groups, cpus);
	cpuset_each(cpu, cpus)
		cpu_groups_reopen(groups, cpu);
}

void cpu_groups_deinit(struct cpu_groups *groups)
{
	array_each(group, &groups->open)
		counter_group_close(*group);
	array_free(&groups->open);
}

void cpu_groups_reopen(struct cpu_groups *groups, int cpu)
{
	if (!groups->plan)
		return;
	while (groups->open.count <= (size_t)cpu)
		array_push(&groups->open, NULL);
	counter_group_close(groups->open.items[cpu]);
	groups->target.cpu = cpu;
	groups->open.items[cpu] = counter_group_open(groups->plan, &groups->target, NULL);
}

struct counter_group *cpu_groups_find(const struct cpu_groups *groups, int cpu)
{
	return (size_t)cpu < groups->open.count ? groups->open.items[cpu] : NULL;
}
