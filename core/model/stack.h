/* An interval's locations as frames, and the one way to walk a stack. Main thread only. */
#pragma once

#include "core/model/interval.h"

/*
 * Brings the interval's frames up to date with its DSOs' symbolizers. It never blocks, and must
 * come before the rest of this file is used.
 */
void interval_symbolize(const struct interval *interval);

/*
 * One source function of a location, inlined or not. With no frame it is the location as a whole,
 * which has the compiled function's name and the innermost line.
 */
struct frame_ref {
	uint32_t location;
	const struct frame *frame;
};

/* The location's innermost source function if with_inlined; else the location as a whole. */
static inline struct frame_ref interval_innermost(const struct interval *interval,
						  uint32_t location, bool with_inlined)
{
	return (struct frame_ref){ location,
				   with_inlined ? interval->answers->frames[location] : NULL };
}

static inline bool frame_is_inlined(struct frame_ref ref)
{
	return ref.frame && ref.frame->caller;
}

/* What a stack calls the frame: a compiled function goes by its symbol, even if it is a clone. */
static inline struct frame_ref frame_in_stack(struct frame_ref ref)
{
	return frame_is_inlined(ref) ? ref : (struct frame_ref){ .location = ref.location };
}

/* Moves to the function that it was inlined into. False if there is none. */
static inline bool frame_step_out(struct frame_ref *ref)
{
	if (!ref->frame || !ref->frame->caller)
		return false;
	ref->frame = ref->frame->caller;
	return true;
}

/* NULL while the DSO is loading, and if it is opaque. */
const struct frame *interval_frame(const struct interval *interval, struct frame_ref ref);
/* Whether the location may yet get a line and inlined frames. */
bool interval_lacks_line(const struct interval *interval, uint32_t location);
/* The location's address as nm prints it. */
uint64_t interval_address(const struct interval *interval, uint32_t location);

/* The same for one function wherever and whenever it was sampled in this run. Never 0. */
static inline uint64_t function_id_of(const struct dso *dso, const struct frame *frame)
{
	return hash_mix(dso->serial, frame ? frame->id : 0) | 1;
}

/* One outside any function does, except in generated code, where no tool could look it up. */
static inline bool address_has_own_row(const struct dso *dso, const struct frame *frame)
{
	return frame && frame->kind == FUNCTION_ADDRESS && dso->kind != DSO_JIT;
}

static inline uint64_t interval_function_id(const struct interval *interval, struct frame_ref ref)
{
	return ref.frame && (ref.frame->caller || ref.frame->source)
		       ? function_id_of(interval_dso(interval, ref.location),
					ref.frame->source ?: ref.frame)
		       : interval->answers->function_ids[ref.location];
}

/* The compiled function in which the sample was taken. */
static inline struct frame_ref cell_leaf(const struct interval *interval, const struct cell *cell)
{
	return (struct frame_ref){ .location = interval->stacks.items[cell->stack].location };
}

/*
 * Goes through a stack's locations from the innermost to the outermost:
 *
 *	for (struct stack_iter iter = stack_iter(interval, cell); stack_next(&iter);)
 *		use(interval_innermost(interval, iter.location, true));
 */
struct stack_iter {
	const struct stack *stacks;
	uint32_t location, next_stack;
};

static inline struct stack_iter stack_iter(const struct interval *interval, const struct cell *cell)
{
	return (struct stack_iter){ interval->stacks.items, .next_stack = cell->stack };
}

static inline bool stack_next(struct stack_iter *iter)
{
	if (iter->next_stack == NO_INDEX)
		return false;
	iter->location = iter->stacks[iter->next_stack].location;
	iter->next_stack = iter->stacks[iter->next_stack].parent;
	return true;
}
