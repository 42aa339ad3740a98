/* The keys that move in time. */
#include "core/base/timestamp.h"
#include "tui/screen/actions.h"
#include "tui/screen/views/views.h"

static void freeze(struct app *app, UNUSED int unused)
{
	period_toggle_freeze(&app->profile.period);
	profile_follow(&app->profile);
}

static void zero(struct app *app, UNUSED int unused)
{
	if (!profile_is_streaming(&app->profile) && !app_require_live(app))
		return;
	period_zero(&app->profile.period, session_fence_history(app->profile.session));
	profile_follow(&app->profile);
}

static void step_window(struct app *app, int step)
{
	period_step_window(&app->profile.period, step);
	profile_follow(&app->profile);
}

static void step_in_time(struct app *app, int steps)
{
	period_step(&app->profile.period, steps);
	profile_follow(&app->profile);
}

static void leap(struct app *app, int direction)
{
	period_leap(&app->profile.period, direction);
	profile_follow(&app->profile);
}

static void go_to_edge(struct app *app, int direction)
{
	period_seek_edge(&app->profile.period, direction);
	profile_follow(&app->profile);
}

static void ask_for_time(struct app *app, UNUSED int unused)
{
	if (!period_target(&app->profile.period) ||
	    !session_wall_time(app->profile.session, period_target(&app->profile.period))) {
		app_message(app, "The time of day is not known here: ( and ) move far");
		return;
	}
	*app->input.time = '\0';
	app->input.typing_time = true;
}

/* When the clock first showed that time, else the nearest that it came. Unmeasured time counts. */
static uint64_t time_of_wall(const struct marks *marks, uint64_t wall)
{
	uint64_t nearest = 0, least = UINT64_MAX;

	array_each(mark, &marks->all) {
		const uint64_t start = mark == marks->all.items ? mark->start : mark[-1].end;
		const uint64_t shown =
			CLAMP(wall, start + mark->wall_offset, mark->end + mark->wall_offset);
		const uint64_t distance = MAX(shown, wall) - MIN(shown, wall);

		if (mark->wall_offset && distance < least) {
			least = distance;
			nearest = shown - mark->wall_offset;
		}
	}
	return nearest;
}

void go_to_typed_time(struct app *app)
{
	struct profile *profile = &app->profile;
	const uint64_t shown = session_wall_time(profile->session, period_target(&profile->period));
	struct error error;
	uint64_t wall;

	if (!*app->input.time)
		return;
	/* With no date, it is of the day on the screen. */
	if (!timestamp_parse(app->input.time, shown, &wall, &error)) {
		app_message(app, "'%s' %s", app->input.time, error.text);
		return;
	}

	const uint64_t time = time_of_wall(profile_marks(profile), wall);
	const uint64_t reached = session_wall_time(profile->session, time);

	if (MAX(reached, wall) - MIN(reached, wall) > SECOND)
		app_message(app, "There is nothing from %s: this is the nearest",
			    time_text_of(wall, TIME_DATE | TIME_SECONDS).text);
	period_seek(&profile->period, time);
	profile_follow(profile);
}

static void toggle_baseline(struct app *app, UNUSED int unused)
{
	const struct period *period = &app->profile.period;

	if (!period_has_baseline(period) && period->marks && !period->is_current) {
		app_message(app, "No baseline yet: the window is still being read");
		return;
	}
	if (!period_has_baseline(period) && !period->span.intervals.count) {
		app_message(
			app,
			period->marks
				? "No baseline: nothing was recorded at this time"
				: "No baseline yet: there are no figures until the next refresh");
		return;
	}
	period_toggle_baseline(&app->profile.period);
	profile_invalidate(&app->profile);
}

const struct action time_actions[] = {
	{ { { 'f', 0 } }, freeze, "freeze; back to live", "freeze" },
	{ { { 'z', 0 } }, zero, "zero the figures", NULL },
	{ { { 'w', 1 }, { 'W', -1 } }, step_window, "a longer, shorter window", "window" },
	{ { { '[', -1 }, { ']', 1 } }, step_in_time, "a step back, forward", "rewind" },
	{ { { '{', -10 }, { '}', 10 } }, step_in_time, "ten back, forward", NULL },
	{ { { '(', -1 }, { ')', 1 } }, leap, "1/20 of the time line", NULL },
	{ { { '^', -1 }, { '$', 1 } }, go_to_edge, "the start, the end", NULL },
	{ { { 'n', 1 }, { 'N', -1 } }, finding_seek, "next, previous finding", "finding" },
	{ { { 'T', 0 } }, ask_for_time, "go to a time: 03:00", "time" },
	{ { { 'b', 0 } }, toggle_baseline, "set, clear the baseline", "baseline" },
	{},
};
