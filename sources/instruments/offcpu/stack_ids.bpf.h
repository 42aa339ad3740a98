/* Gives a waiting thread's user stack and kernel callchain their ids, and sends the new ones. */
#pragma once

#include "sources/bpf/runtime_frames.bpf.h"
#include "sources/instruments/offcpu/offcpu_types.h"

enum {
	X86_CALL = 0xe8,
	X86_VFORK = 58,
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
	PATTERN_SPAN = 16 * 1024,
	PATTERN_CHAIN_LIMIT = 128,
	PATTERN_TRIES = 8,
	PATTERN_MATCHES = -1,
};

/* The user stack of a thread that ended a wait. Zeroed if it is unknown. */
struct waker_stack {
	__u64 snapshot, shape;
};

/*
 * Recognises a user stack that was seen before, without unwinding it.
 *
 * The instruction and stack pointers are not enough: two callers at equal depth share them. A
 * hash of the stack's bytes is too much: it changes with every local variable. But unwinding
 * depends only on return addresses, and those point into executable memory. So a stack's pattern
 * lists the slots that held such a pointer, and a stack that still has the same values in all of
 * them has the same callers. Function pointers and stale return addresses get in too: they can make
 * one stack look like two, which costs a copy, but never two like one. All of a JVM's interpreted
 * methods share their return addresses, so there the pointers to bytecodes are listed too.
 *
 * The stacks that share a frame hash (thread, instruction and stack pointer) form a decision
 * tree: the first slot where a pattern fails, and what is there, lead to the next to try. A deep
 * stack is a chain of patterns, and the id of each is the key of the next.
 */
struct pattern {
	__u64 id; /* the frame hash or the previous id, mixed with the slots' values */
	__u64 usual_callchain[2]; /* of its short waits: when preempted, and when blocked */
	__u64 shape;		  /* the slots' values alone, which other threads can have too */
	struct waker_stack usual_waker; /* of its short waits */
	__u64 usual_waker_tid;
	__u64 next; /* the address where the next one starts; 0 if it is the last */
	__u32 generation;
	__u16 count, extent;
	struct {
		__u16 offset, low_bits;
	} slots[PATTERN_SLOTS];
};

struct workspace {
	struct stack_copier copier;
	struct pattern pattern;
	struct kernel_callchain callchain;
	struct iter_entry entry; /* too large for the BPF stack */
	__u64 next_preemption_sample, next_callchain_read, last_waker_read;
	__u64 shape;	      /* of the stack at hand, as far as it has been matched or learned */
	bool maps_unreadable; /* the mappings cannot be read, so any word may be a return address */
	bool is_jvm;
	bool has_runtime; /* the thread at hand runs one */

