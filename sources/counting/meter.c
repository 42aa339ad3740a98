#include "sources/counting/meter.h"

#include <errno.h>
#include <sched.h>
#include <sys/ioctl.h>

enum {
	GROUP_LIMIT = 64,
	ATTEMPTS = 8,
};

struct counter {
	const struct slot *slot;
	int fd;		     /* -1 if it would not open here */
	uint32_t group_size; /* of a leader, whose members follow it; else 0 */
	bool evicted;	     /* it is pinned, and has lost its place on the PMU */
	struct counter_delta total, delta;
	uint64_t lead; /* over the clock */
};

struct meter {
	enum site_kind kind;
	int cpu;
	size_t count;
	struct counter counters[];
};

struct group_reading {
	uint64_t count, enabled, running, values[GROUP_LIMIT];
};

static bool is_task(enum site_kind kind)
{
	return kind == SITE_FAMILY || kind == SITE_THREAD;
}

bool site_takes(const struct site *site, const struct slot *slot)
{
	if (site->column_limit && slot->column >= site->column_limit)
		return false;
	if (!slot->event)
		return site->kind == SITE_CGROUP || is_task(site->kind);
	return slot->part->uncore == (site->kind == SITE_UNCORE) &&
	       (!slot->part->bound || site->cpu == ANY_CPU ||
		cpuset_has(&slot->part->cpus, site->cpu));
}

size_t site_descriptors(const struct site *site, const struct plan *plan)
{
	size_t count = 0;

	array_each(slot, &plan->slots)
		count += site_takes(site, slot);
	return count;
}

static int open_slot(const struct slot *slot, const struct site *site, const struct counter *leader)
{
	struct perf_event_attr attr = slot->attr;

	attr.read_format =
		PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr.inherit = site->kind == SITE_FAMILY;
	/* A member that joins a running group would wait for the next context switch to start. */
	attr.disabled = !leader;
	attr.enable_on_exec = !leader && site->from_exec;
	if (leader)
		attr.pinned = attr.exclusive = false;
	return attr_open(&attr, site->kind == SITE_CGROUP || is_task(site->kind) ? site->id : -1,
			 site->cpu, leader ? leader->fd : -1,
			 site->kind == SITE_CGROUP ? PERF_FLAG_PID_CGROUP : 0);
}

static bool may_leave_group(const struct slot *slot)
{
	return slot->bundle == SOFTWARE_BUNDLE || slot->event->optional ||
	       slot->event->modifiers.weak_group;
}

/* Opens it as a member, or else as a new leader. False and errno on failure. */
static bool open_counter(struct counter *counter, struct slot *slot, const struct site *site,
			 struct counter **leader)
{
	const bool joins = *leader && (*leader)->slot->bundle == slot->bundle && !slot->alone &&
			   (*leader)->group_size < GROUP_LIMIT;

	*counter = (struct counter){ slot, .fd = joins ? open_slot(slot, site, *leader) : -1 };
	if (counter->fd >= 0) {
		(*leader)->group_size++;
		return true;
	}
	counter->fd = open_slot(slot, site, NULL);
	if (counter->fd < 0)
		return false;
	if (joins && !may_leave_group(slot)) {
		close(take_fd(&counter->fd));
		slot->group_full = true;
		errno = EINVAL;
		return false;
	}
	counter->group_size = 1;
	*leader = counter;
	return true;
}

/* Those that failed go to the end, so that each group stays in one piece. */
static struct meter *open_counters(struct plan *plan, const struct site *site)
{
	const size_t count = site_descriptors(site, plan);
	struct meter *meter = mem_alloc(1, sizeof(*meter) + count * sizeof(struct counter));
	struct counter *leader = NULL;
	size_t opened = 0, failed = 0;

	*meter = (struct meter){ site->kind, site->cpu, count };
	array_each(slot, &plan->slots) {
		if (!site_takes(site, slot))
			continue;
		if (open_counter(&meter->counters[opened], slot, site, &leader)) {
			slot->opened = true;
			opened++;
			continue;
		}
		if (errno != ESRCH && errno != ENODEV)
			slot->failure = errno;
		meter->counters[count - ++failed] = (struct counter){ slot, .fd = -1 };
	}
	if (!opened)
		free(TAKE(meter));
	return meter;
}

/*
 * While a child is copying or dropping an inherited group, the kernel refuses to read it. A child
 * that was forked between the opening of two members makes that last for as long as it lives.
 */
static ssize_t read_group(const struct counter *leader, struct group_reading *reading)
{
	ssize_t size;

	for (int attempt = 1; (size = read(leader->fd, reading, sizeof(*reading))) < 0 &&
			      errno == ECHILD && attempt < ATTEMPTS;
	     attempt++)
		sched_yield();
	return size;
}

static bool groups_are_whole(const struct meter *meter)
{
	struct group_reading reading;

	for (size_t i = 0; meter->kind == SITE_FAMILY && i < meter->count; i++)
		if (meter->counters[i].group_size > 1 &&
		    read_group(&meter->counters[i], &reading) < 0)
			return false;
	return true;
}

