/*
 * Charges what a CPU's counters gained to the target's task that ran there, at context switches.
 *
 * The program that includes this defines CHARGES_EACH_THREAD, charge_for and note_scope. Unless it
 * charges each thread, a switch between two of the target's tasks reads no counter.
 */
#pragma once

#include "sources/bpf/charge_types.h"

#define THREAD_STATE                                                                               \
	struct {                                                                                   \
	}
#include "sources/bpf/scope.bpf.h"

enum {
	MAX_ERRNO = 4095,
	SAMPLE_DELAY = 50000, /* nanoseconds from a clock's interrupt to its sample, at most */
};

/* A CPU's readings when its present thread was last charged or came on. */
struct cpu_state {
	__u64 task;	  /* that thread; 0 before the first switch */
	bool watched;	  /* it is in scope */
	bool busy;	  /* against a program that interrupts another */
	__u32 active_map; /* which of two sets of charges is being filled */
	__u64 time, user_time, system_time, guest_time;
	__u64 checked; /* when its user and cgroup were last looked at */
	struct {
		struct bpf_perf_event_value last;
		bool known;
	} counters[CHARGE_COUNTER_LIMIT];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu_state);
} cpu_states SEC(".maps");

/* By cpu * counter_limit + counter. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(int));
} events SEC(".maps");

const volatile __u32 counter_limit;
const volatile bool values_only; /* the kernel lacks bpf_perf_event_read_value */
__u32 counter_count;
__u64 overflow_time; /* that found no room for its charge */

/* NULL if there is no room. */
static __always_inline struct charge *charge_for(const struct cpu_state *cpu,
						 struct task_struct *task);
/* If this is news, it has been so since that time or, with 0, from now. */
static __always_inline void note_scope(struct task_struct *task, bool in_scope, __u64 since);

static __always_inline bool read_counter(__u32 index, __u64 time, struct bpf_perf_event_value *now)
{
	if (!values_only)
		return bpf_perf_event_read_value(&events, index, now, sizeof(*now)) == 0;
	*now = (struct bpf_perf_event_value){ bpf_perf_event_read(&events, index), time, time };
	return now->counter < (__u64)-MAX_ERRNO;
}

static __always_inline void read_counters(struct cpu_state *cpu, struct charge *charge)
{
	const __u32 first = bpf_get_smp_processor_id() * counter_limit;

	for (__u32 i = 0; i < counter_limit && i < CHARGE_COUNTER_LIMIT && i < counter_count; i++) {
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

/* Returns whether the task that comes on, or goes on, is in scope. */
static __always_inline bool check_scope(struct cpu_state *cpu, struct task_struct *from,
					struct task_struct *to)
{
	const bool in_scope = task_in_scope(to);
	__u64 since = 0;

	/* No tracepoint reports a new user, so it is dated from just after the last look. */
	if (config.by_user && !CHARGES_EACH_THREAD) {
		const __u64 now = bpf_ktime_get_ns();

		if (cpu->task == (__u64)from)
			since = cpu->checked + SAMPLE_DELAY < now ? cpu->checked + SAMPLE_DELAY
								  : now;
		cpu->checked = now;
		if (from != to)
			note_scope(from, task_in_scope(from), since);
	}
	note_scope(to, in_scope, from == to ? since : 0);
	return in_scope && cpu_in_scope(bpf_get_smp_processor_id());
}

/* Unless the task is real-time, the scheduler's runtime gives the length of its time slice. */
static __always_inline void charge_missed_slice(struct cpu_state *cpu, struct task_struct *task)
{
	const __u64 runtime = task->se.sum_exec_runtime - task->se.prev_sum_exec_runtime;

	if (!runtime || !cpu_in_scope(bpf_get_smp_processor_id()) || !task_in_scope(task))
		return;
	struct charge *charge = charge_for(cpu, task);

	if (!charge)
		return;
	charge->uncounted_slices++;
	if (task->prio >= MAX_RT_PRIO)
		charge->cpu_time += runtime;
}

static __always_inline void switch_task(struct cpu_state *cpu, struct task_struct *from,
					struct task_struct *to, bool must_read)
{
	const bool seen = cpu->task == (__u64)from, was_watched = seen && cpu->watched;
	struct charge *charge = was_watched ? charge_for(cpu, from) : NULL;

	if (!seen && cpu->task)
		charge_missed_slice(cpu, from);
	cpu->watched = check_scope(cpu, from, to);
	cpu->task = (__u64)to;
	if (charge) {
		charge->user_time += from->utime - cpu->user_time;
		charge->system_time += from->stime - cpu->system_time;
		charge->guest_time += from->gtime - cpu->guest_time;
	}
	cpu->user_time = to->utime;
	cpu->system_time = to->stime;
	cpu->guest_time = to->gtime;
	if (was_watched == cpu->watched && !(was_watched && must_read))
		return;
	const __u64 now = bpf_ktime_get_ns();

	if (charge)
		charge->cpu_time += now - cpu->time;
	else if (was_watched)
		__sync_fetch_and_add(&overflow_time, now - cpu->time);
	cpu->time = now;
	read_counters(cpu, charge);
}

static __always_inline void switch_once(struct cpu_state *cpu, struct task_struct *from,
					struct task_struct *to, bool must_read)
{
	volatile bool *busy = &cpu->busy;

	if (*busy)
		return;
	*busy = true;
	asm volatile("" ::: "memory");
	switch_task(cpu, from, to, must_read);
	asm volatile("" ::: "memory");
	*busy = false;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(charge_switch, UNUSED bool preempted, struct task_struct *prev,
	     struct task_struct *next)
{
	struct cpu_state *cpu = only_entry(&cpu_states);

	if (cpu)
		switch_once(cpu, prev, next, CHARGES_EACH_THREAD);
	return 0;
}

/* For the tracepoints at which the running task may have entered or left the scope. */
SEC("raw_tp")
int check_current(UNUSED void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct cpu_state *cpu = only_entry(&cpu_states);

	if (cpu)
		switch_once(cpu, task, task, false);
	return 0;
}

/* For the end of a switch, as some kernels skip the program at its start now and then. */
SEC("raw_tp")
int check_switch(UNUSED void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct cpu_state *cpu = only_entry(&cpu_states);

	if (cpu && cpu->task != (__u64)task)
		switch_once(cpu, task, task, false);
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
		switch_once(cpu, task, task, true);
		cpu->active_map = active_map;
	}
	return 0;
}
