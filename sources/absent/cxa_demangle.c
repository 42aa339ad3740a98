#include "core/symbols/cxa_demangle.h"

#include "core/base/common.h"

/* NOLINTNEXTLINE(readability-non-const-parameter): the C++ ABI fixes the types */
char *__cxa_demangle(const char *mangled UNUSED, char *buffer UNUSED, size_t *size UNUSED,
		     int *status UNUSED)
{
	return NULL;
}
