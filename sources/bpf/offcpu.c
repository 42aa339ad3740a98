#include "sources/bpf/offcpu.h"

#include "core/base/clock.h"
#include "sources/bpf/scope.h"
#include "sources/bpf/wait_causes.h"
#include "sources/bpf/wait_stacks.h"
#include "sources/procfs/kernel_clock.h"

#include "sources/bpf/offcpu.skel.h"

#include <bpf/bpf.h>
#include <errno.h>

#define TOPIC "off-cpu"

enum {
	ROOM = 8192, /* for sums between two drains, and for patterns */
	ROOM_A_CPU = 256,
	ROOM_LIMIT = 32768,
	RING_BYTES = 1 << 20,
	RING_BYTES_A_CPU = 1 << 17,
	RING_BYTES_LIMIT = 8 << 20,
	/* Stacks may grow by this much before an era is ended early to free some. */
	STACK_GROWTH_BYTES = 4 << 20,
	/*
	 * libbpf reads a ring until it is empty, so its size does not bound what one era takes in.
	 */
	ERA_INTAKE_BYTES = 2 * STACK_GROWTH_BYTES,
	/*
	 * With larger reads, the kernel's buffer could overflow and it would survey a task twice.
	 */
	SURVEY_READ_BYTES = 4096,
};

struct offcpu {
	struct offcpu_bpf *bpf;
	struct ring_buffer *snapshots;
	struct wait_stacks stacks;
	struct wait_causes causes;
	const struct sampled_event *event;
	struct notices *notices;
	int64_t clock_offset;

	/* As they were at the last drain of the sums. */
	uint64_t sums_added, waits_lost, departures;
	size_t settled_bytes, era_intake;
	uint64_t last_call;
};

/* One call's worth of putting records. */
struct delivery {
	struct map_visitor sums;
	struct offcpu *offcpu;
	struct record_sink *sink;
	uint64_t now, lost;
};

static uint64_t load(const __u64 *shared)
{
	return __atomic_load_n(shared, __ATOMIC_RELAXED);
}

/* The sample borrows the stack and the addresses. */
static void set_stack(struct record_sample *sample, const struct wait_stack *stack,
		      uint64_t *addresses, size_t depth)
{
	sample->has_stack = true;
	sample->kernel_depth = depth;
	sample->callchain = addresses;
	sample->user = stack->user.ip ? &stack->user : NULL;
	sample->mode = depth || !sample->user ? MODE_KERNEL : MODE_USER;
	/* The leaf is taken as it is, not as a return address, so it must lie inside its call. */
	sample->ip = depth ? --addresses[0] : stack->user.ip;
}

static void put_wait(struct delivery *delivery, const struct wait_key *key,
		     const struct wait_sum *sum)
{
	struct offcpu *offcpu = delivery->offcpu;
	const struct wait_stack *stack = wait_stacks_use(&offcpu->stacks, key->snapshot);
	struct kernel_chain chain = { 0 };
	uint64_t addresses[CHAIN_LIMIT];
	char waker[COMM_SIZE + 1] = "";

	if (!stack || (key->chain && bpf_map_lookup_elem(bpf_map__fd(offcpu->bpf->maps.chains),
							 &key->chain, &chain) != 0)) {
		delivery->lost += sum->count;
		return;
	}
	const size_t skipped = wait_causes_skip(&offcpu->causes, &chain);

	memcpy(addresses, chain.addresses, sizeof(addresses));
	memcpy(waker, key->waker, COMM_SIZE);
	/* Its own time puts a wait before the exec or exit that followed it. */
	struct record record = {
		.kind = RECORD_SAMPLE,
		.pid = stack->pid,
		.tid = stack->tid,
		.cpu = key->cpu,
		.time = CLAMP(sum->last_end + offcpu->clock_offset, offcpu->last_call + 1,
			      delivery->now),
		.sample = { .event = offcpu->event,
			    .weight = sum->time,
			    .count = MIN(sum->count, UINT32_MAX),
			    .reason = key->queued ? WAIT_RUN_QUEUE
						  : wait_causes_explain(&offcpu->causes, &chain),
			    .waker = waker[0] ? waker : NULL },
	};

	set_stack(&record.sample, stack, addresses + skipped, chain.depth - skipped);
	delivery->sink->put(delivery->sink, &record);
}

static void put_sum(struct map_visitor *sums, const void *key, const void *sum)
{
	put_wait(CONTAINER_OF(sums, struct delivery, sums), key, sum);
}

