#include "tui/cli/question_input.h"

#include "core/base/text.h"

#include <errno.h>
#include <poll.h>

enum {
	BATCH_SIZE = 1 << 20
};

static void ask_line(struct questions *questions, char *line)
{
	const char *marked = text_after(line, "\xef\xbb\xbf");
	char *query = marked ? (char *)marked : line;
	size_t length = strlen(query += strspn(query, " \t"));

	while (length && strchr(" \t", query[length - 1]))
		query[--length] = '\0';
	if (length)
		questions_add(questions, query);
}

/* Returns how many bytes were whole lines. */
static size_t ask_lines(struct questions *questions, char *text, size_t size)
{
	char *line = text;

	for (char *at = text; at < text + size; at++)
		if (*at == '\n' || *at == '\r') {
			*at = '\0';
			ask_line(questions, line);
			line = at + 1;
		}
	questions_answer(questions);
	return line - text;
}

/* Waits for some input, then takes all that is ready. Sets ended at the end of it. */
static ssize_t read_ready(char *buffer, size_t room, bool *ended)
{
	struct pollfd input = { STDIN_FILENO, .events = POLLIN };
	size_t size = 0;

	do {
		const ssize_t got = TEMP_FAILURE_RETRY(read(input.fd, buffer + size, room - size));

		if (got < 0)
			return -1;
		*ended = !got;
		size += got;
	} while (!*ended && size < room && poll(&input, 1, 0) > 0);
	return (ssize_t)size;
}

bool questions_read_input(struct questions *questions, struct error *error)
{
	autofree char *buffer = mem_alloc(BATCH_SIZE + 1, 1);
	bool ended = false;

	for (size_t size = 0; !ended && fflush(stdout) == 0;) {
		if (size == BATCH_SIZE)
			return error_set(error, "a query is longer than %d bytes", BATCH_SIZE);

		const ssize_t got = read_ready(buffer + size, BATCH_SIZE - size, &ended);

		if (got < 0)
			return error_set(error, "cannot read the queries: %m");
		if (memchr(buffer + size, '\0', got))
			return error_set(error, "the queries hold a NUL byte: save them as UTF-8");
		size += got;
		buffer[size] = '\n';

		const size_t used = ask_lines(questions, buffer, size + ended);

		size -= MIN(size, used);
		memmove(buffer, buffer + used, size);
	}
	return true;
}
