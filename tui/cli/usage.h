/* Reading a command line, and failing in one line. */
#pragma once

#include "core/base/error.h"

#include <argp.h>

enum {
	EXIT_USAGE = 2
};

/* argp_parse, in order, with --help and --version. Wrong usage prints one line and exits. */
void usage_parse(const struct argp *argp, const char *name, int argc, char **argv, void *input);
__attribute__((noreturn)) void usage_fail(const char *format, ...) PRINTF_LIKE(1, 2);
/* Prints the error and returns the exit status that goes with it. */
int usage_report(const struct error *error);
/* Ends a command's output. False if any of it could not be written. */
bool usage_flush_output(struct error *error);