/* Returns how many of the bytes were whole entries. */
static size_t take_entries(struct offcpu *offcpu, const char *bytes, size_t size,
			   struct delivery *delivery)
{
	size_t taken = 0;

	while (size - taken >= sizeof(struct survey_entry)) {
		const struct survey_entry *entry = (const void *)(bytes + taken);

		if (size - taken < sizeof(*entry) + entry->snapshot_size)
			break;
		if (entry->snapshot_size)
			wait_stacks_add(&offcpu->stacks, (const void *)(entry + 1));
		else if (delivery)
			put_wait(delivery, &entry->key,
				 &(struct wait_sum){ entry->time, 1,
						     delivery->now - offcpu->clock_offset });
		taken += sizeof(*entry) + entry->snapshot_size;
	}
	return taken;
}

/* Of one thread, or with 0 of all. Without a delivery, the time waited so far is dropped. */
static bool survey(struct offcpu *offcpu, int tid, struct delivery *delivery)
{
	autoclose const int pass = program_iterate(offcpu->bpf->progs.survey, tid);
	autofree char *bytes = mem_alloc(1, sizeof(struct survey_entry) + sizeof(struct snapshot) +
						    SNAPSHOT_STACK_LIMIT + SURVEY_READ_BYTES);

	for (size_t held = 0; pass >= 0;) {
		const ssize_t got = TEMP_FAILURE_RETRY(read(pass, bytes + held, SURVEY_READ_BYTES));

		if (got <= 0)
			return got == 0;
		held += got;
		/* A thread may have begun to wait on a new stack a moment ago. */
		ring_buffer__consume(offcpu->snapshots);
		const size_t taken = take_entries(offcpu, bytes, held, delivery);

		held -= taken;
		memmove(bytes, bytes + taken, held);
	}
	return false;
}

static void drain_sums(struct delivery *delivery)
{
	struct offcpu *offcpu = delivery->offcpu;
	struct offcpu_bpf__bss *shared = offcpu->bpf->bss;
	const bool full_side = __atomic_fetch_xor(&shared->side, 1, __ATOMIC_SEQ_CST);
	const uint64_t waits_lost = load(&shared->waits_lost);

	offcpu->sums_added = load(&shared->sums_added);
	offcpu->departures = load(&shared->departures);
	delivery->lost += waits_lost - offcpu->waits_lost;
	offcpu->waits_lost = waits_lost;
	ring_buffer__consume(offcpu->snapshots);
	map_drain(full_side ? offcpu->bpf->maps.sums_1 : offcpu->bpf->maps.sums_0, &delivery->sums);
}

static bool sums_are_due(const struct offcpu *offcpu)
{
	const struct offcpu_bpf__bss *shared = offcpu->bpf->bss;

	return load(&shared->departures) != offcpu->departures ||
	       load(&shared->sums_added) - offcpu->sums_added >
		       bpf_map__max_entries(offcpu->bpf->maps.sums_0) / 4;
}

static void settle_all(struct delivery *delivery)
{
	struct offcpu *offcpu = delivery->offcpu;
	const bool surveyed = survey(offcpu, 0, delivery);

	if (surveyed)
		notices_withdraw(offcpu->notices, TOPIC);
	else
		notices_post(offcpu->notices, NOTICE_WARNING, TOPIC,
			     "threads that are still blocked show only when they wake: %m");
	drain_sums(delivery);
	if (surveyed)
		wait_stacks_age(&offcpu->stacks);
	__atomic_store_n(&offcpu->bpf->bss->era, offcpu->stacks.era, __ATOMIC_RELAXED);
	offcpu->settled_bytes = offcpu->stacks.bytes;
	offcpu->era_intake = 0;
	__atomic_store_n(&offcpu->bpf->bss->copies_paused, false, __ATOMIC_RELAXED);
}

void offcpu_drain(struct offcpu *offcpu, uint64_t now, bool settle, struct record_sink *sink)
{
	struct delivery delivery = { { put_sum }, offcpu, sink, now, 0 };

	ring_buffer__consume(offcpu->snapshots);
	if (settle || offcpu->era_intake > ERA_INTAKE_BYTES ||
	    offcpu->stacks.bytes > offcpu->settled_bytes + STACK_GROWTH_BYTES)
		settle_all(&delivery);
	else if (sums_are_due(offcpu))
		drain_sums(&delivery);
	offcpu->last_call = now;
	if (delivery.lost)
		sink->put(sink, &(struct record){ .kind = RECORD_LOST_SAMPLES,
						  .pid = NO_ID,
						  .tid = NO_ID,
						  .cpu = NO_ID,
						  .time = now,
						  .lost = { offcpu->event, delivery.lost } });
}

