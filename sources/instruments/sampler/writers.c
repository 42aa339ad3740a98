#include "sources/instruments/sampler/writers.h"

#include "core/base/clock.h"
#include "core/pmu/events/scheduling.h"
#include "sources/perf/attr.h"

#include <errno.h>
#include <time.h>

void writers_set_common(struct perf_event_attr *attr, uint64_t read_format)
{
	attr->size = sizeof(*attr);
	attr->sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	attr->read_format = read_format;
	attr->sample_id_all = 1;
	attr->use_clockid = 1;
	attr->clockid = CLOCK_MONOTONIC;
}

/* One PMU's attribute: the channel's way of sampling, with the part's code and modifiers. */
static void part_attr(struct perf_event_attr *attr, const struct evlist *evlist,
		      const struct evsel *evsel, const struct event_part *part)
{
	const struct perf_event_attr *layout = &evsel->channel.layout.attr;

	attr_init(attr, &part->code, &evsel->event->modifiers);
	attr->sample_type = layout->sample_type;
	attr->freq = layout->freq;
	attr->sample_period = layout->sample_period;
	attr->sample_max_stack = layout->sample_max_stack;
	attr->sample_regs_user = layout->sample_regs_user;
	attr->sample_stack_user = layout->sample_stack_user;
	writers_set_common(attr, layout->read_format);
	if (evlist->context->target.user_only && !evsel->event->modifiers.levels_named)
		attr->exclude_kernel = attr->exclude_hv = 1;
	/* Recent kernels ask for the right to sample the kernel unless this is set too. */
	attr->exclude_callchain_kernel = evlist->context->target.user_only;
	/* No idle task is a target's. Some PMUs refuse this bit, but a clock takes it. */
	if (!target_fills_cpus(&evlist->context->target) && event_code_is_clock(&part->code))
		attr->exclude_idle = 1;
	if (evsel->event->modifiers.most_precise)
		attr->precise_ip = 3;
	attr->pinned = evsel->pinned;
}

static bool explain_failure(const char *name, const struct target_task *task, struct error *error)
{
	const int cause = errno;

	if (cause == EMFILE || cause == ENFILE)
		error_set(error, "out of descriptors for '%s': raise `ulimit -n`", name);
	else if (cause == EPERM && geteuid() == 0)
		error_set(
			error,
			"cannot sample '%s': its PMU refuses a modifier, or ptop lacks CAP_SYS_ADMIN",
			name);
	else if (cause == EBUSY)
		error_set(error, "cannot sample '%s': another event has its PMU to itself", name);
	else if ((cause == EACCES || cause == EPERM) && task && !task->from_exec)
		error_set(error, "no right to sample '%s' in pid %d: run `sudo ptop`", name,
			  task->pid);
	else if (cause == EACCES || cause == EPERM)
		error_set(error, "no right to sample '%s': run `sudo ptop`", name);
	else if (cause == ENOSPC)
		error_set(error, "cannot sample '%s': every breakpoint slot is taken", name);
	else if (cause == ENOENT)
		error_set(
			error,
			"this machine has no counter for '%s'; `ptop list` shows what works, cpu-clock for one",
			name);
	else if (cause == EOPNOTSUPP || cause == EINVAL || cause == ENODEV)
		error_set(
			error,
			"cannot sample '%s' on this machine (%m); `ptop list` shows what works, cpu-clock for one",
			name);
	else
		error_set(error, "cannot sample '%s': %m", name);
	errno = cause;
	return false;
}

/* Where an event is opened. With no task, it is the cgroup's or, with -1, every task's. */
struct site {
	struct channel_ring *ring;
	const struct target_task *task;
	int cgroup_fd, group_fd;
};

static struct channel_writer *add_writer(const struct evlist *evlist, struct channel *channel,
					 struct perf_event_attr *attr, const struct site *site)
{
	if (site->group_fd >= 0)
		attr->pinned = attr->exclusive = 0;
	if (!site->task)
		return channel_add_writer(channel, site->ring, attr, site->cgroup_fd,
					  site->group_fd,
					  site->cgroup_fd >= 0 ? PERF_FLAG_PID_CGROUP : 0);
	attr->inherit = 1;
	ATTR_NEWER(attr)->inherit_thread = evlist->context->target.no_inherit;
	attr->enable_on_exec = site->task->from_exec;
	return channel_add_writer(channel, site->ring, attr, site->task->tid, site->group_fd, 0);
}

