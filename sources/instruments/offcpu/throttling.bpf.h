/*
 * Measures how much of a wait for a CPU is spent throttled. No tracepoint marks that, but each
 * cgroup's queue on each CPU sums the time for which it or an ancestor was.
 */
#pragma once

#include "sources/bpf/kernel.bpf.h"

/* Of one wait for a CPU. */
struct throttling {
	__u64 queue;	    /* the cfs_rq on which it began; or 0 */
	__u64 clock_offset; /* from our time to that CPU's, which stands still while it is idle */
	__u64 before;	    /* the queue's sum as it began */
	__u64 reported;
};

/* Before Linux 6.5 the only sum is in load tracking's time, which lags on a slowed CPU. */
static __always_inline bool has_own_throttle_clock(void)
{
	return bpf_core_field_exists(((struct cfs_rq *)0)->throttled_clock_self);
}

static __always_inline __u64 queue_clock(const struct cfs_rq *queue)
{
	return has_own_throttle_clock() ? queue->rq->clock
					: queue->rq->clock_pelt - queue->rq->lost_idle_time;
}

static __always_inline __u64 throttled_sum(const struct throttling *throttling, __u64 now)
{
	const struct cfs_rq *queue = (const struct cfs_rq *)throttling->queue;
	const __u64 sum = has_own_throttle_clock()
				  ? BPF_CORE_READ(queue, throttled_clock_self_time)
				  : BPF_CORE_READ(queue, throttled_clock_pelt_time);

	if (!BPF_CORE_READ(queue, throttle_count))
		return sum;
	const __u64 start = has_own_throttle_clock() ? BPF_CORE_READ(queue, throttled_clock_self)
						     : BPF_CORE_READ(queue, throttled_clock_pelt);

	return start ? sum + now + throttling->clock_offset - start : sum;
}

static __always_inline bool kernel_has_quotas(void)
{
	return bpf_core_field_exists(((struct cfs_rq *)0)->throttle_count);
}

/* With the task on its queue. */
static __always_inline void throttling_begin(struct throttling *throttling,
					     struct task_struct *task, __u64 now)
{
	/* A real-time task has a queue too, and is not held by it. */
	if (!kernel_has_quotas() || task->prio < MAX_RT_PRIO)
		return;
	throttling->queue = (__u64)task->se.cfs_rq;
	throttling->clock_offset = queue_clock(task->se.cfs_rq) - now;
	throttling->before = throttled_sum(throttling, now);
}

/* The throttled part of a wait of that length. */
static __always_inline __u64 throttling_so_far(const struct throttling *throttling, __u64 length,
					       __u64 now)
{
	if (!kernel_has_quotas() || !throttling->queue)
		return 0;
	const __s64 time = throttled_sum(throttling, now) - throttling->before;

	return time < 0 ? 0 : (__u64)time < length ? (__u64)time : length;
}
