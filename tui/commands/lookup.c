/* ptop lookup: from addresses to names and back, in a file or in the kernel. */
#include "core/base/text.h"
#include "core/symbols/names.h"
#include "sources/images/image.h"
#include "sources/images/images.h"
#include "tui/commands/commands.h"
#include "tui/commands/symbol_options.h"
#include "tui/reports/json_values.h"
#include "tui/usage.h"

#include <ctype.h>
#include <inttypes.h>

enum {
	OPTION_NO_DEMANGLE = 0x100,
	MATCH_LIMIT = 256, /* for each of the two tables */
	QUERY_LIMIT = 128 * 1024,
};

struct lookup {
	struct symbol_options options;
	bool mangled;
	ARRAY(char *) words; /* the file, then the queries */
	struct symbols *symbols;
};

/* The functions come first. */
struct answer {
	const char *query;
	bool by_address;
	uint64_t address;
	size_t functions, count;
	struct symbol *found;
};

static void answer_query(const struct symbols *symbols, struct answer *answer)
{
	const char *query = answer->query;
	struct symbol *found = answer->found;

	answer->by_address =
		strncasecmp(query, "0x", 2) == 0 && text_to_u64(query, 16, &answer->address);
	if (!answer->by_address) {
		answer->functions = symtab_find_name(symbols->functions, query, found, MATCH_LIMIT);
		answer->count = answer->functions + symtab_find_name(symbols->variables, query,
								     found + answer->functions,
								     MATCH_LIMIT);
		/* nm prints addresses with no prefix, but "add" and "face" are names first. */
		answer->by_address = !answer->count &&
				     (isdigit((uint8_t)*query) || strlen(query) % 8 == 0) &&
				     text_to_u64(query, 16, &answer->address);
	}
	if (answer->by_address) {
		answer->functions = symtab_find(symbols->functions, answer->address, 0, found);
		answer->count = answer->functions ||
				symtab_find(symbols->variables, answer->address, 0, found);
	}
}

static char *name_of(const struct lookup *lookup, const struct symbol *symbol)
{
	if (!symbol->name)
		return mem_printf("fn@0x%" PRIx64, symbol->start);
	return lookup->mangled ? mem_strdup(symbol->name) : name_demangle(symbol->name);
}

static const char *kind_of(const struct answer *answer, size_t index)
{
	return index < answer->functions ? "function" : "variable";
}

static json_t *describe(const struct lookup *lookup, const struct answer *answer, size_t index,
			json_t *object)
{
	const struct symbol *symbol = &answer->found[index];
	autofree char *name = name_of(lookup, symbol);

	json_object_set_new_nocheck(object, "name", json_of_text(name));
	json_object_set_new_nocheck(object, "kind", json_string_nocheck(kind_of(answer, index)));
	json_object_set_new_nocheck(object, "start", json_of_address(symbol->start));
	json_object_set_new_nocheck(object, "end", json_of_address(symbol->end));
	if (symbol->name && !text_equal(symbol->name, name))
		json_object_set_new_nocheck(object, "mangled", json_of_text(symbol->name));
	if (symbol->version)
		json_object_set_new_nocheck(object, "version", json_of_text(symbol->version));
	return object;
}

/* One line a query, so that a script can pair them. */
static void print_json(const struct lookup *lookup, const struct answer *answer)
{
	json_t *line = json_object();

	json_object_set_new_nocheck(line, "query", json_of_text(answer->query));
	if (answer->count)
		describe(lookup, answer, 0, line);
	else
		json_object_update_new(line,
				       json_pack("{snsnsnsn}", "name", "kind", "start", "end"));
	if (answer->count > 1) {
		json_t *others = json_array();

		for (size_t i = 1; i < answer->count; i++)
			json_array_append_new(others, describe(lookup, answer, i, json_object()));
		json_object_set_new_nocheck(line, "others", others);
	}
	json_write_line(line, stdout);
}

static void print_text(const struct lookup *lookup, const struct answer *answer)
{
	if (!answer->count) {
		autofree char *query = text_printable(answer->query);

		printf("%s  not found\n", query);
	}
	for (size_t i = 0; i < answer->count; i++) {
		const struct symbol *symbol = &answer->found[i];
		autofree char *name = name_of(lookup, symbol);
		autofree char *whole =
			symbol->version ? mem_printf("%s@%s", name, symbol->version) : NULL;
		autofree char *shown = text_printable(whole ? whole : name);

		printf("0x%" PRIx64 "-0x%" PRIx64 "  %s  %s", symbol->start, symbol->end,
		       kind_of(answer, i), shown);
		if (answer->by_address && answer->address != symbol->start)
			printf("+0x%" PRIx64, answer->address - symbol->start);
		putchar('\n');
	}
}

static void ask(const struct lookup *lookup, const char *query)
{
	struct symbol found[2 * MATCH_LIMIT];
	struct answer answer = { query, .found = found };

	answer_query(lookup->symbols, &answer);
	(lookup->options.json ? print_json : print_text)(lookup, &answer);
}

static void ask_line(const struct lookup *lookup, char *line)
{
	const char *marked = text_after(line, "\xef\xbb\xbf");
	char *query = marked ? (char *)marked : line;
	size_t length = strlen(query += strspn(query, " \t"));

	while (length && strchr(" \t\r", query[length - 1]))
		query[--length] = '\0';
	if (length)
		ask(lookup, query);
}

/* Answers go out before each wait for more, so that a program can hold a conversation. */
static bool ask_input(const struct lookup *lookup, struct error *error)
{
	autofree char *buffer = mem_alloc(QUERY_LIMIT + 1, 1);

	for (size_t kept = 0; kept < QUERY_LIMIT && fflush(stdout) == 0;) {
		const ssize_t got =
			TEMP_FAILURE_RETRY(read(STDIN_FILENO, buffer + kept, QUERY_LIMIT - kept));
		char *line = buffer, *end = buffer + kept + MAX(got, 0);

		if (got < 0)
			return error_set(error, "cannot read the queries: %m");
		if (memchr(buffer + kept, '\0', got))
			return error_set(
				error,
				"the queries hold a NUL byte: save them as UTF-8, not UTF-16");
		if (!got)
			*end++ = '\n';
		for (char *at = line; at < end; at++)
			if (*at == '\n' || *at == '\r') {
				*at = '\0';
				ask_line(lookup, line);
				line = at + 1;
			}
		if (!got)
			return true;
		kept = end - line;
		memmove(buffer, line, kept);
	}
	return ferror(stdout) || error_set(error, "a query is longer than %d bytes", QUERY_LIMIT);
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
	for (size_t i = 1; i < lookup->words.count; i++)
		ask(lookup, lookup->words.items[i]);
	if (lookup->words.count == 1 && !ask_input(lookup, error))
		return false;
	return (fflush(stdout) == 0 && !ferror(stdout)) || error_set(error, "cannot write: %m");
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
