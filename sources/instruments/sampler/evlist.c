#include "sources/instruments/sampler/evlist.h"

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

	return PERF_FORMAT_TOTAL_TIME_ENABLED | (fd >= 0 ? READ_FORMAT_LOST : 0);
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
	if (evsel->event->modifiers.most_precise)
		attr->precise_ip = 3;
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

static bool add_writer(struct channel *channel, const struct channel_ring *ring,
		       struct perf_event_attr *attr, const struct target_task *task, int cgroup_fd)
{
	if (!task)
		return channel_add_writer(channel, ring, attr, cgroup_fd,
					  cgroup_fd >= 0 ? PERF_FLAG_PID_CGROUP : 0);
	attr->inherit = 1;
	attr->enable_on_exec = task->from_exec;
	return channel_add_writer(channel, ring, attr, task->tid, 0);
}

/* With no task, for every task. */
static bool start_sampling(const struct evlist *evlist, struct evsel *evsel,
			   const struct target_task *task, struct error *error)
{
	const struct event *event = evsel->event;
	struct perf_event_attr attr;

	array_each(part, &event->parts) {
		part_attr(&attr, evlist, evsel, part);
		array_each(ring, &evsel->channel.rings) {
			if (part->bound && !cpuset_has(&part->cpus, ring->cpu))
				continue;
			while (!add_writer(&evsel->channel, ring, &attr, task,
					   evlist->context->target.cgroup_fd)) {
				if (!event->modifiers.most_precise || !attr.precise_ip)
					return explain_failure(event->name, task, error);
				attr.precise_ip--;
			}
		}
	}
	return true;
}

static bool start_sideband(struct evlist *evlist, const struct target_task *task,
			   struct error *error)
{
	struct perf_event_attr attr = evlist->sideband.layout.attr;

	array_each(ring, &evlist->sideband.rings)
		if (!add_writer(&evlist->sideband, ring, &attr, task, -1))
			return explain_failure(evlist->events.all.items[0].name, task, error);
	return true;
}

/* On every CPU, whichever are sampled: a task may map a file on one and run it on another. */
static bool open_sideband(struct evlist *evlist, bool data, struct error *error)
{
	const struct instrument_context *context = evlist->context;
	const bool many = cpuset_count(&context->online) > 16;
	/* Leaves most of an ordinary user's locked memory, 516 kB a CPU, to the samples. */
	const size_t bytes = (many || context->target.user_only ? 128
			      : data				? 1024
								: 256) *
			     KILOBYTE;

	evlist->sideband.layout = (struct perf_layout){
		.attr = { .type = PERF_TYPE_SOFTWARE,
			  .config = PERF_COUNT_SW_DUMMY,
			  .exclude_kernel = 1,
			  .mmap = 1,
			  .mmap2 = 1,
			  .mmap_data = data,
			  .comm = 1,
			  .comm_exec = 1,
			  .task = 1,
			  .ksymbol = !context->target.user_only },
		.live = true,
	};
	set_common(&evlist->sideband.layout.attr, probe_read_format());
	return channel_open(&evlist->sideband, &context->online, bytes, true, context->epoll_fd,
			    error) &&
	       (evlist->sideband_by_task || start_sideband(evlist, NULL, error));
}

static bool open_evsel(struct evlist *evlist, const struct capture *capture,
		       const struct sampled_event *traits, bool by_task, struct error *error)
{
	const struct instrument_context *context = evlist->context;
	const struct event *event = &evlist->events.all.items[evlist->evsels.count];
	const struct cpuset cpus = target_cpus_among(&context->target, &context->online);

	if (!event->parts.count || event->parts.items[0].uncore)
		return error_usage(error, "'%s' can be counted but not sampled; try --counters",
				   event->name);

	struct evsel *evsel = array_extend(&evlist->evsels, 1);
	struct perf_event_attr *attr = &evsel->channel.layout.attr;

	*evsel = (struct evsel){
		.channel.layout = { .attr.sample_type = PERF_SAMPLE_IP,
				    .event = traits,
				    .machine = registers_machine(),
				    .live = true },
		.event = event,
		.by_task = by_task,
	};
	set_common(attr, evlist->sideband.layout.attr.read_format);
	set_rate(attr, capture_rate(capture, event));
	set_stacks(attr, capture->stacks);
	if (capture->data_addresses && event_has_data_address(event))
		attr->sample_type |= PERF_SAMPLE_ADDR;
	return channel_open(&evsel->channel, &cpus, ring_bytes(attr, cpuset_count(&cpus)), false,
			    context->epoll_fd, error) &&
	       (evsel->by_task || start_sampling(evlist, evsel, NULL, error));
}

bool evlist_init(struct evlist *evlist, const struct instrument_context *context,
		 const struct capture *capture, const struct sampled_event *const *traits,
		 bool by_task, struct error *error)
{
	/* The execs of all tasks show which new ones belong to a user. */
	const bool follows_all =
		context->may_watch_all && !filter_names_tasks(&context->threads.filter);

	*evlist = (struct evlist){ context, .sideband_by_task = by_task && !follows_all };
	event_list_merge(&evlist->events, &capture->sampled);

	bool opened = open_sideband(evlist, capture->data_addresses, error);

	for (size_t i = 0; opened && i < evlist->events.all.count; i++)
		opened = open_evsel(evlist, capture, traits[i], by_task, error);
	return opened;
}

void evlist_deinit(struct evlist *evlist)
{
	array_each(evsel, &evlist->evsels)
		channel_close(&evsel->channel);
	array_free(&evlist->evsels);
	channel_close(&evlist->sideband);
	event_list_deinit(&evlist->events);
	*evlist = (struct evlist){};
}

bool evlist_attach(struct evlist *evlist, const struct target_task *task, struct error *error)
{
	if (evlist->sideband_by_task && !start_sideband(evlist, task, error))
		return false;
	array_each(evsel, &evlist->evsels)
		if (evsel->by_task && !start_sampling(evlist, evsel, task, error))
			return false;
	return true;
}

bool evlist_try(struct evlist *evlist, struct error *error)
{
	/* Events that wait for an exec stay off. */
	const struct target_task own = { getpid(), getpid(), .from_exec = true };

	array_each(evsel, &evlist->evsels) {
		if (!evsel->by_task)
			continue;
		if (!start_sampling(evlist, evsel, &own, error))
			return false;
		channel_close_writers(&evsel->channel);
	}
	return true;
}

static bool times_tasks(const struct evsel *evsel)
{
	return evsel->by_task && (evsel->channel.layout.attr.freq ||
				  evsel->channel.layout.event->unit != WEIGHT_COUNT);
}

bool evlist_times_tasks(const struct evlist *evlist, uint64_t *samples)
{
	*samples = UINT64_MAX;
	array_each(evsel, &evlist->evsels)
		if (times_tasks(evsel))
			*samples = MIN(*samples, evsel->channel.records);
	return *samples != UINT64_MAX;
}

bool evlist_time_cpus(struct evlist *evlist, struct error *error)
{
	array_each(evsel, &evlist->evsels) {
		if (!times_tasks(evsel))
			continue;
		evsel->by_task = false;
		channel_close_writers(&evsel->channel);
		if (!start_sampling(evlist, evsel, NULL, error))
			return false;
	}
	return true;
}
