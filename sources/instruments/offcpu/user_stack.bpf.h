/* Copies a thread's user registers and stack, and looks up its mappings. */
#pragma once

#include "sources/bpf/kernel.bpf.h"
#include "sources/instruments/offcpu/offcpu_types.h"

/* From the kernel's include/linux/maple_tree.h. A node holds its parent, pivots, then slots. */
enum {
	MAPLE_NODE_SIZE = 256,
	MAPLE_TYPE_SHIFT = 3,
	MAPLE_TYPE_MASK = 0xf,
	MAPLE_LEAF = 1,
	MAPLE_BRANCH_WITH_GAPS = 3,
	MAPLE_PIVOTS = 15,
	MAPLE_PIVOTS_WITH_GAPS = 9,
	MAPLE_HEIGHT_LIMIT = 7,
};

enum {
	LOWEST_MAPPING = 4096
};

enum memory_flag {
	MEMORY_IS_EXECUTABLE = 1,
	MEMORY_IS_ANONYMOUS = 2,
	MEMORY_UNKNOWN = MEMORY_IS_EXECUTABLE,
};

/*
 * Tells what kind of memory an address lies in. bpf_find_vma serves only one look-up while
 * interrupts are off, so this walks the process's maple tree of mappings itself. It takes no lock:
 * whatever does not add up counts as code, which can split a stack in two but never merge two.
 */
struct mappings {
	__u64 root, limit;
	__u64 start, end; /* the mapping that was found last */
	__u32 flags;
	__u64 node[MAPLE_NODE_SIZE / sizeof(__u64)];
};

static __always_inline void mappings_init(struct mappings *mappings, struct task_struct *task)
{
	mappings->root = (__u64)BPF_CORE_READ(task, mm, mm_mt.ma_root);
	mappings->limit = BPF_CORE_READ(task, mm, task_size);
	mappings->start = mappings->end = 0;
}

static __always_inline __u32 cache_mapping(struct mappings *mappings,
					   struct vm_area_struct *mapping, __u64 address)
{
	mappings->start = BPF_CORE_READ(mapping, vm_start);
	mappings->end = BPF_CORE_READ(mapping, vm_end);
	mappings->flags = (BPF_CORE_READ(mapping, vm_flags) & VM_EXEC ? MEMORY_IS_EXECUTABLE : 0) |
			  (BPF_CORE_READ(mapping, vm_file) ? 0 : MEMORY_IS_ANONYMOUS);
	return address >= mappings->start && address < mappings->end ? mappings->flags
								     : MEMORY_UNKNOWN;
}

/* 0 if nothing is mapped there. Not static, so that the verifier checks it once. */
__noinline __u32 flags_at(struct mappings *mappings, __u64 address)
{
	if (!mappings || address < LOWEST_MAPPING || address >= mappings->limit)
		return 0;
	if (address >= mappings->start && address < mappings->end)
		return mappings->flags;
	__u64 entry = mappings->root;

	for (int level = 0; level < MAPLE_HEIGHT_LIMIT; level++) {
		const __u64 type = entry >> MAPLE_TYPE_SHIFT & MAPLE_TYPE_MASK;
		const int pivots =
			type == MAPLE_BRANCH_WITH_GAPS ? MAPLE_PIVOTS_WITH_GAPS : MAPLE_PIVOTS;
		const __u64 *pivot = mappings->node + 1;
		int slot = 0;

		if (bpf_probe_read_kernel(mappings->node, MAPLE_NODE_SIZE,
					  (void *)(entry & -(__u64)MAPLE_NODE_SIZE)))
			break;
		while (slot < pivots && pivot[slot] && pivot[slot] < address)
			slot++;
		entry = pivot[pivots + slot];
		if (type == MAPLE_LEAF)
			return entry ? cache_mapping(mappings, (void *)entry, address) : 0;
	}
	return MEMORY_UNKNOWN;
}

static __always_inline bool is_code(struct mappings *mappings, __u64 address)
{
#ifdef __TARGET_ARCH_arm64
	address &= mappings->limit - 1; /* a return address may be signed */
#endif
	return flags_at(mappings, address) & MEMORY_IS_EXECUTABLE;
}

/* Reading such memory can neither upset a device nor wait for a user's file system. */
static __always_inline bool is_anonymous(struct mappings *mappings, __u64 address)
{
	return flags_at(mappings, address) & MEMORY_IS_ANONYMOUS;
}