	/* The link of the chain that is being matched or learned. */
	__u64 start, previous_id, key;
	__u32 tries, fetched;
	bool is_found;
	__u8 window[PATTERN_SPAN + PAGE]
		__attribute__((aligned(8))); /* a page is for the verifier */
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
static __always_inline struct pattern *pattern_at(__u64 key)
{
	struct pattern *pattern = bpf_map_lookup_elem(&patterns, &key);

	return pattern && is_recent(pattern->generation) ? pattern : NULL;
}

/* An offset that the verifier can see to be inside the window. */
static __always_inline __u64 bounded_offset(__u64 offset)
{
	barrier_var(offset);
	return offset & (PATTERN_SPAN - 1);
}

static __always_inline __u64 stack_word(const struct workspace *work, __u32 offset)
{
	const __u64 word = *(const __u64 *)&work->window[bounded_offset(offset)];

	return word & ~0ULL >> 32 * (work->copier.snapshot.is_32_bit & 1);
}

/* Fills the window that far. A page that is not in memory reads as zeros. */
__noinline int window_fetch(struct workspace *work, __u32 extent)
{
	for (int page = 0; work && page <= PATTERN_SPAN / PAGE && work->fetched < extent; page++) {
		const __u64 from = work->start + work->fetched;
		__u64 size = min_u64(PAGE - from % PAGE, extent - work->fetched);

		barrier_var(size);
		if (size > PAGE)
			break;
		bpf_probe_read_user(&work->window[bounded_offset(work->fetched)], size,
				    (void *)from);
		work->fetched += size;
	}
	return 0;
}

static __always_inline void begin_link(struct workspace *work, __u64 start, __u64 previous_id)
{
	work->start = start;
	work->key = work->previous_id = previous_id;
	work->tries = work->fetched = 0;
}

/* Whether a word of the window says who a caller is. */
static __always_inline bool names_caller(struct workspace *work, __u32 offset, __u64 word)
{
	return is_code(&work->copier.mappings, word) ||
	       (work->is_jvm && hotspot_is_bcp(&work->copier, work->start + offset, word));
}

/* The offset of the first slot that differs, or PATTERN_MATCHES. */
__noinline int pattern_compare(const struct pattern *pattern, const struct workspace *work)
{
	if (!pattern || !work)
		return 0;
	__u64 id = work->previous_id;

	for (int i = 0; i < PATTERN_SLOTS && i < pattern->count; i++) {
		const __u32 offset = pattern->slots[i].offset;
		const __u64 word = stack_word(work, offset);

		if ((__u16)word != pattern->slots[i].low_bits)
			return offset;
		id = mix(id, word + offset);
	}
	return mix(id, pattern->next) == pattern->id ? PATTERN_MATCHES : 0;
}

/* Follows the tree by one pattern. It stops at the stack's last, or where a new one belongs. */
__noinline int match_next(struct workspace *work)
{
	const struct pattern *pattern = work ? pattern_at(work->key) : NULL;

	if (!pattern)
		return 1;
	window_fetch(work, pattern->extent);
	const int offset = pattern_compare(pattern, work);

	if (offset == PATTERN_MATCHES) {
		work->shape = mix(work->shape, pattern->shape);
		work->is_found = !pattern->next;
		if (pattern->next)
			begin_link(work, pattern->next, pattern->id);
		return !pattern->next;
	}
	if (++work->tries == PATTERN_TRIES)
		return 1;
	const __u64 word = stack_word(work, offset);

	mappings_init(&work->copier.mappings, bpf_get_current_task_btf());
	work->key = mix(mix(work->key, offset + 1), names_caller(work, offset, word) ? word : 0);
	return 0;
}

static long match_step(UNUSED __u32 index, struct workspace **work)
{
	__u64 stops = match_next(*work);

	/* The verifier must see that it is 0 or 1, which clang knows already. */
	barrier_var(stops);
	return stops & 1;
}

/* The current stack's last pattern; or NULL, and then the workspace is where it diverged. */
static __always_inline struct pattern *pattern_find(struct workspace *work, __u64 frame_hash)
{
	struct workspace *context = work;

	begin_link(work, work->copier.snapshot.registers[WORD_SP], frame_hash);
	work->is_found = false;
	bpf_loop(PATTERN_CHAIN_LIMIT * PATTERN_TRIES, match_step, &context, 0);
	return work->is_found ? pattern_at(work->key) : NULL;
}

static long learn_word(UNUSED __u32 index, struct workspace **context)
{
	struct workspace *work = *context;
	struct pattern *pattern = &work->pattern;
	const __u32 size = work->copier.snapshot.is_32_bit ? sizeof(__u32) : sizeof(__u64);
	const __u32 offset = pattern->next - work->start;
	const __u64 word = stack_word(work, offset);
	__u64 slot = pattern->count;

	barrier_var(slot);
	if (offset >= work->fetched || slot >= PATTERN_SLOTS)
		return 1;
	pattern->next += size;
	if (work->maps_unreadable ? word < LOWEST_MAPPING : !names_caller(work, offset, word))
		return 0;
	pattern->slots[slot].offset = offset;
	pattern->slots[slot].low_bits = word;
	pattern->count++;
	pattern->extent = offset + size;
	pattern->id = mix(pattern->id, word + offset);
	pattern->shape = mix(pattern->shape, word + offset);
	return 0;
}

/* Where the stack with this address ends, and where the next starts. Both are 0 for none. */
static __always_inline void stack_around(const struct snapshot *snapshot, __u64 address, __u64 *end,
					 __u64 *next)
{
	*end = *next = 0;
	for (__u32 i = 0; i < SNAPSHOT_STACK_LIMIT && i < snapshot->stack_count && !*next; i++) {
		const struct stack_extent *stack = &snapshot->stacks[i];

		if (*end)
			*next = stack->start;
		else if (address - stack->start < stack->size)
			*end = stack->start + stack->size;
	}
}

/* Makes work->pattern that of the current link. */
__noinline int pattern_learn(struct workspace *work)
{
	if (!work)
		return 0;
	struct pattern *pattern = &work->pattern;
	struct workspace *context = work;
	__u64 end, next_stack;

	stack_around(&work->copier.snapshot, work->start, &end, &next_stack);
	pattern->generation = generation;
	pattern->id = work->previous_id;
	pattern->usual_callchain[0] = pattern->usual_callchain[1] = 0;
	pattern->shape = pattern->usual_waker_tid = 0;
	pattern->count = pattern->extent = work->fetched = 0;
	pattern->next = work->start;
	window_fetch(work, end ? min_u64(end - work->start, PATTERN_SPAN) : 0);
	bpf_loop(PATTERN_SPAN / sizeof(__u32), learn_word, &context, 0);
	if (pattern->next >= end)
		pattern->next = next_stack;
	pattern->id = mix(pattern->id, pattern->next);
	work->shape = mix(work->shape, pattern->shape);
	return 0;
}

/* Stores each pattern but the last, which must wait until its snapshot has been sent. */
static long learn_step(UNUSED __u32 index, struct workspace **context)
{
	struct workspace *work = *context;

	pattern_learn(work);
	if (!work->pattern.next)
		return 1;
	bpf_map_update_elem(&patterns, &work->key, &work->pattern, BPF_ANY);
	begin_link(work, work->pattern.next, work->pattern.id);
	return 0;
}

enum {
	/* Each thread may have this many new stacks at once, and then one a millisecond. */
	COPY_BURST = 1000,
	COPY_SPACING = 1000000,
	COPY_UNIT = 32 * 1024, /* a larger stack counts as several */
	/* In nanoseconds, as COPY_SPACING is. */
	SHORT_WAIT = 1000000,
	CALLCHAIN_SPACING = 50000,
	SAME_WAKER_SPACING = 200000,
	NEW_WAKER_SPACING = 20000,
};

/* For each thread: the rate limit on its copies, and its last stack when preempted. */
struct copy_state {
	__u64 throttle_time;
	__u64 preempted_id;
	__u32 preempted_generation;
	bool has_other_stacks; /* it has waited with more than one */
};

/* It has no padding, which the verifier would not let be copied. */
struct stack_ref {
	__u64 id;      /* 0 if it could not be sent */
	__u64 pattern; /* its key, if it has one */
	__u32 whole;   /* else it lacks the copy of the user stack */
	__u32 in_user; /* it was preempted there, so its kernel callchain is not read */
};

const volatile __u64 seed, preemption_spacing;
bool copies_paused; /* by user space, until the generation ends */

static __always_inline bool may_copy(const struct workspace *work, struct copy_state *state,
				     __u64 now)
{
	const struct snapshot *snapshot = &work->copier.snapshot;

	if (state->throttle_time < now)
		state->throttle_time = now;
	if (copies_paused || state->throttle_time - now > (__u64)COPY_BURST * COPY_SPACING ||
	    !ring_has_room(snapshot))
		return false;
	state->throttle_time += COPY_SPACING * (1 + snapshot_bytes(snapshot) / COPY_UNIT);
	return true;
}

/* These three are not static, so that the verifier checks each once. */
__noinline __u64 read_own_heap_frames(struct workspace *work)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct runtime_config *config = runtime_config_of(task);

