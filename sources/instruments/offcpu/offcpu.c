/* The time that threads spend blocked or waiting for a CPU, summed in the kernel by stack. */
#include "core/model/user_state.h"
#include "sources/bpf/kernel_names.h"
#include "sources/bpf/kernel_types.h"
#include "sources/bpf/loader.h"
#include "sources/bpf/snapshots.h"
#include "sources/instruments/instrument.h"
#include "sources/instruments/offcpu/wait_causes.h"
#include "sources/procfs/system.h"

#include "sources/instruments/offcpu/offcpu.skel.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>

#define TOPIC "off-cpu"

enum {
	MAP_CAPACITY = 8192, /* for sums between two drains, and for patterns */
	MAP_CAPACITY_PER_CPU = 256,
	MAP_CAPACITY_LIMIT = 32768,
	RING_BYTES_PER_CPU = 1 << 17,
	RING_BYTES_LIMIT = 8 << 20,
	/* The stacks may grow by this much before a generation is ended early, to free some. */
	STACK_GROWTH_BYTES = 4 << 20,
	/* For one generation. */
	RECEIVED_BYTES_LIMIT = 2 * STACK_GROWTH_BYTES,
	/* With larger reads, the kernel's buffer could overflow and it would visit a task twice. */
	ITER_READ_BYTES = 4096,
};

struct wait_stack {
	int pid, tid;
	uint32_t kept_until;	 /* a generation */
	uint64_t futex;		 /* the address that it waits on; or 0 */
	struct user_state *user; /* with an ip of 0 for a kernel thread */
};

/* The user stacks that the kernel has sent, kept for as long as it may refer to their ids. */
struct wait_stacks {
	struct idmap by_id;
	size_t bytes;
	uint32_t generation;
};

struct offcpu {
	struct instrument base;
	struct offcpu_bpf *bpf;
	struct snapshot_ring snapshots;
	struct wait_stacks stacks;
	struct wait_causes causes;
	int64_t clock_offset;
	uint64_t start_time; /* 0 until it has begun */

	/* As they were at the last drain of the sums. */
	uint64_t sums_added, waits_lost, execs_and_exits;
	size_t retained_bytes, received_bytes;
	uint64_t last_drain;
};

/* The state of one drain. */
struct drain_pass {
	struct offcpu *offcpu;
	struct record_sink *sink;
	uint64_t now, lost;
	bool closing;
};

static const struct sampled_event offcpu_event = { OFF_CPU_EVENT, WEIGHT_WAIT_TIME,
						   .on_request = true };

static struct offcpu *offcpu_of(struct instrument *instrument)
{
	return CONTAINER_OF(instrument, struct offcpu, base);
}

static void stack_destroy(struct wait_stacks *stacks, struct wait_stack *stack)
{
	if (!stack)
		return;
	stacks->bytes -= user_state_size(stack->user);
	free(stack->user);
	free(stack);
}

static uint64_t futex_of(const struct snapshot *snapshot)
{
	return snapshot->has_registers && !snapshot->is_32_bit &&
			       (int)snapshot->registers[WORD_SYSCALL] == SYS_futex
		       ? snapshot->registers[WORD_ARGUMENT]
		       : 0;
}

/* Returns its size. */
static size_t wait_stacks_add(struct wait_stacks *stacks, const struct snapshot *snapshot)
{
	struct idmap_entry *entry = idmap_put(&stacks->by_id, snapshot->wait.id);
	struct wait_stack *stack = NEW(struct wait_stack);
	struct decoded_snapshot decoded;

	stack_destroy(stacks, entry->pointer);
	entry->pointer = stack;
	snapshot_decode(snapshot, &decoded);
	*stack = (struct wait_stack){ snapshot->wait.pid, snapshot->wait.tid,
				      stacks->generation + SNAPSHOT_GENERATIONS, futex_of(snapshot),
				      user_state_compact(&decoded.user) };

	const size_t size = user_state_size(stack->user);

	stacks->bytes += size;
	return size;
}

/* NULL if it never arrived. Else it is kept through the next generation. */
static const struct wait_stack *wait_stacks_use(struct wait_stacks *stacks, uint64_t id)
{
	struct wait_stack *stack = idmap_pointer(&stacks->by_id, id);

	if (stack && stack->kept_until == stacks->generation)
		stack->kept_until++;
	return stack;
}

/* Starts the next generation. Every stack on which a thread still waits was used in this one. */
static void wait_stacks_age(struct wait_stacks *stacks)
{
	for (size_t i = stacks->by_id.entries.count; i-- > 0;) {
		const struct idmap_entry entry = stacks->by_id.entries.items[i];
		struct wait_stack *stack = entry.pointer;

		if (stack->kept_until == stacks->generation) {
			stack_destroy(stacks, stack);
			idmap_remove(&stacks->by_id, entry.key);
		}
	}
	stacks->generation++;
}

