/* The counters of a live run: perf events, /proc/stat and, by thread, a BPF program. */
#pragma once

#include "core/base/notices.h"
#include "core/pmu/counts/counts.h"
#include "core/pmu/events/event.h"
#include "sources/perf/target.h"

struct counting;

struct counting_request {
	const struct event_list *events; /* copied */
	bool by_thread;
	const struct target *target; /* borrowed */
	const struct cpuset *online;
	const struct target_task *tasks; /* if the target is by task: all its threads, right now */
	size_t task_count;
	struct notices *notices;
};

/* Fails only if the kernel refuses an event that it has and that is not optional. */
struct counting *counting_open(const struct counting_request *request, struct error *error);
void counting_close(struct counting *counting);
/* A thread that joined the target without descending from one of its tasks. */
void counting_attach(struct counting *counting, const struct target_task *task);
/* A thread that one of the target's tasks started. It inherits the counters. */
void counting_note_birth(struct counting *counting, int pid, int tid);
/* A thread of the target has a new name, by exec or otherwise. */
void counting_note_name(struct counting *counting, int tid, const char *comm);
/* Opens the counters of these CPUs again: they have come online, or gone and come back. */
void counting_revive(struct counting *counting, const struct cpuset *cpus);
/* All since the last call, or since opening. */
struct counts *counting_read(struct counting *counting);
