/* Small things that every file wants: fixed-width types, min and max, scope cleanup. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h> /* MIN, MAX */
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
/* -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))
#define UNUSED __attribute__((unused))
#define CLEANUP(function) __attribute__((cleanup(function)))

#define autofree CLEANUP(free_on_exit)
#define autoclose CLEANUP(close_on_exit)
#define autofclose CLEANUP(fclose_on_exit)

/* Moves a pointer out of a variable, so that its cleanup does nothing. */
#define TAKE(pointer)                                                                              \
	({                                                                                         \
		__auto_type taken_ = (pointer);                                                    \
		(pointer) = NULL;                                                                  \
		taken_;                                                                            \
	})

static inline int take_fd(int *fd)
{
	const int taken = *fd;

	*fd = -1;
	return taken;
}

static inline void free_on_exit(void *pointer)
{
	free(*(void **)pointer);
}

static inline void close_on_exit(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

static inline void fclose_on_exit(FILE **file)
{
	if (*file)
		fclose(*file);
}

static inline size_t word_aligned(size_t size)
{
	return roundup(size, sizeof(uint64_t));
}