static uint64_t load(const __u64 *shared)
{
	return __atomic_load_n(shared, __ATOMIC_RELAXED);
}

static void take_snapshots(struct offcpu *offcpu)
{
	struct snapshot_span span = snapshot_ring_span(&offcpu->snapshots);

	for (const struct snapshot *snapshot;
	     (snapshot = snapshot_ring_next(&offcpu->snapshots, &span));)
		offcpu->received_bytes += wait_stacks_add(&offcpu->stacks, snapshot);
	snapshot_ring_release(&offcpu->snapshots, span.next);
	if (offcpu->received_bytes > RECEIVED_BYTES_LIMIT)
		__atomic_store_n(&offcpu->bpf->bss->copies_paused, true, __ATOMIC_RELAXED);
}

/* The sample borrows the stack and the addresses. */
static void set_stack(struct record_sample *sample, const struct user_state *user,
		      uint64_t *addresses, size_t depth)
{
	sample->has_stack = true;
	sample->kernel_depth = depth;
	sample->callchain = addresses;
	sample->user = user->ip ? user : NULL;
	sample->mode = depth || !sample->user ? MODE_KERNEL : MODE_USER;
	/* The leaf is taken as it is, not as a return address, so it must lie inside its call. */
	sample->ip = depth ? --addresses[0] : user->ip;
}

static enum wait_reason reason_of(struct offcpu *offcpu, const struct wait_key *key,
				  const struct kernel_callchain *callchain)
{
	return key->state == STATE_QUEUED      ? WAIT_RUN_QUEUE
	       : key->state == STATE_THROTTLED ? WAIT_THROTTLED
					       : wait_causes_explain(&offcpu->causes, callchain);
}

static void put_wait(void *context, const void *key_bytes, const void *sum_bytes)
{
	struct drain_pass *pass = context;
	const struct wait_key *key = key_bytes;
	const struct wait_sum *sum = sum_bytes;
	struct offcpu *offcpu = pass->offcpu;
	const struct wait_stack *stack = wait_stacks_use(&offcpu->stacks, key->snapshot);
	const struct wait_stack *waking =
		key->waker_shape ? wait_stacks_use(&offcpu->stacks, sum->waker_snapshot) : NULL;
	struct kernel_callchain callchain = { 0 };
	uint64_t addresses[WAIT_CALLCHAIN_LIMIT];
	char waker[COMM_SIZE + 1] = "";

	if (!stack ||
	    (key->callchain && bpf_map_lookup_elem(bpf_map__fd(offcpu->bpf->maps.callchains),
						   &key->callchain, &callchain) != 0)) {
		pass->lost += sum->count;
		return;
	}
	const size_t skipped = wait_causes_skip(&offcpu->causes, &callchain);

	memcpy(addresses, callchain.addresses, sizeof(addresses));
	memcpy(waker, key->waker, COMM_SIZE);
	/*
	 * Stamped with its own end, a wait sorts between the execs and exits around it. That may be
	 * after this drain began, but a sum must not move past the end of its interval.
	 */
	struct record record = {
		.kind = RECORD_SAMPLE,
		.pid = stack->pid,
		.tid = stack->tid,
		.cpu = key->cpu,
		.time = CLAMP(sum->last_end ? sum->last_end + offcpu->clock_offset : pass->now,
			      offcpu->last_drain + 1, pass->closing ? pass->now : UINT64_MAX),
		.sample = { .event = &offcpu_event,
			    .weight = sum->time,
			    .count = MIN(sum->count, UINT32_MAX),
			    .reason = reason_of(offcpu, key, &callchain),
			    .data_address = stack->futex,
			    .longest = sum->longest,
			    .progress = sum->last_end	? WAIT_ENDED
					: pass->closing ? WAIT_PENDING
							: WAIT_CONTINUED,
			    .uninterruptible = key->state == STATE_UNINTERRUPTIBLE,
			    .waker = waker[0] ? waker : NULL },
	};

	if (waking)
		record.sample.waking =
			(struct waking_thread){ waking->pid, waking->tid, waking->user };
	set_stack(&record.sample, stack->user, addresses + skipped, callchain.depth - skipped);
	pass->sink->put(pass->sink, &record);
}

/* Runs the task iterator on one thread or, with 0, all. With no pass, it drops the time. */
static bool iterate_waits(struct offcpu *offcpu, int tid, struct drain_pass *pass)
{
	autoclose const int iterator = program_iterate(offcpu->bpf->progs.iterate_waits, tid);
	struct iter_entry entries[ITER_READ_BYTES / sizeof(struct iter_entry)];

	while (iterator >= 0) {
		const ssize_t got = TEMP_FAILURE_RETRY(read(iterator, entries, sizeof(entries)));

		if (got < 0 && errno != EAGAIN)
			break;
		take_snapshots(offcpu);
		if (!got)
			return true;
		for (ssize_t i = 0; pass && i < got / (ssize_t)sizeof(*entries); i++)
			put_wait(pass, &entries[i].key, &entries[i].sum);
	}
	return false;
}

