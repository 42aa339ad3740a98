/* Tells apart runtimes' functions that have one name, as lambdas and overloads do. */
#pragma once

#include "core/query/function.h"

/* A zeroed set is empty. Add locations to it, then finish it, and then ask for marks. */
struct namesakes {
	ARRAY(struct function) functions;
	struct idmap marks; /* by function id */
};

/* Ignores native code. The interval must have been symbolized. */
void namesakes_add(struct namesakes *namesakes, const struct interval *interval, uint32_t location);
void namesakes_finish(struct namesakes *namesakes);
/*
 * NULL if no other has its name. Else the end of its file's path, with its first line and its
 * package where these are needed too: "(a/util.py)", "(cart.js:14)".
 */
const char *namesakes_mark(const struct namesakes *namesakes, const struct function *function);
/* Takes the function's name, and returns it with any mark. To be freed. */
char *namesakes_qualify(const struct namesakes *namesakes, const struct function *function,
			char *name);
void namesakes_deinit(struct namesakes *namesakes);
