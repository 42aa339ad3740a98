/* The running kernel as a source. */
#pragma once

#include "core/model/source.h"
#include "core/pmu/catalog.h"
#include "sources/instruments/target_threads.h"
#include "sources/symbolize/symbolizers.h"

/* All of it is borrowed for as long as the source lasts. */
struct live_options {
	struct thread_filter tasks; /* its cgroup is as the user wrote it */
	const char *user_name;	    /* for its uid; or NULL */
	const struct cpuset *cpus;  /* or NULL */
	int command_pid;	    /* the run ends when this child exits; or 0 */
	const char *command_name;
	bool command_is_target, no_bpf, no_interpreters, no_signals;
	/* Where perf events are refused, fail rather than show what /proc gives. */
	bool needs_samples;
	uint64_t refresh;
	const struct capture *capture;
	struct catalog *catalog; /* used only while opening */
	const struct topology *topology;
	struct symbolizers *symbolizers;
	struct notices *notices;
};

struct source *live_open(const struct live_options *options, struct error *error);
