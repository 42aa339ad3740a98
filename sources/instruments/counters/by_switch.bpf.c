/* Charges what a CPU's counters gained to the thread that ran there. */
#include "sources/instruments/counters/by_switch_types.h"

#define THREAD_STATE                                                                               \
	struct {                                                                                   \
	}
#include "sources/bpf/scope.bpf.h"

enum {
	NAME_SIZE = 256,
	MAX_ERRNO = 4095,
};

/* A CPU's readings when its present thread was last charged or came on. */
struct cpu_state {
	__u64 task;	  /* that thread; 0 before the first switch */
	bool watched;	  /* it is in scope */
	__u32 active_map; /* which of the two maps takes the charges */
	__u64 time, user_time, system_time;
	struct {
		struct bpf_perf_event_value last;
		bool known;
	} counters[CHARGE_COUNTER_LIMIT];
	char names[CGROUP_NAMES_SIZE + NAME_SIZE];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu_state);
} cpu_states SEC(".maps");

/* By cpu * counter_count + counter. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(int));
} events SEC(".maps");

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

const volatile __u32 counter_count;
const volatile bool values_only; /* the kernel lacks bpf_perf_event_read_value */
__u64 overflow_time;
static struct charge no_charge;

/* Done here, because a short job's cgroup is gone by the time that user space could look. */
static void name_cgroup(struct cpu_state *cpu, struct cgroup *cgroup, __u64 id)
{
	__u64 used = 0;

	if (bpf_map_lookup_elem(&cgroups, &id))
		return;
	for (int depth = 0; cgroup && depth < CGROUP_DEPTH_LIMIT; depth++) {
		const struct kernfs_node *node = BPF_CORE_READ(cgroup, kn);
		char *name = &cpu->names[used % CGROUP_NAMES_SIZE];

		if (BPF_CORE_READ(node, id) == profiler.root_cgroup) {
			*name = '\0';
			bpf_map_update_elem(&cgroups, &id, cpu->names, BPF_ANY);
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

static __always_inline struct charge *charge_for(struct cpu_state *cpu, struct task_struct *task)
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
			name_cgroup(cpu, BPF_CORE_READ(task, cgroups, dfl_cgrp), key.cgroup);
	}
	if (charge && thread)
		__builtin_memcpy(charge->comm, task->comm, COMM_SIZE);
	return charge;
}

static __always_inline bool read_counter(__u32 index, __u64 time, struct bpf_perf_event_value *now)
{
	if (!values_only)
		return bpf_perf_event_read_value(&events, index, now, sizeof(*now)) == 0;
	*now = (struct bpf_perf_event_value){ bpf_perf_event_read(&events, index), time, time };
	return now->counter < (__u64)-MAX_ERRNO;
}

static __always_inline void read_counters(struct cpu_state *cpu, struct charge *charge)
{
	const __u32 first = bpf_get_smp_processor_id() * counter_count;

	for (__u32 i = 0; i < counter_count && i < CHARGE_COUNTER_LIMIT; i++) {
		struct bpf_perf_event_value now, *last = &cpu->counters[i].last;
		const bool known = read_counter(first + i, cpu->time, &now);

		if (charge && known && cpu->counters[i].known) {
			charge->counters[i].value += now.counter - last->counter;
			charge->counters[i].enabled += now.enabled - last->enabled;
			charge->counters[i].running += now.running - last->running;
		}
		*last = now;
		cpu->counters[i].known = known;
	}
}

static __always_inline bool in_scope(struct task_struct *task)
{
	return task->pid && cpu_in_scope(bpf_get_smp_processor_id()) &&
	       (!config.by_task || thread_of(task)) && cgroup_in_scope(task);
}

static __always_inline bool has_started(struct task_struct *task)
{
	const struct scope_thread *thread = config.by_task ? thread_of(task) : NULL;

	return !thread || !awaits_exec(thread, task);
}

/*
 * For a time slice whose start was missed because the kernel skipped this program. Unless the
 * task is real-time, the scheduler's runtime gives the slice's length.
 */
static __always_inline void charge_missed_slice(struct cpu_state *cpu, struct task_struct *task)
{
	struct charge *charge = charge_for(cpu, task);

	if (!charge)
		return;
	charge->uncounted_slices++;
	if (task->prio >= MAX_RT_PRIO)
		charge->cpu_time += task->se.sum_exec_runtime - task->se.prev_sum_exec_runtime;
}

static __always_inline void switch_task(struct cpu_state *cpu, struct task_struct *from,
					struct task_struct *to)
{
	const bool seen = cpu->task == (__u64)from;
	const bool was_running = seen && cpu->watched && has_started(from);
	struct charge *charge = NULL;

	if (!seen && cpu->task && in_scope(from) && has_started(from))
		charge_missed_slice(cpu, from);
	cpu->task = (__u64)to;
	cpu->watched = in_scope(to);
	if (!was_running && !cpu->watched)
		return;
	const __u64 now = bpf_ktime_get_ns();

	if (was_running) {
		charge = charge_for(cpu, from);
		if (charge) {
			charge->cpu_time += now - cpu->time;
			charge->user_time += from->utime - cpu->user_time;
			charge->system_time += from->stime - cpu->system_time;
		} else {
			__sync_fetch_and_add(&overflow_time, now - cpu->time);
		}
	}
	cpu->time = now;
	cpu->user_time = to->utime;
	cpu->system_time = to->stime;
	read_counters(cpu, charge);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(charge_switch, UNUSED bool preempted, struct task_struct *prev,
	     struct task_struct *next)
{
	struct cpu_state *cpu = only_entry(&cpu_states);

	if (cpu)
		switch_task(cpu, prev, next);
	return 0;
}

/*
 * User space runs this on each CPU, to charge a thread that may never switch out. That CPU's later
 * charges go to the given map, so once all CPUs have run it, nothing writes to the other map.
 */
SEC("raw_tp")
int BPF_PROG(charge_current, __u32 active_map)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct cpu_state *cpu = only_entry(&cpu_states);

	if (cpu) {
		switch_task(cpu, task, task);
		cpu->active_map = active_map;
	}
	return 0;
}