/* The leader has just been opened on this task, so its writer is among the last. -1 if none. */
static int find_group_fd(const struct evlist *evlist, const struct evsel *evsel,
			 const struct site *site)
{
	const struct evsel *leader = &evlist->evsels.items[evsel->leader];
	const int tid = site->task ? site->task->tid : NO_ID;
	int fd = -1;

	for (size_t i = leader == evsel ? 0 : leader->channel.writers.count;
	     i-- && leader->channel.writers.items[i].tid == tid;) {
		const struct channel_writer *writer = &leader->channel.writers.items[i];

		if (writer->ring->cpu == site->ring->cpu && (fd < 0 || writer->only_leads))
			fd = writer->fd;
		else if (fd >= 0)
			break;
	}
	return fd;
}

static bool add_aux(const struct evlist *evlist, struct evsel *evsel, const struct event_part *part,
		    struct site *site)
{
	const struct event_part aux = event_part_aux(part);
	const struct event *leader = evlist->evsels.items[evsel->leader].event;
	struct perf_event_attr attr;

	if (site->group_fd >= 0 && leader->parts.items[0].code.config == aux.code.config)
		return true;
	part_attr(&attr, evlist, evsel, &aux);
	attr.sample_period = attr.freq = attr.precise_ip = 0;

	struct channel_writer *writer = add_writer(evlist, &evsel->channel, &attr, site);

	if (!writer)
		return false;
	writer->only_leads = true;
	if (site->group_fd < 0)
		site->group_fd = writer->fd;
	return true;
}

/* Follows the writer for user mode that has just been added. */
static bool add_kernel_writer(const struct evlist *evlist, struct channel *channel,
			      struct perf_event_attr *attr, bool is_clock, struct site site)
{
	attr->exclude_user = 1;
	attr->exclude_kernel = 0;
	if (is_clock)
		site.group_fd = channel->writers.items[channel->writers.count - 1].fd;

	struct channel_writer *writer = add_writer(evlist, channel, attr, &site);

	if (!writer || !is_clock)
		return writer;
	writer[-1].leads_twin = writer->is_twin = true;
	channel_restart_clock(writer - 1,
			      attr->freq ? SECOND / attr->sample_freq : attr->sample_period);
	return true;
}

static bool start_on_site(const struct evlist *evlist, struct evsel *evsel,
			  const struct event_part *part, struct site site, struct error *error)
{
	const struct event *event = evsel->event;
	struct perf_event_attr attr;

	site.group_fd = find_group_fd(evlist, evsel, &site);

	const bool is_member = site.group_fd >= 0;

	if (part->needs_aux && !add_aux(evlist, evsel, part, &site))
		return explain_failure(event->name, site.task, error);
	part_attr(&attr, evlist, evsel, part);
	attr.exclude_kernel |= evsel->split_by_mode;
	while (!add_writer(evlist, &evsel->channel, &attr, &site)) {
		if (event->modifiers.most_precise && attr.precise_ip)
			attr.precise_ip--;
		else if (is_member && errno == EINVAL)
			return error_set(
				error,
				"cannot sample '%s' together with the rest of its {group}; split the group, or add :W",
				event->name);
		else
			return explain_failure(event->name, site.task, error);
	}
	evsel->excludes_guests |= attr.exclude_guest && !event->modifiers.exclude_guest;
	return !evsel->split_by_mode ||
	       add_kernel_writer(evlist, &evsel->channel, &attr, event_code_is_clock(&part->code),
				 site) ||
	       explain_failure(event->name, site.task, error);
}

bool writers_start_sampling(const struct evlist *evlist, struct evsel *evsel,
			    const struct target_task *task, struct error *error)
{
	const int cgroup_fd =
		evsel->scope == SAMPLE_CGROUP ? evlist->context->target.cgroup.fd : -1;

	array_each(part, &evsel->event->parts)
		array_each(ring, &evsel->channel.rings)
			if ((!part->bound || cpuset_has(&part->cpus, ring->cpu)) &&
			    !start_on_site(evlist, evsel, part,
					   (struct site){ ring, task, .cgroup_fd = cgroup_fd },
					   error))
				return false;
	return true;
}

bool writers_start_sideband(const struct evlist *evlist, struct channel *channel,
			    const struct target_task *task, struct error *error)
{
	struct perf_event_attr attr = channel->layout.attr;

	array_each(ring, &channel->rings)
		if (!add_writer(evlist, channel, &attr, &(struct site){ ring, task, -1, -1 }))
			return explain_failure("tasks and mappings", task, error);
	if (attr.ksymbol != channel->layout.attr.ksymbol)
		notices_post(
			evlist->context->notices, NOTICE_HINT, "ksymbol",
			"BPF programs that load after ptop are not named: that needs Linux 5.1");
	return true;
}
