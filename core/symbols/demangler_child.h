/*
 * Demangles in a child process, under a limit on CPU time. A crafted name can make a demangler
 * loop, fill memory or overflow its stack, and no library offers a way to stop it.
 */
#pragma once

#include "core/base/common.h"

enum {
	MANGLED_LIMIT = 8192, /* the C++ demanglers take stack in proportion */
	DEMANGLED_LIMIT = 65536,
};

/*
 * What the function returns for the name, to be freed; NULL if it fails or passes a limit. Any
 * thread may call this, always with the same function, since the child and its answers are kept.
 */
char *demangle_in_child(char *(*demangle)(const char *name), const char *name);