enum {
	PAGE = 4096, /* the smallest page size */
	GOROUTINE_STACK_MIN = 2048,
	GOROUTINE_STACK_MAX = 1 << 30,
	/* Go takes the address of a local in the first frame as the top of g0's stack. */
	GOROUTINE_TOP_MARGIN = 128,
	X86_USER32_CS = 0x23,
	X86_VFORK = 58,
	ARM64_STATE_32_BIT = 0x10,
};

struct stack_buffer {
	struct mappings mappings;
	struct snapshot snapshot;
	__u8 stack[SNAPSHOT_STACK_LIMIT + PAGE]; /* the extra page is for the verifier's sake */
};

/* An offset that the verifier can see to be inside the copy. */
static __always_inline __u64 bounded_offset(__u64 offset)
{
	/* Linux 6.1 can reach here with bounds that contradict each other. A mask resets them. */
	barrier_var(offset);
	offset &= 0xffff;
	barrier_var(offset);
	return offset < SNAPSHOT_STACK_LIMIT ? offset : 0;
}

static __always_inline void copy_registers(struct snapshot *snapshot, struct task_struct *task)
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
static __always_inline bool read_user(struct stack_buffer *copy, void *to, __u32 size, __u64 from,
				      struct task_struct *other)
{
	if (!other)
		return bpf_probe_read_user(to, size, (void *)from) == 0;
	return is_anonymous(&copy->mappings, from) &&
	       bpf_copy_from_user_task(to, size, (void *)from, other, 0) == 0;
}

/* Go keeps a register pointing at its stack's bounds. 0 if that is not what it points at. */
static __always_inline __u64 goroutine_top(struct stack_buffer *copy, struct task_struct *other)
{
	const __u64 goroutine = copy->snapshot.registers[WORD_GOROUTINE];
	struct {
		__u64 bottom, top;
	} stack = { 0 };

	if (goroutine % PAGE > PAGE - sizeof(stack) || !is_anonymous(&copy->mappings, goroutine))
		return 0;
	read_user(copy, &stack, sizeof(stack), goroutine, other);
	const __u64 size = stack.top - stack.bottom;

	if (size < GOROUTINE_STACK_MIN || size > GOROUTINE_STACK_MAX)
		return 0;
	return stack.bottom <= copy->snapshot.registers[WORD_SP] ? stack.top + GOROUTINE_TOP_MARGIN
								 : 0;
}

static __always_inline __u64 min_u64(__u64 a, __u64 b)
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

	return min_u64(min_u64(arguments - sp, storage - sp),
		       min_u64(goroutine_top - sp, SNAPSHOT_STACK_LIMIT));
}

/*
 * Copies page by page: a large buffer in a frame may never have been touched, and reads as zeros.
 */
static __always_inline void copy_stack(struct stack_buffer *copy, __u64 extent,
				       struct task_struct *other)
{
	__u64 done = 0;

	copy->snapshot.stack_size = 0;
	for (int page = 0; page <= SNAPSHOT_STACK_LIMIT / PAGE && done < extent; page++) {
		const __u64 from = copy->snapshot.registers[WORD_SP] + done;
		void *to = &copy->stack[bounded_offset(done)];
		__u64 size = PAGE - from % PAGE;

		if (size > extent - done)
			size = extent - done;
		barrier_var(size);
		if (size > PAGE)
			break;
		done += size;
		if (read_user(copy, to, size, from, other))
			copy->snapshot.stack_size = done;
		else if (other)
			break;
	}
}

static __always_inline void copy_whole_stack(struct stack_buffer *copy, struct task_struct *task,
					     bool is_current)
{
	const struct snapshot *snapshot = &copy->snapshot;
	struct task_struct *other = is_current ? NULL : task;

	if (!snapshot->has_registers)
		return;
	mappings_init(&copy->mappings, task);
	copy_stack(copy, stack_extent(snapshot, task, goroutine_top(copy, other)), other);
}

static __always_inline __u64 snapshot_size_of(const struct stack_buffer *copy)
{
	__u64 stack_size = copy->snapshot.stack_size;

	barrier_var(stack_size);
	if (stack_size > SNAPSHOT_STACK_LIMIT)
		stack_size = 0;
	/* Whole words, so that the iterator's next entry is aligned. */
	return sizeof(struct snapshot) + (stack_size + 7) / 8 * 8;
}
