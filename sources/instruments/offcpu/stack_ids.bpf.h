/* Gives a waiting thread's user stack and kernel callchain their ids, and sends the new ones. */
#pragma once

#include "sources/instruments/offcpu/user_stack.bpf.h"

enum {
	X86_CALL = 0xe8,
	ARM64_BL = 0x25,
};

/*
 * Kernel callchains, which all threads share. A callchain is read while its thread is off the CPU,
 * and then the kernel leaves out the scheduler's own functions, as it does for /proc/PID/wchan.
 */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__type(key, __u64);
	__type(value, struct kernel_callchain);
} callchains SEC(".maps");

/* The target of the direct call that a return address follows; or 0. */
static __always_inline __u64 callee_before(__u64 return_address)
{
	__u64 code = 0;

	bpf_probe_read_kernel(&code, sizeof(code), (void *)(return_address - sizeof(code)));
#if SNAPSHOT_X86
	return (__u8)(code >> 24) == X86_CALL ? return_address + ((__s64)code >> 32) : 0;
#else
	return code >> 58 == ARM64_BL ? return_address - 4 + ((__s64)(code << 6) >> 38) * 4 : 0;
#endif
}

/* Not static, so that the verifier checks it once and not at every call. */
__noinline int callchain_hash(const struct kernel_callchain *callchain, __u64 *id)
{
	if (!callchain || !id)
		return 0;
	*id = mix(callchain->depth, callchain->in_iowait);
	for (__u32 i = 0; i < WAIT_CALLCHAIN_LIMIT && i < callchain->depth; i++)
		*id = mix(*id, callchain->addresses[i]);
	return 0;
}

/* Returns the callchain's id in the map. */
static __always_inline __u64 callchain_read(struct kernel_callchain *callchain,
					    struct task_struct *task)
{
	const long bytes =
		bpf_get_task_stack(task, callchain->addresses, sizeof(callchain->addresses), 0);
	__u64 id = 0;

	callchain->depth = bytes > 0 ? (__u64)bytes / sizeof(__u64) : 0;
	callchain->in_iowait = READ_BITS(task, in_iowait);
	callchain_hash(callchain, &id);
	if (!bpf_map_lookup_elem(&callchains, &id)) {
		callchain->callee = callee_before(callchain->addresses[0]);
		bpf_map_update_elem(&callchains, &id, callchain, BPF_NOEXIST);
	}
	return id;
}

enum {
	PATTERN_SLOTS = 256,
	PATTERN_TRIES = 8,
	PATTERN_MATCHES = -1,
};

/*
 * Recognises a user stack that was seen before, without unwinding it.
 *
 * The instruction and stack pointers are not enough: two callers at equal depth share them. A
 * hash of the stack's bytes is too much: it changes with every local variable. But unwinding
 * depends only on return addresses, and those point into executable memory. So a stack's pattern
 * lists the slots that held such a pointer, and a stack that still has the same values in all of
 * them has the same callers. Function pointers and stale return addresses get in too: they can make
 * one stack look like two, which costs a copy, but never two like one.
 *
 * The stacks that share a frame hash (thread, instruction and stack pointer) form a decision
 * tree: the first slot where a pattern fails, and what is there, lead to the next to try.
 */
struct pattern {
	__u64 id;		  /* of the snapshot: the frame hash mixed with the slots' values */
	__u64 usual_callchain[2]; /* of its short waits: when preempted, and when blocked */
	__u32 generation;
	__u16 count, extent;
	struct {
		__u16 offset, low_bits;
	} slots[PATTERN_SLOTS];
};

struct workspace {
	struct stack_buffer copy;
	struct pattern pattern;
	__u64 frame_hash, key;
	struct kernel_callchain callchain;
	__u64 next_preemption_sample, next_callchain_read;
	bool maps_unreadable; /* the mappings cannot be read, so any word may be a return address */
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__type(key, __u64);
	__type(value, struct pattern);
} patterns SEC(".maps");

__u32 generation;

static __always_inline bool is_recent(__u32 sent)
{
	return generation - sent < SNAPSHOT_GENERATIONS;
}

/* NULL for an expired pattern too: user space has forgotten its snapshot. */
static __always_inline struct pattern *pattern_at(const __u64 *key)
{
	struct pattern *pattern = bpf_map_lookup_elem(&patterns, key);

	return pattern && is_recent(pattern->generation) ? pattern : NULL;
}

static __always_inline __u64 stack_word(const struct stack_buffer *copy, __u32 offset)
{
	const __u64 word = *(const __u64 *)&copy->stack[bounded_offset(offset)];

	return word & ~0ULL >> 32 * (copy->snapshot.is_32_bit & 1);
}

