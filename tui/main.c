#include "core/base/text.h"
#include "tui/cli/commands.h"
#include "tui/cli/usage.h"
#include "tui/cli/wiring.h"
#include "tui/screen/screen.h"

#include <locale.h>
#include <malloc.h>

static enum grouping grouping_for(const struct options *options, const struct wiring *wiring)
{
	return options->grouping == GROUPING_COUNT ? grouping_default(wiring->source->topology)
						   : options->grouping;
}

static bool run_batch(const struct options *options, const struct wiring *wiring,
		      struct output *output, struct error *error)
{
	const struct key_list default_keys = { { KEY_DSO, KEY_SYMBOL }, 2 };
	const struct report report = {
		.session = wiring->session,
		.selection = wiring->selection,
		.scope = &options->scope,
		.keys = options->keys.count ? options->keys : default_keys,
		.grouping = grouping_for(options, wiring),
		.row_limit = options->row_limit,
		.demangle = options->demangle,
	};

	return batch_run(&report, options, output, error);
}

static bool run_screen(const struct options *options, const struct wiring *wiring,
		       struct error *error)
{
	const struct screen_options screen = {
		.session = wiring->session,
		.catalog = wiring->catalog,
		.selection = wiring->selection,
		.scope = &options->scope,
		.keys = options->keys,
		.launched = { wiring->command, command_failure, command_has_output },
		.grouping = grouping_for(options, wiring),
		.window = options->window,
		.step = options->has_delay ? options->refresh : 0,
		.bounded = options->since || options->until,
		.row_limit = options->row_limit,
		.demangle = options->demangle,
		.cmdlines = options->cmdlines,
		.quit_at_end = options->refresh_limit,
	};

	return screen_run(&screen, error);
}

static int profile(const struct options *options)
{
	struct output *output = NULL;
	struct wiring wiring;
	struct error error;
	bool stuck;

	if (options->batch &&
	    !(output = output_open(options->output ?: "/dev/stdout", true, &error)))
		return usage_report(&error);

	const bool succeeded = wiring_open(&wiring, options, &error) &&
			       (options->batch ? run_batch(options, &wiring, output, &error)
					       : run_screen(options, &wiring, &error));
	int status = succeeded ? EXIT_SUCCESS : usage_report(&error);

	output_close(output);

	const int command_status = wiring_close(&wiring, &stuck);

	if (options->batch && command_status)
		status = command_status;
	if (stuck)
		wiring_exit_stuck(status);
	return status;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		int (*run)(int argc, char **argv);
	} commands[] = {
		{ "list", list_command },     { "topology", topology_command },
		{ "lookup", lookup_command }, { "maps", maps_command },
		{ "record", record_command },
	};
	CLEANUP(options_deinit) struct options options = {};

	/* One heap, so that what the loader frees is of use to the other threads. */
	mallopt(M_ARENA_MAX, 1);
	/* Only LC_CTYPE, so that numbers print and parse the same everywhere. */
	setlocale(LC_CTYPE, "");

	/* Every command takes --json, so a script may well put it first. */
	const int position = argc > 2 && text_equal(argv[1], "--json") ? 2 : 1;

	for (size_t i = 0; position < argc && i < COUNT_OF(commands); i++) {
		if (text_equal(argv[position], commands[i].name)) {
			char *name = argv[position];

			argv[position] = argv[1];
			argv[1] = name;
			return commands[i].run(argc - 1, argv + 1);
		}
	}
	options_parse(&options, argc, argv);
	return profile(&options);
}
