/* What tracker.bpf.c and user space share. */
#pragma once

#include "sources/bpf/charge_types.h"

enum {
	TID_LIMIT = 1 << 22, /* the kernel's PID_MAX_LIMIT */
	CHANGE_SLOTS = 1024,
};

/* Which threads were the target's when they last ran. */
struct tid_set {
	__u64 bits[TID_LIMIT / 64];
	/* By the low bits of a tid whose bit has changed: older samples get the other answer. */
	struct {
		__u64 tid, time;
	} changes[CHANGE_SLOTS];
};
