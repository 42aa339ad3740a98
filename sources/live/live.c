#include "sources/live/live.h"

#include "core/base/clock.h"
#include "core/base/text.h"
#include "sources/live/aim.h"
#include "sources/live/hotplug.h"
#include "sources/live/rights.h"
#include "sources/procfs/process.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>

struct live {
	struct source source;
	struct live_options options;
	struct aim aim;
	struct instruments instruments;
	struct hotplug hotplug;
	struct utsname system;
	int command_fd;
	uint64_t last_drain;
	bool kernel_mapped;
};

/* Passes the records of one drain, or of one look at /proc, on to the core. */
struct relay {
	struct channel_reader reader;
	struct member_listener listener;
	struct record_sink mappings;
	struct live *live;
	struct record_sink *sink;
	uint64_t now;
	unsigned exits;	    /* of the target's tasks */
	struct record idle; /* one CPU's samples, being summed; none if its count is 0 */
};

static struct live *live_of(struct source *source)
{
	return CONTAINER_OF(source, struct live, source);
}

static void relay_mapping(const struct relay *relay, struct record *record)
{
	if (record->map.flags & MAPPING_EXEC)
		symbolizers_note_mapping(relay->live->options.symbolizers, record);
	else if (!relay->live->instruments.capture.data_addresses)
		return;
	relay->sink->put(relay->sink, record);
}

static void note_task_news(struct live *live, const struct record *record)
{
	members_note(&live->aim.members, record);
	if ((record->kind == RECORD_COMM || record->kind == RECORD_EXEC) &&
	    live->instruments.counting)
		counting_note_name(live->instruments.counting, record->tid, record->name);
}

/*
 * On a large machine the first CPUs are sampled well before the last are ready and the run starts.
 */
static bool is_wanted(const struct live *live, const struct record *sample)
{
	return sample->time >= live->source.start_time &&
	       (!live->instruments.picks_samples || members_has(&live->aim.members, sample->tid));
}

static void put_idle(struct relay *relay)
{
	if (relay->idle.sample.count)
		relay->sink->put(relay->sink, &relay->idle);
	relay->idle.sample.count = 0;
}

/* An idle CPU gives the same sample over and over, and most CPUs are idle. */
static void relay_sample(struct relay *relay, const struct record *record)
{
	const struct record_sample *sample = &record->sample;
	struct record *idle = &relay->idle;

	if (record->pid || sample->mode != MODE_KERNEL || sample->has_stack ||
	    sample->data_address || record->time > relay->now) {
		relay->sink->put(relay->sink, record);
	} else if (idle->sample.count && idle->sample.ip == sample->ip &&
		   idle->cpu == record->cpu && idle->sample.event == sample->event) {
		idle->sample.count++;
		idle->sample.weight += sample->weight;
	} else {
		put_idle(relay);
		*idle = *record;
	}
}

static void relay_decoded(struct channel_reader *reader, enum perf_decoded_kind kind,
			  struct perf_decoded *decoded)
{
	struct relay *relay = CONTAINER_OF(reader, struct relay, reader);
	struct live *live = relay->live;
	struct record *record = &decoded->record;

	if (kind == DECODED_KERNEL_CODE) {
		symbolizers_note_kernel_code(live->options.symbolizers, &decoded->kernel_code,
					     relay->sink);
	} else if (record->kind == RECORD_MMAP) {
		relay_mapping(relay, record);
	} else if (record->kind != RECORD_SAMPLE) {
		if (live->instruments.target.by_task)
			note_task_news(live, record);
		relay->sink->put(relay->sink, record);
	} else if (is_wanted(live, record)) {
		relay_sample(relay, record);
	}
}

static void relay_read_mapping(struct record_sink *mappings, const struct record *record)
{
	struct record own = *record;

	relay_mapping(CONTAINER_OF(mappings, struct relay, mappings), &own);
}

static void note_birth(struct member_listener *listener, const struct target_task *task)
{
	const struct live *live = CONTAINER_OF(listener, struct relay, listener)->live;

	if (live->instruments.counting)
		counting_note_birth(live->instruments.counting, task->pid, task->tid);
}

