/* What the command line tells the screen. */
#pragma once

#include "tui/reports/report.h"

/* The command after `--`, and how to ask about it. */
struct launched {
	const struct command *command; /* or NULL */
	char *(*failure)(const struct command *command);
	bool (*has_output)(const struct command *command);
};

struct screen_options {
	struct session *session;
	struct catalog *catalog;     /* NULL for a recording */
	struct selection *selection; /* NULL for one that has no counters */
	const struct scope *scope;   /* from the flags */
	struct key_list keys;	     /* from --sort; empty if it was not given */
	struct launched launched;
	enum grouping grouping;
	uint64_t window;  /* 0 for what suits the source */
	uint64_t step;	  /* from -d; else 0 */
	bool bounded;	  /* --since or --until was given */
	size_t row_limit; /* 0 for all */
	bool demangle;
	bool cmdlines;	  /* a saved history has the arguments of processes */
	bool quit_at_end; /* -n was given */
};
