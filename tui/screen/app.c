#include "tui/screen/app.h"

#include "core/base/text.h"

void app_init(struct app *app, const struct screen_options *options)
{
	*app = (struct app){
		.options = options,
		.session = options->session,
		.period = { .history = session_history(options->session),
			    .window = options->window },
		.hide_kernel = options->scope->hide_kernel,
		.hide_user = options->scope->hide_user,
		.waiting = session_capture(options->session)->off_cpu,
		.asked_by_thread = session_capture(options->session)->by_thread,
		.scope = *options->scope,
	};
	capture_copy(&app->wanted, session_capture(app->session));
	capture_copy(&app->effective, &app->wanted);
}

static void destroy_view(struct view *view)
{
	free(view->label);
	free(view->cgroup);
	free(view->comm);
	view->type->destroy(view);
}

void app_deinit(struct app *app)
{
	array_each(view, &app->trail)
		destroy_view(*view);
	array_free(&app->trail);
	period_deinit(&app->period);
	dso_labels_deinit(&app->labels);
	span_deinit(&app->span);
	span_deinit(&app->baseline);
	table_deinit(&app->totals);
	table_deinit(&app->functions);
	array_free(&app->timeline.loads);
	notice_list_deinit(&app->advice);
	capture_deinit(&app->wanted);
	capture_deinit(&app->effective);
	idmap_deinit(&app->rate_changes);
	free(app->chosen_event);
	free(app->message);
}

struct event_choice {
	ARRAY(const struct sampled_event *) events;
};

static void offer_event(struct event_choice *choice, const struct sampled_event *event, bool waits)
{
	array_each(known, &choice->events)
		if (*known == event)
			return;
	if (text_equal(event->name, OFF_CPU_EVENT) == waits)
		array_push(&choice->events, event);
}

/* So many steps on from the chosen one, among those sampled at the period's end or now. */
static const struct sampled_event *find_event(const struct app *app, bool waits, size_t steps)
{
	const struct span *span = &app->period.span;
	struct event_choice choice = {};
	const struct sampled_event *found = NULL;
	size_t count, chosen = 0;
	const struct sampled_event *const *events = session_events(app->session, &count);

	for (size_t i = 0; i < count; i++)
		offer_event(&choice, events[i], waits);
	if (span->intervals.count)
		array_each(past, &span->intervals.items[span->intervals.count - 1]->events)
			offer_event(&choice, past->event, waits);
	for (size_t i = 0; i < choice.events.count; i++)
		if (text_equal(choice.events.items[i]->name, app->chosen_event))
			chosen = i;
	if (choice.events.count)
		found = choice.events.items[(chosen + steps) % choice.events.count];
	array_free(&choice.events);
	return found;
}

const struct sampled_event *app_next_event(const struct app *app)
{
	return find_event(app, false, !app->waiting);
}

/* CPU time has no reasons. A step that named one goes, unless it narrowed to a command too. */
void app_leave_waits(struct app *app)
{
	app->waiting = false;
	for (size_t i = app->trail.count; --i;) {
		struct view *view = app->trail.items[i];

		view->scope.reason = WAIT_NONE;
		if (!view->names_reason)
			continue;
		if (text_equal(view->comm, app->trail.items[i - 1]->comm)) {
			destroy_view(view);
			array_remove(&app->trail, i, 1);
		} else {
			free(view->label);
			view->label = mem_strdup(view->comm);
			view->names_reason = false;
		}
	}
	app_invalidate(app);
}

void app_show_event(struct app *app, const char *name)
{
	free(app->chosen_event);
	app->chosen_event = mem_strdup(name);
	app_leave_waits(app);
}

static void choose_spans(struct app *app, bool needs_stacks)
{
	span_deinit(&app->span);
	span_deinit(&app->baseline);
	span_copy(&app->span, &app->period.span);
	span_copy(&app->baseline, &app->period.baseline);
	if (needs_stacks) {
		span_keep_stacks(&app->span, app->event);
		span_keep_stacks(&app->baseline, app->event);
	}
}

void app_refresh(struct app *app)
{
	const struct sampled_event *event = find_event(app, app->waiting, 0);
	const struct view *view = app->trail.items[app->trail.count - 1];

	app->version++;
	app->scope = view->scope;
	app->scope.hide_kernel = app->hide_kernel;
	app->scope.hide_user = app->hide_user;
	app->scope.any_version = period_has_baseline(&app->period);
	if (event != app->event)
		app->reframed = app->version;
	app->event = event;
	choose_spans(app, view->type->needs_stacks);
	dso_labels_deinit(&app->labels);
	dso_labels_init_across(&app->labels, &app->period.baseline, &app->period.span);

	const struct query query = app_query(app, 0);

	table_renew(&app->totals, &query);
}

void app_invalidate(struct app *app)
{
	app_refresh(app);
	app->reframed = app->version;
}

