/* ptop lookup: from addresses to names and back, in a file or in the kernel. */
#include "core/base/sort.h"
#include "core/base/text.h"
#include "core/symbols/names.h"
#include "tui/cli/commands.h"
#include "tui/cli/symbol_reader.h"
#include "tui/cli/usage.h"
#include "tui/reports/json_values.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>

struct question {
	const char *text;
	uint64_t address;
	uint32_t holder; /* the index of the symbol that holds it */
	bool by_address;
};

struct questions {
	const struct symbols *symbols;
	bool json, mangled;
	ARRAY(struct question) waiting;
};

#define NO_HOLDER UINT32_MAX

enum {
	MATCH_LIMIT = 256 /* for each of the two tables */
};

struct answer {
	const char *query;
	bool by_address;
	uint64_t address;
	const struct symbol *found; /* the functions first, then the variables */
	char *const *names;
	size_t functions, count;
};

/* Scripts ask by the hundred thousand, so text that needs no escaping is written as it is. */
static void put(const char *text)
{
	fputs_unlocked(text, stdout);
}

static void put_hex(const char *before, uint64_t number)
{
	char digits[sizeof("0xffffffffffffffff")], *first = digits + sizeof(digits) - 1;

	*first = '\0';
	do
		*--first = "0123456789abcdef"[number % 16];
	while (number /= 16);
	put(before);
	put(memcpy(first - 2, (char[]){ '0', 'x' }, 2));
}

/* Printable ASCII, less the two characters that JSON escapes. */
static bool is_plain(const char *text)
{
	const uint8_t *byte = (const uint8_t *)text;

	while (*byte >= ' ' && *byte <= '~' && *byte != '"' && *byte != '\\')
		byte++;
	return !*byte;
}

static void put_printable(const char *before, const char *text)
{
	autofree char *escaped = is_plain(text) ? NULL : text_printable(text);

	put(before);
	put(escaped ? escaped : text);
}

static void put_json_text(const char *before, const char *text)
{
	put(before);
	if (is_plain(text)) {
		put("\"");
		put(text);
		put("\"");
		return;
	}
	json_write_value(json_of_text(text), stdout);
}

static char *answer_name(const struct symbol *symbol, bool mangled)
{
	if (!symbol->name)
		return mem_printf("fn@0x%" PRIx64, symbol->start);
	return mangled ? mem_strdup(symbol->name) : name_demangle(symbol->name);
}

static const char *kind_of(const struct answer *answer, size_t index)
{
	return index < answer->functions ? "function" : "variable";
}

static void answer_print_text(const struct answer *answer)
{
	if (!answer->count) {
		put_printable("", answer->query);
		put("  not found\n");
	}
	for (size_t i = 0; i < answer->count; i++) {
		const struct symbol *symbol = &answer->found[i];
		const char *name = answer->names[i];

		put_hex("", symbol->start);
		put_hex("-", symbol->end);
		put("  ");
		put(kind_of(answer, i));
		put_printable("  ", name);
		if (symbol->version)
			put_printable("@", symbol->version);
		if (answer->by_address && answer->address != symbol->start)
			put_hex("+", answer->address - symbol->start);
		put("\n");
	}
}

static void put_fields(const struct answer *answer, size_t index)
{
	const struct symbol *symbol = &answer->found[index];
	const char *name = answer->names[index];

	put_json_text("\"name\": ", name);
	put_json_text(", \"kind\": ", kind_of(answer, index));
	put_hex(", \"start\": \"", symbol->start);
	put_hex("\", \"end\": \"", symbol->end);
	put("\"");
	if (symbol->name && !text_equal(symbol->name, name))
		put_json_text(", \"mangled\": ", symbol->name);
	if (symbol->version)
		put_json_text(", \"version\": ", symbol->version);
}

/* One line, so that a script can pair answers with queries. */
static void answer_print_json(const struct answer *answer)
{
	put_json_text("{\"query\": ", answer->query);
	put(", ");
	if (answer->count)
		put_fields(answer, 0);
	else
		put("\"name\": null, \"kind\": null, \"start\": null, \"end\": null");
	for (size_t i = 1; i < answer->count; i++) {
		put(i == 1 ? ", \"others\": [{" : "}, {");
		put_fields(answer, i);
	}
	put(answer->count > 1 ? "}]}\n" : "}\n");
}

/* The symbol that holds one or more of the addresses. */
struct holder {
	struct symbol symbol;
	char *name;
	bool is_function;
};

struct holders {
	ARRAY(struct holder) all;
};

struct sorted_address {
	uint64_t address, question;
};

static struct question question_of(const struct symbols *symbols, const char *text)
{
	struct question question = { text, .holder = NO_HOLDER };
	struct symbol named;

