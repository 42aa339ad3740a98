/*
 * Gives samples the used part of their user stacks, however deep, where the kernel would copy a
 * fixed size. The copies come in one ring for all CPUs, so a full ring cuts stacks and loses no
 * sample. In a process that runs a language runtime, they also get that runtime's frames.
 */
#pragma once

#include "core/model/source.h"
#include "sources/bpf/runtime_maps.h"
#include "sources/bpf/tracker.h"

struct sample_stacks;

struct sample_stacks_options {
	/* With STACKS_DWARF it copies every process's stacks, and else only those of runtimes. */
	enum stack_mode mode;
	uint64_t frequency;  /* of all events together; 0 if it is unknown */
	int epoll_fd;	     /* for new code */
	int urgent_epoll_fd; /* for a ring that is filling up */
};

/* NULL without BPF. It also serves the samples that pass the tracker, if there is one. */
struct sample_stacks *sample_stacks_open(const struct target *target, const struct tracker *tracker,
					 struct runtime_maps *maps,
					 const struct sample_stacks_options *options,
					 struct error *error);
/* NULL is allowed. */
void sample_stacks_close(struct sample_stacks *stacks);
/* A program for PERF_EVENT_IOC_SET_BPF. */
int sample_stacks_program_fd(const struct sample_stacks *stacks);
/* Whether its ring is large enough for that frequency. */
bool sample_stacks_suffices(const struct sample_stacks *stacks, uint64_t frequency);
/* Whether a process's first sample, and its first after it has mapped code, wake the reader. */
void sample_stacks_report_new_code(struct sample_stacks *stacks, bool reports);

/* Before the samples are marked. New code that is sampled later wakes the reader again. */
void sample_stacks_mark(struct sample_stacks *stacks);
/* A drain of the samples that were marked before this call begins. */
void sample_stacks_begin(struct sample_stacks *stacks);
/* Gives a sample its copy, if there is one. That lasts until the next call. */
void sample_stacks_attach(struct sample_stacks *stacks, struct record *sample);
/* The drain ends. The time is from before its samples were marked. */
void sample_stacks_end(struct sample_stacks *stacks, uint64_t marked);
