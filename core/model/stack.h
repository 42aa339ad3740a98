/* An interval's locations as frames, and the one way to walk a stack. Main thread only. */
#pragma once

#include "core/model/interval.h"

/*
 * Brings the interval's frames up to date with its DSOs' symbolizers. It never blocks, and must
 * come before the rest of this file is used.
 */
void interval_symbolize(const struct interval *interval);

/* One frame of a location. */
struct frame_ref {
	uint32_t location;
	uint32_t inlined; /* 0 for the compiled function; else its depth, with 1 the innermost
			   */
};

/* NULL while the DSO is loading, and if it is opaque. */
const struct frame *interval_frame(const struct interval *interval, struct frame_ref ref);
/* The location's address as nm prints it. */
uint64_t interval_address(const struct interval *interval, uint32_t location);

/* The same for one function wherever and whenever it was sampled in this run. Never 0. */
static inline uint64_t function_id_of(const struct dso *dso, const struct frame *frame)
{
	return hash_mix(dso->serial, frame ? frame->id : 0) | 1;
}

static inline uint64_t interval_function_id(const struct interval *interval, struct frame_ref ref)
{
	return ref.inlined ? function_id_of(interval_dso(interval, ref.location),
					    interval_frame(interval, ref))
			   : interval->answers->function_ids[ref.location];
}

/* The compiled function in which the sample was taken. */
static inline struct frame_ref cell_leaf(const struct interval *interval, const struct cell *cell)
{
	return (struct frame_ref){ .location = interval->stacks.items[cell->stack].location };
}

/*
 * Goes from the innermost frame to the outermost, inlined ones too:
 *
 *	for (struct stack_iter iter = stack_iter(interval, cell); stack_next(&iter);)
 *		use(stack_frame(&iter));
 */
struct stack_iter {
	const struct interval *interval;
	const struct frame *frame;
	uint32_t location,
		inlined; /* as a frame_ref, gcc keeps them in memory and the walk stalls */
	uint32_t next_stack;
};

static inline struct stack_iter stack_iter(const struct interval *interval, const struct cell *cell)
{
	return (struct stack_iter){ interval, .next_stack = cell->stack };
}

static inline struct frame_ref stack_frame(const struct stack_iter *iter)
{
	return (struct frame_ref){ iter->location, iter->inlined };
}

static inline bool stack_next(struct stack_iter *iter)
{
	const struct interval_answers *answers = iter->interval->answers;

	if (iter->inlined) {
		iter->frame = iter->frame->caller;
	} else if (iter->next_stack != NO_INDEX) {
		const struct stack *stack = &iter->interval->stacks.items[iter->next_stack];

		iter->next_stack = stack->parent;
		iter->location = stack->location;
		iter->frame = answers->has_inlined ? answers->frames[stack->location] : NULL;
	} else {
		return false;
	}
	iter->inlined = iter->frame && iter->frame->caller ? iter->inlined + 1 : 0;
	return true;
}
