/* Names who wakes a thread. In an interrupt, the current task has nothing to do with it. */
#pragma once

#include "sources/bpf/kernel.bpf.h"
#include "sources/bpf/scope_types.h"

/* The kernel's numbers, plus one. */
enum softirq {
	SOFTIRQ_NONE,
	SOFTIRQ_TIMER = 2,
	SOFTIRQ_NET_TX,
	SOFTIRQ_NET_RX,
	SOFTIRQ_BLOCK,
};

/* What a CPU is handling. Each may have interrupted the one after it. */
struct interrupts {
	bool timer;
	const char *device;
	enum softirq softirq;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct interrupts);
} interrupts SEC(".maps");

#define NOTE_INTERRUPT(field, value)                                                               \
	({                                                                                         \
		struct interrupts *now_ = only_entry(&interrupts);                                 \
		if (now_)                                                                          \
			now_->field = (value);                                                     \
		0;                                                                                 \
	})

SEC("tp_btf/hrtimer_expire_exit")
int BPF_PROG(leave_timer)
{
	return NOTE_INTERRUPT(timer, false);
}

SEC("tp_btf/hrtimer_expire_entry")
int BPF_PROG(enter_timer)
{
	return NOTE_INTERRUPT(timer, true);
}

SEC("tp_btf/irq_handler_exit")
int BPF_PROG(leave_device)
{
	return NOTE_INTERRUPT(device, NULL);
}

SEC("tp_btf/irq_handler_entry")
int BPF_PROG(enter_device, UNUSED int irq, struct irqaction *action)
{
	return NOTE_INTERRUPT(device, action->name);
}

SEC("tp_btf/softirq_exit")
int BPF_PROG(leave_softirq)
{
	return NOTE_INTERRUPT(softirq, SOFTIRQ_NONE);
}

SEC("tp_btf/softirq_entry")
int BPF_PROG(enter_softirq, int number)
{
	return NOTE_INTERRUPT(softirq, number + 1);
}

#define SET_NAME(name, text) __builtin_memcpy(name, text, sizeof(text))

static __always_inline void name_device(char name[COMM_SIZE], const char *device)
{
	__u64 end = bpf_probe_read_kernel_str(name + 1, COMM_SIZE - 2, device);

	name[0] = '[';
	barrier_var(end);
	if (end < COMM_SIZE)
		name[end] = ']';
}

/* Returns whether it is the current thread. The rest of the name is zeroed, as it goes into a key.
 */
static __always_inline bool name_waker(char name[COMM_SIZE])
{
	const struct interrupts *now = only_entry(&interrupts);

	__builtin_memset(name, 0, COMM_SIZE);
	if (!now)
		return false;
	if (now->timer || (!now->device && now->softirq == SOFTIRQ_TIMER))
		SET_NAME(name, "[timer]");
	else if (now->device)
		name_device(name, now->device);
	else if (now->softirq == SOFTIRQ_NET_RX || now->softirq == SOFTIRQ_NET_TX)
		SET_NAME(name, "[network]");
	else if (now->softirq == SOFTIRQ_BLOCK)
		SET_NAME(name, "[disk]");
	else if (now->softirq != SOFTIRQ_NONE || !bpf_get_current_task_btf()->pid)
		SET_NAME(name, "[interrupt]");
	else
		return bpf_get_current_comm(name, COMM_SIZE) == 0;
	return false;
}
