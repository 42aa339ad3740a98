/* Saves the scope and period on the screen to a file in the current folder. */
#include "core/base/text.h"
#include "tui/reports/output.h"
#include "tui/screen/actions.h"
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

/* The steps that narrowed the scope, to be freed; NULL if none did. */
static char *scope_label(const struct app *app)
{
	char *name = NULL;

	for (size_t i = 1; i < app->views.count; i++) {
		const struct view *view = app->views.items[i];

		if (view->type != &overview_type &&
		    text_equal(view->comm, app->views.items[i - 1]->comm) && !view->label_is_reason)
			continue;

		autofree char *earlier = name;

		name = mem_printf("%s%s%s", earlier ?: "", earlier ? " > " : "", view->label);
	}
	return name;
}

/* Says what the file holds, which may be more or less than the view shows. */
static void show_saved_message(struct app *app, const struct report *report, enum format format,
			       const char *name, const char *pane)
{
	const bool stacks = format == FORMAT_FOLDED || format == FORMAT_PPROF;
	const char *filter = view_filter(app_view(app));
	const char *caveat = !stacks && app_view(app)->type != &overview_type ? ", not this view"
			     : filter && *filter			      ? ", unfiltered"
									      : "";
	const char *baseline = !report->baseline       ? ""
			       : format == FORMAT_TEXT ? ", with the baseline"
						       : ", without the baseline";

	app_message(app, "Saved %s: the %s%s of %s%s%s. Save it also as:", name,
		    stacks ? "stacks" : pane, stacks ? "" : " pane",
		    report->scope_name ?: "the time shown", baseline, caveat);
}

static bool write_report(const struct report *report, enum format format, const char *name,
			 struct error *error)
{
	struct output *output = output_open(name, false, error);

	if (!output)
		return false;
	report_write(report, format, output_stream(output));

	const bool written = output_commit(output, error);

	output_close(output);
	return written;
}

void save_report(struct app *app, int format)
{
	static const struct action other_formats[] = {
		{ { { '1', FORMAT_JSON } }, save_report, .hint = "JSON" },
		{ { { '2', FORMAT_CSV } }, save_report, .hint = "CSV" },
		{ { { '3', FORMAT_FOLDED } }, save_report, .hint = "folded stacks" },
		{ { { '4', FORMAT_PPROF } }, save_report, .hint = "pprof" },
		{},
	};
	autofree char *name = unused_name(format);
	autofree char *scope_name = scope_label(app);
	struct report report = {
		.session = app->profile.session,
		.selection = app->profile.options->selection,
		.span = &app->profile.span,
		.baseline =
			period_has_baseline(&app->profile.period) ? &app->profile.baseline : NULL,
		.scope = &app->profile.scope,
		.scope_name = scope_name,
		.events = &app->profile.event,
		.event_count = app->profile.event != NULL,
		.row_limit = app->profile.options->row_limit,
		.demangle = app->profile.options->demangle,
	};
	const char *pane = overview_fill_report(app, &report);
	struct error error;

	if (!app->profile.span.intervals.count) {
		app_message(app, "There is nothing to save yet");
	} else if (write_report(&report, format, name, &error)) {
		show_saved_message(app, &report, format, name, pane);
		app->input.follow_up = other_formats;
	} else {
		app_message(app, "Not saved: %s", error.text);
	}
}
