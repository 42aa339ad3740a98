#include "sources/instruments/sampler/evlist.h"

#include "core/pmu/events/scheduling.h"
#include "sources/bpf/tracker.h"
#include "sources/instruments/sampler/rate.h"
#include "sources/perf/attr.h"
#include "sources/procfs/files.h"

#include <errno.h>
#include <time.h>

enum {
	KILOBYTE = 1024,
	MEGABYTE = 1024 * KILOBYTE
};

static uint64_t probe_read_format(void)
{
	struct perf_event_attr attr = attr_dummy();

	attr.read_format = READ_FORMAT_LOST;

	autoclose const int fd = attr_open(&attr, 0, -1, -1, 0);

	return PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
	       (fd >= 0 ? READ_FORMAT_LOST : 0);
}

static void set_common(struct perf_event_attr *attr, uint64_t read_format)
{
	attr->size = sizeof(*attr);
	attr->sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	attr->read_format = read_format;
	attr->sample_id_all = 1;
	attr->use_clockid = 1;
	attr->clockid = CLOCK_MONOTONIC;
}

static void set_rate(struct perf_event_attr *attr, struct rate rate)
{
	attr->freq = !rate.period;
	attr->sample_period = rate.period ?: rate.frequency;
	/* With a fixed period, this bit would make a software event sample every occurrence. */
	attr->sample_type |= attr->freq ? PERF_SAMPLE_PERIOD : 0;
}

/* Set explicitly, so that a callchain of this length is known to be cut. 0 if unknown. */
static uint16_t max_stack_depth(void)
{
	long most;

	return file_read_number(&most, "/proc/sys/kernel/perf_event_max_stack")
		       ? CLAMP(most, 0, PERF_CALLCHAIN_LIMIT)
		       : 0;
}

static void set_stacks(struct perf_event_attr *attr, enum stack_mode stacks)
{
	if (stacks == STACKS_NONE)
		return;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->sample_max_stack = max_stack_depth();
	attr->sample_regs_user = registers_mask();
	if (!attr->sample_regs_user)
		return;
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_stack_user = stacks == STACKS_DWARF ? STACK_COPY_BYTES : STACK_TOP_BYTES;
}

/* Space for a second or so, in case we are kept off the CPU on an overloaded machine. */
static size_t ring_bytes(const struct perf_event_attr *attr, int cpus)
{
	enum {
		UNKNOWN_RATE = 50000,
		ALL_RINGS = 128 * MEGABYTE
	};
	const size_t record = attr->sample_type & PERF_SAMPLE_CALLCHAIN ? 512 : 48;
	const uint64_t wanted = (attr->freq ? attr->sample_freq : UNKNOWN_RATE) *
				(record + attr->sample_stack_user);
	size_t bytes = 64 * KILOBYTE;

	while (bytes < wanted && bytes < 4 * MEGABYTE && bytes * cpus < ALL_RINGS)
		bytes *= 2;
	return bytes;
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
	set_common(attr, layout->read_format);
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
	return true;
}

