/* The time that threads spend blocked or waiting for a CPU, summed in the kernel by stack. */
#pragma once

#include "core/base/error.h"
#include "core/base/notices.h"
#include "core/model/record.h"
#include "sources/perf/target.h"

struct offcpu;

struct offcpu_request {
	const struct sampled_event *event; /* for its samples to carry */
	const struct target *target;	   /* borrowed */
	const struct target_task *tasks; /* if the target is by task: all its threads, right now */
	size_t task_count;
	struct notices *notices;
};

/* The error says which right or kernel feature is missing. */
struct offcpu *offcpu_open(const struct offcpu_request *request, struct error *error);
void offcpu_close(struct offcpu *offcpu);
/* Drops the waiting so far, so that what is put covers the same time as the first interval. */
void offcpu_begin(struct offcpu *offcpu);
/* A thread that joined the target without descending from one of its tasks. */
void offcpu_attach(struct offcpu *offcpu, const struct target_task *task);
/*
 * Called before each drain of the rings, at least ten times a second, with the time to stamp
 * records with. With settle, an interval ends: put all the waiting up to now, that of threads that
 * are still blocked too. Overflow is put as RECORD_LOST_SAMPLES.
 */
void offcpu_drain(struct offcpu *offcpu, uint64_t now, bool settle, struct record_sink *sink);
