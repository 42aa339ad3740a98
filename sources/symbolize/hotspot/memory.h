/*
 * A cache of a JVM's memory that gathers reads into few calls.
 *
 * No read blocks. One that misses queues its lines and goes on with stale bytes or zeros, so that
 * one attempt finds out much of what it needs. Its result counts only if nothing missed:
 *
 *	do
 *		attempt();
 *	while (memory_fetch(memory));
 *
 * Time passes in rounds, about one for each drain. A line is good for the round in which it was
 * read, so it is never older than the sample at hand. A round's first call also renews the lines
 * that are in regular use.
 */
#pragma once

#include "core/base/idmap.h"
#include "sources/symbolize/runtime/remote.h"

/* A zeroed one with a process is empty. */
struct jvm_memory {
	struct runtime_process *process;
	struct idmap lines;
	ARRAY(struct memory_line *) queued, regular;
	uint64_t round, round_time, renewed_round;
	uint64_t misses, fetches;
	uint64_t unload_counter; /* the address of a number that rises as classes are unloaded; or 0
				  */
	uint32_t unloaded;
	uint64_t last_unloading; /* when that was last seen to rise, or code in use to go */
	uint64_t busy_until;	 /* runs ahead of the clock by the work that is not yet paid for */
	bool unreadable;	 /* for the rest of the round */
};

/* Makes what is read from now on no older than that. Returns whether a new round began. */
bool memory_advance(struct jvm_memory *memory, uint64_t time);
/* False if it missed, or if some of it is not mapped. */
bool memory_read(struct jvm_memory *memory, uint64_t address, void *to, size_t size);
/* Text that ends with a NUL, cut to fit. Empty if it is not mapped. */
void memory_text(struct jvm_memory *memory, uint64_t address, char *to, size_t size);
/* Reads the lines that missed. Returns whether another attempt could end differently. */
bool memory_fetch(struct jvm_memory *memory);
/* Passes the cache by, for what is large and read once. True only if all of it was read. */
bool memory_read_once(struct jvm_memory *memory, struct remote_range *ranges, size_t count);
/* Counts work, by an estimate of its time. A JVM that causes too much is unreadable for a while. */
void memory_charge(struct jvm_memory *memory, uint64_t nanoseconds);
bool memory_is_overworked(const struct jvm_memory *memory);
void memory_deinit(struct jvm_memory *memory);

#define MEMORY_READER(name, type)                                                                  \
	static inline type name(struct jvm_memory *memory, uint64_t address)                       \
	{                                                                                          \
		type value;                                                                        \
		memory_read(memory, address, &value, sizeof(value));                               \
		return value;                                                                      \
	}

MEMORY_READER(memory_u8, uint8_t)
MEMORY_READER(memory_u16, uint16_t)
MEMORY_READER(memory_u32, uint32_t)
MEMORY_READER(memory_u64, uint64_t)

/*
 * What is cached about code or a method holds for a sample only if it is seen unchanged afterwards,
 * since the JVM reuses the addresses of both.
 */
struct lifetime {
	uint64_t seen, used; /* the time of a round, and that of a sample */
	/* Classes were unloaded between then and the first look, so earlier samples are in doubt.
	 */
	uint64_t sure_since;
	bool ended; /* at some time in the round before it was last seen */
};

enum verdict {
	VERDICT_VALID,
	VERDICT_UNKNOWN, /* for this sample */
	VERDICT_REPLACED,
};

/* Judges by a look that has just been taken, and that began with this count of misses. */
enum verdict lifetime_judge(struct lifetime *life, struct jvm_memory *memory, uint64_t time,
			    uint64_t misses, bool unchanged);

/* For what has just been read for the first time. */
static inline struct lifetime lifetime_begin(const struct jvm_memory *memory)
{
	return (struct lifetime){ memory->round_time, .sure_since = memory->last_unloading };
}

/* Whether an earlier look decides. Then there is no need for another. */
static inline bool lifetime_is_known(const struct lifetime *life, uint64_t time)
{
	return time <= life->seen;
}
