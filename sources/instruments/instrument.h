/* The interface of everything that measures in a live run. */
#pragma once

#include "core/base/notices.h"
#include "core/model/source.h"
#include "core/pmu/catalog.h"
#include "sources/instruments/target_threads.h"
#include "sources/procfs/system.h"
#include "sources/symbolize/runtime_finder.h"

/* Each folder defines NAME_instrument. They are called, and their events listed, in this order. */
#define INSTRUMENTS(X) X(sampler) X(counters) X(offcpu) X(signals)

#define GUESTS_TOPIC "guests"
#define GUESTS_NOTICE "this PMU does not count inside virtual machines, so their work is left out"

/* What the live source shares with its instruments. */
struct instrument_context {
	struct target target;
	struct target_threads threads; /* if the target is by task */
	struct tracker *tracker; /* for a target that shares its CPUs, if BPF allows; else NULL */
	bool may_watch_all;	 /* our rights cover every task */
	bool awaits_exec; /* the target is a launched command that has not been released yet */
	bool no_signals;
	struct cpuset online;
	int epoll_fd;	     /* a descriptor in it triggers an early drain when it is readable */
	int urgent_epoll_fd; /* the same with no pause, for rings that are filling up */
	uint64_t start_time; /* of the first interval */
	uint64_t refresh;
	struct catalog *catalog; /* only during the first configure */
	struct notices *notices;
	struct runtime_finder *runtimes; /* NULL with --no-interpreters */
	struct runtime_maps runtime_maps;

	struct capture capture; /* in effect: each instrument updates its own fields */
	bool missed_sideband;	/* anyone sets it; the live source tells the core and clears it */
};

struct instrument_report {
	struct counts *counts; /* these two are handed over */
	struct signal_table signals;
	struct cpu_accounts accounts; /* see instrument_report_accounts */
	ARRAY(const struct sampled_event *) events;
	ARRAY(uint64_t) event_starts; /* for each, when it began; 0 if that does not matter */
};

/* The first member of each instrument's state, the rest of which starts zeroed. */
struct instrument {
	const struct instrument_ops *ops;
	struct instrument_context *context;
	bool active; /* set by the instrument while it measures */
};

struct channel_reader;

struct instrument_ops {
	size_t size;	    /* of its state */
	bool slow_to_start; /* it is configured before the others */

	/* Starts, changes or stops it. On failure it goes back to what was in effect. */
	bool (*configure)(struct instrument *instrument, const struct capture *wanted,
			  struct error *error);
	void (*close)(struct instrument *instrument);
	/* Optional. These CPUs have come online, or have gone and come back. */
	void (*reopen_cpus)(struct instrument *instrument, const struct cpuset *cpus);

	/* The rest are optional, and are called only while it is active. */

	/* After all have been configured, so that they begin to measure at about the same time. */
	void (*begin)(struct instrument *instrument);
	/* A thread has entered a target that is by task. */
	void (*attach)(struct instrument *instrument, const struct target_task *task,
		       enum thread_origin origin);
	void (*rename)(struct instrument *instrument, int tid, const char *comm);
	/* Adds the CPUs whose events died when they went offline, however briefly. */
	void (*find_dead_cpus)(struct instrument *instrument, struct cpuset *dead);
	/* Notes which samples the next drain will put. */
	void (*mark)(struct instrument *instrument);
	/* Gives the sideband records that those samples depend on. */
	void (*read_sideband)(struct instrument *instrument, uint64_t now,
			      struct channel_reader *reader);
	/* Sees each record that goes to the core, in no order. */
	void (*observe)(struct instrument *instrument, const struct record *record);
	/* At least ten times a second. With closing, an interval ends: hold nothing back. */
	void (*drain)(struct instrument *instrument, uint64_t now, bool closing,
		      struct record_sink *sink);
	/* Adds its part of the interval that has ended. */
	void (*report)(struct instrument *instrument, struct instrument_report *report);
};

#define DECLARE_INSTRUMENT(name) extern const struct instrument_ops name##_instrument;
INSTRUMENTS(DECLARE_INSTRUMENT)

/* The target's threads, to be freed; none unless it is by task. */
struct task_list instrument_list_tasks(const struct instrument_context *context);
/* The event must last until the instrument is closed. */
void instrument_report_event(struct instrument_report *report, const struct sampled_event *event,
			     uint64_t start);
/* One reading of /proc/stat for all instruments, as it is costly with many CPUs. */
const struct cpu_accounts *instrument_report_accounts(struct instrument_report *report);
/* Whether two lists name the same events in the same order. */
bool same_events(const struct event_list *a, const struct event_list *b);