static void discard(UNUSED struct record_sink *sink, UNUSED const struct record *record)
{
}

void offcpu_begin(struct offcpu *offcpu)
{
	offcpu_drain(offcpu, clock_now(), true, &(struct record_sink){ discard });
}

static int take_snapshot(void *context, void *snapshot, size_t size)
{
	struct offcpu *offcpu = context;

	wait_stacks_add(&offcpu->stacks, snapshot);
	offcpu->era_intake += size;
	if (offcpu->era_intake > ERA_INTAKE_BYTES)
		__atomic_store_n(&offcpu->bpf->bss->copies_paused, true, __ATOMIC_RELAXED);
	return 0;
}

static void size_maps(struct offcpu_bpf *bpf, unsigned cpus)
{
	const unsigned room = MIN(ROOM + ROOM_A_CPU * cpus, ROOM_LIMIT);
	unsigned ring_bytes = RING_BYTES;

	while (ring_bytes < MIN(RING_BYTES_A_CPU * cpus, RING_BYTES_LIMIT))
		ring_bytes *= 2;
	bpf_map__set_max_entries(bpf->maps.sums_0, room);
	bpf_map__set_max_entries(bpf->maps.sums_1, room);
	bpf_map__set_max_entries(bpf->maps.patterns, room);
	bpf_map__set_max_entries(bpf->maps.chains, room / 2);
	bpf_map__set_max_entries(bpf->maps.snapshots, ring_bytes);
	/* 100 samples a second on each CPU, but at most 1,000 in all. */
	bpf->rodata->preemption_spacing = MAX(cpus, 10) * MILLISECOND;
	bpf->rodata->seed = hash_seed;
}

static bool start(struct offcpu *offcpu, const struct offcpu_request *request)
{
	const struct scope_request scope = { request->target, request->tasks, request->task_count };
	struct offcpu_bpf *bpf = offcpu->bpf = offcpu_bpf__open();

	if (!bpf)
		return false;
	size_maps(bpf, sysconf(_SC_NPROCESSORS_ONLN));
	if (!scope_start(bpf->skeleton, &bpf->rodata->rules, &scope))
		return false;
	offcpu->snapshots =
		ring_buffer__new(bpf_map__fd(bpf->maps.snapshots), take_snapshot, offcpu, NULL);
	return offcpu->snapshots && survey(offcpu, 0, NULL);
}

static bool read_causes(struct wait_causes *causes)
{
	autofclose FILE *kallsyms = fopen("/proc/kallsyms", "re");

	return kallsyms && wait_causes_read(causes, kallsyms);
}

struct offcpu *offcpu_open(const struct offcpu_request *request, struct error *error)
{
	if (!loader_prepare(error))
		return NULL;
	struct offcpu *offcpu = NEW(struct offcpu);

	offcpu->event = request->event;
	offcpu->notices = request->notices;
	offcpu->clock_offset = kernel_clock_offset();
	const bool explained = read_causes(&offcpu->causes);

	if (!start(offcpu, request)) {
		loader_fail(error);
		offcpu_close(offcpu);
		return NULL;
	}
	if (!explained)
		notices_post(request->notices, NOTICE_WARNING, TOPIC " causes",
			     "waits have no reasons or kernel frames, because /proc/kallsyms hides "
			     "its addresses: sysctl kernel.kptr_restrict=1, and run sudo ptop");
	offcpu->settled_bytes = offcpu->stacks.bytes;
	return offcpu;
}

void offcpu_close(struct offcpu *offcpu)
{
	if (!offcpu)
		return;
	notices_withdraw(offcpu->notices, TOPIC);
	notices_withdraw(offcpu->notices, TOPIC " causes");
	ring_buffer__free(offcpu->snapshots);
	offcpu_bpf__destroy(offcpu->bpf);
	wait_stacks_deinit(&offcpu->stacks);
	wait_causes_deinit(&offcpu->causes);
	free(offcpu);
}

void offcpu_attach(struct offcpu *offcpu, const struct target_task *task)
{
	scope_attach(offcpu->bpf->obj, task);
	survey(offcpu, task->tid, NULL);
}
