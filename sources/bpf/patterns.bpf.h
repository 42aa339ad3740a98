/*
 * Recognises a user stack that was seen before, without unwinding it.
 *
 * The instruction and stack pointers are not enough: two callers at equal depth share them. A hash
 * of the stack's bytes is too much: it changes with every local variable. But unwinding depends
 * only on return addresses, and those point into executable memory. So a stack's pattern lists the
 * places that held such a pointer, and a stack that still has the same values in all of them has
 * the same callers. Function pointers and stale return addresses get in too: they can make one
 * stack look like two, which costs a copy, but never two like one.
 *
 * The stacks that share a site (thread, instruction and stack pointer) form a decision tree: the
 * first place where a pattern fails, and what is there, lead to the next to try.
 */
#pragma once

#include "sources/bpf/snapshot.bpf.h"

enum {
	PATTERN_PLACES = 256,
	PATTERN_TRIES = 8,
	PATTERN_MATCHES = -1,
};

struct pattern {
	__u64 id;	      /* of the snapshot: the site mixed with what the places held */
	__u64 usual_chain[2]; /* of its short waits: when preempted, and when blocked */
	__u32 era;
	__u16 count, extent;
	struct {
		__u16 offset, low_bits;
	} places[PATTERN_PLACES];
};

struct workspace {
	struct capture capture;
	struct pattern pattern;
	__u64 site, key;
	struct kernel_chain chain;
	__u64 next_preemption_sample, next_chain_read;
	bool blind; /* the mappings cannot be read, so any word may be a return address */
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__type(key, __u64);
	__type(value, struct pattern);
} patterns SEC(".maps");

__u32 era;

static __always_inline bool is_recent(__u32 sent)
{
	return era - sent < SNAPSHOT_ERAS;
}

/* An old one is as good as absent: user space has forgotten it, and it gets replaced. */
static __always_inline struct pattern *pattern_at(const __u64 *key)
{
	struct pattern *pattern = bpf_map_lookup_elem(&patterns, key);

	return pattern && is_recent(pattern->era) ? pattern : NULL;
}

static __always_inline __u64 stack_word(const struct capture *capture, __u32 offset)
{
	const __u64 word = *(const __u64 *)&capture->stack[in_copy(offset)];

	return word & ~0ULL >> 32 * (capture->snapshot.is_32_bit & 1);
}

/* The offset of the first place that differs, or PATTERN_MATCHES. */
__noinline int pattern_compare(const struct pattern *pattern, const struct workspace *work)
{
	if (!pattern || !work)
		return 0;
	__u64 id = work->site;

	for (int i = 0; i < PATTERN_PLACES && i < pattern->count; i++) {
		const __u32 offset = pattern->places[i].offset;
		const __u64 word = stack_word(&work->capture, offset);

		if ((__u16)word != pattern->places[i].low_bits)
			return offset;
		id = mix(id, word + offset);
	}
	return id == pattern->id ? PATTERN_MATCHES : 0;
}

/* Copies as much of the stack as it takes to compare it. */
__noinline int pattern_fetch(const struct pattern *pattern, struct workspace *work)
{
	if (pattern && work && pattern->extent > work->capture.snapshot.stack_size)
		capture_stack(&work->capture, pattern->extent, NULL);
	return 0;
}

/* The current stack's pattern, or NULL. Either way, work->key is where it belongs. */
static __always_inline struct pattern *pattern_find(struct workspace *work,
						    struct task_struct *task)
{
	work->key = work->site;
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
		const __u64 word = stack_word(&work->capture, offset);

		if (try == 1)
			mappings_init(&work->capture.mappings, task);
		work->key = mix(mix(work->key, offset + 1),
				is_code(&work->capture.mappings, word) ? word : 0);
	}
}

static long learn_word(__u32 index, struct workspace **context)
{
	struct workspace *work = *context;
	const struct snapshot *snapshot = &work->capture.snapshot;
	struct pattern *pattern = &work->pattern;
	const __u32 size = snapshot->is_32_bit ? sizeof(__u32) : sizeof(__u64);
	const __u32 offset = index * size;
	const __u64 word = stack_word(&work->capture, offset);

	if (offset + size > snapshot->stack_size)
		return 1;
	if (work->blind ? word < LOWEST_MAPPING : !is_code(&work->capture.mappings, word))
		return 0;
	__u64 place = pattern->count;

	barrier_var(place);
	if (place >= PATTERN_PLACES)
		return 1;
	pattern->places[place].offset = offset;
	pattern->places[place].low_bits = word;
	pattern->count++;
	pattern->extent = offset + size;
	pattern->id = mix(pattern->id, word + offset);
	return 0;
}

/*
 * Makes work->pattern that of the stack as capture_whole_stack left it, or of none. The copy is
 * trimmed to the last place: what was not compared must not be unwound, and is rarely of any use.
 */
__noinline int pattern_learn(struct workspace *work)
{
	if (!work)
		return 0;
	work->pattern.era = era;
	work->pattern.id = work->site;
	work->pattern.usual_chain[0] = work->pattern.usual_chain[1] = 0;
	work->pattern.count = work->pattern.extent = 0;
	if (!work->capture.snapshot.stack_size)
		return 0;
	work->blind = !is_code(&work->capture.mappings, work->capture.snapshot.registers[WORD_IP]);
	bpf_loop(SNAPSHOT_STACK_LIMIT / sizeof(__u32), learn_word, &work, 0);
	work->capture.snapshot.stack_size = work->pattern.extent;
	return 0;
}
