/* All that runs with no screen: the subcommands, and batch output. */
#pragma once
#include "tui/cli/options.h"
#include "tui/reports/output.h"

/* argv[0] is the subcommand's name; each returns the exit status. */
int list_command(int argc, char **argv);
int topology_command(int argc, char **argv);
int lookup_command(int argc, char **argv);
int maps_command(int argc, char **argv);
int record_command(int argc, char **argv);

/* The report needs no span or events. A reader that goes away ends the run, and is no failure. */
bool batch_run(const struct report *report, const struct options *options, struct output *output,
	       struct error *error);

/* What gets each report, with its names, in place of an output; and the notices after each. */
struct batch_sink {
	void (*take)(struct batch_sink *sink, const struct report *report);
	void (*tell)(struct batch_sink *sink, const struct notice *notice);
	uint64_t patience; /* how long after its end a live report may wait for names */
};

bool batch_run_into(const struct report *report, const struct options *options,
		    struct batch_sink *sink, struct error *error);
