/*
 * Demangles in a child process, under a limit on CPU time. A crafted name can make a demangler
 * loop, fill memory or overflow its stack, and no library offers a way to stop it.
 */
#pragma once

#include "core/base/common.h"

#define DEMANGLER_CHILD_NAME "ptop-demangle"

enum {
	MANGLED_LIMIT = 8192, /* the C++ demanglers take stack in proportion */
	DEMANGLED_LIMIT = 65536,
};

/* In the child: answers each name with what the function returns for it. */
_Noreturn void demangler_child_serve(char *(*demangle)(const char *name));
/* The child's answer, to be freed; NULL if it fails or passes a limit. Any thread may call this. */
char *demangle_in_child(const char *name);