	if (!work)
		return 0;
	work->has_runtime = config;
	work->is_jvm = config && config->kind == RUNTIME_HOTSPOT;
	return read_heap_frames(&(struct thread_reader){ .copier = &work->copier }, task, config,
				false);
}

__noinline int find_own_stacks(struct stack_copier *copier)
{
	if (copier)
		find_stacks(&(struct thread_reader){ .copier = copier },
			    bpf_get_current_task_btf());
	return 0;
}

/* Returns the id, or 0 if it could not be sent. */
__noinline __u64 send_own_stacks(struct stack_copier *copier, __u64 id)
{
	if (!copier)
		return 0;
	copier->snapshot.wait.id = id;
	return snapshot_send(&(struct thread_reader){ .copier = copier }, false) ? id : 0;
}

/* Learns the rest of the chain. A stack with too long a chain is sent without its copy. */
static __always_inline __u64 learn_and_send(struct workspace *work)
{
	struct stack_copier *copier = &work->copier;
	struct workspace *context = work;

	work->maps_unreadable = !is_code(&copier->mappings, copier->snapshot.registers[WORD_IP]);
	bpf_loop(PATTERN_CHAIN_LIMIT, learn_step, &context, 0);
	if (work->pattern.next)
		copier->snapshot.stack_count = work->pattern.next = 0;
	if (!send_own_stacks(copier, work->pattern.id))
		return 0;
	bpf_map_update_elem(&patterns, &work->key, &work->pattern, BPF_ANY);
	return work->pattern.id;
}

/* It entered the kernel by an interrupt or a fault, so it can be at any instruction. */
static __always_inline bool was_interrupted(const struct snapshot *snapshot)
{
	return snapshot->has_registers && (int)snapshot->registers[WORD_SYSCALL] < 0;
}