/* As in perf, a weak group that does not fit comes apart: even its pieces might never run. */
static bool break_up_weak_groups(struct plan *plan, const struct meter *meter)
{
	bool broken = false;

	for (size_t i = 1; i < meter->count; i++) {
		const struct slot *split = meter->counters[i].slot;

		if (!meter->counters[i].group_size || split->alone ||
		    !split->event->modifiers.weak_group ||
		    split->bundle != meter->counters[i - 1].slot->bundle)
			continue;
		array_each(slot, &plan->slots)
			slot->alone |= slot->bundle == split->bundle;
		broken = true;
	}
	return broken;
}

struct meter *meter_open(struct plan *plan, const struct site *site)
{
	struct meter *meter = open_counters(plan, site);

	for (int attempt = 1; meter && attempt < ATTEMPTS; attempt++) {
		if (!break_up_weak_groups(plan, meter) && groups_are_whole(meter))
			break;
		meter_close(meter);
		meter = open_counters(plan, site);
	}
	for (size_t i = 0; meter && !site->from_exec && i < meter->count; i++)
		if (meter->counters[i].group_size)
			ioctl(meter->counters[i].fd, PERF_EVENT_IOC_ENABLE, 0);
	return meter;
}

void meter_close(struct meter *meter)
{
	/* Members go first: without their leader, each would be made a group of its own. */
	for (size_t i = meter ? meter->count : 0; i-- > 0;)
		if (meter->counters[i].fd >= 0)
			close(meter->counters[i].fd);
	free(meter);
}

int meter_cpu(const struct meter *meter)
{
	return meter->cpu;
}

size_t meter_descriptors(const struct meter *meter)
{
	return meter->count;
}

int meter_fd(const struct meter *meter, size_t column)
{
	for (size_t i = 0; i < meter->count; i++)
		if (meter->counters[i].slot->column == column)
			return meter->counters[i].fd;
	return -1;
}

/* A total can dip while an exiting child hands in its counts. */
static uint64_t advance(uint64_t *total, uint64_t now)
{
	const uint64_t gain = now - MIN(*total, now);

	*total += gain;
	return gain;
}

/* False if the group has been taken apart. */
static bool update_group(struct counter *leader)
{
	struct group_reading reading;
	const ssize_t size = read_group(leader, &reading);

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

/* A task that roams hybrid CPUs is on one PMU at a time: their counters share its time. */
static uint64_t time_on_own_pmu(const struct meter *meter, const struct counter *counter)
{
	uint64_t running = 0;

	if (counter->slot->event->parts.count == 1)
		return counter->delta.running;
	for (size_t i = 0; i < meter->count; i++)
		if (meter->counters[i].slot->column == counter->slot->column)
			running += meter->counters[i].delta.running;
	return count_share_of_time(&counter->delta, running);
}

static struct count count_of(const struct meter *meter, struct counter *counter)
{
	const struct slot *slot = counter->slot;
	const struct counter_delta *clock = &meter->counters[0].delta;
	const bool bound_task = is_task(meter->kind) && meter->cpu != ANY_CPU;
	const double value = (double)counter->delta.value * (slot->event ? slot->event->scale : 1);
	uint64_t wanted = counter->delta.enabled;

	if (counter->fd < 0 || counter->evicted)
		return count_scaled(0, bound_task ? clock->running : MAX(clock->enabled, 1), 0);
	if (!slot->event || slot->bundle == SOFTWARE_BUNDLE)
		wanted = counter->delta.running;
	else if (bound_task)
		wanted = count_time_on_cpu(counter->delta.running, clock->running, &counter->lead);
	else if (meter->cpu == ANY_CPU && slot->part->bound)
		wanted = time_on_own_pmu(meter, counter);
	return count_scaled(value, wanted, counter->delta.running);
}

static void add_counts(struct meter *meter, struct count *row)
{
	for (size_t i = 0; i < meter->count; i++) {
		struct counter *counter = &meter->counters[i];
		const struct count count = count_of(meter, counter);

		/* An event that opened nowhere has no count at all, not even a missed one. */
		if (counter->slot->opened && (counter->fd >= 0 || count.missed > 0))
			count_add(&row[counter->slot->column], &count);
	}
}

static enum meter_state update(struct meter *meter)
{
	const struct counter *first = &meter->counters[0];

	for (size_t i = 0; i < meter->count; i++)
		meter->counters[i].delta = (struct counter_delta){};
	if (!update_group(meter->counters))
		return METER_DEAD;
	if (meter->kind == SITE_CPU && !first->delta.enabled && !first->evicted)
		return METER_DEAD;
	if (!first->slot->event && !first->delta.value)
		return METER_STILL;
	for (size_t i = first->group_size; i < meter->count; i++)
		if (meter->counters[i].group_size && !update_group(&meter->counters[i]))
			return METER_DEAD;
	return METER_COUNTING;
}

enum meter_state meter_read(struct meter *meter, struct count *row)
{
	const enum meter_state state = update(meter);

	if (row && state != METER_DEAD)
		add_counts(meter, row);
	return state;
}

void meter_read_still(const struct meter *meter, struct count *row)
{
	for (size_t i = 0; i < meter->count; i++)
		row[meter->counters[i].slot->column].counted |= meter->counters[i].fd >= 0;
}
