/* The main command's flags. */
#pragma once

#include "tui/reports/report.h"

#include <argp.h>

struct text_list {
	ARRAY(const char *) all; /* from argv */
};

struct options {
	bool whole_system, no_inherit, no_bpf, no_interpreters, no_signals;
	ARRAY(int) pids, tids;
	const char *user, *cgroup;
	char *cgroup_path; /* for the scope, with a recording; or NULL */
	int uid;
	struct cpuset cpus; /* if the scope points to it */
	char **command;	    /* or NULL */
	const char *recording;
	uint64_t since, until; /* in Unix time; 0 if not given */

	struct text_list events, counters, metrics, vendor_files;
	struct capture capture; /* all but its events */

	enum grouping grouping; /* GROUPING_COUNT for the topology's default */
	struct key_list keys;	/* empty unless given */
	unsigned early_keys;	/* those whose lines or variables will be needed, as KEY_BITs */
	struct stringset comms, dsos, symbols;
	struct scope scope; /* it points into these options */
	uint64_t row_limit;

	uint64_t refresh, refresh_limit, window;
	bool has_delay; /* -d was given */
	/* As they were written, for messages; NULL if they were not. */
	const char *stacks_flag;
	char *grouping_flag;

	bool batch, summary, cmdlines;
	enum format format;
	const char *output;

	const char *symfs;
	bool debuginfod, demangle, no_inline;
};

/* Exits on wrong usage. */
void options_parse(struct options *options, int argc, char **argv);
void options_deinit(struct options *options);
/* Fails if a report is to be sorted by a key of waits, and the capture has none. */
bool options_check_wait_keys(const struct options *options, const struct capture *capture,
			     struct error *error);
/* How much of the end of a recording is reported in batch; 0 for all of it. */
uint64_t options_batch_window(const struct options *options);
bool options_use_stdout(const struct options *options);
/* Whether a target was named, so that a command only sets how long the run lasts. */
bool options_name_target(const struct options *options);

/* The steps of options_parse, for a command that takes some of these flags. */
extern const struct argp_option options_flags[];
void options_init(struct options *options);
/* False if the key is not one of options_flags. */
bool options_take(struct options *options, int key, char *text);
/* Fills in what the options imply. Exits with one line if they contradict each other. */
void options_complete(struct options *options);
