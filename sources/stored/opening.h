/* Opens what -i names, and tells by its content whether it is ptop's own. */
#pragma once

#include "sources/stored/scanner.h"

struct opening {
	/* Its descriptor is -1 if that could not be had. Of a pipe it holds what has been read. */
	struct scanner scanner;
	bool is_stored; /* else it may be perf's */
};

/*
 * The path is borrowed, and "-" is standard input. It may wait for a pipe. Fails on what is known
 * to be no recording. Needs opening_deinit even then.
 */
bool opening_init(struct opening *opening, const char *path, struct error *error);
void opening_deinit(struct opening *opening);
