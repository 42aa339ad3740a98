/*
 * Sums the time from each thread's leaving a CPU to its wake-up, and from there to its next turn.
 */
#include "sources/bpf/identify.bpf.h"
#include "sources/bpf/wakers.bpf.h"

struct wait {
	/* 0 while it is not waiting. Whoever swaps this value out accounts for the time since. */
	__u64 since;
	__u64 woken_at;
	__u64 switches; /* the task's count: if that has moved on, the rest is stale */
	struct identity stack;
	__u64 chain; /* 0 until it has been read */
	int cpu;
	bool blocked;
	char waker[COMM_SIZE] __attribute__((aligned(8)));
	struct stack_memory memory;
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
} survey_workspace SEC(".maps");

__u32 side;
__u64 sums_added, waits_lost;
/* Execs and exits: the sums should be unwound before the mappings that they need are forgotten. */
__u64 departures;

static __always_inline __u64 switch_count(const struct task_struct *task)
{
	return *(volatile const unsigned long *)&task->nvcsw +
	       *(volatile const unsigned long *)&task->nivcsw;
}

/* A kernel thread with no work is not waiting for anything. */
static __always_inline bool is_idle_worker(const struct task_struct *task, __u32 state)
{
	return (task->flags & PF_ANY_WORKER) && state &&
	       (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) != TASK_UNINTERRUPTIBLE;
}

static __always_inline bool is_wanted(const struct thread *thread, struct task_struct *task,
				      __u32 state, __u32 cpu)
{
	return thread->pid != home.pid && !is_idle_worker(task, state) && cpu_in_scope(cpu) &&
	       !awaits_exec(thread, task) && cgroup_in_scope(task);
}

static __always_inline struct wait_key key_for(const struct wait *wait, bool queued, int cpu)
{
	struct wait_key key = { wait->stack.id, wait->chain, .cpu = cpu, .queued = queued };

	if (!queued && wait->woken_at)
		__builtin_memcpy(key.waker, wait->waker, COMM_SIZE);
	return key;
}

/*
 * When the blocked part of a wait that is over ended. A wake-up that was not seen came before the
 * thread had left its CPU.
 */
static __always_inline __u64 queued_from(const struct wait *wait, __u64 since, __u64 now)
{
	const __u64 woken_at = wait->woken_at;

	if (!wait->blocked || woken_at < since)
		return since;
	return woken_at < now ? woken_at : now;
}

/* A key is one thread's, and a thread comes onto one CPU at a time: this needs no lock. */
static void add_wait(const struct wait_key *key, __u64 time, __u64 now)
{
	void *sums = side ? (void *)&sums_1 : &sums_0;
	struct wait_sum *sum = bpf_map_lookup_elem(sums, key);

	if (sum) {
		*sum = (struct wait_sum){ sum->time + time, sum->count + 1, now };
		return;
	}
	const struct wait_sum first = { time, 1, now };

	if (bpf_map_update_elem(sums, key, &first, BPF_NOEXIST) == 0)
		__sync_fetch_and_add(&sums_added, 1);
	else
		__sync_fetch_and_add(&waits_lost, 1);
}

static __always_inline void end_wait(struct wait *wait, struct task_struct *task, __u64 now)
{
	const __u64 since = __sync_lock_test_and_set(&wait->since, 0);
	const int cpu = bpf_get_smp_processor_id();
	struct workspace *work = only_entry(&workspaces);
	struct wait_key key;

	if (!work || !since || wait->switches != switch_count(task))
		return;
	if (!wait->chain && !wait->stack.in_user)
		wait->chain =
			identify_chain(work, task, &wait->stack, wait->blocked, now - since, now);
	const __u64 woken = queued_from(wait, since, now);

	if (woken > since) {
		key = key_for(wait, false, wait->cpu);
		add_wait(&key, woken - since, now);
	}
	if (now > woken && cpu_in_scope(cpu)) {
		key = key_for(wait, true, cpu);
		add_wait(&key, now - woken, now);
	}
}

static __always_inline void begin_wait(struct thread *thread, struct task_struct *task,
				       bool blocked, __u64 now)
{
	struct workspace *work = only_entry(&workspaces);
	struct wait *wait = &thread->state;

	if (!work)
		return;
	struct snapshot *snapshot = &work->capture.snapshot;

	snapshot->pid = thread->pid;
	snapshot->tid = thread->tid;
	capture_start(snapshot, task);
	if (!blocked && was_interrupted(snapshot))
		wait->stack = identify_by_sampling(work, task, &wait->memory, now);
	else
		wait->stack = identify_exactly(work, task, &wait->memory, now);
	wait->chain = 0;
	wait->cpu = bpf_get_smp_processor_id();
	wait->blocked = blocked;
	wait->woken_at = 0;
	wait->switches = switch_count(task);
	wait->since = now;
}

