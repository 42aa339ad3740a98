#include "tui/cli/symbol_reader.h"

#include "core/base/text.h"
#include "tui/cli/option_values.h"

enum {
	OPTION_JSON = 0x200,
	OPTION_SYMFS,
	OPTION_DEBUGINFOD,
};

// NOLINTNEXTLINE(readability-non-const-parameter): argp fixes the signature
static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct symbol_options *options = state->input;

	switch (key) {
	case OPTION_JSON:
		options->json = true;
		return 0;
	case OPTION_SYMFS:
		options->symfs = value_directory("--symfs", argument);
		return 0;
	case OPTION_DEBUGINFOD:
		options->debuginfod = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_option option_table[] = {
	{ "json", OPTION_JSON, NULL, 0, "Print one JSON object a line", 0 },
	{ "symfs", OPTION_SYMFS, "DIR", 0, "Look for debug files under DIR too", 0 },
	{ "debuginfod", OPTION_DEBUGINFOD, NULL, 0, "Fetch debug files from $DEBUGINFOD_URLS", 0 },
	{},
};

const struct argp symbol_argp = { .options = option_table, .parser = parse_option };

void symbol_reader_init(struct symbol_reader *reader, const struct symbol_options *options)
{
	*reader = (struct symbol_reader){ .notices = notices_create() };
	reader->symbolizers = symbolizers_create(&(struct symbolizers_options){
		.symfs = options->symfs, .notices = reader->notices });
}

void symbol_reader_deinit(struct symbol_reader *reader)
{
	struct notice_list list = {};

	notices_read(reader->notices, &list);
	array_each(notice, &list.all) {
		autofree char *text = text_printable(notice->text);

		fprintf(stderr, "ptop: %s\n", text);
	}
	notice_list_deinit(&list);
	symbolizers_destroy(reader->symbolizers);
	notices_destroy(reader->notices);
}
