/* The program after `--`. */
#pragma once

#include "core/base/error.h"

enum command_output {
	COMMAND_SHARES_OUTPUT,
	COMMAND_WRITES_TO_STDERR, /* our standard output carries a format that it would spoil */
	COMMAND_OUTPUT_HELD,	  /* a screen is up: its last output is shown afterwards */
};

struct command;

/* Forks, before any thread starts. The child waits, so that events can be attached to it. */
struct command *command_prepare(char *const *argv, enum command_output output, struct error *error);
int command_pid(const struct command *command);
/* Lets it exec, and fails if that does. */
bool command_release(struct command *command, struct error *error);
/* How it ended, to be freed. NULL while it runs, and if it succeeded. */
char *command_failure(const struct command *command);
/* Whether there is held output for command_finish to print. */
bool command_has_output(const struct command *command);
/*
 * Asks it to end if it still runs, and frees it. Returns its status as a shell would give it, or 0
 * if it ended only because we asked.
 */
int command_finish(struct command *command);
