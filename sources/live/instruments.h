/* The sampler, the counters and the off-CPU program of a live run, set up as a capture asks. */
#pragma once

#include "sources/bpf/offcpu.h"
#include "sources/counting/counting.h"
#include "sources/live/churn.h"
#include "sources/live/members.h"
#include "sources/perf/sampler.h"

struct instruments {
	/* Set by the owner before the first capture. */
	struct target target;
	struct members *members; /* if the target is by task */
	bool may_watch_all;	 /* our rights reach to every task */
	bool wants_newcomers;	 /* tasks may join that do not descend from a member */
	bool awaits_exec;
	struct cpuset online;
	size_t descriptor_limit;
	int epoll_fd;
	struct event_list default_events; /* the best first */
	struct notices *notices;

	struct capture capture;
	bool has_gap; /* the sampler was reopened, and changes meanwhile were missed; the owner
			 clears it */
	bool picks_samples; /* every task is sampled, and only the members' samples count */
	struct sampler *sampler;
	struct churn churn;
	struct straggler_listener stragglers;
	struct counting *counting;
	struct offcpu *offcpu;
	uint64_t waits_since;
	ARRAY(uint64_t) event_starts;
	ARRAY(struct sampled_event *) known_events;
	ARRAY(const struct sampled_event *) events; /* being sampled */
};

/* On failure, what could not be changed stays as it was. */
bool instruments_configure(struct instruments *instruments, const struct capture *wanted,
			   struct error *error);
void instruments_deinit(struct instruments *instruments);
void instruments_attach(struct instruments *instruments, const struct target_task *task);
/* Opens everything again on CPUs that have come online. */
void instruments_revive(struct instruments *instruments, const struct cpuset *cpus);
