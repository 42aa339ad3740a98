#include "sources/instruments/sampler/evlist.h"

#include "core/base/clock.h"
#include "sources/instruments/sampler/rate.h"
#include "sources/instruments/sampler/writers.h"
#include "sources/perf/attr.h"
#include "sources/perf/closer.h"
#include "sources/procfs/files.h"

#include <sys/ioctl.h>

#define STACKS_TOPIC "stack copies"

enum {
	KILOBYTE = 1024,
	MEGABYTE = 1024 * KILOBYTE,
	SAMPLED_EVENT_LIMIT = 1000,
	FEW_TRACEPOINTS = 4,
	LOW_FREQUENCY = 50, /* above it, samples come as often as sideband records are drained */
};

static uint64_t probe_read_format(void)
{
	struct perf_event_attr attr = attr_dummy();

	attr.read_format = READ_FORMAT_LOST;

	autoclose const int fd = attr_open(&attr, 0, -1, -1, 0);

	return PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
	       (fd >= 0 ? READ_FORMAT_LOST : 0);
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

static void set_stacks(struct perf_event_attr *attr, enum stack_mode stacks, bool by_bpf)
{
	if (stacks == STACKS_NONE)
		return;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->sample_max_stack = max_stack_depth();
	attr->sample_regs_user = registers_mask();
	if (!attr->sample_regs_user)
		return;
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_stack_user =
		stacks == STACKS_DWARF && !by_bpf ? STACK_COPY_BYTES : STACK_TOP_BYTES;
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
	writers_set_common(&attr, probe_read_format());
	*channel = (struct channel){ .layout = { attr, .live = true } };
	return channel_open(channel, &context->online, bytes, true, context->epoll_fd, error) &&
	       (!context->may_watch_all || writers_start_sideband(evlist, channel, NULL, error));
}

bool evlist_open_sideband(struct evlist *evlist, struct error *error)
{
	const struct perf_event_attr attr = { .mmap = 1,
					      .comm = 1,
					      .comm_exec = 1,
					      .task = 1,
					      .ksymbol = !evlist->context->target.user_only };

	evlist->sideband_waits = false;
	return open_sideband(evlist, &evlist->sideband, attr, 256 * KILOBYTE, error);
}

/* Tracepoints and probes take BPF programs of other kinds. */
static bool takes_program(const struct event *event)
{
	const struct event_part *part = event->parts.items;

	return part->code.type != EVENT_TRACEPOINT && !part->is_probe;
}

static bool takes_snapshots(const struct evlist *evlist, const struct event *event)
{
	return evlist->stacks && takes_program(event) &&
	       !(evlist->stack_mode == STACKS_NONE && event->modifiers.exclude_user);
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
	if (context->tracker && code->type != EVENT_BREAKPOINT && takes_program(event))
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

static int sample_program_fd(const struct evlist *evlist, const struct evsel *evsel)
{
	const struct tracker *tracker = evlist->context->tracker;

	if (evsel->scope == SAMPLE_CPUS_BY_BPF || (evsel->stacks_by_bpf && tracker))
		return tracker_filter_fd(tracker);
	return evsel->stacks_by_bpf ? sample_stacks_program_fd(evlist->stacks) : 0;
}

static int program_fd_for(const struct evlist *evlist, const struct evsel *evsel)
{
	const int fd = sample_program_fd(evlist, evsel);

	if (!evsel->keeping)
		return fd;
	evsel->keeping->heaps.program_fd =
		evsel->stacks_by_bpf ? sample_stacks_program_fd(evlist->stacks) : 0;
	return page_filter_chain(evsel->keeping->filter, fd);
}

static void stop_keeping(struct page_keeping *keeping)
{
	heaps_deinit(&keeping->heaps);
	kept_memory_deinit(&keeping->kept);
	page_filter_close(keeping->filter);
	free(keeping);
}

static bool start_keeping(const struct evlist *evlist, struct evsel *evsel, struct error *error)
{
	struct page_filter_bpf *filter = page_filter_open(&evlist->context->target, error);

	if (!filter)
		return error_prefix(error, "cannot sample '%s'", evsel->event->name);

	const uint64_t now = clock_now();

	evsel->keeping = NEW(struct page_keeping);
	*evsel->keeping = (struct page_keeping){ filter, .first_release = now + KEPT_TIME };
	kept_memory_init(&evsel->keeping->kept, page_filter_choice(filter), now);
	heaps_init(&evsel->keeping->heaps);
	evsel->channel.layout.attr.sample_type |= PERF_SAMPLE_ADDR | SAMPLE_DATA_PAGE_SIZE;
	return true;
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

/*
 * The kernel drops the samples of an event with a BPF program that fall inside a map operation or
 * a tracing program. A flat profile needs its program only in user mode, so kernel mode can have an
 * event of its own. That is free for a clock, but takes a counter of the PMU.
 */
static bool should_split(struct evlist *evlist, const struct evsel *evsel, uint64_t now)
{
	const struct event *event = evsel->event;

	if (!evsel->stacks_by_bpf || event->keeps_pages || evlist->stack_mode != STACKS_NONE ||
	    evsel->scope != SAMPLE_CPUS || event->group || event->parts.items[0].needs_aux ||
	    event->modifiers.exclude_user || event->modifiers.exclude_kernel)
		return false;
	return !evsel->on_pmu || tracers_exist(&evlist->tracers, now);
}

static bool start_writers(struct evlist *evlist, struct evsel *evsel, struct error *error)
{
	evsel->split_by_mode = should_split(evlist, evsel, clock_now());
	evsel->channel.filter_fd = program_fd_for(evlist, evsel);
	return evsel->scope == SAMPLE_TASKS || writers_start_sampling(evlist, evsel, NULL, error);
}

/* A glob gives hundreds of them, of which few are busy, so they share one ring on each CPU. */
static bool shares_rings(const struct evsel *evsel)
{
	return evsel->event->parts.items[0].code.type == EVENT_TRACEPOINT && !evsel->event->group;
}

static bool open_rings(const struct evlist *evlist, struct evsel *evsel, struct error *error)
{
	const struct instrument_context *context = evlist->context;
	const struct cpuset cpus = target_cpus_among(&context->target, &context->online);
	struct perf_event_attr *attr = &evsel->channel.layout.attr;

	if (shares_rings(evsel)) {
		attr->sample_type |= PERF_SAMPLE_IDENTIFIER;
		for (struct evsel *host = evlist->evsels.items; host < evsel; host++) {
			const struct perf_event_attr *other = &host->channel.layout.attr;

			if (other->sample_type == attr->sample_type && other->freq == attr->freq &&
			    host->scope == evsel->scope) {
				channel_join(&evsel->channel, &host->channel);
				return true;
			}
		}
	}
	return channel_open(&evsel->channel, &cpus, ring_bytes(attr, cpuset_count(&cpus)), false,
			    context->urgent_epoll_fd, error);
}

static bool open_evsel(struct evlist *evlist, const struct capture *capture,
		       const struct sampled_event *traits, struct error *error)
{
	const struct instrument_context *context = evlist->context;
	const struct event *event = &evlist->events.all.items[evlist->evsels.count];
	struct evsel *evsel = array_extend(&evlist->evsels, 1);
	struct perf_event_attr *attr = &evsel->channel.layout.attr;

	*evsel = (struct evsel){
		.channel.layout = { .attr.sample_type = PERF_SAMPLE_IP,
				    .event = traits,
				    .machine = registers_machine(),
				    .live = true },
		.event = event,
		.stacks_by_bpf = takes_snapshots(evlist, event),
	};
	writers_set_common(attr, evlist->sideband.layout.attr.read_format);
	set_rate(attr, capture_rate(capture, event));
	set_stacks(attr, capture->stacks, evsel->stacks_by_bpf);
	if (capture->data_addresses && event_has_data_address(event))
		attr->sample_type |= PERF_SAMPLE_ADDR;
	if (event->keeps_pages && !start_keeping(evlist, evsel, error))
		return false;
	place_in_group(evlist, capture, evsel);
	evsel->channel.filters_user_mode = capture->stacks == STACKS_NONE &&
					   evsel->scope == SAMPLE_CPUS && !event->keeps_pages;
	if (!open_rings(evlist, evsel, error) || !start_writers(evlist, evsel, error))
		return false;
	if (needs_jitter(context, capture, evsel))
		jitter_init(&evsel->jitter, &evsel->channel);
	return true;
}

static bool needs_stacks(const struct evlist *evlist)
{
	return !evlist->stacks_tried &&
	       (evlist->stack_mode == STACKS_DWARF || evlist->context->runtime_maps.in_use);
}

static void open_stacks(struct evlist *evlist)
{
	struct instrument_context *context = evlist->context;
	struct error *failure = &context->runtime_maps.failure;
	const struct sample_stacks_options options = { evlist->stack_mode, evlist->frequency,
						       context->epoll_fd,
						       context->urgent_epoll_fd };

	*failure = (struct error){};
	evlist->stacks_tried = true;
	evlist->stacks = sample_stacks_open(&context->target, context->tracker,
					    &context->runtime_maps, &options, failure);
	if (!evlist->stacks && evlist->stack_mode == STACKS_DWARF && context->may_watch_all &&
	    !context->target.no_bpf)
		notices_post(context->notices, NOTICE_ASIDE, STACKS_TOPIC,
			     "Stacks deeper than %d KB are cut: %s", STACK_COPY_BYTES / KILOBYTE,
			     failure->text);
}

static uint64_t total_frequency(const struct capture *capture)
{
	uint64_t total = 0;

	array_each(event, &capture->sampled.all) {
		const struct rate rate = capture_rate(capture, event);

		if (rate.period || event->keeps_pages)
			return 0;
		total += rate.frequency;
	}
	return total;
}

/* The program outlasts the events, because it is slow to load. */
static void prepare_stacks(struct evlist *evlist, const struct capture *capture)
{
	const enum stack_mode mode = capture->stacks;

	evlist->frequency = total_frequency(capture);
	if (mode != evlist->stack_mode ||
	    (evlist->stacks && !sample_stacks_suffices(evlist->stacks, evlist->frequency))) {
		sample_stacks_close(TAKE(evlist->stacks));
		notices_withdraw(evlist->context->notices, STACKS_TOPIC);
		evlist->stack_mode = mode;
		evlist->stacks_tried = false;
	}
	if (needs_stacks(evlist))
		open_stacks(evlist);
}

/* The rings stay, so no sample is lost. */
static bool restart_writers(struct evlist *evlist, struct evsel *evsel)
{
	struct error error;

	channel_close_writers(&evsel->channel);
	if (!start_writers(evlist, evsel, &error))
		return false;
	if (evsel->jitter.mean) {
		jitter_deinit(&evsel->jitter);
		jitter_init(&evsel->jitter, &evsel->channel);
	}
	return true;
}

bool evlist_follow_runtimes(struct evlist *evlist, uint64_t now)
{
	const bool had_stacks = evlist->stacks;

	if (needs_stacks(evlist))
		open_stacks(evlist);
	array_each(evsel, &evlist->evsels) {
		evsel->stacks_by_bpf = takes_snapshots(evlist, evsel->event);
		if (!evsel->split_by_mode && should_split(evlist, evsel, now) &&
		    !restart_writers(evlist, evsel))
			return false;
		if (evsel->stacks_by_bpf && !evsel->channel.filter_fd)
			channel_set_filter(&evsel->channel, program_fd_for(evlist, evsel));
		else if (evsel->keeping && evlist->stacks && !had_stacks)
			evsel->channel.filter_fd = program_fd_for(evlist, evsel);
	}
	return true;
}

bool evlist_open_events(struct evlist *evlist, const struct capture *capture,
			const struct sampled_event *const *traits, struct error *error)
{
	if (capture->sampled.all.count > SAMPLED_EVENT_LIMIT)
		return error_usage(error, "%zu events are too many to sample: name at most %d",
				   capture->sampled.all.count, SAMPLED_EVENT_LIMIT);
	array_each(event, &capture->sampled.all)
		if (!event->parts.count || event->parts.items[0].uncore)
			return error_usage(error,
					   "'%s' can be counted but not sampled; try --counters",
					   event->name);

	bool opened = !capture->data_addresses ||
		      open_sideband(evlist, &evlist->data_mappings,
				    (struct perf_event_attr){ .mmap_data = 1 }, MEGABYTE, error);

	prepare_stacks(evlist, capture);
	event_list_merge(&evlist->events, &capture->sampled);
	/* Channels point to each other, so they must not move. */
	array_reserve(&evlist->evsels, evlist->events.all.count);
	for (size_t i = 0; opened && i < evlist->events.all.count; i++)
		opened = open_evsel(evlist, capture, traits[i], error);
	return opened;
}

static bool may_defer_sideband(const struct evlist *evlist)
{
	const struct instrument_context *context = evlist->context;

	array_each(evsel, &evlist->evsels)
		if (!evsel->stacks_by_bpf)
			return false;
	/* A list of threads, a wait and a data address all need records of unsampled processes. */
	return evlist->stack_mode == STACKS_DWARF && evlist->frequency &&
	       evlist->frequency <= LOW_FREQUENCY && !context->target.by_task &&
	       !context->capture.off_cpu && !context->capture.data_addresses;
}

void evlist_choose_wakeups(struct evlist *evlist, bool is_urgent)
{
	const bool waits = !is_urgent && evlist->stacks && may_defer_sideband(evlist);

	if (evlist->stacks)
		sample_stacks_report_new_code(evlist->stacks, waits);
	if (waits != evlist->sideband_waits)
		channel_set_polled(&evlist->sideband, evlist->context->epoll_fd, !waits);
	evlist->sideband_waits = waits;
}

/* As closer_start. One event of each tracepoint is enough. */
static int hand_over_tracepoints(const struct evlist *evlist)
{
	ARRAY(int) fds = {};

	array_each(evsel, &evlist->evsels) {
		if (takes_program(evsel->event) || !evsel->channel.writers.count)
			continue;
		array_push(&fds, evsel->channel.writers.items->fd);
		ioctl(evsel->channel.writers.items->fd, PERF_EVENT_IOC_DISABLE, 0);
	}

	const int closer = fds.count > FEW_TRACEPOINTS ? closer_start(fds.items, fds.count) : -1;

	array_free(&fds);
	return closer;
}

void evlist_close_events(struct evlist *evlist)
{
	UNUSED autoclose const int closer = hand_over_tracepoints(evlist);

	/* A host of rings is closed after its guests. */
	for (size_t i = evlist->evsels.count; i--;) {
		struct evsel *evsel = &evlist->evsels.items[i];

		channel_close(&evsel->channel);
		jitter_deinit(&evsel->jitter);
		if (evsel->keeping)
			stop_keeping(evsel->keeping);
	}
	array_free(&evlist->evsels);
	channel_close(&evlist->data_mappings);
	event_list_deinit(&evlist->events);
	evlist->events = (struct event_list){};
}

void evlist_close(struct evlist *evlist)
{
	evlist_close_events(evlist);
	channel_close(&evlist->sideband);
	sample_stacks_close(TAKE(evlist->stacks));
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
	       writers_start_sideband(evlist, &evlist->sideband, task, error);
}

bool evlist_attach_events(struct evlist *evlist, const struct target_task *task,
			  struct error *error)
{
	if (!evlist->context->may_watch_all &&
	    !writers_start_sideband(evlist, &evlist->data_mappings, task, error))
		return false;
	array_each(evsel, &evlist->evsels)
		if (evsel->scope == SAMPLE_TASKS &&
		    !writers_start_sampling(evlist, evsel, task, error))
			return false;
	return true;
}

bool evlist_try(struct evlist *evlist, struct error *error)
{
	/* Events that wait for an exec stay off. */
	const struct target_task own = { getpid(), getpid(), .from_exec = true };

	array_each(evsel, &evlist->evsels)
		if (evsel->scope == SAMPLE_TASKS &&
		    !writers_start_sampling(evlist, evsel, &own, error))
			return false;
	array_each(evsel, &evlist->evsels)
		if (evsel->scope == SAMPLE_TASKS)
			channel_close_writers(&evsel->channel);
	return true;
}
