/* Tells the target's tasks from the rest, for samples and counters that are of whole CPUs. */
#define CHARGES_EACH_THREAD false
#include "sources/bpf/charge.bpf.h"
#include "sources/bpf/tracker_types.h"

/* One fills while user space empties the other. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 2);
	__type(key, __u32);
	__type(value, struct charge);
} totals SEC(".maps");

/* The program that copies a sample's stack, while there is one. */
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} after_filter SEC(".maps");

struct tid_set members;

static __always_inline struct charge *charge_for(const struct cpu_state *cpu,
						 UNUSED struct task_struct *task)
{
	const __u32 active_map = cpu->active_map;

	return bpf_map_lookup_elem(&totals, &active_map);
}

static __always_inline void note_scope(struct task_struct *task, bool in_scope, __u64 since)
{
	const __u64 tid = (__u32)(profiler.level ? tid_of(task) : task->pid) % TID_LIMIT;
	__u64 *word = &members.bits[tid / 64];

	if (!tid || (*word >> tid % 64 & 1) == in_scope)
		return;
	members.changes[tid % CHANGE_SLOTS].time = since ?: bpf_ktime_get_ns();
	members.changes[tid % CHANGE_SLOTS].tid = tid;
	__sync_fetch_and_xor(word, 1ULL << tid % 64);
}

/* The kernel runs this before it copies anything, and drops the sample if it returns 0. */
SEC("perf_event")
int filter_sample(void *ctx)
{
	if (!task_in_scope(bpf_get_current_task_btf()))
		return 0;
	bpf_tail_call(ctx, &after_filter, 0);
	return 1;
}
