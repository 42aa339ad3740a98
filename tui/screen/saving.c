#include "tui/screen/saving.h"

#include "tui/reports/output.h"
#include "tui/screen/views/views.h"

#include <sys/stat.h>
#include <time.h>

static char *unused_name(enum format format)
{
	const time_t now = time(NULL);
	struct tm local;
	struct stat status;
	char stamp[32];

	strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", localtime_r(&now, &local));

	char *name = mem_printf("ptop-%s%s", stamp, format_extension(format));

	for (unsigned copy = 2; lstat(name, &status) == 0; copy++) {
		free(name);
		name = mem_printf("ptop-%s-%u%s", stamp, copy, format_extension(format));
	}
	return name;
}

static bool write_report(struct app *app, enum format format, const char *name, struct error *error)
{
	struct output *output = output_open(name, false, error);
	struct report report = {
		.session = app->session,
		.selection = app->options->selection,
		.span = &app->span,
		.scope = &app->scope,
		.events = &app->event,
		.event_count = app->event != NULL,
		.row_limit = app->options->row_limit,
		.demangle = app->options->demangle,
	};

	if (!output)
		return false;
	overview_fill_report(app, &report);
	report_write(&report, format, output_stream(output));

	const bool written = output_commit(output, error);

	output_close(output);
	return written;
}

void saving_save(struct app *app, int format)
{
	static const struct action other_formats[] = {
		{ { { '1', FORMAT_JSON } }, saving_save, .hint = "JSON" },
		{ { { '2', FORMAT_CSV } }, saving_save, .hint = "CSV" },
		{ { { '3', FORMAT_FOLDED } }, saving_save, .hint = "folded stacks" },
		{ { { '4', FORMAT_PPROF } }, saving_save, .hint = "pprof" },
		{},
	};
	autofree char *name = unused_name(format);
	struct error error;

	if (!app->span.intervals.count) {
		app_say(app, "There is nothing to save yet");
	} else if (write_report(app, format, name, &error)) {
		app_say(app, "Saved %s. Save it also as:", name);
		app->offer = other_formats;
	} else {
		app_say(app, "Not saved: %s", error.text);
	}
}
