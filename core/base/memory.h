/* Allocation that cannot fail: with no memory left, ptop says so and aborts. Release with free. */
#pragma once

#include "core/base/common.h"

#include <stdarg.h>

#define ALLOCATES __attribute__((returns_nonnull, warn_unused_result))

/* Zeroed memory for count items. */
ALLOCATES void *mem_alloc(size_t count, size_t size);
ALLOCATES void *mem_resize(void *memory, size_t count, size_t size);
ALLOCATES void *mem_copy(const void *memory, size_t size);
ALLOCATES char *mem_strndup(const char *text, size_t length);
ALLOCATES char *mem_printf(const char *format, ...) PRINTF_LIKE(1, 2);
ALLOCATES char *mem_vprintf(const char *format, va_list arguments) PRINTF_LIKE(1, 0);
/* As open_memstream. */
ALLOCATES FILE *mem_stream(char **text, size_t *size);
/* NULL stays NULL. */
char *mem_strdup(const char *text);

#define NEW(type) ((type *)mem_alloc(1, sizeof(type)))
