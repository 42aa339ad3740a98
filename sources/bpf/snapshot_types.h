/* A thread's user registers and stacks, as BPF programs send them to user space. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

enum {
	PAGE = 4096, /* the smallest page size */
	SNAPSHOT_BYTES_LIMIT = 1 << 20,
	/* A signal handler's, a goroutine's, and that of the thread which runs the goroutine. */
	SNAPSHOT_STACK_LIMIT = 3,
	SNAPSHOT_PAGE_LIMIT = SNAPSHOT_BYTES_LIMIT / PAGE + 2 * SNAPSHOT_STACK_LIMIT,
};

/* The words of struct pt_regs. */
#if defined(__TARGET_ARCH_x86) || defined(__x86_64__)
#define SNAPSHOT_X86 1
enum {
	WORD_GOROUTINE = 1, /* r14 */
	WORD_FP = 4,
	WORD_DI = 14,
	WORD_ARGUMENT = WORD_DI, /* a system call's first */
	WORD_SYSCALL = 15,
	WORD_IP = 16,
	WORD_CS = 17,
	WORD_SP = 19,
	REGISTER_WORDS = 21,
};
#else
#define SNAPSHOT_X86 0
enum {
	WORD_ARGUMENT = 0,
	WORD_GOROUTINE = 28,
	WORD_FP = 29,
	WORD_LINK = 30,
	WORD_SP = 31,
	WORD_IP = 32,
	WORD_PSTATE = 33,
	WORD_SYSCALL = 35,
	REGISTER_WORDS = 36,
};
#endif

struct stack_extent {
	__u64 start, size;
};

/* Its heap frames follow it, and then the bytes of its stacks, one stack after the other. */
struct snapshot {
	union {
		struct {
			__u64 id;
			int pid, tid;
		} wait;
		struct {
			__u64 began, ended; /* the times between which it was copied */
			__u32 cpu;
		} sample;
	};
	bool has_registers, is_32_bit;
	__u32 stack_count;
	__u64 heap_frames_size;
	struct stack_extent stacks[SNAPSHOT_STACK_LIMIT]; /* the current one first */
	/* A bit for each page of those, in order, that was not in memory. */
	__u64 holes[SNAPSHOT_PAGE_LIMIT / 64 + 1];
	__u64 goroutine_sp; /* as in struct user_state */
	__u64 registers[REGISTER_WORDS];
};

enum {
	/* The verifier wants room for a whole page wherever a part of one is written. */
	SNAPSHOT_OVERHEAD = sizeof(struct snapshot) + PAGE,
};
