/* The sampler's open perf events: one for the sideband, and one for each sampled event. */
#pragma once

#include "sources/instruments/instrument.h"
#include "sources/perf/channel.h"

struct evsel {
	struct channel channel;
	const struct event *event;
	bool by_task; /* opened on each of the target's threads, not on whole CPUs */
};

struct evlist {
	const struct instrument_context *context;
	struct event_list events;
	struct channel sideband;
	bool sideband_by_task;
	ARRAY(struct evsel) evsels;
};

/*
 * The capture has its events and rate filled in, and traits has an entry for each event. With
 * by_task, nothing is sampled until threads are attached. Deinitialise it also after a failure.
 */
bool evlist_init(struct evlist *evlist, const struct instrument_context *context,
		 const struct capture *capture, const struct sampled_event *const *traits,
		 bool by_task, struct error *error);
void evlist_deinit(struct evlist *evlist);
/* Whether its events would open, for when there is no thread to attach yet. */
bool evlist_try(struct evlist *evlist, struct error *error);
/* errno is ESRCH if the thread has gone. */
bool evlist_attach(struct evlist *evlist, const struct target_task *task, struct error *error);
/* Whether any event is sampled by time on each task. samples gets the lowest count among them. */
bool evlist_times_tasks(const struct evlist *evlist, uint64_t *samples);
/* Samples those events on whole CPUs instead, so that the caller has to filter the samples. */
bool evlist_time_cpus(struct evlist *evlist, struct error *error);
