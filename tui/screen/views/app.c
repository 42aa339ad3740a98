#include "tui/screen/views/app.h"

#include <assert.h>

void app_init(struct app *app, const struct screen_options *options)
{
	*app = (struct app){};
	control_init(&app->control, options);
	profile_init(&app->profile, options, &app->control.wanted);
}

void app_deinit(struct app *app)
{
	while (app->views.count)
		view_stack_remove(&app->views, app->views.count - 1);
	array_free(&app->views);
	diagnosis_deinit(&app->diagnosis);
	profile_deinit(&app->profile);
	control_deinit(&app->control);
	array_free(&app->timeline.loads);
	free(app->input.message);
}

struct view *app_view(struct app *app)
{
	struct view *view = view_stack_top(&app->views);

	if (view->type->update)
		view->type->update(view, app);
	return view;
}

const struct diagnosis *app_diagnosis(struct app *app)
{
	diagnosis_follow(&app->diagnosis, &app->profile.period);
	return &app->diagnosis;
}

static void show_top_view(struct app *app)
{
	const struct view *view = view_stack_top(&app->views);

	profile_set_scope(&app->profile, &view->own.scope, view->type->needs_stacks);
}

void app_push(struct app *app, struct view *view, char *label, const struct scope *scope)
{
	view_stack_push(&app->views, view, label, scope ?: &app->profile.scope);
	show_top_view(app);
}

void app_pop(struct app *app)
{
	assert(app->views.count > 1);
	view_stack_remove(&app->views, app->views.count - 1);
	show_top_view(app);
}

bool app_close(struct app *app, const struct view_type *type)
{
	const size_t depth = app->views.count;

	while (view_stack_top(&app->views)->type == type)
		app_pop(app);
	return app->views.count < depth;
}

bool app_get_selected(struct app *app, struct selected_row *selected)
{
	struct view *view = app_view(app);

	/* Pins the cursor to the row, so that it is still selected when the user comes back. */
	if (view->grid)
		grid_select(view->grid, (ptrdiff_t)view->grid->cursor);
	*selected = (struct selected_row){ .scope = app->profile.scope };
	return view->type->get_selected && view->type->get_selected(view, selected);
}

void app_show_on_cpu(struct app *app)
{
	app->profile.mode = &on_cpu_mode;
	view_stack_drop_reasons(&app->views);
	show_top_view(app);
}

void app_show_waits(struct app *app)
{
	app->profile.mode = &off_cpu_mode;
	control_enable_off_cpu(&app->control);
	profile_invalidate(&app->profile);
}

void app_show_event(struct app *app, const char *name)
{
	free(app->profile.chosen_event);
	app->profile.chosen_event = mem_strdup(name);
	app_show_on_cpu(app);
}

void app_require_stacks(struct app *app)
{
	if (!app->profile.mode->implies_stacks)
		control_enable_stacks(&app->control);
}

bool app_require_live(struct app *app)
{
	if (control_is_live(&app->control))
		return true;
	if (profile_is_stream(&app->profile))
		app_message(app,
			    "This is a stream: the ptop that writes it chooses what is measured");
	else
		app_message(app, "%s: nothing more can be gathered",
			    profile_is_recording(&app->profile) ? "This is a recording"
								: "The target has ended");
	return false;
}

void app_message(struct app *app, const char *format, ...)
{
	va_list arguments;

	free(app->input.message);
	va_start(arguments, format);
	app->input.message = mem_vprintf(format, arguments);
	va_end(arguments);
}