static void drain_sums(struct drain_pass *pass)
{
	struct offcpu *offcpu = pass->offcpu;
	struct offcpu_bpf__bss *shared = offcpu->bpf->bss;
	const bool full_map = __atomic_fetch_xor(&shared->active_map, 1, __ATOMIC_SEQ_CST);
	const uint64_t waits_lost = load(&shared->waits_lost);

	offcpu->sums_added = load(&shared->sums_added);
	offcpu->execs_and_exits = load(&shared->execs_and_exits);
	pass->lost += waits_lost - offcpu->waits_lost;
	offcpu->waits_lost = waits_lost;
	take_snapshots(offcpu);
	map_drain(full_map ? offcpu->bpf->maps.sums_1 : offcpu->bpf->maps.sums_0, put_wait, pass);
}

static bool sums_are_due(const struct offcpu *offcpu)
{
	const struct offcpu_bpf__bss *shared = offcpu->bpf->bss;

	return load(&shared->execs_and_exits) != offcpu->execs_and_exits ||
	       load(&shared->sums_added) - offcpu->sums_added >
		       bpf_map__max_entries(offcpu->bpf->maps.sums_0) / 4;
}

static void end_generation(struct drain_pass *pass)
{
	struct offcpu *offcpu = pass->offcpu;
	struct notices *notices = offcpu->base.context->notices;
	const bool iterated = iterate_waits(offcpu, 0, pass);

	if (iterated)
		notices_withdraw(notices, TOPIC);
	else
		notices_post(notices, NOTICE_WARNING, TOPIC,
			     "threads that are still blocked show only when they wake: %m");
	drain_sums(pass);
	if (iterated)
		wait_stacks_age(&offcpu->stacks);
	__atomic_store_n(&offcpu->bpf->bss->generation, offcpu->stacks.generation,
			 __ATOMIC_RELAXED);
	offcpu->retained_bytes = offcpu->stacks.bytes;
	offcpu->received_bytes = 0;
	__atomic_store_n(&offcpu->bpf->bss->copies_paused, false, __ATOMIC_RELAXED);
}

/* With closing, it also puts the waiting so far of the threads that are still blocked. */
static void drain(struct instrument *instrument, uint64_t now, bool closing,
		  struct record_sink *sink)
{
	struct offcpu *offcpu = offcpu_of(instrument);
	struct drain_pass pass = { offcpu, sink, now, .closing = closing };

	take_snapshots(offcpu);
	if (closing || offcpu->received_bytes > RECEIVED_BYTES_LIMIT ||
	    offcpu->stacks.bytes > offcpu->retained_bytes + STACK_GROWTH_BYTES)
		end_generation(&pass);
	else if (sums_are_due(offcpu))
		drain_sums(&pass);
	offcpu->last_drain = now;
	if (pass.lost)
		sink->put(sink, &(struct record){ .kind = RECORD_LOST_SAMPLES,
						  .pid = NO_ID,
						  .tid = NO_ID,
						  .cpu = NO_ID,
						  .time = now,
						  .lost = { &offcpu_event, pass.lost } });
}

static void discard(UNUSED struct record_sink *sink, UNUSED const struct record *record)
{
}

/* The threads that were blocked already are read again if their process runs a runtime. */
static void find_runtimes(struct offcpu *offcpu)
{
	const struct instrument_context *context = offcpu->base.context;
	struct idmap scanned = {};

	array_each(entry, &offcpu->stacks.by_id.entries) {
		const struct wait_stack *stack = entry->pointer;

		if (stack->user->ip && !idmap_put(&scanned, stack->pid)->number++)
			runtime_finder_scan(context->runtimes, stack->pid);
	}
	idmap_deinit(&scanned);
}

/* Drops the waiting so far, so that the first interval covers the same time for every event. */
static void begin(struct instrument *instrument)
{
	struct offcpu *offcpu = offcpu_of(instrument);

	if (offcpu->start_time)
		return;
	if (instrument->context->runtimes)
		find_runtimes(offcpu);
	drain(instrument, clock_now(), true, &(struct record_sink){ discard });
	offcpu->start_time = clock_now();
}

