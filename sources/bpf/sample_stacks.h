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

/*
 * NULL if BPF is not to be had. It also serves the samples that pass the tracker, if there is one.
 * With STACKS_DWARF it copies every process's stacks, and else only those of runtimes.
 */
struct sample_stacks *sample_stacks_open(const struct target *target, const struct tracker *tracker,
					 struct runtime_maps *maps, enum stack_mode mode,
					 int epoll_fd, struct error *error);
/* NULL is allowed. */
void sample_stacks_close(struct sample_stacks *stacks);
/* A program for PERF_EVENT_IOC_SET_BPF. */
int sample_stacks_program_fd(const struct sample_stacks *stacks);

/* A drain of the samples that were marked before this call begins. */
void sample_stacks_begin(struct sample_stacks *stacks);
/* Gives a sample its copy, if there is one. That lasts until the next call. */
void sample_stacks_attach(struct sample_stacks *stacks, struct record *sample);
/* The drain ends. The time is from before its samples were marked. */
void sample_stacks_end(struct sample_stacks *stacks, uint64_t marked);
