#include "tui/screen/panes/empty.h"

#include "tui/screen/widgets/title.h"

/* With nothing sampled, the notices are all that there is to show: the commands in them whole. */
static bool draw_notices(struct app *app, struct rect *area)
{
	CLEANUP(notice_list_deinit) struct notice_list notices = {};
	bool drawn = false;

	app_notices(app, &notices);
	array_each(notice, &notices.all)
		if (notice->level != NOTICE_HINT) {
			rect_take_top(area, explanation_draw(*area, STYLE_STRONG, notice->text));
			drawn = true;
		}
	return drawn;
}

static const char *explain(const struct app *app, bool needs_stacks)
{
	const struct capture *wanted = &app->wanted;
	const bool ended = session_has_ended(app->session);
	const bool moving = !ended && app->period.state == PERIOD_LATEST;
	const bool unmeasured = app->totals.seconds <= 0 && !app->totals.taken;

	if (app->waiting && unmeasured)
		return moving && wanted->off_cpu
			       ? "Starting to measure waits."
			       : "Waits were not measured at this time. o goes back to CPU time.";
	if (unmeasured && moving && app_expects_samples(app))
		return "Waiting for the first samples.";
	if (unmeasured && app->event && app->span.intervals.count)
		return "This event was not sampled at this time. E shows the next.";
	if (app->hide_kernel && app->hide_user)
		return "Kernel and user code are both hidden. K or U shows them.";
	if (needs_stacks && !app_has_stacks(app) && !app->waiting) {
		if (ended)
			return "These samples have no call stacks: -g gathers them.";
		if (!moving)
			return "There are no call stacks from this time. f returns to the present.";
		return wanted->stacks == STACKS_NONE ? "Call stacks are off. g turns them on."
						     : "Waiting for samples with call stacks.";
	}
	if (app->waiting)
		return "Nothing waited in this scope at this time.";
	return "No samples in this scope at this time.";
}

void empty_draw(struct app *app, struct rect area, bool needs_stacks)
{
	/* Waits can be left again, and the explanation says how. */
	if (app_expects_samples(app) || !draw_notices(app, &area) || app->waiting)
		explanation_draw(area, STYLE_FAINT, explain(app, needs_stacks));
}
