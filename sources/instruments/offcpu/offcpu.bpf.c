/*
 * Sums the time from each thread's leaving a CPU to its wake-up, and from there to its next turn.
 */
#include "sources/instruments/offcpu/stack_ids.bpf.h"
#include "sources/instruments/offcpu/throttling.bpf.h"
#include "sources/instruments/offcpu/wakers.bpf.h"

struct wait {
	/* 0 while it is not waiting. Whoever swaps this value out accounts for the time since. */
	__u64 since;
	__u64 began, woken_at;
	__u64 switches; /* the task's count: if that has moved on, the rest is stale */
	struct stack_ref stack;
	__u64 callchain; /* 0 until it has been read */
	int cpu;
	bool blocked, uninterruptible;
	bool has_runtime; /* its process's runtime was known when its stack was read */
	char waker[COMM_SIZE] __attribute__((aligned(8)));
	struct waker_stack waker_stack;
	struct throttling throttling;
	struct copy_state copies;
};

#define THREAD_STATE struct wait
#include "sources/bpf/scope.bpf.h"

/* One fills while user space empties the other. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, struct wait_key);
	__type(value, struct wait_sum);
} sums_0 SEC(".maps"), sums_1 SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct workspace);
} workspaces SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct workspace);
} iter_workspace SEC(".maps");

__u32 active_map;
__u64 sums_added, waits_lost;
/* Execs and exits: the sums should be unwound before the mappings that they need are forgotten. */
__u64 execs_and_exits;

static __always_inline __u64 switch_count(const struct task_struct *task)
{
	return *(volatile const unsigned long *)&task->nvcsw +
	       *(volatile const unsigned long *)&task->nivcsw;
}

