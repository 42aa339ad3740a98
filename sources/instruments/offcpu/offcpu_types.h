/* What offcpu.bpf.c and user space share. */
#pragma once

#include "sources/bpf/scope_types.h"

enum {
	WAIT_CALLCHAIN_LIMIT = 64,
	/* libuv waits under a frame of 15 KiB, and a per-CPU map's value may have 32 in all. */
	SNAPSHOT_STACK_LIMIT = 24 * 1024,
	/*
	 * A generation ends with each full pass of the task iterator. A snapshot's id is used for
	 * this many, then it is sent again, so user space can forget snapshots without telling the
	 * kernel.
	 */
	SNAPSHOT_GENERATIONS = 4,
};

/* The words of struct pt_regs. */
#if defined(__TARGET_ARCH_x86) || defined(__x86_64__)
#define SNAPSHOT_X86 1
enum {
	WORD_GOROUTINE = 1, /* r14 */
	WORD_DI = 14,
	WORD_SYSCALL = 15,
	WORD_IP = 16,
	WORD_CS = 17,
	WORD_SP = 19,
	REGISTER_WORDS = 21,
};
#else
#define SNAPSHOT_X86 0
enum {
	WORD_GOROUTINE = 28,
	WORD_LINK = 30,
	WORD_SP = 31,
	WORD_IP = 32,
	WORD_PSTATE = 33,
	WORD_SYSCALL = 35,
	REGISTER_WORDS = 36,
};
#endif

/* A thread's user registers. Sent once for each distinct stack, followed by stack_size bytes. */
struct snapshot {
	__u64 id;
	int pid, tid;
	__u32 stack_size;
	bool has_registers, is_32_bit;
	__u64 registers[REGISTER_WORDS];
};

struct kernel_callchain {
	__u64 callee; /* the scheduler's function that the leaf called; or 0 */
	__u32 depth;
	bool in_iowait;
	__u64 addresses[WAIT_CALLCHAIN_LIMIT]; /* return addresses, leaf first */
};

struct wait_key {
	__u64 snapshot;	 /* its id, which is particular to one thread */
	__u64 callchain; /* its id; 0 for a thread that was preempted in user space */
	int cpu;
	__u32 queued; /* waiting for a CPU, not blocked */
	char waker[COMM_SIZE];
};

struct wait_sum {
	__u64 time, count;
	__u64 last_end;
};

/* What the task iterator writes: a snapshot of that size follows, or else a wait in progress. */
struct iter_entry {
	struct wait_key key;
	__u64 time;
	__u64 snapshot_size;
};
