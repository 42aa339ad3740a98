/* ptop lookup: from addresses to names and back, in a file or in the kernel. */
#include "core/base/text.h"
#include "sources/images/image.h"
#include "sources/images/images.h"
#include "tui/commands/commands.h"
#include "tui/commands/questions.h"
#include "tui/commands/symbol_reader.h"
#include "tui/usage.h"

#include <poll.h>

enum {
	OPTION_NO_DEMANGLE = 0x100,
	BATCH_SIZE = 1 << 20,
};

struct lookup {
	struct symbol_options options;
	bool mangled;
	ARRAY(char *) words; /* the file, then the queries */
	struct symbols *symbols;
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

/* Answers go out before each wait for more, so that a program can hold a conversation. */
static bool ask_input(struct questions *questions, struct error *error)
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

static struct symbols *read_file(const struct lookup *lookup, const char *path, struct error *error)
{
	struct symbol_reader reader;

	symbol_reader_init(&reader, &lookup->options);

	struct image *image = images_open_path(&reader.images, path, error);
	struct symbols *symbols = image ? symbol_reader_load(&reader, image, true) : NULL;

	image_close(image);
	symbol_reader_deinit(&reader);
	return symbols;
}

static bool run(struct lookup *lookup, struct error *error)
{
	const char *path = lookup->words.items[0];

	lookup->symbols =
		text_equal(path, "kernel") ? images_read_kernel() : read_file(lookup, path, error);
	if (!lookup->symbols)
		return false;
	if (!lookup->symbols->functions)
		return error_set(error, "%s", lookup->symbols->advice);

	struct questions questions = { lookup->symbols, lookup->options.json,
				       .mangled = lookup->mangled };

	for (size_t i = 1; i < lookup->words.count; i++)
		questions_add(&questions, lookup->words.items[i]);
	questions_answer(&questions);
	if (lookup->words.count == 1 && !ask_input(&questions, error))
		return false;
	return usage_flush_output(error);
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct lookup *lookup = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &lookup->options;
		return 0;
	case OPTION_NO_DEMANGLE:
		lookup->mangled = true;
		return 0;
	case ARGP_KEY_ARG:
		array_push(&lookup->words, argument);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

int lookup_command(int argc, char **argv)
{
	static const struct argp_option options[] = {
		{ "no-demangle", OPTION_NO_DEMANGLE, NULL, 0, "Print names as the file has them",
		  0 },
		{},
	};
	static const struct argp_child children[] = { { .argp = &symbol_argp }, {} };
	static const struct argp argp = {
		options, parse_option, "FILE|kernel [NAME|0xADDRESS...]",
		"Finds functions and variables by name, or by address as nm prints it. With no "
		"queries, reads one a line from standard input.",
		.children = children
	};
	struct lookup lookup = {};
	struct error error = {};

	usage_parse(&argp, "ptop lookup", argc, argv, &lookup);
	if (!lookup.words.count)
		usage_fail("lookup needs a file or 'kernel', as in: ptop lookup kernel schedule");

	const bool done = run(&lookup, &error);

	symbols_release(lookup.symbols);
	array_free(&lookup.words);
	return done ? EXIT_SUCCESS : usage_report(&error);
}
