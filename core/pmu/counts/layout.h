/*
 * The layout of struct counts, for the sources that fill it in and the aggregate that sums it. It
 * has a column for each event, and a row for each CPU and each thread.
 */
#pragma once

#include "core/base/stringset.h"
#include "core/pmu/counts/count.h"
#include "core/pmu/counts/counts.h"
#include "core/pmu/events/event.h"

/* The first columns of all counts. The row of a CPU that was not measured has no capacity. */
enum time_column {
	COLUMN_DURATION,
	COLUMN_CAPACITY,
	COLUMN_BUSY,
	COLUMN_USER,
	COLUMN_SYSTEM,
	COLUMN_GUEST, /* a part of user time */
	/* The kernel has these three for whole CPUs alone. */
	COLUMN_IOWAIT,
	COLUMN_STEAL,
	COLUMN_INTERRUPTS, /* a part of system time */
	TIME_COLUMN_COUNT
};

enum {
	OTHER_THREADS = -1 /* the pid and tid of the row of threads that have none of their own */
};

/* A sum leaves out further events, and adds further threads to the row of the others. */
enum {
	COUNT_COLUMN_LIMIT = TIME_COLUMN_COUNT + EVENT_LIST_LIMIT,
	THREAD_CELL_LIMIT = 1 << 22,
};

struct count_column {
	const char *name, *unit;
	uint64_t duration, thread_duration; /* shorter if the event was added midway */
};

struct counted_thread {
	int pid, tid;
	const char *comm, *cgroup; /* either may be NULL */
};

#define OTHER_THREADS_ROW ((struct counted_thread){ .pid = OTHER_THREADS, .tid = OTHER_THREADS })

struct counts {
	uint64_t duration;
	uint64_t thread_duration; /* the part of it in which threads were counted */
	bool whole_cpus; /* the CPUs' rows count all that ran there, and the idle loop too */
	ARRAY(struct count_column) columns;
	ARRAY(struct count) cpu_cells; /* a row for ANY_CPU, then one for each CPU number */
	ARRAY(struct counted_thread) threads;
	ARRAY(struct count) thread_cells;
	struct hash_index thread_index;
	struct stringset texts;
};

struct counts *counts_create(uint64_t duration, bool by_thread);
/* All columns are added before the first row. The unit may be NULL. */
size_t counts_add_column(struct counts *counts, const char *name, const char *unit);

/* These two find a row's cells, or add the row. The cells stay put until another is added. */
struct count *counts_cpu_row(struct counts *counts, int cpu);
struct count *counts_thread_row(struct counts *counts, const struct counted_thread *thread);
/* NULL past the last row. */
const struct count *counts_find_cpu(const struct counts *counts, int cpu);
/* The row may be NULL. */
void counts_add_row(const struct counts *counts, struct count *sum, const struct count *row);
/* Over all CPUs. */
struct count counts_column_total(const struct counts *counts, size_t column);

static inline const struct count *counts_thread_cells(const struct counts *counts, size_t index)
{
	return &counts->thread_cells.items[index * counts->columns.count];
}

/* counts_merge, with the threads' rows only if asked for. */
struct counts *counts_sum(const struct counts *const *parts, size_t count, bool with_threads);
/* Frees spare capacity and the thread index. No row may be added afterwards. */
void counts_seal(struct counts *counts);