static void size_maps(struct offcpu_bpf *bpf, unsigned cpus)
{
	const unsigned capacity =
		MIN(MAP_CAPACITY + MAP_CAPACITY_PER_CPU * cpus, MAP_CAPACITY_LIMIT);

	bpf_map__set_max_entries(bpf->maps.sums_0, capacity);
	bpf_map__set_max_entries(bpf->maps.sums_1, capacity);
	bpf_map__set_max_entries(bpf->maps.patterns, capacity);
	bpf_map__set_max_entries(bpf->maps.callchains, capacity / 2);
	snapshot_ring_set_size(bpf->maps.snapshots, CLAMP(RING_BYTES_PER_CPU * cpus,
							  WHOLE_STACKS_RING_MIN, RING_BYTES_LIMIT));
	/* 100 samples a second on each CPU, but at most 1,000 in all. */
	bpf->rodata->preemption_spacing = MAX(cpus, 10) * MILLISECOND;
	bpf->rodata->seed = hash_seed;
}

static bool load_programs(struct offcpu *offcpu, const struct task_list *tasks)
{
	struct instrument_context *context = offcpu->base.context;
	struct offcpu_bpf *bpf = offcpu->bpf = offcpu_bpf__open_opts(kernel_types_options());

	if (!bpf)
		return false;
	size_maps(bpf, sysconf(_SC_NPROCESSORS_ONLN));
	return runtime_maps_lend(&context->runtime_maps, bpf->obj) &&
	       scope_start(bpf->skeleton, &bpf->rodata->config, &context->target, tasks) &&
	       runtime_maps_adopt(&context->runtime_maps, bpf->obj) &&
	       snapshot_ring_open(&offcpu->snapshots, bpf->maps.snapshots,
				  context->urgent_epoll_fd) &&
	       iterate_waits(offcpu, 0, NULL);
}

/* A module's functions are left out: their names follow no rule. */
static char *name_at(void *names, uint64_t address)
{
	struct kernel_symbol found;

	return kernel_names_find(names, address, &found) && !found.module ? mem_strdup(found.name)
									  : NULL;
}

static void stop(struct instrument *instrument)
{
	struct offcpu *offcpu = offcpu_of(instrument);

	notices_withdraw(instrument->context->notices, TOPIC);
	notices_withdraw(instrument->context->notices, TOPIC " causes");
	snapshot_ring_close(&offcpu->snapshots);
	offcpu_bpf__destroy(offcpu->bpf);
	array_each(entry, &offcpu->stacks.by_id.entries)
		stack_destroy(&offcpu->stacks, entry->pointer);
	idmap_deinit(&offcpu->stacks.by_id);
	wait_causes_deinit(&offcpu->causes);
	kernel_names_close(offcpu->causes.context);
	instrument->active = false;
	*offcpu = (struct offcpu){ .base = *instrument };
}

static void start(struct offcpu *offcpu, struct error *error)
{
	struct kernel_names *names = kernel_names_open();
	struct task_list tasks = instrument_list_tasks(offcpu->base.context);

	offcpu->causes = (struct wait_causes){ names ? name_at : NULL, .context = names };
	offcpu->clock_offset = kernel_clock_offset();
	offcpu->base.active = load_programs(offcpu, &tasks) || loader_fail(error);
	offcpu->retained_bytes = offcpu->stacks.bytes;
	array_free(&tasks.all);
	if (!offcpu->base.active)
		stop(&offcpu->base);
	else if (!names)
		notices_post(offcpu->base.context->notices, NOTICE_WARNING, TOPIC " causes",
			     "waits have no reasons or kernel frames, because /proc/kallsyms hides "
			     "its addresses: sysctl kernel.kptr_restrict=1, and run sudo ptop");
}

static bool configure(struct instrument *instrument, const struct capture *wanted,
		      struct error *error)
{
	/* Without perf events there is no sideband, and no target: it would watch every task. */
	if (wanted->off_cpu && instrument->context->target.perf_refused)
		return error_set(error,
				 "waiting time needs perf events too, which are refused here");
	if (wanted->off_cpu && !instrument->active &&
	    loader_prepare(&instrument->context->target, error))
		start(offcpu_of(instrument), error);
	else if (!wanted->off_cpu && instrument->active)
		stop(instrument);
	instrument->context->capture.off_cpu = instrument->active;
	return instrument->active == wanted->off_cpu;
}

static void attach(struct instrument *instrument, const struct target_task *task,
		   enum thread_origin origin)
{
	struct offcpu *offcpu = offcpu_of(instrument);

	if (origin == THREAD_FORKED)
		return;
	scope_attach(offcpu->bpf->obj, task);
	iterate_waits(offcpu, task->tid, NULL);
}

static void report(struct instrument *instrument, struct instrument_report *report)
{
	instrument_report_event(report, &offcpu_event, offcpu_of(instrument)->start_time);
}

const struct instrument_ops offcpu_instrument = {
	.size = sizeof(struct offcpu),
	.slow_to_start = true,
	.configure = configure,
	.close = stop,
	.begin = begin,
	.attach = attach,
	.drain = drain,
	.report = report,
};
