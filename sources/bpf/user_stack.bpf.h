/*
 * Finds the part of a thread's user stacks that is in use, and sends a copy. A wrong guess here
 * can only cut a stack: whatever is copied is true memory under its true address.
 */
#pragma once

#include "sources/bpf/mappings.bpf.h"
#include "sources/bpf/runtime_types.h"
#include "sources/bpf/snapshot_types.h"

enum {
	RED_ZONE = SNAPSHOT_X86 ? 128 : 0,
	/* For a stack whose top is unknown, as a coroutine's on the heap is, or out of reach. */
	UNBOUNDED_COPY_BYTES = 64 * 1024,
	X86_USER32_CS = 0x23,
	ARM64_STATE_32_BIT = 0x10,
};

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} snapshots SEC(".maps");

struct stack_copier {
	struct mappings mappings;
	struct snapshot snapshot;
	__u64 address, page, done; /* of the loop in progress */
};

struct thread_reader {
	struct stack_copier *copier;
	struct task_struct *other; /* NULL for the current thread */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct heap_frames);
} own_frames SEC(".maps");

/* A program that reads another thread may sleep, so it cannot use its CPU's buffer. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct heap_frames);
} other_frames SEC(".maps");

static __always_inline struct heap_frames *heap_frames_of(const struct thread_reader *reader)
{
	return reader->other ? only_entry(&other_frames) : only_entry(&own_frames);
}

/*
 * The verifier refuses even dead code that may sleep. So what takes a reader is inlined, and a
 * loop's body comes in two copies.
 */
#define DEFINE_LOOP(name, type)                                                                    \
	static long name##_own(UNUSED __u32 index, typeof(type) *context)                          \
	{                                                                                          \
		return name(&(struct thread_reader){ .copier = context->reader.copier }, context); \
	}                                                                                          \
	static long name##_other(UNUSED __u32 index, typeof(type) *context)                        \
	{                                                                                          \
		return name(&context->reader, context);                                            \
	}
