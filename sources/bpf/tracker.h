/*
 * Tells a target's tasks from the rest, in the kernel. With it, samples and counters can be of
 * whole CPUs, and so cost the target nothing for each thread or each context switch.
 */
#pragma once

#include "sources/bpf/charger.h"

struct tracker;

/* NULL if BPF is not to be had. It borrows the target. */
struct tracker *tracker_open(const struct target *target, const struct task_list *tasks,
			     struct error *error);
/* What a user who has no tracker could do about it, as the end of a notice. */
const char *tracker_advice(void);
/* NULL is allowed. */
void tracker_close(struct tracker *tracker);
/* Adds a thread, and those that it goes on to start, to a target by descent. */
void tracker_attach(const struct tracker *tracker, const struct target_task *task);

/* Whether the thread was the target's at that time, which is recent, and at which it ran. */
bool tracker_claims(const struct tracker *tracker, int tid, uint64_t time);
/* Whether every task has a tid for that. Those outside ptop's pid namespace have none. */
bool tracker_knows_all_tids(void);
/* A program for PERF_EVENT_IOC_SET_BPF that keeps only the target's samples. */
int tracker_filter_fd(const struct tracker *tracker);
/* Has that program run another on the samples that it keeps; with -1, none. */
bool tracker_chain_filter(const struct tracker *tracker, int program_fd);

struct charger *tracker_charger(struct tracker *tracker);
/* The target's charges since the last call, by CPU number. They last until the next. */
const struct charge *tracker_take_charges(struct tracker *tracker);
