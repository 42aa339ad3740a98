/*
 * A slice of time and everything that was measured in it. It does not change once it is sealed,
 * and from then on it belongs to the main thread. It holds no symbol names: queries join them, so
 * a table that loads late names the past too.
 */
#pragma once

#include "core/base/stringset.h"
#include "core/model/dso.h"
#include "core/pmu/counts/counts.h"
#include "core/topology/topology.h"

#define NO_INDEX UINT32_MAX

struct frame {
	uint32_t dso;
	uint32_t tick; /* for generated code, else 0 */
	uint64_t offset;
};

/* A frame and the stack of its caller. A flat sample is a stack with no parent. */
struct stack {
	uint32_t parent, frame;
};

struct thread {
	int pid, tid, uid;
	uint32_t life; /* tells apart the processes that had one pid */
	const char *comm, *process_comm;
	const char *cgroup; /* or NULL */
};

/* What only some events have: a data address, or the cause of a wait. */
struct detail {
	uint32_t dso;	       /* the file behind the address, or NO_INDEX */
	int pid;	       /* for private anonymous memory, else NO_ID */
	uint64_t offset;       /* in that file, else the address */
	uint64_t image_offset; /* from where the DSO was loaded, if in_image */
	bool in_image;
	char level; /* perf's letter; 0 if there is no data address */
	enum wait_reason reason;
	const char *waker; /* or NULL */
};

enum cell_flag {
	CELL_KERNEL = 1,
	CELL_IDLE_TASK = 2,
	CELL_HAS_STACK = 4,
	CELL_STACK_CUT = 8,
};

/* The samples that agree in everything. */
struct cell {
	uint32_t stack, thread, detail; /* the detail may be NO_INDEX */
	int16_t cpu;
	uint8_t event, flags;
	uint32_t samples;
	float cpu_seconds; /* negative if unknown; the one field that is set after sealing */
	uint64_t weight;
};

struct interval_event {
	const struct sampled_event *event;
	uint64_t duration; /* for which it was sampled */
	uint64_t lost, throttled;
};

/* What queries have learnt about the frames, to spare them the search next time. */
struct interval_memo {
	unsigned *versions;  /* for each DSO: of the symbols that this was learnt from */
	uint64_t *functions; /* for each frame: its function's id, or 0 until that is known */
	uint8_t *traits;     /* for each frame whose function is known */
};

struct interval {
	unsigned references;
	uint64_t start, end;
	const struct topology *topology;
	struct counts *counts; /* or NULL */
	ARRAY(struct interval_event) events;
	ARRAY(struct dso *) dsos;
	ARRAY(struct frame) frames;
	ARRAY(struct stack) stacks; /* a parent comes before its children */
	ARRAY(struct thread) threads;
	ARRAY(struct detail) details;
	ARRAY(struct cell) cells;
	struct stringset texts;
	size_t dso_bytes;
	struct interval_memo *memo;
};

struct interval *interval_hold(struct interval *interval);
void interval_release(struct interval *interval);
size_t interval_bytes(const struct interval *interval);
/* The event's index, or -1. */
int interval_find_event(const struct interval *interval, const struct sampled_event *event);

static inline uint32_t cell_leaf(const struct interval *interval, const struct cell *cell)
{
	return interval->stacks.items[cell->stack].frame;
}

static inline struct dso *frame_dso(const struct interval *interval, uint32_t frame)
{
	return interval->dsos.items[interval->frames.items[frame].dso];
}

static inline void cell_absorb(struct cell *cell, const struct cell *other)
{
	cell->samples += other->samples;
	cell->weight += other->weight;
	if (cell->cpu_seconds >= 0)
		cell->cpu_seconds += MAX(other->cpu_seconds, 0);
}
