#include "tui/screen/saving.h"

#include "core/base/text.h"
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

/* The steps that narrowed the scope, to be freed; NULL if none did. */
static char *name_scope(const struct app *app)
{
	char *name = NULL;

	for (size_t i = 1; i < app->trail.count; i++) {
		const struct view *view = app->trail.items[i];

		if (view->type != &overview_type &&
		    text_equal(view->comm, app->trail.items[i - 1]->comm) && !view->names_reason)
			continue;

		autofree char *earlier = name;

		name = mem_printf("%s%s%s", earlier ?: "", earlier ? " > " : "", view->label);
	}
	return name;
}

/* A file holds less than some views show, and more than others. */
static void say_saved(struct app *app, const struct report *report, enum format format,
		      const char *name, const char *pane)
{
	const bool stacks = format == FORMAT_FOLDED || format == FORMAT_PPROF;
	const char *filter = app_filter(app);
	const char *caveat = !stacks && app_view(app)->type != &overview_type ? ", not this view"
			     : filter && *filter			      ? ", unfiltered"
									      : "";
	const char *baseline = !report->baseline       ? ""
			       : format == FORMAT_TEXT ? ", with the baseline"
						       : ", without the baseline";

	app_say(app, "Saved %s: the %s%s of %s%s%s. Save it also as:", name,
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
	autofree char *scope_name = name_scope(app);
	struct report report = {
		.session = app->session,
		.selection = app->options->selection,
		.span = &app->span,
		.baseline = period_has_baseline(&app->period) ? &app->baseline : NULL,
		.scope = &app->scope,
		.scope_name = scope_name,
		.events = &app->event,
		.event_count = app->event != NULL,
		.row_limit = app->options->row_limit,
		.demangle = app->options->demangle,
	};
	const char *pane = overview_fill_report(app, &report);
	struct error error;

	if (!app->span.intervals.count) {
		app_say(app, "There is nothing to save yet");
	} else if (write_report(&report, format, name, &error)) {
		say_saved(app, &report, format, name, pane);
		app->offer = other_formats;
	} else {
		app_say(app, "Not saved: %s", error.text);
	}
}