static void note_exit(struct member_listener *listener)
{
	CONTAINER_OF(listener, struct relay, listener)->exits++;
}

static void note_newcomer(struct member_listener *listener, const struct target_task *task)
{
	instruments_attach(&CONTAINER_OF(listener, struct relay, listener)->live->instruments,
			   task);
}

static void note_detachment(struct member_listener *listener, const struct target_task *task)
{
	const struct relay *relay = CONTAINER_OF(listener, struct relay, listener);
	autofree char *name = process_read_comm(task->pid, task->tid);

	/* Its exec went unrecorded, and so did its mappings. */
	if (name)
		relay->sink->put(relay->sink, &(struct record){ RECORD_EXEC, task->pid, task->tid,
								NO_ID, relay->now, .name = name });
	relay->live->instruments.has_gap = true;
	note_newcomer(listener, task);
}

static struct relay relay_to(struct live *live, struct record_sink *sink)
{
	return (struct relay){ { relay_decoded },
			       { note_birth, note_newcomer, note_detachment, note_exit },
			       { relay_read_mapping },
			       live,
			       .sink = sink };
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

static void read_rings(struct live *live, uint64_t now, struct record_sink *sink)
{
	struct instruments *instruments = &live->instruments;
	struct relay relay = relay_to(live, sink);

	relay.now = now;
	if (instruments->has_gap)
		sink->put(sink, &(struct record){ RECORD_LOST_SIDEBAND, NO_ID, NO_ID, NO_ID,
						  .time = live->last_drain });
	instruments->has_gap = false;
	symbolizers_poll(live->options.symbolizers, live->last_drain,
			 !instruments->target.by_task && !instruments->target.user_only, sink);
	sampler_read_changes(instruments->sampler, now, &relay.reader);
	if (instruments->target.by_task &&
	    members_update(&live->aim.members, now, &relay.listener) &&
	    instruments->wants_newcomers)
		sampler_prune(instruments->sampler);
	sampler_read_samples(instruments->sampler, now, &relay.reader);
	put_idle(&relay);
	churn_follow(instruments, relay.exits);
}

static enum source_state drain(struct source *source, bool closing, struct record_sink *sink,
			       uint64_t *horizon)
{
	struct live *live = live_of(source);
	struct instruments *instruments = &live->instruments;
	bool ended = live->options.command_pid && command_has_exited(live);
	/* Whatever a record depends on was written before it was timed, so this needs no margin. */
	const uint64_t now = *horizon = clock_now();

	if (!live->kernel_mapped)
		map_kernel(sink);
	live->kernel_mapped = true;
	if (instruments->sampler)
		read_rings(live, now, sink);
	ended |= !live->options.command_pid && members_are_gone(&live->aim.members);
	if (instruments->offcpu)
		offcpu_drain(instruments->offcpu, now, closing || ended, sink);
	hotplug_look(&live->hotplug, now, instruments);
	live->last_drain = now;
	return ended ? SOURCE_ENDED : SOURCE_RUNNING;
}

static void describe_name(int pid, int tid, struct record_sink *sink)
{
	autofree char *name = process_read_comm(pid, tid);

	if (name)
		sink->put(sink, &(struct record){ RECORD_COMM, pid, tid, NO_ID, .name = name });
}

static void describe(struct source *source, int pid, int tid, bool whole, struct record_sink *sink)
{
	struct live *live = live_of(source);
	struct relay relay = relay_to(live, sink);

	describe_name(pid, tid, sink);
	if (!whole)
		return;
	if (tid != pid)
		describe_name(pid, pid, sink);
	if (process_read_mappings(pid, &relay.mappings))
		return;
	if (errno == EMFILE)
		notices_post(
			live->options.notices, NOTICE_WARNING, "maps",
			"some processes have no names, for want of descriptors: raise `ulimit -n`");
	else if (errno == EACCES || errno == EPERM || (kill(pid, 0) < 0 && errno == EPERM))
		notices_post(
			live->options.notices, NOTICE_WARNING, "maps",
			"some processes have no names, as /proc hides their mappings (hidepid, or no CAP_SYS_PTRACE): run `sudo ptop`");
}

static void synthesize_owner(UNUSED struct source *source, int pid, struct record_sink *sink)
{
	const int uid = process_read_uid(pid);
	struct process_status status;

	if (uid == NO_ID)
		return;

	autofree char *cgroup = process_read_cgroup(pid);

	/* On some hierarchies a zombie shows as in the root. */
	if (text_equal(cgroup, "/") && (!process_read_status(pid, &status) || status.exited))
		free(TAKE(cgroup));
	sink->put(sink,
		  &(struct record){ RECORD_OWNER, pid, pid, NO_ID, .owner = { uid, cgroup } });
}

static void report(struct source *source, struct source_report *report)
{
	const struct live *live = live_of(source);
	const struct instruments *instruments = &live->instruments;

	*report = (struct source_report){
		instruments->counting ? counting_read(instruments->counting) : NULL,
		live->hotplug.topology,
		instruments->events.items,
		instruments->events.count,
		instruments->event_starts.items,
	};
}

static void configure(struct source *source, const struct capture *wanted)
{
	struct live *live = live_of(source);
	struct error error;

	if (instruments_configure(&live->instruments, wanted, &error))
		notices_withdraw(live->options.notices, "capture");
	else
		notices_post(live->options.notices, NOTICE_WARNING, "capture", "%s", error.text);
}

static const struct capture *capture(struct source *source)
{
	return &live_of(source)->instruments.capture;
}

static void destroy(struct source *source)
{
	struct live *live = live_of(source);

	instruments_deinit(&live->instruments);
	aim_deinit(&live->aim, &live->instruments.target);
	hotplug_deinit(&live->hotplug);
	if (live->command_fd >= 0)
		close(live->command_fd);
	close(source->fd);
	free(live);
}

/* Pids from the kernel would mean other processes there, and other names. */
static void check_proc(struct live *live)
{
	char own[16] = {};

	if (readlink("/proc/self", own, sizeof(own) - 1) > 0 && strtol(own, NULL, 10) == getpid())
		return;
	live->source.synthesize = NULL;
	live->source.synthesize_owner = NULL;
	notices_post(
		live->options.notices, NOTICE_WARNING, "proc",
		"older processes have no names, as /proc is not of this pid namespace: run `mount -t proc proc /proc`");
}

static bool start(struct live *live, struct error *error)
{
	const struct live_options *options = &live->options;
	struct instruments *instruments = &live->instruments;

	instruments->descriptor_limit = rights_raise_descriptor_limit();
	instruments->epoll_fd = live->source.fd = epoll_create1(EPOLL_CLOEXEC);
	instruments->notices = options->notices;
	hotplug_init(&live->hotplug, options->topology);
	if (!aim_init(&live->aim, instruments, options, error) ||
	    !catalog_parse_events(options->catalog, "cycles,cpu-clock",
				  &instruments->default_events, error) ||
	    !instruments_configure(instruments, options->capture, error))
		return false;
	instruments->awaits_exec = instruments->has_gap = false;
	if (options->command_pid) {
		live->command_fd = (int)syscall(SYS_pidfd_open, options->command_pid, 0);
		epoll_ctl(live->source.fd, EPOLL_CTL_ADD, live->command_fd,
			  &(struct epoll_event){ .events = EPOLLIN });
	}
	return true;
}

struct source *live_open(const struct live_options *options, struct error *error)
{
	struct live *live = NEW(struct live);

	live->options = *options;
	live->command_fd = -1;
	uname(&live->system);
	live->source = (struct source){
		.live = true,
		.host = live->system.nodename,
		.topology = options->topology,
		.wall_offset = (int64_t)(clock_read(CLOCK_REALTIME) - clock_now()),
		.drain = drain,
		.synthesize = describe,
		.synthesize_owner = synthesize_owner,
		.report = report,
		.configure = configure,
		.capture = capture,
		.destroy = destroy,
	};
	if (!start(live, error)) {
		destroy(&live->source);
		return NULL;
	}
	check_proc(live);
	live->source.target = live->aim.text;
	live->source.start_time = clock_now();
	return &live->source;
}
