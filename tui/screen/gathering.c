#include "tui/screen/gathering.h"

#include "core/base/text.h"

static bool is_gathering(const struct app *app)
{
	return session_source(app->session)->live && !session_has_ended(app->session);
}

bool gathering_can_change(struct app *app)
{
	if (!is_gathering(app))
		app_say(app, "%s: nothing more can be gathered",
			session_source(app->session)->live ? "The target has ended"
							   : "This is a recording");
	return is_gathering(app);
}

/* Asks for app->wanted, with the counters that are selected. */
static void gathering_apply(struct app *app)
{
	if (!is_gathering(app))
		return;
	event_list_deinit(&app->wanted.counted);
	app->wanted.counted = (struct event_list){};
	event_list_merge(&app->wanted.counted, selection_events(app->options->selection));
	session_configure(app->session, &app->wanted);
}

static void note_rates(struct app *app, const struct capture *capture)
{
	array_each(event, &capture->sampled.all) {
		const struct event *old = event_list_find(&app->effective.sampled, event->name);
		const struct rate before =
			old ? capture_rate(&app->effective, old) : (struct rate){};

		if (!rate_equal(capture_rate(capture, event), before))
			idmap_put(&app->rate_changes, hash_text(0, event->name))->number =
				span_end(&app->period.history->all);
	}
}

void gathering_changed(struct app *app)
{
	const struct capture *capture = session_capture(app->session);

	note_rates(app, capture);
	capture_deinit(&app->effective);
	capture_copy(&app->effective, capture);
	capture_deinit(&app->wanted);
	capture_copy(&app->wanted, capture);
}

struct rate gathering_rate(const struct app *app, const char *name)
{
	const struct event *event = event_list_find(&app->effective.sampled, name);
	const struct idmap_entry *change = idmap_find(&app->rate_changes, hash_text(0, name));
	const bool is_older = change && app->period.state != PERIOD_LATEST &&
			      span_start(&app->span) <= change->number;

	return event && !is_older ? capture_rate(&app->effective, event) : (struct rate){};
}

static void turn_on(struct app *app, bool *setting)
{
	if (*setting || !is_gathering(app))
		return;
	*setting = true;
	gathering_apply(app);
}

void gather_stacks(struct app *app)
{
	if (app->wanted.stacks != STACKS_NONE || app->waiting || !is_gathering(app))
		return;
	app->wanted.stacks = STACKS_DWARF;
	gathering_apply(app);
}

void gather_waits(struct app *app)
{
	turn_on(app, &app->wanted.off_cpu);
}

void gather_data_addresses(struct app *app)
{
	turn_on(app, &app->wanted.data_addresses);
}

/* It runs at every context switch, so it lasts only while it is looked at. */
void gather_by_thread(struct app *app, bool wanted)
{
	if (wanted == app->asked_by_thread)
		return;
	app->wanted.by_thread = app->asked_by_thread = wanted;
	gathering_apply(app);
}

void gathering_toggle_stacks(struct app *app, UNUSED int unused)
{
	const bool stop = app->wanted.stacks != STACKS_NONE || app->wanted.off_cpu;

	if (!gathering_can_change(app))
		return;
	app->wanted.stacks = stop ? STACKS_NONE : STACKS_DWARF;
	app->wanted.off_cpu = false;
	gathering_apply(app);
	app_leave_waits(app);
	app_say(app, stop ? "No longer gathering call stacks or waits" : "Gathering call stacks");
}

/* None is a multiple of a timer's rate, so sampling cannot fall in step with one. */
static uint64_t next_frequency(uint64_t frequency, int step)
{
	static const uint64_t rates[] = { 9, 19, 49, 99, 199, 499, 999, 1999, 3999, 9999, 19999 };

	for (size_t i = 0; i < COUNT_OF(rates); i++) {
		const uint64_t rate = rates[step > 0 ? i : COUNT_OF(rates) - 1 - i];

		if (COMPARE(rate, frequency) == step)
			return rate;
	}
	return frequency;
}

static struct rate next_rate(struct rate rate, int step)
{
	if (rate.frequency)
		rate.frequency = next_frequency(rate.frequency, step);
	else if (step > 0)
		rate.period = MAX(rate.period / 2, 1);
	else if (rate.period < INT64_MAX / 2)
		rate.period *= 2;
	return rate;
}

/* That of -F or -c if the event goes by it, else its own: a period of faults suits no clock. */
void gathering_step_rate(struct app *app, int step)
{
	struct capture *wanted = &app->wanted;

	if (!gathering_can_change(app))
		return;
	array_each(event, &wanted->sampled.all) {
		const bool shares = rate_is_set(wanted->rate) && !rate_is_set(event->rate);

		if (app->event && !text_equal(event->name, app->event->name))
			continue;
		*(shares ? &wanted->rate : &event->rate) =
			next_rate(capture_rate(wanted, event), step);
		gathering_apply(app);
		if (app->period.state != PERIOD_LATEST)
			app_say(app, "The new rate applies from now on: f returns to the present");
		return;
	}
	app_say(app, "What is shown is not being sampled, so it has no rate");
}

static void stop_sampling(struct event_list *sampled, const struct event *unwanted)
{
	struct event_list rest = {};

	array_each(event, &sampled->all)
		if (event != unwanted)
			event_list_merge(&rest, &(struct event_list){ .all = { event, 1, 1 } });
	event_list_deinit(sampled);
	*sampled = rest;
}

void gathering_toggle_sampled(struct app *app, const char *name)
{
	struct event_list *sampled = &app->wanted.sampled;
	const struct event *present = event_list_find(sampled, name);
	CLEANUP(event_list_deinit) struct event_list added = {};
	struct error error;

	if (present && sampled->all.count == 1) {
		app_say(app, "%s is the only sampled event: choose another first", name);
		return;
	}
	if (present) {
		stop_sampling(sampled, present);
	} else if (catalog_parse_events(app->options->catalog, name, &added, &error)) {
		event_list_merge(sampled, &added);
		app_show_event(app, added.all.items->name);
	} else {
		app_say(app, "%s", error.text);
		return;
	}
	gathering_apply(app);
}

void gathering_toggle_counted(struct app *app, const struct catalog_entry *entry)
{
	struct selection *selection = app->options->selection;
	const bool is_metric = entry->kind == CATALOG_METRIC;
	struct error error;

	if (selection_has(selection, entry->name)) {
		selection_remove(selection, entry->name);
	} else if (is_metric ? selection_add_metric(selection, entry->name, &error)
			     : selection_add_counters(selection, entry->name, &error)) {
		app_say(app, "Added to the counters: %s", entry->name);
	} else {
		app_say(app, "%s", error.text);
		return;
	}
	gathering_apply(app);
	app_invalidate(app);
}
