#include "sources/images/kernel/kallsyms.h"

#include "core/base/memory.h"

#include <errno.h>
#include <string.h>

enum {
	BUFFER_SIZE = 32 * 1024
};

static bool is_hex(char digit)
{
	return (unsigned)(digit - '0') < 10 || (unsigned)(digit - 'a') < 6;
}

bool kallsyms_parse(char *text, size_t length, struct kallsyms_line *line)
{
	char *at = text, *end = text + length;
	uint64_t address = 0;

	*end = '\0';
	for (; is_hex(*at); at++)
		address = address << 4 | ((*at & 0xf) + 9 * (*at >> 6));
	if (at == text || end - at < 4 || at[0] != ' ' || at[2] != ' ')
		return false;

	char *name = at + 3, *name_end = strchrnul(name, '\t');

	*line = (struct kallsyms_line){ address, at[1], name, name_end - name,
					*name_end ? name_end + 1 : NULL };
	*name_end = '\0';
	return line->length;
}

bool kallsyms_read(int fd, bool (*visit)(void *context, const struct kallsyms_line *line),
		   void *context)
{
	autofree char *buffer = mem_resize(NULL, BUFFER_SIZE, 1);
	struct kallsyms_line line;

	for (size_t kept = 0;;) {
		const ssize_t got = TEMP_FAILURE_RETRY(read(fd, buffer + kept, BUFFER_SIZE - kept));

		if (got <= 0)
			return got == 0;

		char *at = buffer, *end = buffer + kept + got;

		for (char *newline; (newline = memchr(at, '\n', end - at)); at = newline + 1)
			if (kallsyms_parse(at, newline - at, &line) && !visit(context, &line))
				return true;
		kept = end - at;
		memmove(buffer, at, kept);
	}
}
