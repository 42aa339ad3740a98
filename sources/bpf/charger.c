#include "sources/bpf/charger.h"

#include "sources/bpf/loader.h"
#include "sources/procfs/files.h"

#include <assert.h>
#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>

#define POSSIBLE_CPUS "/sys/devices/system/cpu/possible"

static void read_times(struct event_times *event)
{
	enum {
		READING_WORDS = 2048, /* the kernel limits a group's reading to this */
		ENABLED_WORD = 1,     /* with or without PERF_FORMAT_GROUP */
		RUNNING_WORD = 2,
	};
	uint64_t words[READING_WORDS];

	if (event->fd >= 0 &&
	    read(event->fd, words, sizeof(words)) > RUNNING_WORD * (ssize_t)sizeof(*words)) {
		event->enabled = words[ENABLED_WORD];
		event->running = words[RUNNING_WORD];
	}
}

double charger_running_share(struct charger *self, size_t counter)
{
	uint64_t enabled = 0, running = 0;

	for (size_t i = counter; i < self->times.count; i += self->counter_limit) {
		struct event_times *event = &self->times.items[i];
		const struct event_times before = *event;

		read_times(event);
		enabled += event->enabled - before.enabled;
		running += event->running - before.running;
	}
	return running < enabled ? (double)running / (double)enabled : 1;
}

/* It fails on a CPU that is offline, where there is nothing to charge. */
static void charge_current(const struct charger *self, int cpu)
{
	program_run(bpf_object__find_program_by_name(self->object, "charge_current"), cpu,
		    self->active_map);
}

unsigned charger_swap(struct charger *self)
{
	self->active_map = !self->active_map;
	cpuset_each(cpu, &self->cpus)
		charge_current(self, cpu);
	return !self->active_map;
}

static int events_of(const struct charger *self)
{
	return bpf_object__find_map_fd_by_name(self->object, "events");
}

static void drop_event(struct charger *self, uint32_t index)
{
	bpf_map_delete_elem(events_of(self), &index);
	if (self->values_only) {
		close_on_exit(&self->times.items[index].fd);
		self->times.items[index] = (struct event_times){ .fd = -1 };
	}
}

void charger_reset_events(struct charger *self, size_t count)
{
	assert(count <= self->counter_limit);
	cpuset_each(cpu, &self->cpus)
		for (size_t i = 0; i < *self->counter_count; i++)
			drop_event(self, cpu * self->counter_limit + i);
	*self->counter_count = count;
}

bool charger_set_event(struct charger *self, size_t counter, int cpu, int fd)
{
	const uint32_t index = cpu * self->counter_limit + counter;

	assert(counter < *self->counter_count);

	/* The program must see the old event go, or it would subtract its reading from the new. */
	drop_event(self, index);
	charge_current(self, cpu);
	if (self->values_only) {
		struct event_times *event = &self->times.items[index];

		event->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
		if (event->fd < 0)
			return false;
		read_times(event);
	}
	if (bpf_map_update_elem(events_of(self), &index, &fd, BPF_ANY) != 0)
		return false;
	charge_current(self, cpu);
	return true;
}

static bool find_cpus(struct charger *self, struct error *error)
{
	autofree char *possible = file_read(POSSIBLE_CPUS);

	if (!possible)
		return error_set(error, "cannot read " POSSIBLE_CPUS ": %m");
	if (!cpuset_parse(&self->cpus, possible, error))
		return false;
	self->cpu_count = cpuset_last(&self->cpus) + 1;
	self->cpus = target_cpus_among(self->target, &self->cpus);
	return true;
}

static bool load_either_way(struct charger *self, const struct task_list *tasks)
{
	if (self->load(self, tasks))
		return true;
	/* Trying is the only test: libbpf's probe misreads those kernels' refusal of a helper. */
	if (errno != EINVAL)
		return false;
	self->values_only = true;
	while (self->times.count < self->counter_limit * self->cpu_count)
		array_push(&self->times, (struct event_times){ .fd = -1 });
	return self->load(self, tasks);
}

/* A tracepoint that this kernel lacks is left out. */
static bool attach_check(struct charger *self, const char *program, const char *tracepoint)
{
	struct bpf_link *link = bpf_program__attach_raw_tracepoint(
		bpf_object__find_program_by_name(self->object, program), tracepoint);

	if (link)
		array_push(&self->links, link);
	return link || errno == ENOENT;
}

/*
 * An exec renames its task as it begins, and has changed its user by its end. Any other change is
 * found at the next timer, which comes before each sample of a clock.
 */
static bool attach_checks(struct charger *self)
{
	const struct target *target = self->target;

	return attach_check(self, "check_switch", "sched_exit_tp") &&
	       (!target->by_descent || attach_check(self, "check_current", "task_rename")) &&
	       attach_check(self, "check_current", "sched_process_exec") &&
	       (!target->cgroup.path ||
		attach_check(self, "check_current", "cgroup_attach_task")) &&
	       (!target_is_by_owner(target) ||
		attach_check(self, "check_current", "hrtimer_expire_entry"));
}

bool charger_start(struct charger *self, const struct task_list *tasks, struct error *error)
{
	if (!loader_prepare(self->target, error) || !find_cpus(self, error))
		return false;
	if (!load_either_way(self, tasks) || !attach_checks(self))
		return loader_fail(error);
	cpuset_each(cpu, &self->cpus)
		charge_current(self, cpu);
	return true;
}

void charger_deinit(struct charger *self)
{
	array_each(link, &self->links)
		bpf_link__destroy(*link);
	array_free(&self->links);
	array_each(event, &self->times)
		close_on_exit(&event->fd);
	array_free(&self->times);
}
