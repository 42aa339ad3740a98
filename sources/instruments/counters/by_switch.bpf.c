/* Charges what a CPU's counters gained to each thread that ran there. */
#define CHARGES_EACH_THREAD true
#include "sources/bpf/charge.bpf.h"
#include "sources/instruments/counters/by_switch_types.h"

enum {
	NAME_SIZE = 256,
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, char[CGROUP_NAMES_SIZE + NAME_SIZE]);
} name_buffers SEC(".maps");

/* One fills while user space empties the other. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(key_size, sizeof(struct charge_key));
	__uint(value_size, sizeof(struct charge));
} charges_0 SEC(".maps"), charges_1 SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__type(key, __u64);
	__type(value, struct cgroup_names);
} cgroups SEC(".maps");

static struct charge no_charge;

/* Done here, because a short job's cgroup is gone by the time that user space could look. */
static void name_cgroup(struct cgroup *cgroup, __u64 id)
{
	char *names = only_entry(&name_buffers);
	__u64 used = 0;

	if (!names || bpf_map_lookup_elem(&cgroups, &id))
		return;
	for (int depth = 0; cgroup && depth < CGROUP_DEPTH_LIMIT; depth++) {
		const struct kernfs_node *node = BPF_CORE_READ(cgroup, kn);
		char *name = &names[used % CGROUP_NAMES_SIZE];

		if (BPF_CORE_READ(node, id) == profiler.root_cgroup) {
			*name = '\0';
			bpf_map_update_elem(&cgroups, &id, names, BPF_ANY);
			return;
		}
		const long size =
			bpf_probe_read_kernel_str(name, NAME_SIZE, BPF_CORE_READ(node, name));

		used += size;
		if (size <= 0 || used >= CGROUP_NAMES_SIZE)
			return;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
}

static __always_inline struct charge *charge_for(const struct cpu_state *cpu,
						 struct task_struct *task)
{
	const struct scope_thread *thread = thread_of(task);
	void *charges = cpu->active_map ? (void *)&charges_1 : &charges_0;
	struct charge_key key = { .start_time = bpf_get_smp_processor_id() };
	struct charge *charge;

	if (thread)
		key = (struct charge_key){ thread->pid, thread->tid, task->start_time,
					   task->cgroups->dfl_cgrp->kn->id };
	charge = bpf_map_lookup_elem(charges, &key);
	if (!charge) {
		bpf_map_update_elem(charges, &key, &no_charge, BPF_NOEXIST);
		charge = bpf_map_lookup_elem(charges, &key);
		if (thread)
			name_cgroup(BPF_CORE_READ(task, cgroups, dfl_cgrp), key.cgroup);
	}
	if (charge && thread)
		__builtin_memcpy(charge->comm, task->comm, COMM_SIZE);
	return charge;
}

static __always_inline void note_scope(UNUSED struct task_struct *task, UNUSED bool in_scope,
				       UNUSED __u64 since)
{
}