SEC("tp_btf/sched_waking")
int BPF_PROG(note_waking, struct task_struct *task)
{
	struct thread *thread = thread_of(task);

	if (thread && thread->state.since) {
		name_waker(thread->state.waker);
		thread->state.woken_at = bpf_ktime_get_ns();
	}
	return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(note_switch, bool preempted, struct task_struct *prev, struct task_struct *next,
	     __u32 prev_state)
{
	struct thread *coming = next->pid ? thread_of(next) : NULL;
	const __u32 state = preempted ? 0 : prev_state;
	__u64 now = 0;

	if (coming) {
		now = bpf_ktime_get_ns();
		end_wait(&coming->state, next, now);
	}
	struct thread *leaving = prev->pid ? thread_of(prev) : NULL;

	if (!leaving)
		return 0;
	if (state & TASK_DEAD)
		departures++;
	else if (is_wanted(leaving, prev, state, bpf_get_smp_processor_id()))
		begin_wait(leaving, prev, state != 0, now ?: bpf_ktime_get_ns());
	return 0;
}

/* An exec renames its task just before it reports that the old mappings are gone. */
SEC("tp_btf/task_rename")
int BPF_PROG(note_rename, struct task_struct *task)
{
	struct thread *thread = thread_of(task);

	if (thread) {
		thread->state.memory.preempted_id = 0;
		departures++;
	}
	return 0;
}

static __always_inline bool is_on_cpu(const struct task_struct *task)
{
	return bpf_core_field_exists(task->on_cpu) && READ_BITS(task, on_cpu);
}

/* False if the thread ran meanwhile. */
static __always_inline bool survey_stack(struct seq_file *out, struct workspace *work,
					 struct thread *thread, struct task_struct *task,
					 __u64 switches)
{
	struct capture *capture = &work->capture;
	struct snapshot *snapshot = &capture->snapshot;

	snapshot->id = unique_id(task, bpf_ktime_get_ns());
	snapshot->pid = thread->pid;
	snapshot->tid = thread->tid;
	capture_start(snapshot, task);
	capture_whole_stack(capture, task, false);
	pattern_learn(work);
	if (is_on_cpu(task) || switch_count(task) != switches)
		return false;
	const struct survey_entry entry = { .snapshot_size = capture_size(capture) };

	bpf_seq_write(out, &entry, sizeof(entry));
	bpf_seq_write(out, snapshot, capture_size(capture));
	thread->state.stack = (struct identity){ snapshot->id, .whole = true };
	thread->state.chain = 0;
	thread->state.switches = switches;
	return true;
}

/* Looking a chain up also keeps it in the map. */
static __always_inline void survey_chain(struct kernel_chain *room, struct wait *wait,
					 struct task_struct *task, __u64 switches)
{
	if (wait->stack.in_user || bpf_map_lookup_elem(&chains, &wait->chain))
		return;
	const __u64 chain = chain_read(room, task);

	if (!is_on_cpu(task) && switch_count(task) == switches)
		wait->chain = chain;
}

/* Takes over the time that a wait has lasted so far. */
static __always_inline void survey_wait(struct seq_file *out, struct wait *wait,
					const struct task_struct *task, __u64 since)
{
	const __u64 now = bpf_ktime_get_ns();
	const bool still_blocked = wait->blocked && !wait->woken_at && task->__state;
	const __u64 woken = still_blocked ? now : queued_from(wait, since, now);
	const struct survey_entry blocked = { key_for(wait, false, wait->cpu), woken - since, 0 };
	const struct survey_entry queued = { key_for(wait, true, task->wake_cpu), now - woken, 0 };

	if (__sync_val_compare_and_swap(&wait->since, since, now) != since)
		return;
	if (blocked.time)
		bpf_seq_write(out, &blocked, sizeof(blocked));
	if (queued.time && cpu_in_scope(queued.key.cpu))
		bpf_seq_write(out, &queued, sizeof(queued));
}

/* Reports the waits in progress, and picks up those whose start the other programs did not see. */
SEC("iter.s/task")
int survey(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct thread *thread = task ? thread_of(task) : NULL;
	struct workspace *work = only_entry(&survey_workspace);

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
	if (!(seen && wait->stack.id && wait->stack.whole) &&
	    !survey_stack(ctx->meta->seq, work, thread, task, switches))
		return 0;
	if (seen) {
		survey_chain(&work->chain, wait, task, switches);
		survey_wait(ctx->meta->seq, wait, task, since);
	} else {
		wait->cpu = task->wake_cpu;
		wait->blocked = state != 0;
		wait->woken_at = 0;
		__sync_val_compare_and_swap(&wait->since, since, bpf_ktime_get_ns());
	}
	return 0;
}
