/* Gives a waiting thread's user stack and kernel chain their ids, and passes on the new ones. */
#pragma once

#include "sources/bpf/chains.bpf.h"
#include "sources/bpf/patterns.bpf.h"

enum {
	/* Each thread may have this many new stacks at once, and then one a millisecond. */
	COPY_BURST = 1000,
	COPY_SPACING = 1000000,
	/* In nanoseconds too. */
	SHORT_WAIT = 1000000,
	CHAIN_SPACING = 50000,
};

/* What is kept for each thread. */
struct stack_memory {
	__u64 copies_paid_until;
	__u64 preempted_id;
	__u32 preempted_era;
};

struct identity {
	__u64 id;      /* 0 if it could not be sent */
	__u64 pattern; /* its key, if it has one */
	bool whole;    /* else it lacks the copy of the user stack */
	bool in_user;  /* it was preempted there, and has no kernel chain to speak of */
};

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} snapshots SEC(".maps");

const volatile __u64 seed, preemption_spacing;
bool copies_paused; /* by user space, until the era ends */

/* The ring's last quarter is kept for snapshots without a copy, which are far smaller. */
static __always_inline bool may_copy(struct stack_memory *memory, __u64 now)
{
	if (memory->copies_paid_until < now)
		memory->copies_paid_until = now;
	if (copies_paused || memory->copies_paid_until - now > (__u64)COPY_BURST * COPY_SPACING ||
	    bpf_ringbuf_query(&snapshots, BPF_RB_AVAIL_DATA) >
		    bpf_ringbuf_query(&snapshots, BPF_RB_RING_SIZE) / 4 * 3)
		return false;
	memory->copies_paid_until += COPY_SPACING;
	return true;
}

__noinline int copy_own_stack(struct capture *capture)
{
	if (capture)
		capture_whole_stack(capture, bpf_get_current_task_btf(), true);
	return 0;
}

static __always_inline __u64 send(struct capture *capture, __u64 id)
{
	capture->snapshot.id = id;
	return bpf_ringbuf_output(&snapshots, &capture->snapshot, capture_size(capture),
				  BPF_RB_NO_WAKEUP)
		       ? 0
		       : id;
}

static __always_inline __u64 learn_and_send(struct workspace *work)
{
	pattern_learn(work);
	if (!send(&work->capture, work->pattern.id))
		return 0;
	bpf_map_update_elem(&patterns, &work->key, &work->pattern, BPF_ANY);
	return work->pattern.id;
}

/* A tid is reused, and an exec gives old addresses a new meaning. */
static __always_inline __u64 thread_hash(const struct task_struct *task)
{
	return mix(mix(mix(seed, task->pid), task->start_time), task->self_exec_id);
}

/* All that tells stacks apart, but for their contents. */
static __always_inline __u64 site_of(const struct snapshot *snapshot,
				     const struct task_struct *task)
{
	const __u64 *registers = snapshot->registers, thread = thread_hash(task);

	if (!snapshot->has_registers)
		return thread;
	return mix(mix(mix(thread, registers[WORD_IP]), registers[WORD_SP]),
		   link_register(snapshot));
}

/* For the survey and for preemptions, whose stacks are never compared. */
static __always_inline __u64 unique_id(const struct task_struct *task, __u64 now)
{
	return mix(thread_hash(task), now);
}

static __always_inline struct identity identify_exactly(struct workspace *work,
							struct task_struct *task,
							struct stack_memory *memory, __u64 now)
{
	work->site = site_of(&work->capture.snapshot, task);
	const struct pattern *pattern = pattern_find(work, task);

	if (pattern)
		return (struct identity){ pattern->id, work->key, .whole = true };
	const bool whole = may_copy(memory, now);

	if (whole) {
		copy_own_stack(&work->capture);
	} else {
		work->capture.snapshot.stack_size = 0;
		work->key = work->site = ~work->site;
		pattern = pattern_at(&work->key);
		if (pattern)
			return (struct identity){ pattern->id, work->key, .whole = false };
	}
	return (struct identity){ learn_and_send(work), work->key, .whole = whole };
}

/*
 * Where running code gets preempted is chance, and hardly ever the same twice. So these stacks are
 * sampled, as CPU time is: between samples, a thread's last one stands.
 */
static __always_inline struct identity identify_by_sampling(struct workspace *work,
							    struct task_struct *task,
							    struct stack_memory *memory, __u64 now)
{
	if (memory->preempted_id && is_recent(memory->preempted_era) &&
	    now < work->next_preemption_sample)
		return (struct identity){ memory->preempted_id, .whole = true, .in_user = true };
	work->next_preemption_sample = now + preemption_spacing;
	if (may_copy(memory, now))
		copy_own_stack(&work->capture);
	pattern_learn(work);
	memory->preempted_era = era;
	memory->preempted_id = send(&work->capture, unique_id(task, now));
	return (struct identity){ memory->preempted_id, .whole = true, .in_user = true };
}

/*
 * Reading a kernel chain costs more than all the rest, so it is done as a wait ends, when its
 * length is known. A CPU that switches too often to read them all gives a short wait the usual
 * chain of its user stack. That is drawn from those waits in proportion to their length, so sums
 * stay true.
 */
static __always_inline __u64 identify_chain(struct workspace *work, struct task_struct *task,
					    const struct identity *stack, bool blocked,
					    __u64 length, __u64 now)
{
	struct pattern *pattern =
		length < SHORT_WAIT ? bpf_map_lookup_elem(&patterns, &stack->pattern) : NULL;
	__u64 *usual = NULL;

	if (pattern && pattern->id == stack->id) {
		usual = blocked ? &pattern->usual_chain[1] : &pattern->usual_chain[0];
		if (*usual && bpf_get_prandom_u32() % SHORT_WAIT >= length) {
			if (now < work->next_chain_read)
				return *usual;
			usual = NULL;
		}
	}
	const __u64 chain = chain_read(&work->chain, task);

	work->next_chain_read = now + CHAIN_SPACING;
	if (usual)
		*usual = chain;
	return chain;
}
