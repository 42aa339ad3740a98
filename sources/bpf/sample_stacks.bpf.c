/* Sends the user stack of each sample, just before the kernel writes the sample itself. */
#include "sources/bpf/runtime_frames.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct stack_copier);
} copiers SEC(".maps");

/* Only its wake-ups matter. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} new_code SEC(".maps");

enum {
	SAMPLED_CODE_SLOTS = 1024,
	X86_PRIVILEGE_MASK = 3,
	ARM64_MODE_MASK = 0xc,
	LEAF_COPY_BYTES = 4096,
	CROWDED_COPY_BYTES = 16 * 1024, /* the inner frames, when the ring has no room for all */
};

/* Without the first, only processes that run a runtime get snapshots. The second is for no stacks.
 */
const volatile bool copies_all, leaf_only;

bool reports_new_code;
/* By pid, a hash of what each process had mapped at its last sample. */
__u32 sampled_code[SAMPLED_CODE_SLOTS];

static __always_inline void report_new_code(const struct task_struct *task)
{
	const __u32 pid = task->tgid;
	const __u32 code =
		mix(mix(mix(0, pid), task->self_exec_id), BPF_CORE_READ(task, mm, exec_vm));
	__u32 *last = &sampled_code[pid % SAMPLED_CODE_SLOTS];

	if (*last == code)
		return;
	*last = code;
	bpf_ringbuf_output(&new_code, last, sizeof(*last), 0);
}

static __always_inline bool is_user_mode(const volatile __u64 *registers)
{
#if SNAPSHOT_X86
	return registers[WORD_CS] & X86_PRIVILEGE_MASK;
#else
	return !(registers[WORD_PSTATE] & ARM64_MODE_MASK);
#endif
}

/* A precise event's registers are older than the interrupt, and are those that the sample has. */
static __always_inline void prefer_sampled_registers(struct snapshot *snapshot,
						     const volatile __u64 *sampled)
{
#if SNAPSHOT_X86
	if (!is_user_mode(sampled))
		return;
#pragma unroll
	for (int i = 0; i < WORD_SYSCALL; i++)
		snapshot->registers[i] = sampled[i];
	snapshot->registers[WORD_IP] = sampled[WORD_IP];
	snapshot->registers[WORD_SP] = sampled[WORD_SP];
#endif
}

/* A stub or an interpreter's handler belongs to the function in one of the top few frames. */
static __always_inline void find_stack_top(struct stack_copier *copier,
					   const struct runtime_config *config)
{
	struct snapshot *snapshot = &copier->snapshot;
	const __u64 pointer = snapshot->registers[WORD_SP];

	snapshot->goroutine_sp = 0;
	/* Python's frames are all on the heap, but only the stack tells whose generated code is. */
	if (config && (config->kind != RUNTIME_PYTHON ||
		       flags_at(&copier->mappings, snapshot->registers[WORD_IP]) & MEMORY_IS_LOCAL))
		add_stack(copier, pointer, pointer + LEAF_COPY_BYTES);
	snapshot->stacks[0].size = min_u64(snapshot->stacks[0].size, RED_ZONE + LEAF_COPY_BYTES);
}

/* Its context begins with the interrupted registers. Returning 1 keeps the sample. */
SEC("perf_event")
int copy_sample_stack(void *context)
{
	if (leaf_only && !is_user_mode(context))
		return 1;
	struct task_struct *task = bpf_get_current_task_btf();
	const struct runtime_config *config = runtime_config_of(task);
	struct stack_copier *copier = only_entry(&copiers);

	if (!copier || !(config || copies_all))
		return 1;
	const struct thread_reader reader = { .copier = copier };
	struct snapshot *snapshot = &copier->snapshot;

	copy_registers(snapshot, task);
	if (!snapshot->has_registers)
		return 1;
	if (reports_new_code)
		report_new_code(task);
	prefer_sampled_registers(snapshot, context);
	snapshot->sample.began = bpf_ktime_get_ns();
	snapshot->sample.cpu = bpf_get_smp_processor_id();
	read_heap_frames(&reader, task, config, leaf_only);
	if (leaf_only)
		find_stack_top(copier, config);
	else
		find_stacks(&reader, task);
	if (!ring_has_room(snapshot) && snapshot->stack_count) {
		snapshot->stack_count = 1;
		snapshot->stacks[0].size = min_u64(snapshot->stacks[0].size, CROWDED_COPY_BYTES);
	}
	/* It is sent even with no stack, or the sample could be given its neighbour's. */
	if (!ring_has_room(snapshot))
		snapshot->stack_count = snapshot->heap_frames_size = 0;
	snapshot_send(&reader, true);
	return 1;
}
