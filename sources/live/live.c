#include "sources/live/live.h"

#include "core/base/clock.h"
#include "core/collect/order.h"
#include "sources/bpf/tracker.h"
#include "sources/live/rights.h"
#include "sources/live/synthesize.h"
#include "sources/live/target_spec.h"
#include "sources/perf/channel.h"
#include "sources/procfs/process.h"
#include "sources/procfs/topology.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#define HOTPLUG_POLL_PERIOD (500 * MILLISECOND)

#define INSTRUMENT_OPS(name) &name##_instrument,
static const struct instrument_ops *const instrument_table[] = { INSTRUMENTS(INSTRUMENT_OPS) };

/* Calls an operation of each active instrument that has it. */
#define CALL_INSTRUMENTS(live, operation, ...)                                                     \
	array_each(each_, &(live)->instruments) {                                                  \
		if ((*each_)->active && (*each_)->ops->operation)                                  \
			(*each_)->ops->operation(*each_, ##__VA_ARGS__);                           \
	}

struct live {
	struct proc_source base;
	struct live_options options;
	struct target_spec spec;
	struct instrument_context context;
	ARRAY(struct instrument *) instruments;
	struct instrument_report report;
	struct utsname system;
	int command_fd;
	struct order sideband; /* of a target by task, whose list needs it in order */
	uint64_t last_drain;   /* 0 before the first */

	const struct topology *topology;
	ARRAY(struct topology *) later_topologies; /* intervals point to them, so all are kept */
	long uevent_seqnum;
	uint64_t next_hotplug_poll;
};

/* Passes sideband records on to the core. */
struct relay {
	struct channel_reader reader;
	struct thread_listener listener;
	struct live *live;
	struct record_sink *sink;
	uint64_t now;
};

/* Shows the instruments each record on its way to the core. */
struct tap {
	struct record_sink sink;
	struct live *live;
	struct record_sink *core;
};

static struct live *live_of(struct source *source)
{
	return CONTAINER_OF(source, struct live, base.source);
}

static void put_sideband(const struct relay *relay, struct record *record)
{
	if (record->kind == RECORD_MMAP)
		proc_source_put_mapping(&relay->live->base, record, relay->sink);
	else
		relay->sink->put(relay->sink, record);
}

static void relay_decoded(struct channel_reader *reader, enum perf_decoded_kind kind,
			  struct perf_decoded *decoded)
{
	const struct relay *relay = CONTAINER_OF(reader, struct relay, reader);
	struct live *live = relay->live;

	if (kind == DECODED_KERNEL_CODE)
		symbolizers_note_kernel_code(live->options.symbolizers, &decoded->kernel_code,
					     relay->sink);
	else if (live->context.target.by_task)
		live->sideband.sink.put(&live->sideband.sink, &decoded->record);
	else
		put_sideband(relay, &decoded->record);
}

/* Any process may yet enter a user or a cgroup, but none becomes a descendant. */
static bool concerns_target(const struct live *live, const struct record *record)
{
	const struct instrument_context *context = &live->context;

	return !filter_names_tasks(context->threads.filter) || record->pid == NO_ID ||
	       target_threads_has_process(&context->threads, record->pid) ||
	       (context->tracker && tracker_claims(context->tracker, record->tid, record->time));
}

static void follow_threads(struct relay *relay, uint64_t horizon)
{
	struct live *live = relay->live;
	struct target_threads *threads = &live->context.threads;

	threads->listener = &relay->listener;
	for (const struct record *oldest; (oldest = order_peek(&live->sideband, horizon));
	     order_pop(&live->sideband)) {
		struct record record = *oldest;
		const bool concerned = concerns_target(live, &record);

		target_threads_apply(threads, &record);
		if (record.kind == RECORD_COMM || record.kind == RECORD_EXEC)
			CALL_INSTRUMENTS(live, rename, record.tid, record.name);
		if (concerned || concerns_target(live, &record))
			put_sideband(relay, &record);
	}
	target_threads_update(threads, relay->now);
	threads->listener = NULL;
}

static void attach_thread(struct thread_listener *listener, const struct target_task *task,
			  enum thread_origin origin)
{
	const struct relay *relay = CONTAINER_OF(listener, struct relay, listener);
	struct instrument_context *context = &relay->live->context;

	/* The exec that detached it went unrecorded, and so did its mappings. */
	if (origin == THREAD_DETACHED) {
		autofree char *name = process_read_comm(task->pid, task->tid);

		if (name)
			relay->sink->put(relay->sink,
					 &(struct record){ RECORD_EXEC, task->pid, task->tid, NO_ID,
							   relay->now, .name = name });
		context->missed_sideband = true;
	}
	if (context->tracker && origin != THREAD_FORKED)
		tracker_attach(context->tracker, task);
	CALL_INSTRUMENTS(relay->live, attach, task, origin);
}

static void map_kernel(struct record_sink *sink)
{
	/* A 64-bit kernel has the upper half; a 32-bit one may be split anywhere. */
	const uint64_t start = sizeof(long) == sizeof(uint64_t) ? UINT64_C(1) << 63 : 0;

	sink->put(sink,
		  &(struct record){ RECORD_MMAP, KERNEL_PID, NO_ID, NO_ID,
				    .map = { start, UINT64_MAX, start, MAPPING_READ | MAPPING_EXEC,
					     .path = "[kernel]" } });
}

static bool command_has_exited(const struct live *live)
{
	siginfo_t info = {};

	return waitid(P_PID, live->options.command_pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 ||
	       info.si_pid;
}

static bool has_sideband(const struct live *live)
{
	array_each(instrument, &live->instruments)
		if ((*instrument)->active && (*instrument)->ops->read_sideband)
			return true;
	return false;
}

static void follow_sideband(struct live *live, uint64_t now, struct record_sink *sink)
{
	struct instrument_context *context = &live->context;
	struct relay relay = { { relay_decoded }, { attach_thread }, live, sink, .now = now };

	if (context->missed_sideband)
		relay_decoded(
			&relay.reader, DECODED_RECORD,
			&(struct perf_decoded){ .record = { RECORD_LOST_SIDEBAND, NO_ID, NO_ID,
							    NO_ID, .time = live->last_drain } });
	context->missed_sideband = false;
	symbolizers_poll(live->options.symbolizers, live->last_drain, context->may_watch_all, sink);
	CALL_INSTRUMENTS(live, mark);

	/* The fork of each marked sample's thread has been written by now, whatever its CPU. */
	const uint64_t marked = clock_now();

	CALL_INSTRUMENTS(live, read_sideband, now, &relay.reader);
	if (context->target.by_task)
		follow_threads(&relay, marked);
}

/* It counts all uevents, so it changes even if a CPU has gone and come back meanwhile. */
static long read_uevent_seqnum(long otherwise)
{
	file_read_number(&otherwise, "/sys/kernel/uevent_seqnum");
	return otherwise;
}

static void extend_topology(struct live *live, const struct cpuset *online)
{
	struct cpuset placed = *online;
	struct error error;

	cpuset_intersect(&placed, &live->topology->cpus);
	if (cpuset_equal(&placed, online))
		return;

	struct topology *topology = topology_reread(live->topology, "", &error);

	if (topology) {
		array_push(&live->later_topologies, topology);
		live->topology = topology;
	}
}

static void poll_hotplug(struct live *live, uint64_t now)
{
	if (now < live->next_hotplug_poll)
		return;
	live->next_hotplug_poll = now + HOTPLUG_POLL_PERIOD;

	const long seqnum = read_uevent_seqnum(live->uevent_seqnum + 1);
	struct cpuset online, returned = {};
	struct error error;

	if (seqnum == live->uevent_seqnum || !topology_read_online("", &online, &error))
		return;
	live->uevent_seqnum = seqnum;
	CALL_INSTRUMENTS(live, find_dead_cpus, &returned);
	cpuset_each(cpu, &online)
		if (!cpuset_has(&live->context.online, cpu))
			cpuset_add(&returned, cpu);
	cpuset_intersect(&returned, &online);
	live->context.online = online;
	extend_topology(live, &online);
	array_each(instrument, &live->instruments)
		if (cpuset_count(&returned) && (*instrument)->ops->reopen_cpus)
			(*instrument)->ops->reopen_cpus(*instrument, &returned);
}

static void put_observed(struct record_sink *sink, const struct record *record)
{
	const struct tap *tap = CONTAINER_OF(sink, struct tap, sink);

	CALL_INSTRUMENTS(tap->live, observe, record);
	tap->core->put(tap->core, record);
}

static enum source_state drain(struct source *source, bool closing, struct record_sink *core,
			       uint64_t *horizon)
{
	struct live *live = live_of(source);
	struct tap tap = { { put_observed }, live, core };
	struct record_sink *sink = &tap.sink;
	bool ended = live->options.command_pid && command_has_exited(live);
	/* A sample's sideband is written before the sample is timed, so the horizon is now. */
	const uint64_t now = *horizon = clock_now();

	if (!live->last_drain)
		map_kernel(sink);
	if (has_sideband(live))
		follow_sideband(live, now, sink);
	ended |= !live->options.command_pid && target_threads_are_gone(&live->context.threads);
	CALL_INSTRUMENTS(live, drain, now, closing || ended, sink);
	poll_hotplug(live, now);
	if (live->context.runtimes)
		runtime_finder_poll(live->context.runtimes, now);
	live->last_drain = now;
	return ended ? SOURCE_ENDED : SOURCE_RUNNING;
}

static void report(struct source *source, struct source_report *report)
{
	struct live *live = live_of(source);
	struct instrument_report *parts = &live->report;

	parts->events.count = parts->event_starts.count = 0;
	CALL_INSTRUMENTS(live, report, parts);
	array_free(&parts->accounts.all);
	*report = (struct source_report){
		.counts = TAKE(parts->counts),
		.signals = parts->signals,
		.wall_offset = (int64_t)(wall_now() - clock_now()),
		.topology = live->topology,
		.events = parts->events.items,
		.event_count = parts->events.count,
		.event_starts = parts->event_starts.items,
	};
	parts->signals = (struct signal_table){};
}

/* Either those that are slow to start, or the others. Stops at the first that fails. */
static bool configure_some(struct live *live, bool slow, const struct capture *wanted,
			   struct error *error)
{
	array_each(instrument, &live->instruments) {
		const struct instrument_ops *ops = (*instrument)->ops;

		if (ops->slow_to_start == slow && !ops->configure(*instrument, wanted, error))
			return false;
	}
	return true;
}

/* The error is that of the first failure. */
static bool configure_instruments(struct live *live, const struct capture *wanted,
				  struct error *error)
{
	struct error second;
	const bool slow_ok = configure_some(live, true, wanted, error);
	const bool rest_ok = configure_some(live, false, wanted, slow_ok ? error : &second);

	CALL_INSTRUMENTS(live, begin);
	return slow_ok && rest_ok;
}

static void configure(struct source *source, const struct capture *wanted)
{
	struct live *live = live_of(source);
	struct error error;

	if (configure_instruments(live, wanted, &error))
		notices_withdraw(live->options.notices, "capture");
	else
		notices_post(live->options.notices, NOTICE_WARNING, "capture", "%s", error.text);
}

static const struct capture *capture(struct source *source)
{
	return &live_of(source)->context.capture;
}

static void destroy(struct source *source)
{
	struct live *live = live_of(source);

	array_each(instrument, &live->instruments) {
		(*instrument)->ops->close(*instrument);
		free(*instrument);
	}
	array_free(&live->instruments);
	runtime_finder_destroy(live->context.runtimes);
	runtime_maps_deinit(&live->context.runtime_maps);
	order_deinit(&live->sideband);
	array_free(&live->report.events);
	array_free(&live->report.event_starts);
	capture_deinit(&live->context.capture);
	target_spec_deinit(&live->spec, &live->context);
	array_each(topology, &live->later_topologies)
		topology_destroy(*topology);
	array_free(&live->later_topologies);
	close_on_exit(&live->command_fd);
	close(source->fd);
	close(source->urgent_fd);
	free(live);
}

/* So that a named target's first samples have its runtime's frames. Forks share what is found. */
static void find_runtimes(const struct instrument_context *context)
{
	enum {
		PROCESS_LIMIT = 16
	};
	struct task_list tasks = instrument_list_tasks(context);
	struct idmap scanned = {};

	array_each(task, &tasks.all)
		if (scanned.entries.count < PROCESS_LIMIT && !task->from_exec &&
		    !idmap_put(&scanned, task->pid)->number++)
			runtime_finder_scan(context->runtimes, task->pid);
	idmap_deinit(&scanned);
	array_free(&tasks.all);
}

static bool start(struct live *live, struct error *error)
{
	const struct live_options *options = &live->options;
	struct instrument_context *context = &live->context;

	rights_raise_descriptor_limit();
	context->epoll_fd = live->base.source.fd = epoll_create1(EPOLL_CLOEXEC);
	context->urgent_epoll_fd = live->base.source.urgent_fd = epoll_create1(EPOLL_CLOEXEC);
	epoll_ctl(context->epoll_fd, EPOLL_CTL_ADD, context->urgent_epoll_fd,
		  &(struct epoll_event){ .events = EPOLLIN });
	context->notices = options->notices;
	context->no_signals = options->no_signals;
	context->refresh = options->refresh;
	context->catalog = options->catalog;
	live->topology = options->topology;
	live->uevent_seqnum = read_uevent_seqnum(0);
	if (!target_spec_init(&live->spec, context, options, error))
		return false;
	if (!options->no_interpreters) {
		context->runtimes = runtime_finder_create(options->symbolizers,
							  &context->runtime_maps, options->notices);
		find_runtimes(context);
		if (options->command_name)
			runtime_finder_expect(context->runtimes, basename(options->command_name));
	}
	for (size_t i = 0; i < COUNT_OF(instrument_table); i++) {
		struct instrument *instrument = mem_alloc(1, instrument_table[i]->size);

		*instrument = (struct instrument){ instrument_table[i], .context = context };
		array_push(&live->instruments, instrument);
	}
	if (!configure_instruments(live, options->capture, error))
		return false;
	context->catalog = NULL;
	context->awaits_exec = context->missed_sideband = false;
	if (options->command_pid) {
		live->command_fd = (int)syscall(SYS_pidfd_open, options->command_pid, 0);
		epoll_ctl(live->base.source.fd, EPOLL_CTL_ADD, live->command_fd,
			  &(struct epoll_event){ .events = EPOLLIN });
	}
	return true;
}

struct source *live_open(const struct live_options *options, struct error *error)
{
	struct live *live = NEW(struct live);

	live->options = *options;
	live->command_fd = -1;
	order_init(&live->sideband);
	uname(&live->system);
	live->base.source = (struct source){
		.live = true,
		.host = live->system.nodename,
		.topology = options->topology,
		.wall_offset = (int64_t)(clock_read(CLOCK_REALTIME) - clock_now()),
		.drain = drain,
		.report = report,
		.configure = configure,
		.capture = capture,
		.destroy = destroy,
	};
	if (!start(live, error)) {
		destroy(&live->base.source);
		return NULL;
	}
	proc_source_init(&live->base, options->symbolizers, &live->context);
	live->base.source.target = live->spec.label;
	live->base.source.start_time = live->context.start_time = clock_now();
	return &live->base.source;
}