bool app_expects_samples(const struct app *app)
{
	if (app->waiting)
		return app->event || app->wanted.off_cpu;
	return app->event ||
	       (!app->period.history->all.intervals.count && !session_has_ended(app->session) &&
		(app->wanted.sampled.all.count || !session_source(app->session)->live));
}

bool app_changed_since(const struct app *app, uint64_t *seen)
{
	const bool changed = *seen != app->version;

	*seen = app->version;
	return changed;
}

struct view *app_view(struct app *app)
{
	struct view *view = app->trail.items[app->trail.count - 1];

	if (view->type->update)
		view->type->update(view, app);
	return view;
}

void app_push(struct app *app, struct view *view, char *label, const struct scope *scope)
{
	view->label = label;
	view->scope = scope ? *scope : app->scope;
	view->scope.cgroup = view->cgroup = mem_strdup(view->scope.cgroup);
	view->scope.comm = view->comm = mem_strdup(view->scope.comm);
	if (view->scope.cpus) {
		view->cpus = *view->scope.cpus;
		view->scope.cpus = &view->cpus;
	}
	array_push(&app->trail, view);
	app_invalidate(app);
}

void app_pop(struct app *app)
{
	destroy_view(app->trail.items[--app->trail.count]);
	app_invalidate(app);
}

bool app_close(struct app *app, const struct view_type *type)
{
	const size_t depth = app->trail.count;

	while (app->trail.items[app->trail.count - 1]->type == type)
		app_pop(app);
	return app->trail.count < depth;
}

bool app_is_narrowed_by(const struct app *app, const struct scope *scope)
{
	const struct scope *present = &app->scope;

	return (scope->cpus && !(present->cpus && cpuset_equal(scope->cpus, present->cpus))) ||
	       (present->any_version ? scope->program != present->program
				     : scope->dso != present->dso) ||
	       scope->one_process != present->one_process ||
	       scope->one_thread != present->one_thread || scope->reason != present->reason ||
	       !text_equal(scope->cgroup, present->cgroup) ||
	       !text_equal(scope->comm, present->comm);
}

struct grid *app_grid(struct app *app)
{
	struct view *view = app_view(app);

	return view->type->grid ? view->type->grid(view) : NULL;
}

bool app_pick(struct app *app, struct pick *pick)
{
	struct view *view = app_view(app);
	struct grid *grid = app_grid(app);

	/* To act on a row is to choose it, so the way back leads to it. */
	if (grid)
		grid_select(grid, (ptrdiff_t)grid->cursor);
	*pick = (struct pick){ .scope = app->scope };
	return view->type->pick && view->type->pick(view, pick);
}

char *app_filter(struct app *app)
{
	struct view *view = app_view(app);

	if (view->type->filter)
		return view->type->filter(view);
	return view->type->grid ? view->type->grid(view)->filter : NULL;
}

struct query app_query(const struct app *app, unsigned keys)
{
	return (struct query){
		.span = &app->span, .event = app->event, .scope = &app->scope, .keys = keys
	};
}

void table_renew(struct table *table, const struct query *query)
{
	table_deinit(table);
	*table = (struct table){ .query = *query };
	if (query->event)
		table_init(table, query);
}

void app_renew_table(struct app *app, struct table *table, const struct query *query)
{
	if (!query->event || !query_follows_from_functions(query)) {
		table_renew(table, query);
		return;
	}
	if (app_changed_since(app, &app->functions_version)) {
		const struct query by_function = app_query(app, KEY_BIT(KEY_SYMBOL));

		table_renew(&app->functions, &by_function);
	}
	table_deinit(table);
	table_derive(table, query, &app->functions);
}

char *app_command_failure(const struct app *app)
{
	const struct launched *launched = &app->options->launched;

	return launched->command && session_has_ended(app->session)
		       ? launched->failure(launched->command)
		       : NULL;
}

static void add_held_output(const struct app *app, struct notice_list *list)
{
	const struct launched *launched = &app->options->launched;
	autofree char *failure = app_command_failure(app);

	if (launched->command && session_has_ended(app->session) &&
	    launched->has_output(launched->command))
		notice_list_add(list, failure ? NOTICE_WARNING : NOTICE_HINT, "output",
				"the command's output follows when you quit");
}

void app_notices(struct app *app, struct notice_list *list)
{
	if (app_changed_since(app, &app->advice_version)) {
		const struct query query = app_query(app, KEY_BIT(KEY_DSO));
		CLEANUP(notice_list_deinit) struct notice_list standing = app->advice;

		app->advice = (struct notice_list){};
		if (query.event)
			query_advice(&query, &standing, &app->advice);
	}
	add_held_output(app, list);
	notices_read(session_notices(app->session), list);
	array_each(notice, &app->advice.all)
		notice_list_add(list, notice->level, notice->topic, "%s", notice->text);
}

void app_say(struct app *app, const char *format, ...)
{
	va_list arguments;

	free(app->message);
	va_start(arguments, format);
	app->message = mem_vprintf(format, arguments);
	va_end(arguments);
}
