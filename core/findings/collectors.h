/* Tells a garbage collector's samples from a program's, by the names of threads and functions. */
#pragma once

#include "core/query/function.h"

enum gc_role {
	ROLE_OTHER, /* the kernel, libraries, compilers */
	ROLE_COLLECTOR,
	ROLE_PROGRAM, /* code in a language that has a collector */
};

enum gc_role function_gc_role(const struct function *function);
bool is_hotspot(const struct dso *dso);
/* Whether HotSpot gives that name to threads that only collect. */
bool is_hotspot_collector(const char *comm);
