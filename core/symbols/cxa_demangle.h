/* LLVM's demangler, from libc++abi. Its own header is for C++ only. */
#pragma once

#include <stddef.h>

/* With no buffer it returns the text, to be freed, or NULL. */
char *__cxa_demangle(const char *mangled, char *buffer, size_t *size, int *status);
