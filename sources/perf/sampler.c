#include "sources/perf/sampler.h"

#include "sources/perf/attr.h"
#include "sources/procfs/files.h"

#include <errno.h>
#include <time.h>

enum {
	KILOBYTE = 1024,
	MEGABYTE = 1024 * KILOBYTE
};

struct sampled {
	struct channel channel;
	const struct event *event;
	bool by_task;
};

struct sampler {
	const struct target *target;
	bool follows_by_task;
	struct event_list events;
	struct channel changes;
	ARRAY(struct sampled) sampled;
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

/* A chain of this length was cut. 0 leaves it to the kernel, which then does not say. */
static uint16_t longest_chain(void)
{
	long most;

	return file_read_number(&most, "/proc/sys/kernel/perf_event_max_stack")
		       ? CLAMP(most, 0, CHAIN_LIMIT)
		       : 0;
}

static void set_stacks(struct perf_event_attr *attr, enum stack_mode stacks)
{
	if (stacks == STACKS_NONE)
		return;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->sample_max_stack = longest_chain();
	attr->sample_regs_user = registers_mask();
	if (!attr->sample_regs_user)
		return;
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_stack_user = stacks == STACKS_DWARF ? STACK_COPY_BYTES : STACK_TOP_BYTES;
}

/* Room for a second or so, in case we are kept off the CPU on a machine that is overloaded. */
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
static void part_attr(struct perf_event_attr *attr, const struct sampler *sampler,
		      const struct sampled *sampled, const struct event_part *part)
{
	const struct perf_event_attr *layout = &sampled->channel.layout.attr;

	attr_init(attr, &part->code, &sampled->event->modifiers);
	attr->sample_type = layout->sample_type;
	attr->freq = layout->freq;
	attr->sample_period = layout->sample_period;
	attr->sample_max_stack = layout->sample_max_stack;
	attr->sample_regs_user = layout->sample_regs_user;
	attr->sample_stack_user = layout->sample_stack_user;
	set_common(attr, layout->read_format);
	if (sampler->target->user_only && !sampled->event->modifiers.levels_named)
		attr->exclude_kernel = attr->exclude_hv = 1;
	if (sampled->event->modifiers.most_precise)
		attr->precise_ip = 3;
}

static bool explain(const char *name, const struct target_task *task, struct error *error)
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
static bool start_sampling(const struct sampler *sampler, struct sampled *sampled,
			   const struct target_task *task, struct error *error)
{
	const struct event *event = sampled->event;
	struct perf_event_attr attr;

	array_each(part, &event->parts) {
		part_attr(&attr, sampler, sampled, part);
		array_each(ring, &sampled->channel.rings) {
			if (part->bound && !cpuset_has(&part->cpus, ring->cpu))
				continue;
			while (!add_writer(&sampled->channel, ring, &attr, task,
					   sampler->target->cgroup_fd)) {
				if (!event->modifiers.most_precise || !attr.precise_ip)
					return explain(event->name, task, error);
				attr.precise_ip--;
			}
		}
	}
	return true;
}

static bool start_following(struct sampler *sampler, const struct target_task *task,
			    struct error *error)
{
	struct perf_event_attr attr = sampler->changes.layout.attr;

	array_each(ring, &sampler->changes.rings)
		if (!add_writer(&sampler->changes, ring, &attr, task, -1))
			return explain(sampler->events.all.items[0].name, task, error);
	return true;
}

/* On every CPU, whichever are sampled: a task may map a file on one and run it on another. */
static bool open_changes(struct sampler *sampler, const struct sampler_request *request,
			 uint64_t read_format, struct error *error)
{
	const bool many = cpuset_count(request->online) > 16,
		   data = request->capture->data_addresses;
	/* Leaves most of an ordinary user's locked memory, 516 kB a CPU, to the samples. */
	const size_t bytes = (many || request->target->user_only ? 128
			      : data				 ? 1024
								 : 256) *
			     KILOBYTE;

	sampler->changes.layout = (struct perf_layout){
		.attr = { .type = PERF_TYPE_SOFTWARE,
			  .config = PERF_COUNT_SW_DUMMY,
			  .exclude_kernel = 1,
			  .mmap = 1,
			  .mmap2 = 1,
			  .mmap_data = data,
			  .comm = 1,
			  .comm_exec = 1,
			  .task = 1,
			  .ksymbol = !request->target->user_only },
		.live = true,
	};
	set_common(&sampler->changes.layout.attr, read_format);
	return channel_open(&sampler->changes, request->online, bytes, true, request->epoll_fd,
			    error) &&
	       (sampler->follows_by_task || start_following(sampler, NULL, error));
}

static bool open_sampled(struct sampler *sampler, const struct sampler_request *request,
			 size_t index, struct error *error)
{
	const struct event *event = &sampler->events.all.items[index];
	struct cpuset cpus = *request->online;

	if (!event->parts.count || event->parts.items[0].uncore)
		return error_usage(error, "'%s' can be counted but not sampled; try --counters",
				   event->name);
	if (!request->target->all_cpus)
		cpuset_intersect(&cpus, &request->target->cpus);

	struct sampled *sampled = array_extend(&sampler->sampled, 1);
	struct perf_event_attr *attr = &sampled->channel.layout.attr;

	*sampled = (struct sampled){
		.channel.layout = { .attr.sample_type = PERF_SAMPLE_IP,
				    .event = request->events[index],
				    .machine = registers_machine(),
				    .live = true },
		.event = event,
		.by_task = request->target->by_task && !request->all_tasks_sampled,
	};
	set_common(attr, sampler->changes.layout.attr.read_format);
	set_rate(attr, capture_rate(request->capture, event));
	set_stacks(attr, request->capture->stacks);
	if (request->capture->data_addresses && event_has_data_address(event))
		attr->sample_type |= PERF_SAMPLE_ADDR;
	return channel_open(&sampled->channel, &cpus, ring_bytes(attr, cpuset_count(&cpus)), false,
			    request->epoll_fd, error) &&
	       (sampled->by_task || start_sampling(sampler, sampled, NULL, error));
}

struct sampler *sampler_open(const struct sampler_request *request, struct error *error)
{
	struct sampler *sampler = NEW(struct sampler);

