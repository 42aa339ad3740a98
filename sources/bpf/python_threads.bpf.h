/*
 * Finds a thread's PyThreadState in each interpreter. The one in thread-local storage is NULL
 * while the GIL is released, so this searches the interpreters' lists, and remembers what it found.
 */
#pragma once

#include "sources/bpf/python_objects.bpf.h"

enum {
	PYTHON_STATE_LIMIT = 512,    /* bytes, in the versions that have cframes */
	PYTHON_THREAD_LIMIT = 16384, /* in one interpreter */
	/* New states come first. The rest are searched again only after a pause. */
	PYTHON_SHORT_SEARCH = 8,
	PYTHON_PAUSE_PER_STEP = 50000, /* nanoseconds */
};

/* The cache's two entries for a thread and an interpreter. */
static __always_inline __u64 python_state_key(const struct python_walk *walk)
{
	return mix(walk->task_id, walk->interpreter);
}

static __always_inline __u64 python_pause_key(const struct python_walk *walk)
{
	return ~python_state_key(walk);
}

/*
 * A pthread_t is the same in any pid namespace and after a fork, which a tid is not. In glibc and
 * musl it is the thread pointer on x86-64, and on arm64 it points to a structure just below that.
 */
static __always_inline bool python_is_own_id(const struct python_walk *walk, __u64 id)
{
	return id && walk->thread_pointer - id < (SNAPSHOT_X86 ? 1 : PAGE);
}

static __always_inline bool python_is_collecting(const struct thread_reader *reader,
						 struct python_walk *walk)
{
	const struct python_layout *layout = &walk->config.layout;
	const __u64 gc = walk->interpreter + layout->interpreter_gc;

	return (__u32)python_word(reader, walk, gc + layout->gc_collecting) == 1 &&
	       (!layout->gc_youngest ||
		python_word(reader, walk, gc + layout->gc_youngest) == gc + layout->gc_generations);
}

/* Takes the state if it is this thread's and has a frame. It may have been freed. */
static __always_inline bool python_take_state(const struct thread_reader *reader,
					      struct python_walk *walk, __u64 state)
{
	const struct python_layout *layout = &walk->config.layout;

	if (!python_is_own_id(walk, python_word(reader, walk, state + layout->thread_id)) ||
	    python_word(reader, walk, state + layout->thread_interpreter) != walk->interpreter)
		return false;
	const __u64 top = python_word(reader, walk, state + layout->thread_frame);

	/* While no loop runs, the cframe is a part of the state. */
	if (!top || (layout->cframe_size && top - state < PYTHON_STATE_LIMIT))
		return false;
	if (!reader->other && !walk->state_count)
		walk->collecting = python_is_collecting(reader, walk);
	__u64 index = walk->state_count++;

	barrier_var(index);
	walk->states[index % PYTHON_THREAD_STATES] = top;
	return true;
}

/* Whether a search that has found nothing so far should end, with this state next. */
__noinline int python_search_ends(struct python_walk *walk, __u64 next)
{
	if (!walk)
		return true;
	if (next && walk->steps < PYTHON_THREAD_LIMIT)
		return walk->steps == PYTHON_SHORT_SEARCH &&
		       bpf_ktime_get_ns() < python_cache_get(PYTHON_SHARED, python_pause_key(walk));
	if (walk->steps > PYTHON_SHORT_SEARCH)
		python_cache_put(PYTHON_SHARED, python_pause_key(walk),
				 bpf_ktime_get_ns() + walk->steps * PYTHON_PAUSE_PER_STEP);
	return true;
}

/* Tries one state: in each interpreter the one that is remembered, and then those of its list. */
static __always_inline void python_search(const struct thread_reader *reader,
					  struct python_walk *walk)
{
	const struct python_layout *layout = &walk->config.layout;
	const __u64 state = walk->steps ? walk->candidate
					: python_cache_get(PYTHON_SHARED, python_state_key(walk));

	if (state && python_take_state(reader, walk, state)) {
		if (walk->steps)
			python_cache_put(PYTHON_SHARED, python_state_key(walk), state);
	} else {
		walk->candidate =
			python_word(reader, walk,
				    walk->steps ? state + layout->thread_next
						: walk->interpreter + layout->interpreter_threads);
		if (!python_search_ends(walk, walk->candidate)) {
			walk->steps++;
			return;
		}
	}
	walk->steps = 0;
	walk->interpreter = python_word(reader, walk, walk->interpreter + layout->interpreter_next);
	if (!walk->interpreter || walk->state_count == PYTHON_THREAD_STATES)
		walk->phase = PYTHON_READ_FRAME;
}
