/* Sends the user stack of each sample, just before the kernel writes the sample itself. */
#include "sources/bpf/user_stack.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct stack_copier);
} copiers SEC(".maps");

enum {
	X86_PRIVILEGE_MASK = 3,
	CROWDED_COPY_BYTES = 16 * 1024, /* the inner frames, when the ring has no room for all */
};

/* A precise event's registers are older than the interrupt, and are those that the sample has. */
static __always_inline void prefer_sampled_registers(struct snapshot *snapshot,
						     const volatile __u64 *sampled)
{
#if SNAPSHOT_X86
	if (!(sampled[WORD_CS] & X86_PRIVILEGE_MASK))
		return;
#pragma unroll
	for (int i = 0; i < WORD_SYSCALL; i++)
		snapshot->registers[i] = sampled[i];
	snapshot->registers[WORD_IP] = sampled[WORD_IP];
	snapshot->registers[WORD_SP] = sampled[WORD_SP];
#endif
}

/* Its context begins with the interrupted registers. Returning 1 keeps the sample. */
SEC("perf_event")
int copy_sample_stack(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct stack_copier *copier = only_entry(&copiers);

	if (!copier)
		return 1;
	const struct thread_reader reader = { .copier = copier };
	struct snapshot *snapshot = &copier->snapshot;

	copy_registers(snapshot, task);
	if (!snapshot->has_registers)
		return 1;
	prefer_sampled_registers(snapshot, context);
	snapshot->sample.began = bpf_ktime_get_ns();
	snapshot->sample.cpu = bpf_get_smp_processor_id();
	find_stacks(&reader, task);
	if (!ring_has_room(snapshot) && snapshot->stack_count) {
		snapshot->stack_count = 1;
		snapshot->stacks[0].size = min_u64(snapshot->stacks[0].size, CROWDED_COPY_BYTES);
	}
	/* It is sent even with no stack, or the sample could be given its neighbour's. */
	if (!ring_has_room(snapshot))
		snapshot->stack_count = 0;
	snapshot_send(&reader, true);
	return 1;
}
