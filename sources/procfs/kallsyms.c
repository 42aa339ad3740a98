#include "sources/procfs/kallsyms.h"

#include "core/base/memory.h"

#include <endian.h>
#include <errno.h>
#include <string.h>

enum {
	BUFFER_SIZE = 32 * 1024
};

static bool is_hex(char digit)
{
	return (unsigned)(digit - '0') < 10 || (unsigned)(digit - 'a') < 6;
}

/* Most of the file is addresses, and a digit at a time would cost as much as all the rest. */
static bool read_eight_digits(const char *text, uint32_t *value)
{
	const uint64_t ones = UINT64_MAX / UINT8_MAX;
	uint64_t word;

	memcpy(&word, text, sizeof(word));
	word = be64toh(word);

	const uint64_t letters = word >> 6 & ones;
	uint64_t digits = (word & 0xf * ones) + 9 * letters;
	/* They are digits if writing them out again gives the same text. */
	const uint64_t high = (digits + 6 * ones) >> 4 & ones;

	if (digits & 0xf0 * ones || digits + '0' * ones + ('a' - '9' - 1) * high != word)
		return false;
	digits = (digits | digits >> 4) & 0x00ff00ff00ff00ff;
	digits = (digits | digits >> 8) & 0x0000ffff0000ffff;
	*value = (uint32_t)(digits | digits >> 16);
	return true;
}

/* Parses a line, less its newline, in place. */
static bool kallsyms_parse(char *text, size_t length, struct kallsyms_line *line)
{
	char *at = text, *end = text + length;
	uint64_t address = 0;

	*end = '\0';
	for (uint32_t half; end - at >= 8 && read_eight_digits(at, &half); at += 8)
		address = address << 32 | half;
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
