/* The sampler's open perf events: one for the sideband, and one for each sampled event. */
#pragma once

#include "sources/bpf/page_filter.h"
#include "sources/bpf/sample_stacks.h"
#include "sources/bpf/tracers.h"
#include "sources/instruments/instrument.h"
#include "sources/instruments/sampler/heaps.h"
#include "sources/instruments/sampler/jitter.h"
#include "sources/instruments/sampler/kept_memory.h"

/* What an event is opened on, and so who keeps the target's samples. A later one suits more. */
enum evsel_scope {
	SAMPLE_CPUS,	    /* the reader */
	SAMPLE_CPUS_BY_BPF, /* the tracker, before anything is copied */
	SAMPLE_CGROUP,
	SAMPLE_TASKS, /* each of the target's threads, on each CPU */
};

/* The steps from page faults to memory that stays, in their order. */
struct page_keeping {
	struct page_filter_bpf *filter;
	struct kept_memory kept;
	struct heaps heaps;
	uint64_t first_release;
};

struct evsel {
	struct channel channel;
	const struct event *event;
	enum evsel_scope scope;
	size_t leader; /* the index of the first in its {group}; or its own */
	struct jitter jitter;
	struct page_keeping *keeping; /* or NULL */
	bool stacks_by_bpf;
	bool split_by_mode;   /* each CPU has a writer for user mode and one for kernel mode */
	bool excludes_guests; /* though that was not asked for */

	bool on_pmu;  /* it or its group takes hardware counters */
	bool pinned;  /* to them; else it may have to take turns */
	bool scaled;  /* it has had to in this interval */
	bool starved; /* it gets no turn */
	uint64_t last_scaled;
	bool scale_unsettled;
};

/* Set the context, and zero the rest. */
struct evlist {
	struct instrument_context *context;
	struct channel
		sideband;    /* it outlasts the events, so that no change of them hides a fork */
	bool sideband_waits; /* its records wake nobody */
	struct event_list events;
	struct channel data_mappings; /* open only for data addresses */
	/* For whole stacks, and once a language runtime has been found, if BPF allows; else NULL.
	 */
	struct sample_stacks *stacks;
	enum stack_mode stack_mode;
	bool stacks_tried;  /* in that mode */
	uint64_t frequency; /* of all events together; 0 if it is unknown */
	struct tracer_watch tracers;
	ARRAY(struct evsel) evsels;
	bool unpinned; /* the events do not all fit on the PMU; set before opening them */
};

/* Without the right to watch every task, it has no records until threads are attached. */
bool evlist_open_sideband(struct evlist *evlist, struct error *error);
/*
 * The capture has its events and rate filled in, and traits has an entry for each event. Close the
 * events also after a failure.
 */
bool evlist_open_events(struct evlist *evlist, const struct capture *capture,
			const struct sampled_event *const *traits, struct error *error);
/* Has the open events take snapshots once a runtime has been found. False if they must reopen. */
bool evlist_follow_runtimes(struct evlist *evlist, uint64_t now);
/*
 * Each sideband record wakes the collector, so that it opens a file before the file's process is
 * gone. At a low rate most processes never get a sample, so the first sample of new code does that
 * instead, unless the sideband is urgent.
 */
void evlist_choose_wakeups(struct evlist *evlist, bool is_urgent);
void evlist_close_events(struct evlist *evlist);
void evlist_close(struct evlist *evlist);

/* Whether any of its events is to be attached to threads. */
bool evlist_has_task_events(const struct evlist *evlist);
/* Whether those would open, for when there is no thread to attach yet. */
bool evlist_try(struct evlist *evlist, struct error *error);
/* In these two, errno is ESRCH if the thread has gone. */
bool evlist_attach_sideband(struct evlist *evlist, const struct target_task *task,
			    struct error *error);
bool evlist_attach_events(struct evlist *evlist, const struct target_task *task,
			  struct error *error);