	sampler->target = request->target;
	sampler->follows_by_task = request->target->by_task && !request->all_tasks_sampled &&
				   !request->all_tasks_followed;
	event_list_merge(&sampler->events, &request->capture->sampled);

	bool opened = open_changes(sampler, request, probe_read_format(), error);

	for (size_t i = 0; opened && i < sampler->events.all.count; i++)
		opened = open_sampled(sampler, request, i, error);
	if (!opened)
		sampler_close(TAKE(sampler));
	return sampler;
}

void sampler_close(struct sampler *sampler)
{
	if (!sampler)
		return;
	array_each(sampled, &sampler->sampled)
		channel_close(&sampled->channel);
	array_free(&sampler->sampled);
	channel_close(&sampler->changes);
	event_list_deinit(&sampler->events);
	free(sampler);
}

bool sampler_attach(struct sampler *sampler, const struct target_task *task, struct error *error)
{
	if (sampler->follows_by_task && !start_following(sampler, task, error))
		return false;
	array_each(sampled, &sampler->sampled)
		if (sampled->by_task && !start_sampling(sampler, sampled, task, error))
			return false;
	return true;
}

bool sampler_try(struct sampler *sampler, struct error *error)
{
	/* Events that wait for an exec stay off. */
	const struct target_task own = { getpid(), getpid(), .from_exec = true };

	array_each(sampled, &sampler->sampled) {
		if (!sampled->by_task)
			continue;
		if (!start_sampling(sampler, sampled, &own, error))
			return false;
		channel_close_writers(&sampled->channel);
	}
	return true;
}

static bool times_tasks(const struct sampled *sampled)
{
	return sampled->by_task && (sampled->channel.layout.attr.freq ||
				    sampled->channel.layout.event->unit != WEIGHT_COUNT);
}

bool sampler_times_tasks(const struct sampler *sampler, uint64_t *samples)
{
	*samples = UINT64_MAX;
	array_each(sampled, &sampler->sampled)
		if (times_tasks(sampled))
			*samples = MIN(*samples, sampled->channel.records);
	return *samples != UINT64_MAX;
}

bool sampler_time_cpus(struct sampler *sampler, struct error *error)
{
	array_each(sampled, &sampler->sampled) {
		if (!times_tasks(sampled))
			continue;
		sampled->by_task = false;
		channel_close_writers(&sampled->channel);
		if (!start_sampling(sampler, sampled, NULL, error))
			return false;
	}
	return true;
}

void sampler_prune(struct sampler *sampler)
{
	channel_prune(&sampler->changes);
	array_each(sampled, &sampler->sampled)
		channel_prune(&sampled->channel);
}

static uint64_t time_enabled(int fd)
{
	uint64_t counts[3] = {};

	return read(fd, counts, sizeof(counts)) > 0 ? counts[1] : 0;
}

void sampler_find_dead(const struct sampler *sampler, struct cpuset *dead)
{
	/* A CPU-wide event's clock never stands still while it lives. */
	array_each(writer, &sampler->changes.writers) {
		const uint64_t before =
			writer->tid == NO_ID ? time_enabled(writer->fd) : UINT64_MAX;

		if (before != UINT64_MAX && before == time_enabled(writer->fd))
			cpuset_add(dead, writer->cpu);
	}
}

void sampler_read_changes(struct sampler *sampler, uint64_t now, struct channel_reader *reader)
{
	array_each(sampled, &sampler->sampled)
		channel_mark(&sampled->channel);
	channel_mark(&sampler->changes);
	channel_read(&sampler->changes, now, reader);
}

void sampler_read_samples(struct sampler *sampler, uint64_t now, struct channel_reader *reader)
{
	array_each(sampled, &sampler->sampled)
		channel_read(&sampled->channel, now, reader);
}
