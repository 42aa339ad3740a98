/* What a wait's stacks say: who waits, who ended it, and for what. The interval must be symbolized.
 */
#pragma once

#include "core/model/history.h"
#include "core/model/stack.h"

/*
 * The innermost source function of the program's own code or, where there is none, the one that
 * says most. False if the cell is no wait, or nothing is known of the stack.
 */
bool wait_caller(const struct interval *interval, const struct cell *cell,
		 struct frame_ref *caller);
/* The same for the thread that ended it. */
bool wait_waker_caller(const struct interval *interval, const struct cell *cell,
		       struct frame_ref *caller);
/* Whether it takes a lock that another holds. A condition, a queue or a join is not one. */
bool wait_is_for_lock(const struct interval *interval, const struct cell *cell);
/* As wait_caller, but for a lock of the program's own making, its outermost function. */
bool wait_locker(const struct interval *interval, const struct cell *cell,
		 struct frame_ref *locker);
/* The kernel's reason, unless the user stack shows better. WAIT_NONE for any other cell. */
enum wait_reason wait_reason_of(const struct interval *interval, const struct cell *cell);

static inline uint64_t thread_id(const struct thread *thread)
{
	return (uint64_t)thread->life << 32 | (uint32_t)thread->tid;
}

/*
 * Gives the ids of the threads that slept all through both spans, and not for a lock or
 * uninterruptibly. The map comes empty.
 */
void find_idle_threads(struct idmap *idle, const struct span *span, const struct span *other);
