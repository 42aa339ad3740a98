/*
 * Child processes for input that a user may have crafted. Each is this program, started afresh
 * under another name, so it has none of its parent's memory. Its standard input is a socket to the
 * parent.
 */
#pragma once

#include "core/base/common.h"

enum {
	CHILD_CANNOT_EXECUTE = 127, /* its status, as the dynamic loader also has it */
};

struct child {
	int pid; /* to be reaped with __WALL */
	int socket;
};

/*
 * Any thread may call this. The socket has that type, and the child's end times out after that many
 * seconds of silence, or never for 0. False and errno on failure.
 */
bool child_start(struct child *child, const char *name, int socket_type, unsigned idle_seconds);
/*
 * Whether this process is such a child, which then takes that name. Ask in a constructor, so that
 * it works in every program that has the code, as the tests do.
 */
bool child_is(const char *name);
