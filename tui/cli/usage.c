#include "tui/cli/usage.h"

#include "core/base/array.h"
#include "core/base/memory.h"
#include "core/base/text.h"

#include "parts.h"

#include <limits.h>

enum {
	OPTION_HELP = 'h',
	OPTION_VERSION = 'V'
};

struct usage_context {
	const char *name;
	const struct argp *command;
	void *input;
};

struct option_search {
	const char *word; /* as it was typed, less dashes and any value */
	bool is_long;
	const struct argp_option *exact, *nearest;
	unsigned distance;
	ARRAY(const struct argp_option *) completions; /* the long ones that start with the word */
};

int usage_report(const struct error *error)
{
	autofree char *text = text_printable(error->text);

	fprintf(stderr, "ptop: %s\n", text);
	return error->usage ? EXIT_USAGE : EXIT_FAILURE;
}

bool usage_flush_output(struct error *error)
{
	return (fflush(stdout) == 0 && !ferror(stdout)) ||
	       error_set(error, "cannot write standard output: %m");
}

void usage_fail(const char *format, ...)
{
	struct error error = { .usage = true };
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error.text, sizeof(error.text), format, arguments);
	va_end(arguments);
	exit(usage_report(&error));
}

static void search_options(const struct argp *argp, struct option_search *search)
{
	for (const struct argp_option *option = argp->options;
	     option && (option->name || option->key || option->doc); option++) {
		if (search->is_long ? text_equal(option->name, search->word)
				    : *search->word && option->key == *search->word)
			search->exact = option;
		if (search->is_long && option->name && text_after(option->name, search->word))
			array_push(&search->completions, option);
		if (option->name && text_distance(option->name, search->word) < search->distance) {
			search->distance = text_distance(option->name, search->word);
			search->nearest = option;
		}
	}
	for (const struct argp_child *child = argp->children; child && child->argp; child++)
		search_options(child->argp, search);
}

static bool has_unknown_letter(const struct argp *argp, const char *word)
{
	if (!word || word[0] != '-' || word[1] == '-')
		return false;
	for (word++; *word; word++) {
		struct option_search search = { .word = word };

		search_options(argp, &search);
		if (!search.exact || search.exact->arg)
			return !search.exact;
	}
	return false;
}

__attribute__((noreturn)) static void explain_ambiguity(const struct option_search *search,
							const char *argument)
{
	char names[200] = "";

	array_each(option, &search->completions)
		snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s--%s",
			 *names ? ", " : "", (*option)->name);
	usage_fail("'%s' could mean several options: %s", argument, names);
}

/* argp's own complaint takes two lines and echoes control codes, so it is silenced. */
__attribute__((noreturn)) static void explain(const struct usage_context *context,
					      const char *argument)
{
	const bool is_option = argument[0] == '-' && argument[1];
	const char *long_name = text_after(argument, "--");
	const char *start = long_name ?: argument + is_option;
	autofree char *word = mem_strndup(start, strcspn(start, "="));
	struct option_search search = { word, strlen(word) > !long_name, .distance = UINT_MAX };

	search_options(context->command, &search);
	if (!search.exact && search.completions.count == 1)
		search.exact = search.completions.items[0];
	if (long_name ? search.exact != NULL
		      : is_option && !has_unknown_letter(context->command, argument))
		usage_fail("'%s' %s; see %s --help", argument,
			   long_name && !search.exact->arg ? "takes no value" : "needs a value",
			   context->name);
	if (long_name && search.completions.count)
		explain_ambiguity(&search, argument);
	if (search.nearest && search.is_long && search.distance <= strlen(word) / 2)
		usage_fail("unknown option '%s'; did you mean --%s?", argument,
			   search.nearest->name);
	usage_fail("unknown %s '%s'; %s --help lists what works", is_option ? "option" : "argument",
		   argument, context->name);
}

/* getopt stays on a word until it has read all its letters, so -xy fails before it moves on. */
static const char *failed_argument(const struct argp_state *state)
{
	const char *next = state->next < state->argc ? state->argv[state->next] : NULL;

	return has_unknown_letter(state->root_argp, next) ? next : state->argv[state->next - 1];
}

/* argp adds a note on optional arguments, of which ptop has none. */
static char *filter_help(int key, const char *text, UNUSED void *input)
{
	return key == ARGP_KEY_HELP_DUP_ARGS_NOTE ? NULL : (char *)text;
}

// NOLINTNEXTLINE(readability-non-const-parameter): argp fixes the signature
static error_t parse_common(int key, UNUSED char *argument, struct argp_state *state)
{
	const struct usage_context *context = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = context->input;
		return 0;
	case OPTION_HELP:
		/* argp filters the help only in argp_state_help, and only if it is not silenced. */
		state->flags &= ~ARGP_NO_ERRS;
		state->name = (char *)context->name;
		argp_state_help(state, stdout, ARGP_HELP_STD_HELP);
		exit(EXIT_SUCCESS);
	case OPTION_VERSION:
		puts("ptop " PTOP_VERSION "\n" PTOP_PARTS);
		exit(EXIT_SUCCESS);
	case ARGP_KEY_ERROR:
		explain(context, failed_argument(state));
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

void usage_parse(const struct argp *argp, const char *name, int argc, char **argv, void *input)
{
	static const struct argp_option options[] = {
		{ "help", OPTION_HELP, NULL, 0, "Show this help", -1 },
		{ "version", OPTION_VERSION, NULL, 0, "Show the version and the optional parts",
		  -1 },
		{},
	};
	const struct argp_child children[] = { { .argp = argp }, {} };
	const struct argp root = { options, parse_common, .children = children,
				   .help_filter = filter_help };
	struct usage_context context = { name, &root, input };
	int unread;

	argp_parse(&root, argc, argv, ARGP_IN_ORDER | ARGP_SILENT, &unread, &context);
	if (unread < argc)
		explain(&context, argv[unread]);
}
