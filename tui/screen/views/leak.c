#include "tui/screen/views/leak.h"

#include "core/base/text.h"
#include "tui/screen/views/views.h"

static const struct event *wanted_event(const struct app *app)
{
	return event_list_find(&app->control.wanted.sampled, KEPT_MEMORY_EVENT);
}

void leak_search_begin(struct leak_search *search, struct app *app)
{
	struct capture_control *control = &app->control;
	CLEANUP(event_list_deinit) struct event_list added = {};
	struct error error;

	if (!control_is_live(control) || app->profile.period.state != PERIOD_LATEST ||
	    !control->wanted.sampled.all.count ||
	    !catalog_parse_events(control->options->catalog, KEPT_MEMORY_EVENT, &added, &error))
		return;
	*search = (struct leak_search){ true, !wanted_event(app), TAKE(app->profile.chosen_event) };
	/* In one request, so that a refusal leaves everything as it was. */
	control->wanted.stacks = control->wanted.stacks ?: STACKS_DWARF;
	control_add_events(control, &added);
	app_show_event(app, KEPT_MEMORY_EVENT);
	flame_open_within(app, mem_strdup("memory that stays"), NULL);
}

void leak_search_end(struct leak_search *search, struct app *app)
{
	if (!search->begun)
		return;
	if (search->added_event && wanted_event(app) && app->control.wanted.sampled.all.count > 1)
		control_remove_event(&app->control, wanted_event(app));
	free(app->profile.chosen_event);
	app->profile.chosen_event = search->earlier_event;
	*search = (struct leak_search){};
}

void leak_search_check(struct app *app)
{
	if (!text_equal(app->profile.chosen_event, KEPT_MEMORY_EVENT) || wanted_event(app))
		return;
	free(TAKE(app->profile.chosen_event));
	app_close(app, &flame_type);
}