	/* What ptop calls a function with no name. */
	if (text_after(text, "fn@0x"))
		text += strlen("fn@");
	if (!text_to_u64(text, 16, &question.address))
		return question;
	/* nm prints addresses with no 0x, but "add" and "deadbeef" are names first. */
	question.by_address =
		isdigit((uint8_t)*text) ||
		(strlen(text) % 8 == 0 && !symtab_find_name(symbols->functions, text, &named, 1) &&
		 !symtab_find_name(symbols->variables, text, &named, 1));
	return question;
}

/* The text must last until it is answered. */
static void questions_add(struct questions *questions, const char *text)
{
	array_push(&questions->waiting, question_of(questions->symbols, text));
}

static uint32_t find_holder(const struct questions *questions, uint64_t address,
			    struct holders *holders)
{
	const struct holder *last =
		holders->all.count ? &holders->all.items[holders->all.count - 1] : NULL;
	struct holder holder;

	holder.is_function = symtab_find(questions->symbols->functions, address, 0, &holder.symbol);
	if (!holder.is_function &&
	    !symtab_find(questions->symbols->variables, address, 0, &holder.symbol))
		return NO_HOLDER;
	if (!last || last->symbol.start != holder.symbol.start ||
	    last->symbol.name != holder.symbol.name) {
		holder.name = answer_name(&holder.symbol, questions->mangled);
		array_push(&holders->all, holder);
	}
	return holders->all.count - 1;
}

/* In order of address, the table stays in the cache and each name is demangled once. */
static void find_holders(struct questions *questions, struct holders *holders)
{
	ARRAY(struct sorted_address) places = {};

	array_each(question, &questions->waiting)
		if (question->by_address)
			array_push(&places,
				   (struct sorted_address){ question->address,
							    question - questions->waiting.items });
	array_sort_by_key(&places);
	array_each(place, &places)
		questions->waiting.items[place->question].holder =
			find_holder(questions, place->address, holders);
	array_free(&places);
}

static void print(const struct questions *questions, const struct answer *answer)
{
	(questions->json ? answer_print_json : answer_print_text)(answer);
}

static void answer_address(const struct questions *questions, const struct question *question,
			   const struct holders *holders)
{
	struct answer answer = { question->text, true, .address = question->address };

	if (question->holder < holders->all.count) {
		const struct holder *holder = &holders->all.items[question->holder];

		answer.found = &holder->symbol;
		answer.names = &holder->name;
		answer.functions = holder->is_function;
		answer.count = 1;
	}
	print(questions, &answer);
}

static void answer_by_name(const struct questions *questions, const char *name)
{
	const struct symbols *symbols = questions->symbols;
	struct symbol found[2 * MATCH_LIMIT];
	char *names[COUNT_OF(found)];
	struct answer answer = { name, .found = found, .names = names };

	answer.functions = symtab_find_name(symbols->functions, name, found, MATCH_LIMIT);
	answer.count = answer.functions + symtab_find_name(symbols->variables, name,
							   found + answer.functions, MATCH_LIMIT);
	for (size_t i = 0; i < answer.count; i++)
		names[i] = answer_name(&found[i], questions->mangled);
	print(questions, &answer);
	for (size_t i = 0; i < answer.count; i++)
		free(names[i]);
}

/* Prints the answers in the order of asking, and leaves nothing to free. */
static void questions_answer(struct questions *questions)
{
	struct holders holders = {};

	find_holders(questions, &holders);
	array_each(question, &questions->waiting) {
		if (question->by_address)
			answer_address(questions, question, &holders);
		else
			answer_by_name(questions, question->text);
	}
	array_each(holder, &holders.all)
		free(holder->name);
	array_free(&holders.all);
	array_free(&questions->waiting);
}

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
static ssize_t read_ready(char *buffer, size_t capacity, bool *ended)
{
	struct pollfd input = { STDIN_FILENO, .events = POLLIN };
	size_t size = 0;

	do {
		const ssize_t got =
			TEMP_FAILURE_RETRY(read(input.fd, buffer + size, capacity - size));

		if (got < 0)
			return -1;
		*ended = !got;
		size += got;
	} while (!*ended && size < capacity && poll(&input, 1, 0) > 0);
	return (ssize_t)size;
}

/* Answers go out before each wait for more input, so that a program can use it as a server. */
static bool questions_read_input(struct questions *questions, struct error *error)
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

	struct symbolizer *symbolizer = symbolizers_open_path(reader.symbolizers, path, error);
	struct symbols *symbols = NULL;

	if (symbolizer) {
		symbols = symbolizers_read(symbolizer, LOAD_VARIABLES, lookup->options.debuginfod,
					   NULL);
		symbolizer->ops->close(symbolizer);
	}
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
		return error_set(error, "%s", lookup->symbols->info.advice);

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