/* The offset of the first slot that differs, or PATTERN_MATCHES. */
__noinline int pattern_compare(const struct pattern *pattern, const struct workspace *work)
{
	if (!pattern || !work)
		return 0;
	__u64 id = work->frame_hash;

	for (int i = 0; i < PATTERN_SLOTS && i < pattern->count; i++) {
		const __u32 offset = pattern->slots[i].offset;
		const __u64 word = stack_word(&work->copy, offset);

		if ((__u16)word != pattern->slots[i].low_bits)
			return offset;
		id = mix(id, word + offset);
	}
	return id == pattern->id ? PATTERN_MATCHES : 0;
}

/* Copies as much of the stack as it takes to compare it. */
__noinline int pattern_fetch(const struct pattern *pattern, struct workspace *work)
{
	if (pattern && work && pattern->extent > work->copy.snapshot.stack_size)
		copy_stack(&work->copy, pattern->extent, NULL);
	return 0;
}

/* The current stack's pattern, or NULL. Either way, work->key is where it belongs. */
static __always_inline struct pattern *pattern_find(struct workspace *work,
						    struct task_struct *task)
{
	work->key = work->frame_hash;
	for (int try = 1;; try++) {
		struct pattern *pattern = pattern_at(&work->key);

		if (!pattern)
			return NULL;
		pattern_fetch(pattern, work);
		const int offset = pattern_compare(pattern, work);

		if (offset == PATTERN_MATCHES)
			return pattern;
		if (try == PATTERN_TRIES)
			return NULL;
		const __u64 word = stack_word(&work->copy, offset);

		if (try == 1)
			mappings_init(&work->copy.mappings, task);
		work->key = mix(mix(work->key, offset + 1),
				is_code(&work->copy.mappings, word) ? word : 0);
	}
}

static long learn_word(__u32 index, struct workspace **context)
{
	struct workspace *work = *context;
	const struct snapshot *snapshot = &work->copy.snapshot;
	struct pattern *pattern = &work->pattern;
	const __u32 size = snapshot->is_32_bit ? sizeof(__u32) : sizeof(__u64);
	const __u32 offset = index * size;
	const __u64 word = stack_word(&work->copy, offset);

	if (offset + size > snapshot->stack_size)
		return 1;
	if (work->maps_unreadable ? word < LOWEST_MAPPING : !is_code(&work->copy.mappings, word))
		return 0;
	__u64 slot = pattern->count;

	barrier_var(slot);
	if (slot >= PATTERN_SLOTS)
		return 1;
	pattern->slots[slot].offset = offset;
	pattern->slots[slot].low_bits = word;
	pattern->count++;
	pattern->extent = offset + size;
	pattern->id = mix(pattern->id, word + offset);
	return 0;
}

/*
 * Makes work->pattern that of the stack as copy_whole_stack left it, or of none. The copy is
 * trimmed to the last slot: what was not compared must not be unwound, and is rarely of any use.
 */
__noinline int pattern_learn(struct workspace *work)
{
	if (!work)
		return 0;
	work->pattern.generation = generation;
	work->pattern.id = work->frame_hash;
	work->pattern.usual_callchain[0] = work->pattern.usual_callchain[1] = 0;
	work->pattern.count = work->pattern.extent = 0;
	if (!work->copy.snapshot.stack_size)
		return 0;
	work->maps_unreadable =
		!is_code(&work->copy.mappings, work->copy.snapshot.registers[WORD_IP]);
	bpf_loop(SNAPSHOT_STACK_LIMIT / sizeof(__u32), learn_word, &work, 0);
	work->copy.snapshot.stack_size = work->pattern.extent;
	return 0;
}

enum {
	/* Each thread may have this many new stacks at once, and then one a millisecond. */
	COPY_BURST = 1000,
	COPY_SPACING = 1000000,
	/* In nanoseconds, as COPY_SPACING is. */
	SHORT_WAIT = 1000000,
	CALLCHAIN_SPACING = 50000,
};

/* For each thread: the rate limit on its copies, and its last stack when preempted. */
struct copy_state {
	__u64 throttle_time;
	__u64 preempted_id;
	__u32 preempted_generation;
};

struct stack_ref {
	__u64 id;      /* 0 if it could not be sent */
	__u64 pattern; /* its key, if it has one */
	bool whole;    /* else it lacks the copy of the user stack */
	bool in_user;  /* it was preempted there, so its kernel callchain is not read */
};

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} snapshots SEC(".maps");

const volatile __u64 seed, preemption_spacing;
bool copies_paused; /* by user space, until the generation ends */

/* The ring's last quarter is kept for snapshots without a copy, which are far smaller. */
static __always_inline bool may_copy(struct copy_state *state, __u64 now)
{
	if (state->throttle_time < now)
		state->throttle_time = now;
	if (copies_paused || state->throttle_time - now > (__u64)COPY_BURST * COPY_SPACING ||
	    bpf_ringbuf_query(&snapshots, BPF_RB_AVAIL_DATA) >
		    bpf_ringbuf_query(&snapshots, BPF_RB_RING_SIZE) / 4 * 3)
		return false;
	state->throttle_time += COPY_SPACING;
	return true;
}

