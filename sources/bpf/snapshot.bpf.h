/* Takes a thread's user registers and stack. */
#pragma once

#include "sources/bpf/mappings.bpf.h"
#include "sources/bpf/offcpu_types.h"

enum {
	PAGE = 4096, /* or a part of one */
	GOROUTINE_STACK_LEAST = 2048,
	GOROUTINE_STACK_MOST = 1 << 30,
	/* A thread's own goroutine takes a variable in its first frame for the top. */
	GOROUTINE_TOP_MARGIN = 128,
	X86_USER32_CS = 0x23,
	X86_VFORK = 58,
	ARM64_STATE_32_BIT = 0x10,
};

struct capture {
	struct mappings mappings;
	struct snapshot snapshot;
	__u8 stack[SNAPSHOT_STACK_LIMIT + PAGE]; /* the extra page is for the verifier's sake */
};

/* An offset that the verifier can see to be inside the copy. */
static __always_inline __u64 in_copy(__u64 offset)
{
	barrier_var(offset);
	return offset < SNAPSHOT_STACK_LIMIT ? offset : 0;
}

static __always_inline void capture_start(struct snapshot *snapshot, struct task_struct *task)
{
	const __u64 *registers = snapshot->registers;

	snapshot->stack_size = 0;
	/* During an exec, the registers belong to a program that may be gone. */
	snapshot->has_registers =
		task->mm && !(task->flags & PF_ANY_WORKER) && !READ_BITS(task, in_execve);
	if (!snapshot->has_registers)
		return;
	bpf_probe_read_kernel(snapshot->registers, sizeof(snapshot->registers),
			      (void *)bpf_task_pt_regs(task));
#if SNAPSHOT_X86
	snapshot->is_32_bit = (__u16)registers[WORD_CS] == X86_USER32_CS;
#else
	snapshot->is_32_bit = registers[WORD_PSTATE] & ARM64_STATE_32_BIT;
#endif
}

/* It entered the kernel by an interrupt or a fault, so it can be at any instruction. */
static __always_inline bool was_interrupted(const struct snapshot *snapshot)
{
	return snapshot->has_registers && (int)snapshot->registers[WORD_SYSCALL] < 0;
}

/* A return address that may be in a register and not on the stack. */
static __always_inline __u64 link_register(const struct snapshot *snapshot)
{
#if SNAPSHOT_X86
	return snapshot->registers[WORD_SYSCALL] == X86_VFORK ? snapshot->registers[WORD_DI] : 0;
#else
	return snapshot->registers[WORD_LINK];
#endif
}

/* Within one page. Reading another task's memory, not the current one's, may sleep and fault. */
static __always_inline bool read_user(struct capture *capture, void *to, __u32 size, __u64 from,
				      struct task_struct *other)
{
	if (!other)
		return bpf_probe_read_user(to, size, (void *)from) == 0;
	return is_anonymous(&capture->mappings, from) &&
	       bpf_copy_from_user_task(to, size, (void *)from, other, 0) == 0;
}

/* Go keeps a register pointing at its stack's bounds. 0 if that is not what it points at. */
static __always_inline __u64 goroutine_top(struct capture *capture, struct task_struct *other)
{
	const __u64 goroutine = capture->snapshot.registers[WORD_GOROUTINE];
	struct {
		__u64 bottom, top;
	} stack = { 0 };

	if (goroutine % PAGE > PAGE - sizeof(stack) || !is_anonymous(&capture->mappings, goroutine))
		return 0;
	read_user(capture, &stack, sizeof(stack), goroutine, other);
	const __u64 size = stack.top - stack.bottom;

	if (size < GOROUTINE_STACK_LEAST || size > GOROUTINE_STACK_MOST)
		return 0;
	return stack.bottom <= capture->snapshot.registers[WORD_SP]
		       ? stack.top + GOROUTINE_TOP_MARGIN
		       : 0;
}

static __always_inline __u64 least(__u64 a, __u64 b)
{
	return a < b ? a : b;
}

/*
 * The main thread's stack ends at its arguments, and another's at its thread-local storage. Past a
 * goroutine's lie those of others, which never stop changing. A top below sp wraps, and is ignored.
 */
static __always_inline __u64 stack_extent(const struct snapshot *snapshot, struct task_struct *task,
					  __u64 goroutine_top)
{
	const __u64 sp = snapshot->registers[WORD_SP];
	const __u64 arguments = BPF_CORE_READ(task, mm, start_stack);
#if SNAPSHOT_X86
	const __u64 storage = BPF_CORE_READ(task, thread.fsbase);
#else
	const __u64 storage = BPF_CORE_READ(task, thread.uw.tp_value);
#endif

	return least(least(arguments - sp, storage - sp),
		     least(goroutine_top - sp, SNAPSHOT_STACK_LIMIT));
}

/*
 * Copies page by page: a large buffer in a frame may never have been touched, and reads as zeros.
 */
static __always_inline void capture_stack(struct capture *capture, __u64 extent,
					  struct task_struct *other)
{
	__u64 done = 0;

	capture->snapshot.stack_size = 0;
	for (int page = 0; page <= SNAPSHOT_STACK_LIMIT / PAGE && done < extent; page++) {
		const __u64 from = capture->snapshot.registers[WORD_SP] + done;
		void *to = &capture->stack[in_copy(done)];
		__u64 size = PAGE - from % PAGE;

		if (size > extent - done)
			size = extent - done;
		barrier_var(size);
		if (size > PAGE)
			break;
		done += size;
		if (read_user(capture, to, size, from, other))
			capture->snapshot.stack_size = done;
		else if (other)
			break;
	}
}

static __always_inline void capture_whole_stack(struct capture *capture, struct task_struct *task,
						bool is_current)
{
	const struct snapshot *snapshot = &capture->snapshot;
	struct task_struct *other = is_current ? NULL : task;

	if (!snapshot->has_registers)
		return;
	mappings_init(&capture->mappings, task);
	capture_stack(capture, stack_extent(snapshot, task, goroutine_top(capture, other)), other);
}

static __always_inline __u64 capture_size(const struct capture *capture)
{
	__u64 stack_size = capture->snapshot.stack_size;

	barrier_var(stack_size);
	if (stack_size > SNAPSHOT_STACK_LIMIT)
		stack_size = 0;
	/* Whole words, so that what follows in the survey is aligned. */
	return sizeof(struct snapshot) + (stack_size + 7) / 8 * 8;
}
