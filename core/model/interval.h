/*
 * A slice of time and everything that was measured in it. It does not change once it is sealed,
 * and from then on it belongs to the main thread. Its stacks are of locations, whose frames are
 * filled in later (stack.h), so a symbol table that loads late names the past too.
 */
#pragma once

#include "core/base/clock.h"
#include "core/base/idmap.h"
#include "core/base/stringset.h"
#include "core/model/dso.h"
#include "core/model/mark.h"
#include "core/model/signal_table.h"
#include "core/pmu/counts/counts.h"
#include "core/topology/topology.h"

#define NO_INDEX UINT32_MAX

/* A location and the stack of its caller. A flat sample is a stack with no parent. */
struct stack {
	uint32_t parent, location;
};

struct thread {
	int pid, tid, uid;
	uint32_t life; /* distinguishes processes that had the same pid */
	const char *comm, *process_comm;
	const char *cgroup, *cmdline; /* or NULL */
	/* Once its process has turned out to be short-lived, the id of its last name; else 0. */
	uint64_t short_lived;
};

/* A process is short-lived if it exits this soon after its fork. */
#define SHORT_LIFE (5 * SECOND)

static inline uint64_t short_lived_id(const char *comm)
{
	return stable_hash_text(0, comm) | 1;
}

/* What only some events have: a data address, or the cause of a wait. */
struct detail {
	uint32_t dso;	   /* the file behind the address, or NO_INDEX */
	int pid;	   /* for private anonymous memory, else NO_ID */
	uint64_t offset;   /* in that file, else the address */
	uint32_t location; /* if it is in a program's or a library's own data; else NO_INDEX */
	char level;	   /* perf's letter; 0 if there is no data address */
	bool uninterruptible;
	enum wait_reason reason;
	uint32_t waker_stack; /* its user frames alone; or NO_INDEX */
	const char *waker;    /* or NULL */
};

enum cell_flag {
	CELL_KERNEL = 1,
	CELL_IDLE_TASK = 2,
	CELL_HAS_STACK = 4,
	CELL_STACK_CUT = 8,
	CELL_WAIT = 16,
	CELL_PENDING = 32, /* these two as in enum wait_progress */
	CELL_CONTINUED = 64,
	CELL_COLLECTING = 128, /* in a garbage collector that has no frames of its own */
};

/* The sum of the samples with the same stack, thread, detail, CPU, event and flags. */
struct cell {
	uint32_t stack, thread, detail; /* the detail may be NO_INDEX */
	int32_t cpu : 14;
	uint32_t event : 10, flags : 8;
	uint32_t samples;
	union {
		float cpu_seconds; /* negative if unknown; it is set after sealing */
		float longest;	   /* with CELL_WAIT: in seconds, or 0 if unknown */
	};
	uint64_t weight;
};

struct interval_event {
	const struct sampled_event *event;
	uint64_t duration; /* for which it was sampled */
	uint64_t lost, throttled;
	bool scaled; /* it took turns on the PMU, so its weights are estimates */
};

/* The symbolizers' answers. They outlast the symbol tables, and are all that history needs. */
struct interval_answers {
	const struct frame **frames; /* each location's innermost; or NULL */
	uint64_t *function_ids;	     /* of each location's compiled function */
	struct answered {
		unsigned generation; /* plus one */
		unsigned line_generation;
	} * generations;	  /* of each DSO's symbols when they answered */
	unsigned version;	  /* goes up whenever a frame changes */
	struct wait_sites *sites; /* what queries have made of the frames: one block, or NULL */
};

struct interval {
	unsigned references;
	uint64_t start, end;
	uint64_t gaps;	     /* the time between those in which nothing was recorded */
	int64_t wall_offset; /* from those to Unix time, as the clock stood at the end; or 0 */
	enum gap_cause gap;  /* before it, where it is from a .ptop stream */
	const struct topology *topology;
	struct counts *counts; /* or NULL */
	struct signal_table signals;
	ARRAY(struct interval_event) events;
	ARRAY(struct dso *) dsos;
	ARRAY(struct location) locations;
	ARRAY(struct stack) stacks; /* a parent comes before its children */
	ARRAY(struct thread) threads;
	ARRAY(struct detail) details;
	ARRAY(struct cell) cells;
	struct stringset texts;
	/* By life, the short-lived processes that exited in it, while it is the newest. */
	struct idmap short_lives;
	unsigned marked_threads; /* how many history has marked as short-lived */
	size_t dso_bytes;
	struct interval_answers *answers;
};

struct interval *interval_hold(struct interval *interval);
void interval_release(struct interval *interval);
size_t interval_bytes(const struct interval *interval);
/* The event's index, or -1. */
int interval_find_event(const struct interval *interval, const struct sampled_event *event);
/*
 * Neighbours, the older first; neither is changed. If the result would pass the limit of bytes it
 * is resampled: totals stay exact, and it reads like a profile taken at a lower rate. Generated
 * code merges across time only if it has been symbolized.
 */
struct interval *interval_merge(const struct interval *older, const struct interval *newer,
				size_t limit);

static inline struct dso *interval_dso(const struct interval *interval, uint32_t location)
{
	return interval->dsos.items[interval->locations.items[location].dso];
}

/* NULL unless the cell has a data address or is a wait. */
static inline const struct detail *cell_detail(const struct interval *interval,
					       const struct cell *cell)
{
	return cell->detail == NO_INDEX ? NULL : &interval->details.items[cell->detail];
}

/* Or NO_INDEX. */
static inline uint32_t cell_waker_stack(const struct interval *interval, const struct cell *cell)
{
	const struct detail *detail = cell_detail(interval, cell);

	return detail && detail->reason ? detail->waker_stack : NO_INDEX;
}

static inline void cell_absorb(struct cell *cell, const struct cell *other)
{
	cell->samples += other->samples;
	cell->weight += other->weight;
	if (cell->flags & CELL_WAIT)
		cell->longest = MAX(cell->longest, other->longest);
	else if (cell->cpu_seconds >= 0)
		cell->cpu_seconds += MAX(other->cpu_seconds, 0);
}