static __always_inline bool is_uninterruptible(__u32 state)
{
	return (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE;
}

/* A kernel thread with no work is not waiting for anything. */
static __always_inline bool is_idle_worker(const struct task_struct *task, __u32 state)
{
	return (task->flags & PF_ANY_WORKER) && state && !is_uninterruptible(state);
}

/* ptop itself, or a child that runs its program, as the DWARF parsers do. A target is never one. */
static __always_inline bool is_profiler(const struct scope_thread *thread, struct task_struct *task)
{
	return thread->pid == profiler.pid ||
	       (!config.by_descent && task->real_parent->tgid == profiler.global_pid &&
		BPF_CORE_READ(task, mm, exe_file, f_inode) ==
			BPF_CORE_READ(task, real_parent, mm, exe_file, f_inode));
}

static __always_inline bool is_wanted(const struct scope_thread *thread, struct task_struct *task,
				      __u32 state, __u32 cpu)
{
	return !is_profiler(thread, task) && !is_idle_worker(task, state) && cpu_in_scope(cpu) &&
	       !awaits_exec(thread, task) && owner_in_scope(task);
}

/*
 * When a finished wait went from blocked to queued. If no wake-up was seen, it came before the
 * thread left its CPU, so the whole wait was queued.
 */
static __always_inline __u64 queued_from(const struct wait *wait, __u64 since, __u64 now)
{
	const __u64 woken_at = wait->woken_at;

	if (!wait->blocked || woken_at < since)
		return since;
	return woken_at < now ? woken_at : now;
}

/* A key is one thread's, and a thread comes onto one CPU at a time: this needs no lock. */
static void add_wait(const struct iter_entry *entry)
{
	void *sums = active_map ? (void *)&sums_1 : &sums_0;
	struct wait_sum *sum = bpf_map_lookup_elem(sums, &entry->key);

	if (sum) {
		sum->time += entry->sum.time;
		sum->count++;
		sum->last_end = entry->sum.last_end;
		sum->waker_snapshot = entry->sum.waker_snapshot;
		if (sum->longest < entry->sum.longest)
			sum->longest = entry->sum.longest;
	} else if (bpf_map_update_elem(sums, &entry->key, &entry->sum, BPF_NOEXIST) == 0) {
		__sync_fetch_and_add(&sums_added, 1);
	} else {
		__sync_fetch_and_add(&waits_lost, 1);
	}
}

/* The task iterator has a file to write to. The other programs add to the sums. */
static __always_inline void put_entry(struct seq_file *out, struct iter_entry *entry, __u64 time,
				      __u64 whole_time)
{
	entry->sum.time = time;
	entry->sum.longest = whole_time;
	if (time && out)
		bpf_seq_write(out, entry, sizeof(*entry));
	else if (time)
		add_wait(entry);
}

static __always_inline void begin_entry(struct iter_entry *entry, const struct wait *wait, int cpu,
					enum wait_state state, __u64 end)
{
	__builtin_memset(entry, 0, sizeof(*entry));
	entry->key.snapshot = wait->stack.id;
	entry->key.callchain = wait->callchain;
	entry->key.cpu = cpu;
	entry->key.state = state;
	entry->sum.count = 1;
	entry->sum.last_end = end;
}

static __always_inline void put_blocked(struct seq_file *out, struct iter_entry *entry,
					const struct wait *wait, __u64 since, __u64 until)
{
	begin_entry(entry, wait, wait->cpu,
		    wait->uninterruptible ? STATE_UNINTERRUPTIBLE : STATE_BLOCKED, 0);
	if (wait->woken_at) {
		__builtin_memcpy(entry->key.waker, wait->waker, COMM_SIZE);
		entry->key.waker_shape = wait->waker_stack.shape;
		entry->sum.waker_snapshot = wait->waker_stack.snapshot;
		entry->sum.last_end = until;
	}
	put_entry(out, entry, until - since, until - wait->began);
}

static __always_inline void put_queued(struct seq_file *out, struct iter_entry *entry,
				       struct wait *wait, int cpu, __u64 since, __u64 now)
{
	if (now <= since || !cpu_in_scope(cpu))
		return;
	const __u64 whole = now - queued_from(wait, wait->began, now);
	const __u64 all_throttled = throttling_so_far(&wait->throttling, whole, now);
	const __u64 throttled = min_u64(
		all_throttled - min_u64(wait->throttling.reported, all_throttled), now - since);

	wait->throttling.reported = all_throttled;
	begin_entry(entry, wait, cpu, STATE_QUEUED, out ? 0 : now);
	put_entry(out, entry, now - since - throttled, whole - all_throttled);
	entry->key.state = STATE_THROTTLED;
	put_entry(out, entry, throttled, all_throttled);
}

static __always_inline void end_wait(struct wait *wait, struct task_struct *task, __u64 now)
{
	const __u64 since = __sync_lock_test_and_set(&wait->since, 0);
	struct workspace *work = only_entry(&workspaces);

	if (!work || !since || wait->switches != switch_count(task))
		return;
	if (!wait->callchain && !wait->stack.in_user)
		wait->callchain = identify_callchain(work, task, &wait->stack, wait->blocked,
						     now - since, now);
	const __u64 woken = queued_from(wait, since, now);

	put_blocked(NULL, &work->entry, wait, since, woken);
	put_queued(NULL, &work->entry, wait, bpf_get_smp_processor_id(), woken, now);
}

static __always_inline void reset_wait(struct wait *wait, int cpu, __u32 state, __u64 now)
{
	wait->cpu = cpu;
	wait->blocked = state != 0;
	wait->uninterruptible = is_uninterruptible(state);
	wait->began = now;
	wait->woken_at = wait->throttling.queue = wait->throttling.reported = 0;
}

static __always_inline void begin_wait(struct scope_thread *thread, struct task_struct *task,
				       __u32 state, __u64 now)
{
	struct workspace *work = only_entry(&workspaces);
	struct wait *wait = &thread->state;

	if (!work)
		return;
	struct snapshot *snapshot = &work->copier.snapshot;

	snapshot->wait.pid = thread->pid;
	snapshot->wait.tid = thread->tid;
	copy_registers(snapshot, task);
	work->has_runtime = false;
	if (!state && was_interrupted(snapshot))
		wait->stack = identify_by_sampling(work, task, &wait->copies, now);
	else
		wait->stack = identify_exactly(work, task, &wait->copies, now);
	wait->has_runtime = work->has_runtime;
	wait->callchain = 0;
	reset_wait(wait, bpf_get_smp_processor_id(), state, now);
	if (!state)
		throttling_begin(&wait->throttling, task, now);
	wait->switches = switch_count(task);
	wait->since = now;
}

/* Only a waker that is in the target has its stack read. */
static __always_inline void read_waker(struct wait *wait, __u64 now)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct scope_thread *thread = thread_of(task);
	struct workspace *work = only_entry(&workspaces);

	if (!work || !thread || !is_wanted(thread, task, 0, bpf_get_smp_processor_id()))
		return;
	work->copier.snapshot.wait.pid = thread->pid;
	work->copier.snapshot.wait.tid = thread->tid;
	wait->waker_stack =
		identify_waker(work, &thread->state.copies, &wait->stack, now - wait->began, now);
}

SEC("tp_btf/sched_waking")
int BPF_PROG(note_waking, struct task_struct *task)
{
	struct scope_thread *thread = thread_of(task);

	if (!thread || !thread->state.since)
		return 0;
	struct wait *wait = &thread->state;
	const __u64 now = bpf_ktime_get_ns();

	wait->waker_stack = (struct waker_stack){ 0 };
	if (name_waker(wait->waker) && wait->blocked)
		read_waker(wait, now);
	wait->woken_at = now;
	return 0;
}

