/* Opens the source that the options ask for, and joins it to the core. */
#pragma once

#include "sources/live/command.h"
#include "sources/symbolize/symbolizers.h"
#include "tui/cli/options.h"

struct wiring {
	struct notices *notices;
	struct symbolizers *symbolizers;
	struct command *command; /* or NULL */
	/* A recording has none of these three, but a .ptop stream lends its selection. */
	struct topology *topology;
	struct catalog *catalog;
	struct selection *selection;
	struct source *source;
	struct session *session;
};

/* Needs wiring_close even if it fails. */
bool wiring_open(struct wiring *wiring, const struct options *options, struct error *error);
/* Returns the launched command's status, or 0. Sets stuck if a thread could not be stopped. */
int wiring_close(struct wiring *wiring, bool *stuck);
__attribute__((noreturn)) void wiring_exit_stuck(int status);