/* A return address that may be in a register and not on the stack. */
static __always_inline __u64 link_register(const struct snapshot *snapshot)
{
#if SNAPSHOT_X86
	return snapshot->registers[WORD_SYSCALL] == X86_VFORK ? snapshot->registers[WORD_DI] : 0;
#else
	return snapshot->registers[WORD_LINK];
#endif
}

/* A tid is reused, and an exec gives old addresses a new meaning. */
static __always_inline __u64 thread_hash(const struct task_struct *task)
{
	return mix(mix(mix(seed, task->pid), task->start_time), task->self_exec_id);
}

/* Hashes the thread, its three pointers into the stack and the code, and its frames elsewhere. */
static __always_inline __u64 hash_frame(const struct snapshot *snapshot,
					const struct task_struct *task, __u64 heap_hash)
{
	const __u64 *registers = snapshot->registers;
	__u64 hash = mix(thread_hash(task), heap_hash);

	if (!snapshot->has_registers)
		return hash;
	for (__u32 i = 1; i < SNAPSHOT_STACK_LIMIT && i < snapshot->stack_count; i++)
		hash = mix(hash, snapshot->stacks[i].start);
	return mix(mix(mix(hash, registers[WORD_IP]), registers[WORD_SP]), link_register(snapshot));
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
	struct snapshot *snapshot = &work->copier.snapshot;

	/* Most threads have only one stack, and a known one needs no search for its top. */
	if (state->has_other_stacks)
		find_own_stacks(&work->copier);
	const __u64 heap_hash = read_own_heap_frames(work);
	const __u64 frame_hash = hash_frame(snapshot, task, heap_hash);

	work->shape = mix(mix(heap_hash, snapshot->registers[WORD_IP]), link_register(snapshot));
	const struct pattern *pattern = pattern_find(work, frame_hash);

	if (pattern)
		return (struct stack_ref){ pattern->id, work->key, .whole = true };
	if (!state->has_other_stacks) {
		find_own_stacks(&work->copier);
		state->has_other_stacks = snapshot->stack_count > 1;
		if (state->has_other_stacks)
			begin_link(work, snapshot->registers[WORD_SP],
				   hash_frame(snapshot, task, heap_hash));
	}
	const bool whole = may_copy(work, state, now);

	if (!whole) {
		snapshot->stack_count = snapshot->heap_frames_size = 0;
		pattern = pattern_find(work, ~hash_frame(snapshot, task, 0));
		if (pattern)
			return (struct stack_ref){ pattern->id, work->key, .whole = false };
	}
	const __u64 id = learn_and_send(work);

	return (struct stack_ref){ id, work->key, .whole = whole };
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
	read_own_heap_frames(work);
	find_own_stacks(&work->copier);
	if (!may_copy(work, state, now))
		work->copier.snapshot.stack_count = work->copier.snapshot.heap_frames_size = 0;
	state->preempted_generation = generation;
	state->preempted_id = send_own_stacks(&work->copier, unique_id(task, now));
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

/*
 * The current thread ends a wait, of that stack and length. After a long wait its stack is always
 * read. After a short one, a CPU that has just read another takes the last that this thread had
 * when it ended such a wait.
 */
static __always_inline struct waker_stack identify_waker(struct workspace *work,
							 struct copy_state *state,
							 const struct stack_ref *stack,
							 __u64 length, __u64 now)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct snapshot *snapshot = &work->copier.snapshot;
	struct pattern *pattern =
		length < SHORT_WAIT ? bpf_map_lookup_elem(&patterns, &stack->pattern) : NULL;
	const __u64 pause = now - work->last_waker_read;

	if (pattern && pattern->id == stack->id && pattern->usual_waker_tid == (__u64)task->pid &&
	    pause < SAME_WAKER_SPACING)
		return pattern->usual_waker;
	if (length < SHORT_WAIT && pause < NEW_WAKER_SPACING)
		return (struct waker_stack){ 0 };
	copy_registers(snapshot, task);
	/* Outside a system call, it may only have been interrupted by the real waker. */
	if (!snapshot->has_registers || was_interrupted(snapshot))
		return (struct waker_stack){ 0 };
	work->last_waker_read = now;
	const struct stack_ref own = identify_exactly(work, task, state, now);

	if (!own.id || !own.whole)
		return (struct waker_stack){ 0 };
	/* A fork keeps its parent's code, and an exec does not. */
	const struct waker_stack waker = { own.id,
					   mix(work->shape, BPF_CORE_READ(task, mm, start_stack)) };

	if (pattern && pattern->id == stack->id) {
		pattern->usual_waker = waker;
		pattern->usual_waker_tid = task->pid;
	}
	return waker;
}
