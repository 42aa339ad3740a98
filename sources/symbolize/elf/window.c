#include "sources/symbolize/elf/window.h"

#include "core/base/memory.h"

enum {
	FIRST_READ = 512,
	SCAN_BASE_BUDGET = 64 << 20,
	SCAN_SIZE_LIMIT = 1 << 30,
};

struct file_window window_on_file(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	offset = MIN(offset, file->size);
	size = MIN(size, file->size - offset);
	if (file->memory)
		return window_on_memory((const char *)file->memory + offset, size);
	return (struct file_window){ .size = size, .file = file, .offset = offset };
}

struct file_window window_on_memory(const void *bytes, size_t size)
{
	return (struct file_window){ .size = size, .bytes = bytes, .count = size };
}

struct file_window window_again(const struct file_window *window)
{
	return window->file ? window_on_file(window->file, window->offset, window->size) : *window;
}

void window_deinit(struct file_window *window)
{
	free(TAKE(window->buffer));
}

/* Reads grow while access is sequential, so that neither a scan nor a few lookups waste much. */
static void fill(struct file_window *window, uint64_t position, size_t size)
{
	const bool sequential = position - window->first < 2 * window->count;
	const size_t wanted = MAX(size, sequential ? 2 * window->count : FIRST_READ);

	if (!window->buffer)
		window->bytes = window->buffer =
			mem_resize(NULL, MIN(window->size, WINDOW_LIMIT), 1);
	window->first = position;
	window->count = elf_file_read(window->file, window->offset + position, window->buffer,
				      MIN(MIN(wanted, WINDOW_LIMIT), window->size - position));
}

static uint64_t buffered(const struct file_window *window, uint64_t position)
{
	return position - window->first < window->count ? window->first + window->count - position
							: 0;
}

struct cursor window_fetch(struct file_window *window, uint64_t position, size_t size)
{
	if (position >= window->size)
		return (struct cursor){ .failed = true };
	size = MIN(size, window->size - position);
	if (buffered(window, position) < size)
		fill(window, position, size);
	return cursor_over(window->bytes + (position - window->first),
			   MIN(size, buffered(window, position)));
}

const char *window_text(struct file_window *window, uint64_t position, size_t *length)
{
	size_t searched = 0;

	if (window->scanned > SCAN_BASE_BUDGET + 2 * MIN(window->size, SCAN_SIZE_LIMIT))
		return NULL;
	for (size_t size = CLAMP(buffered(window, position), 1, WINDOW_LIMIT);;
	     size = MIN(4 * size + FIRST_READ, WINDOW_LIMIT)) {
		const struct cursor cursor = window_at(window, position, size);

		if (cursor.left <= searched)
			return NULL;
		*length = strnlen((const char *)cursor.at, cursor.left);
		window->scanned += *length;
		if (*length < cursor.left)
			return (const char *)cursor.at;
		searched = cursor.left;
	}
}