__noinline int copy_own_stack(struct stack_buffer *copy)
{
	if (copy)
		copy_whole_stack(copy, bpf_get_current_task_btf(), true);
	return 0;
}

static __always_inline __u64 send(struct stack_buffer *copy, __u64 id)
{
	copy->snapshot.id = id;
	return bpf_ringbuf_output(&snapshots, &copy->snapshot, snapshot_size_of(copy),
				  BPF_RB_NO_WAKEUP)
		       ? 0
		       : id;
}

static __always_inline __u64 learn_and_send(struct workspace *work)
{
	pattern_learn(work);
	if (!send(&work->copy, work->pattern.id))
		return 0;
	bpf_map_update_elem(&patterns, &work->key, &work->pattern, BPF_ANY);
	return work->pattern.id;
}

/* A tid is reused, and an exec gives old addresses a new meaning. */
static __always_inline __u64 thread_hash(const struct task_struct *task)
{
	return mix(mix(mix(seed, task->pid), task->start_time), task->self_exec_id);
}

/* Hashes the thread and its instruction pointer, stack pointer and link register. */
static __always_inline __u64 hash_frame(const struct snapshot *snapshot,
					const struct task_struct *task)
{
	const __u64 *registers = snapshot->registers, thread = thread_hash(task);

	if (!snapshot->has_registers)
		return thread;
	return mix(mix(mix(thread, registers[WORD_IP]), registers[WORD_SP]),
		   link_register(snapshot));
}

/* For the task iterator and for preemptions, whose stacks are never compared. */
static __always_inline __u64 unique_id(const struct task_struct *task, __u64 now)
{
	return mix(thread_hash(task), now);
}

static __always_inline struct stack_ref identify_exactly(struct workspace *work,
							 struct task_struct *task,
							 struct copy_state *state, __u64 now)
{
	work->frame_hash = hash_frame(&work->copy.snapshot, task);
	const struct pattern *pattern = pattern_find(work, task);

	if (pattern)
		return (struct stack_ref){ pattern->id, work->key, .whole = true };
	const bool whole = may_copy(state, now);

	if (whole) {
		copy_own_stack(&work->copy);
	} else {
		work->copy.snapshot.stack_size = 0;
		work->key = work->frame_hash = ~work->frame_hash;
		pattern = pattern_at(&work->key);
		if (pattern)
			return (struct stack_ref){ pattern->id, work->key, .whole = false };
	}
	return (struct stack_ref){ learn_and_send(work), work->key, .whole = whole };
}

/*
 * Running code is preempted at random places, so its stacks hardly ever repeat. They are sampled,
 * as CPU time is: until the next sample, a thread's waits get the stack of its last one.
 */
static __always_inline struct stack_ref identify_by_sampling(struct workspace *work,
							     struct task_struct *task,
							     struct copy_state *state, __u64 now)
{
	if (state->preempted_id && is_recent(state->preempted_generation) &&
	    now < work->next_preemption_sample)
		return (struct stack_ref){ state->preempted_id, .whole = true, .in_user = true };
	work->next_preemption_sample = now + preemption_spacing;
	if (may_copy(state, now))
		copy_own_stack(&work->copy);
	pattern_learn(work);
	state->preempted_generation = generation;
	state->preempted_id = send(&work->copy, unique_id(task, now));
	return (struct stack_ref){ state->preempted_id, .whole = true, .in_user = true };
}

/*
 * Reading a kernel callchain costs more than all the rest, so it is done as a wait ends, when its
 * length is known. A CPU that switches too often to read them all gives a short wait the usual
 * callchain of its user stack. That is drawn from those waits in proportion to their length, so
 * sums stay true.
 */
static __always_inline __u64 identify_callchain(struct workspace *work, struct task_struct *task,
						const struct stack_ref *stack, bool blocked,
						__u64 length, __u64 now)
{
	struct pattern *pattern =
		length < SHORT_WAIT ? bpf_map_lookup_elem(&patterns, &stack->pattern) : NULL;
	__u64 *usual = NULL;

	if (pattern && pattern->id == stack->id) {
		usual = blocked ? &pattern->usual_callchain[1] : &pattern->usual_callchain[0];
		if (*usual && bpf_get_prandom_u32() % SHORT_WAIT >= length) {
			if (now < work->next_callchain_read)
				return *usual;
			usual = NULL;
		}
	}
	const __u64 callchain = callchain_read(&work->callchain, task);

	work->next_callchain_read = now + CALLCHAIN_SPACING;
	if (usual)
		*usual = callchain;
	return callchain;
}
