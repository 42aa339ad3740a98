/* Saves the scope and period on the screen, or all history, to a file in the current folder. */
#include "core/base/text.h"
#include "tui/reports/contents.h"
#include "tui/reports/output.h"
#include "tui/reports/stream.h"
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

	for (size_t i = view_stack_origin(&app->views) + 1; i < app->views.count; i++) {
		const struct view *view = app->views.items[i];

		if (view->type != &overview_type &&
		    text_equal(view->own.comm, app->views.items[i - 1]->own.comm) &&
		    !view->label_is_reason)
			continue;

		autofree char *earlier = name;

		name = mem_printf("%s%s%s", earlier ?: "", earlier ? " > " : "", view->label);
	}
	return name;
}

/* Says what the file holds, which may be more or less than the view shows. To be freed. */
static char *contents_text(struct app *app, const struct report *report, enum format format,
			   const char *pane)
{
	const bool stacks = format_is_of_stacks(format);
	const char *filter = view_filter(app_view(app));
	const char *caveat = !stacks && app_view(app)->type != &overview_type ? ", not this view"
			     : filter && *filter			      ? ", unfiltered"
									      : "";
	const char *baseline = !report->baseline ? ""
			       : format == FORMAT_TEXT || format == FORMAT_SVG
				       ? ", with the baseline"
				       : ", without the baseline";
	const char *what = format != FORMAT_SVG ? stacks ? "stacks" : pane
			   : report->zoom	? "zoomed flame graph"
						: "flame graph";
	const char *flat = format == FORMAT_SVG && !profile_has_stacks(&app->profile)
				   ? ", with no call stacks"
				   : "";

	return mem_printf("the %s%s of %s%s%s%s", what, stacks ? "" : " pane",
			  report->scope_name ?: "the time shown", flat, baseline, caveat);
}

/* A report with its own copy of all that the screen may change before it is written. */
struct save {
	struct report report;
	enum format format;
	uint64_t ticket; /* for the loader's work that it needs */
	struct span span, baseline;
	struct owned_scope scope;
	struct idmap idle_threads;
	struct call_path zoom;
	const struct sampled_event *event;
	char *scope_name, *contents;

	/* History may be long, so it is prepared and then encoded a few intervals at a time. */
	struct encoder *encoder; /* NULL for a report */
	size_t prepared, encoded;
	struct message packets;
};

static void save_history(struct app *app, int unused);

static const struct action other_formats[] = {
	{ { { '1', FORMAT_JSON } }, save_report, .hint = "JSON" },
	{ { { '2', FORMAT_CSV } }, save_report, .hint = "CSV" },
	{ { { '3', FORMAT_FOLDED } }, save_report, .hint = "folded stacks" },
	{ { { '4', FORMAT_PPROF } }, save_report, .hint = "pprof" },
	{ { { '5', FORMAT_SVG } }, save_report, .hint = "SVG flame graph" },
	{ { { '6', 0 } }, save_history, .hint = "history (.ptop)" },
	{},
};

/* A picture is to show what the screen's flame graph shows. */
static void follow_flame_view(struct save *save, struct app *app)
{
	const struct profile *profile = &app->profile;
	const struct call_path *zoom = flame_zoom(app_view(app));

	span_keep_stacks(&save->span, save->event);
	span_keep_stacks(&save->baseline, save->event);
	if (profile->scope.idle_threads) {
		array_each(thread, &profile->idle_threads.entries)
			idmap_put(&save->idle_threads, thread->key);
		save->scope.scope.idle_threads = &save->idle_threads;
	}
	if (zoom) {
		array_each(step, &zoom->steps)
			array_push(&save->zoom.steps, *step);
		save->report.zoom = &save->zoom;
	}
}

static struct save *save_create(struct app *app, enum format format)
{
	const struct profile *profile = &app->profile;
	struct save *save = NEW(struct save);

	*save = (struct save){ .format = format,
			       .event = profile->event,
			       .scope_name = scope_label(app) };
	span_copy(&save->span, &profile->span);
	span_copy(&save->baseline, &profile->baseline);
	owned_scope_init(&save->scope, &profile->scope);
	save->scope.scope.idle_threads = NULL; /* a file has them all, as batch output does */
	save->report = (struct report){
		.session = profile->session,
		.selection = profile->options->selection,
		.span = &save->span,
		.baseline = period_has_baseline(&profile->period) ? &save->baseline : NULL,
		.scope = &save->scope.scope,
		.scope_name = save->scope_name,
		.events = &save->event,
		.event_count = save->event != NULL,
		.row_limit = profile->options->row_limit,
		.demangle = profile->options->demangle,
	};
	if (format == FORMAT_SVG)
		follow_flame_view(save, app);
	save->contents =
		contents_text(app, &save->report, format, overview_fill_report(app, &save->report));
	return save;
}

