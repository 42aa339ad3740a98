/* A made-up machine: records go in, and intervals come out of the real collector's aggregator. */
#pragma once

#include "core/collect/aggregator.h"
#include "core/query/keys.h"
#include "core/requests.h"

enum {
	FUNCTION_SIZE = 0x100,
	KERNEL_IDLE = 0x100,
	KERNEL_WORK = 0x200
};
#define KERNEL_BASE UINT64_C(0xffffffff81000000)

/*
 * Every DSO has the functions alpha, beta and gamma at offsets 0x100, 0x200 and 0x300, and the
 * variable counter at 0x4000. In the kernel, alpha is the idle loop.
 */
struct world {
	struct source source;
	struct symbolizer_factory symbolizers;
	struct requests requests;
	struct loader loader;
	struct order order;
	struct aggregator aggregator;
	struct topology topology; /* CPUs 0 and 1 in socket 0, 2 and 3 in socket 1 */
	struct span span;
	struct counts *counts;	     /* for the next interval, which takes them */
	struct signal_table signals; /* likewise */
	struct idmap carried_time;
	uint64_t time; /* of the next record; each advances it */
	int cpu;
};

extern const struct sampled_event clock_event, fault_event;

struct world *world_create(void);
void world_destroy(struct world *world);

void world_put(struct world *world, struct record record);
void world_map(struct world *world, int pid, uint64_t start, const char *path, uint64_t inode);
void world_exec(struct world *world, int pid, const char *name);
void world_fork(struct world *world, int parent, int pid, int tid);
/* Each is worth a millisecond. */
void world_sample(struct world *world, int pid, uint64_t ip, unsigned count);
/* A kernel stack, leaf first, as offsets, ending with 0. */
void world_kernel_stack(struct world *world, int pid, unsigned count, const uint64_t *offsets);

/* Applies the records, seals an interval of one second onto the span, and loads its symbols. */
struct interval *world_seal(struct world *world);

struct query world_query(struct world *world, unsigned keys);
/* "key/key=samples key/key=samples", heaviest first. To be freed. */
char *table_text(const struct table *table);
void assert_rows(const struct query *query, const char *expected);

static inline void world_cleanup(struct world **world)
{
	world_destroy(*world);
}

#define NEW_WORLD(name) CLEANUP(world_cleanup) struct world *name = world_create() // NOLINT

#define BY_FUNCTION (KEY_BIT(KEY_DSO) | KEY_BIT(KEY_SYMBOL))

/* Seals what has been put, and compares the whole span's rows. */
void world_expect(struct world *world, unsigned keys, const char *expected);
