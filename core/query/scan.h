/* Goes through the cells of a query, and finds the row of each. For this folder alone. */
#pragma once

#include "core/query/query.h"

struct scan {
	const struct query *query;
	/* One for each grouping; only those that the keys need are filled. */
	struct group_map *groups;
	struct idmap named;	/* by function id: 1 if --symbols excludes it, 2 if it names it */
	struct idmap relatives; /* likewise: 2 if it is a version of the query's relative */
	/* A row's id is made of parts. Most are worked out once, and are 0 until then. */
	unsigned cpu_keys, thread_keys, frame_keys, other_keys;
	enum grouping grouping; /* of the CPUs, for KEY_GROUP; else GROUPING_COUNT */
	uint64_t *cpu_parts;
	size_t cpu_count;
	bool by_function; /* and by nothing else: the usual query, and the largest */
	bool sees_inlined;
	bool takes_versions; /* of the relative */
	bool filters_frames, filters_threads, filters_cells;

	const struct interval *interval;
	int event; /* its index in the interval, or -1 */
	ARRAY(uint64_t) thread_parts;
	uint64_t *location_parts;
	ARRAY(bool) thread_passes, dso_passes;
};

void scan_init(struct scan *scan, const struct query *query);
/* Frees the groups too, unless they were taken. */
void scan_deinit(struct scan *scan);
void scan_groups_destroy(struct group_map *groups);
/* Moves to an interval. False if it does not have the event. */
bool scan_enter(struct scan *scan, const struct interval *interval);

/* Without the kernel, a wait's stack starts at its last user frame, and may be empty. */
static inline struct stack_iter scan_stack(const struct scan *scan, const struct cell *cell)
{
	struct stack_iter iter = stack_iter(scan->interval, cell);

	while (scan->query->scope->hide_kernel && cell->flags & CELL_WAIT &&
	       iter.next_stack != NO_INDEX &&
	       dso_is_kernel(interval_dso(scan->interval, iter.stacks[iter.next_stack].location)))
		iter.next_stack = iter.stacks[iter.next_stack].parent;
	return iter;
}

/* These two give inlined frames only if the query sees them. */
static inline struct frame_ref scan_innermost(const struct scan *scan, uint32_t location)
{
	return interval_innermost(scan->interval, location, scan->sees_inlined);
}

static inline struct frame_ref scan_leaf(const struct scan *scan, const struct cell *cell)
{
	return scan_innermost(
		scan, scan->interval->stacks.items[scan_stack(scan, cell).next_stack].location);
}

/* Whether the scope would let through a sample that was taken in this frame. */
bool scan_takes_frame(struct scan *scan, struct frame_ref frame);
bool scan_is_relative(struct scan *scan, struct frame_ref frame);
/* The general cases of the next two. */
bool scan_examine_cell(struct scan *scan, const struct cell *cell);
uint64_t scan_compose_id(struct scan *scan, const struct cell *cell, struct frame_ref frame);

/* Whether the cell is of the query's event, in its scope, and not idle. */
static inline bool scan_takes_cell(struct scan *scan, const struct cell *cell)
{
	const struct scope *scope = scan->query->scope;

	if (cell->event != scan->event)
		return false;
	if (cell->flags & CELL_KERNEL && scope->hide_kernel
		    ? scope->hide_user || !(cell->flags & CELL_WAIT) ||
			      scan_stack(scan, cell).next_stack == NO_INDEX
		    : !(cell->flags & CELL_KERNEL) && scope->hide_user)
		return false;
	return !(scan->filters_cells || (cell->flags & CELL_IDLE_TASK)) ||
	       scan_examine_cell(scan, cell);
}

static inline uint64_t scan_dso_id(const struct dso *dso)
{
	return hash_mix(dso->serial, 0);
}

/* The row that the cell would be in, if that frame were its leaf. */
static inline uint64_t scan_row_id(struct scan *scan, const struct cell *cell,
				   struct frame_ref frame)
{
	if (scan->by_function)
		return hash_mix(interval_function_id(scan->interval, frame), 0);
	if (scan->query->keys == KEY_BIT(KEY_DSO))
		return scan_dso_id(interval_dso(scan->interval, frame.location));
	return scan->query->keys ? scan_compose_id(scan, cell, frame) : 0;
}