static bool write_file(const struct save *save, const char *name, struct error *error)
{
	struct output *output = output_open(name, false, error);

	if (!output)
		return false;
	if (save->encoder)
		fwrite(save->packets.bytes.items, 1, save->packets.bytes.count,
		       output_stream(output));
	else
		report_write(&save->report, save->format, output_stream(output));

	const bool written = output_commit(output, error);

	output_close(output);
	return written;
}

/* Takes the save. */
static void save_finish(struct app *app, struct save *save)
{
	autofree char *name = unused_name(save->format);
	struct error error;
	const bool written = write_file(save, name, &error);

	if (written)
		app_message(app, "Saved %s: %s. Save it also as:", name, save->contents);
	else
		app_message(app, "Not saved: %s", error.text);
	app->input.follow_up = written ? other_formats : NULL;
	span_deinit(&save->span);
	span_deinit(&save->baseline);
	owned_scope_deinit(&save->scope);
	idmap_deinit(&save->idle_threads);
	array_free(&save->zoom.steps);
	encoder_destroy(save->encoder);
	message_deinit(&save->packets);
	free(save->scope_name);
	free(save->contents);
	free(save);
}

void save_report(struct app *app, int format)
{
	if (!app->profile.span.intervals.count) {
		app_message(app, "There is nothing to save yet");
		return;
	}

	struct save *save = save_create(app, format);

	if (!report_prepare(&save->report, format)) {
		save_finish(app, save);
		return;
	}
	save->ticket = session_ticket(app->profile.session);
	array_push(&app->saves, save);
	app_message(app, "Reading source lines, and then saving %s", save->contents);
	app->input.follow_up = other_formats;
}

/* Someone who has narrowed the screen must not think that the file is as narrow. To be freed. */
static char *history_text(const struct app *app, const struct span *span)
{
	const struct session *session = app->profile.session;
	autofree char *period = period_text(span);

	return mem_printf("%s (%s), for every process measured, %s command arguments",
			  session_marks(session) ? "the part that is loaded" : "all history",
			  period, app->profile.options->cmdlines ? "with" : "without");
}

static void save_history(struct app *app, UNUSED int unused)
{
	const struct profile *profile = &app->profile;
	const struct span *all = &session_history(profile->session)->all;

	if (!all->intervals.count) {
		app_message(app, "There is nothing to save yet");
		return;
	}

	struct save *save = NEW(struct save);

	*save = (struct save){ { profile->session, profile->options->selection,
				 .span = &save->span },
			       FORMAT_PTOP,
			       .ticket = session_ticket(profile->session),
			       .contents = history_text(app, all),
			       .encoder = encoder_create(profile->options->cmdlines) };
	span_copy(&save->span, all);
	array_push(&app->saves, save);
	app_message(app, "Saving %s", save->contents);
	app->input.follow_up = other_formats;
}

/* Returns whether all is encoded. Each pass waits for the loader: for names, then for lines. */
static bool advance_history(struct save *save, uint64_t deadline)
{
	struct session *session = save->report.session;
	const size_t count = save->span.intervals.count;
	const bool is_prepared = save->prepared == count;
	size_t *next = is_prepared ? &save->encoded : &save->prepared;

	do {
		const struct span one = { { &save->span.intervals.items[(*next)++], 1, 1 } };

		if (is_prepared)
			stream_add(save->encoder, session, save->report.selection, &one,
				   &save->packets);
		else
			stream_prepare(session, &one);
	} while (*next < count && clock_now() < deadline);
	if (!is_prepared && save->prepared == count)
		save->ticket = session_ticket(session);
	if (save->encoded == count)
		encoder_end_file(save->encoder, &save->packets);
	return save->encoded == count;
}

bool saves_are_ready(const struct app *app)
{
	return app->saves.count &&
	       session_has_served(app->profile.session, app->saves.items[0]->ticket);
}

bool saves_advance(struct app *app, uint64_t deadline)
{
	struct save *save = app->saves.items[0];

	if (save->encoder && !advance_history(save, deadline))
		return false;
	array_remove(&app->saves, 0, 1);
	save_finish(app, save);
	return true;
}

void saves_finish(struct app *app)
{
	while (app->saves.count) {
		session_settle(app->profile.session);
		saves_advance(app, UINT64_MAX);
	}
	array_free(&app->saves);
}
