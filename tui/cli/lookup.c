/* ptop lookup: from addresses to names and back, in a file or in the kernel. */
#include "core/base/text.h"
#include "sources/symbolize/image.h"
#include "sources/symbolize/symbolizers.h"
#include "tui/cli/commands.h"
#include "tui/cli/question_input.h"
#include "tui/cli/symbol_reader.h"
#include "tui/cli/usage.h"

enum {
	OPTION_NO_DEMANGLE = 0x100
};

struct lookup {
	struct symbol_options options;
	bool mangled;
	ARRAY(char *) words; /* the file, then the queries */
	struct symbols *symbols;
};

static struct symbols *read_file(const struct lookup *lookup, const char *path, struct error *error)
{
	struct symbol_reader reader;

	symbol_reader_init(&reader, &lookup->options);

	struct image *image = symbolizers_open_path(&reader.symbolizers, path, error);
	struct symbols *symbols = image ? symbol_reader_load(&reader, image, true) : NULL;

	image_close(image);
	symbol_reader_deinit(&reader);
	return symbols;
}

static bool run(struct lookup *lookup, struct error *error)
{
	const char *path = lookup->words.items[0];

	lookup->symbols = text_equal(path, "kernel") ? symbolizers_read_kernel()
						     : read_file(lookup, path, error);
	if (!lookup->symbols)
		return false;
	if (!lookup->symbols->functions)
		return error_set(error, "%s", lookup->symbols->advice);

	struct questions questions = { lookup->symbols, lookup->options.json,
				       .mangled = lookup->mangled };

	for (size_t i = 1; i < lookup->words.count; i++)
		questions_add(&questions, lookup->words.items[i]);
	questions_answer(&questions);
	if (lookup->words.count == 1 && !questions_read_input(&questions, error))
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
