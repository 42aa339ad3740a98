/* Reads a part of a file, however large, through a small buffer. It is fastest front to back. */
#pragma once

#include "core/base/cursor.h"
#include "sources/symbolize/elf/file.h"

enum {
	WINDOW_LIMIT = 64 * 1024
};

struct file_window {
	uint64_t size;
	const struct elf_file *file; /* NULL if all of it is in memory */
	uint64_t offset;
	const uint8_t *bytes; /* the count bytes from position first */
	uint64_t first, count;
	uint8_t *buffer;
	uint64_t scanned; /* bytes that window_text has scanned */
};

#define autowindow CLEANUP(window_deinit)

struct file_window window_on_file(const struct elf_file *file, uint64_t offset, uint64_t size);
struct file_window window_on_memory(const void *bytes, size_t size);
/* Another window on the same bytes, so that two passes do not disturb each other. */
struct file_window window_again(const struct file_window *window);
void window_deinit(struct file_window *window);

/* The slow path of window_at, for bytes that are not buffered. */
struct cursor window_fetch(struct file_window *window, uint64_t position, size_t size);

/* size bytes, or fewer at the end. Valid until the window is next used. */
static inline struct cursor window_at(struct file_window *window, uint64_t position, size_t size)
{
	const uint64_t skipped = position - window->first;

	if (skipped < window->count && size <= window->count - skipped)
		return cursor_over(window->bytes + skipped, size);
	return window_fetch(window, position, size);
}

/*
 * A string whose NUL is within WINDOW_LIMIT; or NULL. Strings can overlap, so a small file could
 * yield gigabytes: a window returns no more once they add up to several times its size.
 */
const char *window_text(struct file_window *window, uint64_t position, size_t *length);
