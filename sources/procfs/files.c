#include "sources/procfs/files.h"

#include "core/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>

static char *read_path(const char *path)
{
	enum {
		STEP = 4096
	};
	autoclose const int fd = open(path, O_RDONLY | O_CLOEXEC);
	ARRAY(char) text = {};
	ssize_t got;

	if (fd < 0)
		return NULL;
	do {
		array_reserve(&text, text.count + STEP + 1);
		got = read(fd, text.items + text.count, text.capacity - text.count - 1);
		text.count += MAX(got, 0);
	} while (got > 0 || (got < 0 && errno == EINTR));
	if (got < 0) {
		free(text.items);
		return NULL;
	}
	text.count -= text.count && text.items[text.count - 1] == '\n';
	text.items[text.count] = '\0';
	return text.items;
}

char *file_read(const char *path_format, ...)
{
	va_list arguments;

	va_start(arguments, path_format);
	autofree char *path = mem_vprintf(path_format, arguments);
	va_end(arguments);
	return read_path(path);
}

bool file_read_number(long *value, const char *path_format, ...)
{
	va_list arguments;
	char *end;

	va_start(arguments, path_format);
	autofree char *path = mem_vprintf(path_format, arguments);
	va_end(arguments);

	autofree char *text = read_path(path);

	if (!text)
		return false;
	const long number = strtol(text, &end, 10);

	if (end == text)
		return false;
	*value = number;
	return true;
}

bool directory_read_ids(struct id_list *ids, const char *path_format, ...)
{
	va_list arguments;
	uint64_t id;

	va_start(arguments, path_format);
	autofree char *path = mem_vprintf(path_format, arguments);
	va_end(arguments);

	DIR *directory = opendir(path);

	if (!directory)
		return false;
	for (const struct dirent *entry; (entry = readdir(directory));)
		if (text_to_u64(entry->d_name, 10, &id) && id <= INT_MAX)
			array_push(&ids->all, (int)id);
	closedir(directory);
	return true;
}

void parse_numbers(const char *text, uint64_t *numbers, size_t count)
{
	char *end;

	for (size_t i = 0; i < count; i++, text = end)
		numbers[i] = strtoull(text, &end, 10);
}