/* Only now has the thread been given a CPU to queue for. */
SEC("tp_btf/sched_wakeup")
int BPF_PROG(note_queueing, struct task_struct *task)
{
	struct scope_thread *thread = thread_of(task);

	if (thread && thread->state.since && thread->state.blocked)
		throttling_begin(&thread->state.throttling, task, thread->state.woken_at);
	return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(note_switch, bool preempted, struct task_struct *prev, struct task_struct *next,
	     __u32 prev_state)
{
	struct scope_thread *incoming = next->pid ? thread_of(next) : NULL;
	const __u32 state = preempted ? 0 : prev_state;
	__u64 now = 0;

	if (incoming) {
		now = bpf_ktime_get_ns();
		end_wait(&incoming->state, next, now);
	}
	struct scope_thread *outgoing = prev->pid ? thread_of(prev) : NULL;

	if (!outgoing)
		return 0;
	if (state & TASK_DEAD)
		execs_and_exits++;
	else if (is_wanted(outgoing, prev, state, bpf_get_smp_processor_id()))
		begin_wait(outgoing, prev, state, now ?: bpf_ktime_get_ns());
	return 0;
}

/* An exec renames its task just before it reports that the old mappings are gone. */
SEC("tp_btf/task_rename")
int BPF_PROG(note_rename, struct task_struct *task)
{
	struct scope_thread *thread = thread_of(task);

	if (thread) {
		thread->state.copies.preempted_id = 0;
		execs_and_exits++;
	}
	return 0;
}

static __always_inline bool is_on_cpu(const struct task_struct *task)
{
	return bpf_core_field_exists(task->on_cpu) && READ_BITS(task, on_cpu);
}

/* False if the ring has no room, or the thread ran meanwhile. */
static __always_inline bool iter_stack(const struct thread_reader *reader,
				       struct scope_thread *thread, __u64 switches)
{
	struct snapshot *snapshot = &reader->copier->snapshot;
	struct task_struct *task = reader->other;

	snapshot->wait.id = unique_id(task, bpf_ktime_get_ns());
	snapshot->wait.pid = thread->pid;
	snapshot->wait.tid = thread->tid;
	copy_registers(snapshot, task);
	read_heap_frames(reader, task, runtime_config_of(task), false);
	find_stacks(reader, task);
	if (!snapshot_send(reader, false) || is_on_cpu(task) || switch_count(task) != switches)
		return false;
	thread->state.stack = (struct stack_ref){ snapshot->wait.id, .whole = true };
	thread->state.callchain = 0;
	thread->state.switches = switches;
	thread->state.has_runtime = runtime_config_of(task);
	return true;
}

/* Looking a callchain up also keeps it in the map. */
static __always_inline void iter_callchain(struct kernel_callchain *buffer, struct wait *wait,
					   struct task_struct *task, __u64 switches)
{
	if (wait->stack.in_user || bpf_map_lookup_elem(&callchains, &wait->callchain))
		return;
	const __u64 callchain = callchain_read(buffer, task);

	if (!is_on_cpu(task) && switch_count(task) == switches)
		wait->callchain = callchain;
}

/* Takes over the time that a wait has lasted so far. */
static __always_inline void iter_wait(struct seq_file *out, struct iter_entry *entry,
				      struct wait *wait, const struct task_struct *task,
				      __u64 since)
{
	const __u64 now = bpf_ktime_get_ns();
	const bool still_blocked = wait->blocked && !wait->woken_at && task->__state;
	const __u64 woken = still_blocked ? now : queued_from(wait, since, now);

	if (!out || __sync_val_compare_and_swap(&wait->since, since, now) != since)
		return;
	put_blocked(out, entry, wait, since, woken);
	put_queued(out, entry, wait, task->wake_cpu, woken, now);
}

/* Reports the waits in progress, and picks up those whose start the other programs did not see. */
SEC("iter.s/task")
int iterate_waits(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct scope_thread *thread = task ? thread_of(task) : NULL;
	struct workspace *work = only_entry(&iter_workspace);

	if (!task || !thread || !work)
		return 0;
	struct wait *wait = &thread->state;
	const __u64 switches = switch_count(task), since = wait->since;
	const bool seen = since && wait->switches == switches;
	const __u32 state = task->__state;

	if (is_on_cpu(task) || task->exit_state)
		return 0;
	if (!is_wanted(thread, task, seen && !wait->blocked ? 0 : state,
		       seen ? wait->cpu : BPF_CORE_READ(task, wake_cpu))) {
		__sync_val_compare_and_swap(&wait->since, since, 0);
		return 0;
	}
	if (!(seen && wait->stack.id && wait->stack.whole) ||
	    (!wait->has_runtime && runtime_config_of(task))) {
		/* The read fails with EAGAIN, and the next comes back to this task. */
		if (ring_used() > ring_size() / 2)
			return 1;
		if (!iter_stack(&(struct thread_reader){ &work->copier, task }, thread, switches))
			return 0;
	}
	if (seen) {
		iter_callchain(&work->callchain, wait, task, switches);
		iter_wait(ctx->meta->seq, &work->entry, wait, task, since);
	} else {
		reset_wait(wait, task->wake_cpu, state, bpf_ktime_get_ns());
		if (!state)
			throttling_begin(&wait->throttling, task, wait->began);
		__sync_val_compare_and_swap(&wait->since, since, wait->began);
	}
	return 0;
}
