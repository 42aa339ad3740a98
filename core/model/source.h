/* Where records and counts come from: the running kernel, or a recording. */
#pragma once

#include "core/model/mark.h"
#include "core/model/record.h"
#include "core/model/signal_table.h"
#include "core/pmu/counts/counts.h"
#include "core/pmu/events/event.h"
#include "core/topology/topology.h"

struct dso;
struct dso_user;
struct interval;

enum stack_mode {
	STACKS_NONE,
	STACKS_FRAME_POINTERS,
	STACKS_DWARF
};

/* What is being measured. All of it can change while ptop runs. */
struct capture {
	struct event_list sampled; /* empty asks for cycles, else cpu-clock */
	struct event_list counted;
	struct rate rate;	    /* for the events that have none; unset asks for the default */
	uint64_t default_frequency; /* the source's choice */
	uint64_t default_limit;	    /* the most that it may choose; 0 for any */
	enum stack_mode stacks;
	bool overcommits; /* the sampled events need more counters than the PMU has */
	bool off_cpu;
	bool by_thread;
	bool data_addresses;
};

void capture_copy(struct capture *copy, const struct capture *capture);
static inline bool capture_has_stacks(const struct capture *capture)
{
	return capture->stacks != STACKS_NONE || capture->off_cpu;
}

void capture_deinit(struct capture *capture);
/* The rate at which one of its events is sampled. */
struct rate capture_rate(const struct capture *capture, const struct event *event);

enum source_state {
	SOURCE_RUNNING,
	SOURCE_ENDED
};

/* What a source has measured since it was last asked, apart from its records. */
struct source_report {
	struct counts *counts;			   /* handed over; or NULL */
	struct signal_table signals;		   /* handed over */
	int64_t wall_offset;			   /* if it may differ from the source's; else 0 */
	const struct topology *topology;	   /* lasts as long as the source */
	const struct sampled_event *const *events; /* being sampled; lasts until the next call */
	size_t event_count;
	const uint64_t
		*event_starts; /* when each began, if within this interval, else 0; or NULL */
};

enum stored_state {
	STORED_READING,
	STORED_WAITING, /* for the source's descriptor */
	STORED_ENDED,	/* all that is there now has been read; with marks, more may come */
};

/* What one short step of reading a .ptop stream has brought. */
struct stored_report {
	enum stored_state state;
	struct interval *interval;   /* handed over; or NULL */
	ARRAY(struct dso *) changed; /* handed over: those that have to be loaded */
	const struct marks *marks;   /* if they have changed; they last until the next call */
	bool capture_changed;
};

/* The data is fixed once the session starts. Then only the collector calls the functions. */
struct source {
	bool live;			 /* else drain never waits, and time is the records' own */
	bool stored;			 /* it gives whole intervals, from a .ptop stream */
	_Atomic(bool) growing;		 /* stored: its writer is still at work */
	bool late_samples;		 /* a task's samples may come any time after its exit */
	const char *host;		 /* or NULL */
	const char *target;		 /* "pid 80", "user bob"; NULL for the whole system */
	const char *stored_target;	 /* stored: as the stream has it, without the file's name */
	const struct topology *topology; /* at the start */
	int64_t wall_offset;		 /* from the records' time to Unix time; 0 if unknown */
	uint64_t start_time;		 /* live: when its first interval began */
	const struct marks *marks;	 /* of a .ptop file or folder; the session has a copy */
	int fd; /* live: polls readable when it should be drained early. Stored: a pipe, or -1 */
	int urgent_fd; /* live: the same, when samples will be lost unless that is at once */
	_Atomic(unsigned) progress; /* of a recording, in thousandths; any thread may read it */

	/*
	 * Puts what has arrived, in any order. No record older than the horizon is still to come.
	 * With closing, a live interval ends at that horizon, so sums must be put too.
	 */
	enum source_state (*drain)(struct source *source, bool closing, struct record_sink *sink,
				   uint64_t *horizon);
	/*
	 * Optional. Puts records of a thread's comm and, if asked, its process's maps. False if the
	 * process does not answer now, and should be asked again.
	 */
	bool (*synthesize)(struct source *source, int pid, int tid, bool with_process,
			   struct record_sink *sink);
	/* Optional. Puts a process's owner alone. */
	void (*synthesize_owner)(struct source *source, int pid, struct record_sink *sink);
	/* For a process's mapping that has MAPPING_RUNTIME. It may give NULL. */
	struct runtime *(*open_runtime)(struct source *source, const struct dso_user *user);
	void (*report)(struct source *source, struct source_report *report);
	/* Live only. What cannot be had is left as it was, and posted as a notice. */
	void (*configure)(struct source *source, const struct capture *wanted);
	/* Stored only: these two take the place of all above. A pipe heeds only the step. */
	void (*load)(struct source *source, struct excerpt excerpt);
	/* With closing it reads no more, and gives what it has. */
	void (*read)(struct source *source, bool closing, struct stored_report *report);
	/* What is in effect, with the defaults filled in. */
	const struct capture *(*capture)(struct source *source);
	void (*destroy)(struct source *source);
};

/* What was measured, the same in a live run and in its .ptop file. NULL for the whole system. */
static inline const char *source_measured_target(const struct source *source)
{
	return source->stored ? source->stored_target : source->target;
}