static bool start_sampling(const struct evlist *evlist, struct evsel *evsel,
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

static bool start_sideband(const struct evlist *evlist, struct channel *channel,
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

/* On every CPU, whichever are sampled: a task may map a file on one and run it on another. */
static bool open_sideband(const struct evlist *evlist, struct channel *channel,
			  struct perf_event_attr attr, size_t bytes, struct error *error)
{
	const struct instrument_context *context = evlist->context;

	/* Leaves half of an ordinary user's locked memory, 516 kB a CPU, to the samples. */
	if (cpuset_count(&context->online) > 16 || context->target.user_only)
		bytes = 128 * KILOBYTE;
	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_DUMMY;
	attr.exclude_kernel = attr.mmap2 = 1;
	set_common(&attr, probe_read_format());
	*channel = (struct channel){ .layout = { attr, .live = true } };
	return channel_open(channel, &context->online, bytes, true, context->epoll_fd, error) &&
	       (!context->may_watch_all || start_sideband(evlist, channel, NULL, error));
}

bool evlist_open_sideband(struct evlist *evlist, struct error *error)
{
	const struct perf_event_attr attr = { .mmap = 1,
					      .comm = 1,
					      .comm_exec = 1,
					      .task = 1,
					      .ksymbol = !evlist->context->target.user_only };

	return open_sideband(evlist, &evlist->sideband, attr, 256 * KILOBYTE, error);
}

/* A task's or a cgroup's own events, which the kernel turns on and off at context switches. */
static enum evsel_scope own_scope(const struct target *target)
{
	return target->by_task ? SAMPLE_TASKS : SAMPLE_CGROUP;
}

/*
 * Whole CPUs cost the target least, and their periods do not start afresh with each task. The
 * reader can sort their samples if those come at a set rate and hold no stack. That is better than
 * BPF, where the kernel drops each sample that interrupts another program or a map operation.
 */
static enum evsel_scope choose_scope(const struct instrument_context *context,
				     const struct capture *capture, const struct event *event)
{
	const struct target *target = &context->target;
	const struct event_code *code = &event->parts.items[0].code;
	const bool is_paced = capture_rate(capture, event).frequency || event_code_is_clock(code) ||
			      event_code_is_cycles(code);
	const bool has_tids =
		context->tracker ? target->by_descent || tracker_knows_all_tids() : target->by_task;

	if (target_fills_cpus(target) ||
	    (context->may_watch_all && is_paced && capture->stacks == STACKS_NONE && has_tids))
		return SAMPLE_CPUS;
	/* A breakpoint would trap every process that has something at its address. */
	if (context->tracker && code->type != EVENT_BREAKPOINT && code->type != EVENT_TRACEPOINT)
		return SAMPLE_CPUS_BY_BPF;
	return own_scope(target);
}

static bool are_grouped(const struct evlist *evlist, const struct event *a, const struct event *b)
{
	return a == b ||
	       (a->group && a->group == b->group && !(a->modifiers.weak_group && evlist->unpinned));
}

/* The members of a group are opened on the same thing, and share their turns on the PMU. */
static void place_in_group(const struct evlist *evlist, const struct capture *capture,
			   struct evsel *evsel)
{
	evsel->leader = SIZE_MAX;
	array_each(member, &evlist->events.all) {
		if (!are_grouped(evlist, evsel->event, member))
			continue;
		evsel->leader = MIN(evsel->leader, (size_t)(member - evlist->events.all.items));
		evsel->scope = MAX(evsel->scope, choose_scope(evlist->context, capture, member));
		evsel->on_pmu |= event_needs_counter(member);
		evsel->pinned |= member->modifiers.pinned;
	}
	/* Pinned events get their counters before any other. */
	evsel->pinned |= evsel->on_pmu && !evlist->unpinned;
}

static bool start_evsel(const struct evlist *evlist, struct evsel *evsel, struct error *error)
{
	if (evsel->scope == SAMPLE_CPUS_BY_BPF) {
		evsel->channel.filter_fd = tracker_filter_fd(evlist->context->tracker);
		if (start_sampling(evlist, evsel, NULL, error))
			return true;
		/* Probes take no such program. */
		channel_close_writers(&evsel->channel);
		evsel->channel.filter_fd = 0;
		evsel->scope = own_scope(&evlist->context->target);
	}
	return evsel->scope == SAMPLE_TASKS || start_sampling(evlist, evsel, NULL, error);
}

/*
 * A rate that the user gave, or one near the kernel's limit, is kept to. So is that of the whole
 * system, where ptop's own work,
 * which follows each change of period, would get no samples.
 */
static bool needs_jitter(const struct instrument_context *context, const struct capture *capture,
			 const struct evsel *evsel)
{
	const struct rate own = evsel->event->rate;

	return evsel->channel.layout.event->unit == WEIGHT_CPU_TIME &&
	       (evsel->scope == SAMPLE_CPUS || evsel->scope == SAMPLE_CPUS_BY_BPF) &&
	       !target_fills_cpus(&context->target) && !own.frequency && !own.period &&
	       !capture->rate.frequency && !capture->rate.period &&
	       rate_maximum() >= 2 * capture->default_frequency;
}

static bool open_evsel(struct evlist *evlist, const struct capture *capture,
		       const struct sampled_event *traits, struct error *error)
{
	const struct instrument_context *context = evlist->context;
	const struct event *event = &evlist->events.all.items[evlist->evsels.count];
	const struct cpuset cpus = target_cpus_among(&context->target, &context->online);
	struct evsel *evsel = array_extend(&evlist->evsels, 1);
	struct perf_event_attr *attr = &evsel->channel.layout.attr;

	*evsel = (struct evsel){
		.channel.layout = { .attr.sample_type = PERF_SAMPLE_IP,
				    .event = traits,
				    .machine = registers_machine(),
				    .live = true },
		.event = event,
	};
	set_common(attr, evlist->sideband.layout.attr.read_format);
	set_rate(attr, capture_rate(capture, event));
	set_stacks(attr, capture->stacks);
	if (capture->data_addresses && event_has_data_address(event))
		attr->sample_type |= PERF_SAMPLE_ADDR;
	place_in_group(evlist, capture, evsel);
	if (!channel_open(&evsel->channel, &cpus, ring_bytes(attr, cpuset_count(&cpus)), false,
			  context->epoll_fd, error) ||
	    !start_evsel(evlist, evsel, error))
		return false;
	if (needs_jitter(context, capture, evsel))
		jitter_init(&evsel->jitter, &evsel->channel);
	return true;
}

bool evlist_open_events(struct evlist *evlist, const struct capture *capture,
			const struct sampled_event *const *traits, struct error *error)
{
	array_each(event, &capture->sampled.all)
		if (!event->parts.count || event->parts.items[0].uncore)
			return error_usage(error,
					   "'%s' can be counted but not sampled; try --counters",
					   event->name);

	bool opened = !capture->data_addresses ||
		      open_sideband(evlist, &evlist->data_mappings,
				    (struct perf_event_attr){ .mmap_data = 1 }, MEGABYTE, error);

	event_list_merge(&evlist->events, &capture->sampled);
	for (size_t i = 0; opened && i < evlist->events.all.count; i++)
		opened = open_evsel(evlist, capture, traits[i], error);
	return opened;
}

void evlist_close_events(struct evlist *evlist)
{
	array_each(evsel, &evlist->evsels) {
		channel_close(&evsel->channel);
		jitter_deinit(&evsel->jitter);
	}
	array_free(&evlist->evsels);
	channel_close(&evlist->data_mappings);
	event_list_deinit(&evlist->events);
	evlist->events = (struct event_list){};
}

bool evlist_has_task_events(const struct evlist *evlist)
{
	array_each(evsel, &evlist->evsels)
		if (evsel->scope == SAMPLE_TASKS)
			return true;
	return false;
}

bool evlist_attach_sideband(struct evlist *evlist, const struct target_task *task,
			    struct error *error)
{
	return evlist->context->may_watch_all ||
	       start_sideband(evlist, &evlist->sideband, task, error);
}

bool evlist_attach_events(struct evlist *evlist, const struct target_task *task,
			  struct error *error)
{
	if (!evlist->context->may_watch_all &&
	    !start_sideband(evlist, &evlist->data_mappings, task, error))
		return false;
	array_each(evsel, &evlist->evsels)
		if (evsel->scope == SAMPLE_TASKS && !start_sampling(evlist, evsel, task, error))
			return false;
	return true;
}

bool evlist_try(struct evlist *evlist, struct error *error)
{
	/* Events that wait for an exec stay off. */
	const struct target_task own = { getpid(), getpid(), .from_exec = true };

	array_each(evsel, &evlist->evsels)
		if (evsel->scope == SAMPLE_TASKS && !start_sampling(evlist, evsel, &own, error))
			return false;
	array_each(evsel, &evlist->evsels)
		if (evsel->scope == SAMPLE_TASKS)
			channel_close_writers(&evsel->channel);
	return true;
}