#define RUN_LOOP(name, reader, count, context)                                                     \
	bpf_loop(count, (reader)->other ? name##_other : name##_own, context, 0)

static __always_inline __u64 min_u64(__u64 a, __u64 b)
{
	return a < b ? a : b;
}

static __always_inline void note_word_size(struct snapshot *snapshot)
{
#if SNAPSHOT_X86
	snapshot->is_32_bit = (__u16)snapshot->registers[WORD_CS] == X86_USER32_CS;
#else
	snapshot->is_32_bit = snapshot->registers[WORD_PSTATE] & ARM64_STATE_32_BIT;
#endif
}

/* Starts a snapshot, with the registers that the thread had when it entered the kernel. */
static __always_inline void copy_registers(struct snapshot *snapshot, struct task_struct *task)
{
	snapshot->stack_count = snapshot->heap_frames_size = 0;
	/* During an exec, the registers belong to a program that may be gone. */
	snapshot->has_registers = BPF_CORE_READ(task, mm) && !(task->flags & PF_ANY_WORKER) &&
				  !READ_BITS(task, in_execve);
	if (!snapshot->has_registers)
		return;
	bpf_probe_read_kernel(snapshot->registers, sizeof(snapshot->registers),
			      (void *)bpf_task_pt_regs(task));
	note_word_size(snapshot);
}

/* Of at most a page. Reading another task's memory, not the current one's, may sleep and fault. */
static __always_inline bool read_user(const struct thread_reader *reader, void *to, __u32 size,
				      __u64 from)
{
	if (!reader->other)
		return bpf_probe_read_user(to, size, (void *)from) == 0;
	from = local_address(&reader->copier->mappings, from, size);
	return bpf_copy_from_user_task(to, size, (void *)from, reader->other, 0) == 0;
}

static __always_inline __u64 read_any_word(const struct thread_reader *reader, __u64 address)
{
	__u64 word = 0;

	if (address % sizeof(word) == 0 &&
	    flags_at(&reader->copier->mappings, address) & MEMORY_IS_DATA)
		read_user(reader, &word, sizeof(word), address);
	return word;
}

/* Not static, so that the verifier checks it once. */
__noinline __u64 read_own_word(struct stack_copier *copier, __u64 address)
{
	return copier ? read_any_word(&(struct thread_reader){ .copier = copier }, address) : 0;
}

/* The address may be any number. 0 if it is not that of a variable. */
static __always_inline __u64 read_word(const struct thread_reader *reader, __u64 address)
{
	return reader->other ? read_any_word(reader, address)
			     : read_own_word(reader->copier, address);
}

static __always_inline __u64 thread_pointer(struct task_struct *task)
{
#if SNAPSHOT_X86
	return task->thread.fsbase;
#else
	return task->thread.uw.tp_value;
#endif
}

static __always_inline __u64 snapshot_bytes(const struct snapshot *snapshot)
{
	__u64 bytes = 0;

	for (__u32 i = 0; i < SNAPSHOT_STACK_LIMIT && i < snapshot->stack_count; i++)
		bytes += snapshot->stacks[i].size;
	return bytes;
}

/* Takes the top that the stack would have if it were not a coroutine's. */
static __always_inline __u64 stack_top(struct mappings *mappings, __u64 pointer, __u64 likely_top)
{
	const __u64 start = mappings->start, end = mappings->end;
	const bool is_near = likely_top - pointer <= SNAPSHOT_BYTES_LIMIT;

	if (pointer < start || pointer >= end) /* the mappings were changing */
		return is_near ? likely_top : pointer + UNBOUNDED_COPY_BYTES;
	/* Locking a buffer on the stack splits its mapping. */
	if (is_near && (likely_top <= end || flags_at(mappings, end) & MEMORY_IS_DATA))
		return likely_top;
	/* A guard page shows that the mapping holds only this stack. */
	if (flags_at(mappings, start - 1) & MEMORY_IS_UNREADABLE)
		return end;
	return min_u64(end, pointer + UNBOUNDED_COPY_BYTES);
}

__noinline int add_stack(struct stack_copier *copier, __u64 pointer, __u64 likely_top)
{
	if (!copier || !flags_at(&copier->mappings, pointer))
		return 0;
	struct snapshot *snapshot = &copier->snapshot;
	const __u64 start = pointer - min_u64(RED_ZONE, pointer - copier->mappings.start);
	__u64 size = stack_top(&copier->mappings, pointer, likely_top) - start;
	const __u64 room = SNAPSHOT_BYTES_LIMIT - snapshot_bytes(snapshot);

	if (size > room)
		size = min_u64(room, UNBOUNDED_COPY_BYTES);
	/* Read again, since Linux 6.1 can come out of a loop with contradictory bounds for it. */
	__u64 count = *(volatile __u32 *)&snapshot->stack_count;

	barrier_var(count);
	if (count < SNAPSHOT_STACK_LIMIT) {
		snapshot->stacks[count] = (struct stack_extent){ start, size };
		snapshot->stack_count++;
	}
	return 0;
}

/* The main thread's stack ends at its arguments, and another's at its thread-local storage. */
static __always_inline __u64 thread_stack_top(struct task_struct *task, __u64 pointer)
{
	return pointer + min_u64(BPF_CORE_READ(task, mm, start_stack) - pointer,
				 thread_pointer(task) - pointer);
}

/* Offsets from uc_stack, in the ucontext of a signal frame. */
enum {
	UC_STACK_SIZE = 16,
	UC_STACK_POINTER = SNAPSHOT_X86 ? 144 : 416,
	SIGNAL_FRAME_ALIGNMENT = 16,
	SIGNAL_FRAME_LIMIT = 16 * 1024,
};

struct frame_search {
	struct thread_reader reader;
	__u64 base, size; /* of the alternate stack */
};

static __always_inline long try_signal_frame(const struct thread_reader *reader,
					     const struct frame_search *search)
{
	struct stack_copier *copier = reader->copier;
	const __u64 address = copier->address -= SIGNAL_FRAME_ALIGNMENT;

	if (address < copier->snapshot.registers[WORD_SP])
		return 1;
	if (read_word(reader, address) != search->base ||
	    read_word(reader, address + UC_STACK_SIZE) != search->size)
		return 0;
	copier->done = read_word(reader, address + UC_STACK_POINTER);
	return 1;
}

DEFINE_LOOP(try_signal_frame, const struct frame_search)

/*
 * The stack pointer in the outermost signal frame of an alternate stack; or 0. The frame's size
 * depends on the CPU, so it is found by its description of that very stack.
 */
static __always_inline __u64 interrupted_stack_pointer(const struct thread_reader *reader,
						       __u64 base, __u64 size)
{
	struct frame_search search = { *reader, base, size };

	reader->copier->address = (base + size) & -(__u64)SIGNAL_FRAME_ALIGNMENT;
	reader->copier->done = 0;
	RUN_LOOP(try_signal_frame, reader, SIGNAL_FRAME_LIMIT / SIGNAL_FRAME_ALIGNMENT, &search);
	return reader->copier->done;
}

/* Offsets in Go's runtime.g and runtime.m. The place of m.curg differs between versions. */
enum {
	G_STACK_LOW = 0,
	G_STACK_HIGH = 8,
	G_M = 48,
	G_SAVED_SP = 56,
	M_G0 = 0,
	M_CURG_FIRST = 176,
	M_CURG_LAST = 200,
	/* Go takes the address of a local in the first frame as the top of g0's stack. */
	G0_TOP_MARGIN = 128,
	SMALL_GOROUTINE_STACK = 32 * 1024,
	GO_SIGNAL_STACK = 32 * 1024,
	TLS_SEARCH_WORDS = 512,
};

/* A thread of Go's runtime is an m, with a stack of its own in g0. 0 if this is not a g. */
static __always_inline __u64 m_of(const struct thread_reader *reader, __u64 g)
{
	const __u64 m = read_word(reader, g + G_M), g0 = read_word(reader, m + M_G0);

	return g0 && read_word(reader, g0 + G_M) == m &&
			       read_word(reader, g0 + G_STACK_LOW) <
				       read_word(reader, g0 + G_STACK_HIGH)
		       ? m
		       : 0;
}

struct tls_search {
	struct thread_reader reader;
};

static __always_inline long try_tls_word(const struct thread_reader *reader,
					 UNUSED const struct tls_search *search)
{
	struct stack_copier *copier = reader->copier;
	const __u64 g = read_word(reader, copier->address += SNAPSHOT_X86 ? -sizeof(g) : sizeof(g));

	copier->done = g ? m_of(reader, g) : 0;
	return copier->done != 0;
}

DEFINE_LOOP(try_tls_word, const struct tls_search)

/*
 * C code may use the register that holds g, so Go keeps it in thread-local storage too, among C's
 * own variables. Those are searched only if the thread's alternate stack has Go's size.
 */
static __always_inline __u64 find_m(const struct thread_reader *reader, struct task_struct *task)
{
	struct stack_copier *copier = reader->copier;
	struct tls_search search = { *reader };

	copier->address = thread_pointer(task);
	copier->done = m_of(reader, copier->snapshot.registers[WORD_GOROUTINE]);
	if (!copier->done)
		RUN_LOOP(try_tls_word, reader,
			 task->sas_ss_size == GO_SIGNAL_STACK ? TLS_SEARCH_WORDS : 1, &search);
	return copier->done;
}

static __always_inline __u64 current_goroutine(const struct thread_reader *reader, __u64 m)
{
	/* Linux 6.1 refuses some of the ways in which clang lays out a loop. */
#pragma unroll
	for (__u64 offset = M_CURG_FIRST; offset <= M_CURG_LAST; offset += sizeof(m)) {
		const __u64 g = read_word(reader, m + offset);

		if (g && read_word(reader, g + G_M) == m)
			return g;
	}
	return 0;
}

/* Adds the stack that the pointer is in, and then the other of the goroutine's and g0's. */
static __always_inline void add_go_stacks(const struct thread_reader *reader,
					  struct task_struct *task, __u64 m, __u64 pointer)
{
	const __u64 g = current_goroutine(reader, m), g0 = read_word(reader, m + M_G0);
	const __u64 low = read_word(reader, g + G_STACK_LOW);
	const __u64 high = read_word(reader, g + G_STACK_HIGH);
	const bool in_goroutine = pointer >= low && pointer < high;
	const __u64 g0_pointer = in_goroutine ? read_word(reader, g0 + G_SAVED_SP) : pointer;
	/* Without cgo, Go makes its own threads, and their thread pointer is null or inside m. */
	const bool is_pthread = thread_pointer(task) && thread_pointer(task) - m > PAGE;

	if (in_goroutine)
		add_stack(reader->copier, pointer, high);
	add_stack(reader->copier, g0_pointer,
		  is_pthread ? thread_stack_top(task, g0_pointer)
			     : read_word(reader, g0 + G_STACK_HIGH) + G0_TOP_MARGIN);
	if (!g || in_goroutine)
		return;
	const __u64 saved = read_word(reader, g + G_SAVED_SP);

	reader->copier->snapshot.goroutine_sp = saved;
	/* A call to the vDSO leaves the goroutine's stack without saving its pointer there. */
	add_stack(reader->copier, high - low <= SMALL_GOROUTINE_STACK ? low + RED_ZONE : saved,
		  high);
}

/* Fills in the stacks of a snapshot that has its registers. */
static __always_inline void find_stacks(const struct thread_reader *reader,
					struct task_struct *task)
{
	struct stack_copier *copier = reader->copier;
	const __u64 base = task->sas_ss_sp, size = task->sas_ss_size;
	__u64 pointer = copier->snapshot.registers[WORD_SP];

	copier->snapshot.stack_count = 0;
	copier->snapshot.goroutine_sp = 0;
	if (!copier->snapshot.has_registers)
		return;
	mappings_init(&copier->mappings, task);
	if (pointer - base < size) {
		add_stack(copier, pointer, base + size);
		pointer = interrupted_stack_pointer(reader, base, size);
	}
	/* Go gives each thread an alternate stack, unless C has. So most others need no look. */
	const __u64 top = thread_stack_top(task, pointer);
	const bool may_be_go =
		size == GO_SIGNAL_STACK || (size && top - pointer > SNAPSHOT_BYTES_LIMIT);
	const __u64 m = may_be_go ? find_m(reader, task) : 0;

	if (m)
		add_go_stacks(reader, task, m, pointer);
	else
		add_stack(copier, pointer, top);
}

struct page_copy {
	struct bpf_dynptr record;
	struct thread_reader reader;
	__u64 end;
};

/* Page by page, because a large buffer in a frame may never have been touched. */
static __always_inline long copy_page(const struct thread_reader *reader, struct page_copy *copy)
{
	struct stack_copier *copier = reader->copier;
	void *to = bpf_dynptr_data(&copy->record, sizeof(struct snapshot) + copier->done, PAGE);
	__u64 size = min_u64(PAGE - copier->address % PAGE, copy->end - copier->address);
	__u64 word = copier->page / 64;

	barrier_var(size);
	barrier_var(word);
	if (!to || copier->address >= copy->end || size > PAGE || word > SNAPSHOT_PAGE_LIMIT / 64)
		return 1;
	if (!read_user(reader, to, size, copier->address))
		copier->snapshot.holes[word] |= 1ULL << copier->page % 64;
	copier->address += size;
	copier->done += size;
	copier->page++;
	return 0;
}

DEFINE_LOOP(copy_page, struct page_copy)

static __always_inline __u64 ring_used(void)
{
	return bpf_ringbuf_query(&snapshots, BPF_RB_AVAIL_DATA);
}

static __always_inline __u64 ring_size(void)
{
	return bpf_ringbuf_query(&snapshots, BPF_RB_RING_SIZE);
}

/* The ring's last quarter is kept for snapshots without stacks, which are far smaller. */
static __always_inline bool ring_has_room(const struct snapshot *snapshot)
{
	return ring_used() + SNAPSHOT_OVERHEAD + snapshot->heap_frames_size +
		       snapshot_bytes(snapshot) <=
	       ring_size() / 4 * 3;
}

enum {
	/* In an NMI, reserving fails while another CPU holds the ring's lock. */
	RESERVE_TRIES = 3,
};

static __always_inline void write_heap_frames(const struct thread_reader *reader,
					      struct bpf_dynptr *record)
{
	__u64 size = reader->copier->snapshot.heap_frames_size;
	struct heap_frames *frames = size ? heap_frames_of(reader) : NULL;

	barrier_var(size);
	if (frames && size <= HEAP_FRAMES_LIMIT)
		bpf_dynptr_write(record, sizeof(struct snapshot), frames->bytes, size, 0);
}

/* Sends the snapshot, and copies its stacks straight into the ring. */
static __always_inline bool snapshot_send(const struct thread_reader *reader, bool is_sample)
{
	struct stack_copier *copier = reader->copier;
	struct snapshot *snapshot = &copier->snapshot;
	const __u64 bytes = snapshot_bytes(snapshot), wake_at = ring_size() / 4;
	const __u32 size = (bytes ? SNAPSHOT_OVERHEAD + bytes : sizeof(*snapshot)) +
			   snapshot->heap_frames_size;
	const __u64 used = ring_used();
	struct page_copy copy = { .reader = *reader };

	for (int try = 1; bpf_ringbuf_reserve_dynptr(&snapshots, size, 0, &copy.record); try++) {
		bpf_ringbuf_discard_dynptr(&copy.record, BPF_RB_NO_WAKEUP);
		if (!is_sample || try == RESERVE_TRIES)
			return false;
	}
	__builtin_memset(snapshot->holes, 0, sizeof(snapshot->holes));
	copier->page = 0;
	copier->done = snapshot->heap_frames_size;
	for (__u32 i = 0; i < SNAPSHOT_STACK_LIMIT && i < snapshot->stack_count; i++) {
		copier->address = snapshot->stacks[i].start;
		copy.end = copier->address + snapshot->stacks[i].size;
		RUN_LOOP(copy_page, reader, SNAPSHOT_PAGE_LIMIT, &copy);
	}
	write_heap_frames(reader, &copy.record);
	if (is_sample)
		snapshot->sample.ended = bpf_ktime_get_ns();
	bpf_dynptr_write(&copy.record, 0, snapshot, sizeof(*snapshot), 0);
	/* A wake-up costs an interrupt, so only each further quarter of the ring gets one. */
	bpf_ringbuf_submit_dynptr(&copy.record, used / wake_at != (used + size) / wake_at
							? BPF_RB_FORCE_WAKEUP
							: BPF_RB_NO_WAKEUP);
	return true;
}
