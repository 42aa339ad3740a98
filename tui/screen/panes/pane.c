#include "tui/screen/panes/pane.h"

/* At the far end of the rule, if it fits. */
static void draw_remark(struct pen *pen, enum style rule, const char *remark)
{
	if (!remark || !*remark || text_columns(remark) + 4 > pen_remaining(pen))
		return;
	pen_right(pen, rule, glyphs->rule);
	pen_right(pen, rule, " ");
	pen_right(pen, STYLE_FAINT, remark);
	pen_right(pen, rule, " ");
}

/* To be freed; NULL if all are in sight. */
static char *hidden_text(struct hidden_rows hidden)
{
	if (hidden.above && hidden.below)
		return mem_printf("%zu above, %zu below", hidden.above, hidden.below);
	if (hidden.above || hidden.below)
		return mem_printf("%zu %s", hidden.above + hidden.below,
				  hidden.above ? "above" : "below");
	return NULL;
}

void title_draw(struct rect *area, struct title title)
{
	struct pen pen = pen_at(rect_take_top(area, 1), 0);
	const enum style rule = title.focused ? STYLE_ACCENT : STYLE_FAINT;
	autofree char *hidden = hidden_text(title.hidden);

	/* A long name gives way to the count, unless little of it would be left. */
	if (hidden && pen_remaining(&pen) > 2 * text_columns(hidden) + 4)
		draw_remark(&pen, rule, hidden);
	pen_printf(&pen, rule, "%s ", glyphs->rule);
	pen_name(&pen, title.focused ? STYLE_FOCUS : STYLE_STRONG, title.text, title.dotted);
	pen_text(&pen, rule, " ");
	if (title.filter && *title.filter)
		pen_printf(&pen, STYLE_WARM, "/%s ", title.filter);
	draw_remark(&pen, rule, title.remark);
	pen_fill(&pen, rule, glyphs->rule);
}

int explanation_draw(struct rect area, enum style style, const char *text)
{
	struct rect inner = rect_inset(rect_inset(area));
	const int lines = text_wrap((struct rect){ .width = inner.width }, 0, style, text);
	const int margin = lines < area.height;

	return margin + text_wrap(inner, margin, style, text);
}

void selected_set_cpus(struct selected_row *selected, const struct cpuset *cpus)
{
	struct cpuset both = *cpus;

	if (selected->scope.cpus)
		cpuset_intersect(&both, selected->scope.cpus);
	selected->cpus = both;
	selected->scope.cpus = &selected->cpus;
}

void selected_set_function(struct selected_row *selected, const struct function *function)
{
	selected->has_function = true;
	selected->function = *function;
	selected->dso = function->dso;
	scope_narrow_to_function(&selected->scope, function);
}

struct scope selected_waits(const struct selected_row *selected, const struct scope *around)
{
	struct scope scope = selected->scope;

	scope.function = around->function;
	scope.extent = around->extent;
	return scope;
}

char *selected_waits_label(const struct selected_row *selected, const char *before, bool demangle)
{
	const struct scope *scope = &selected->scope;
	autofree char *function =
		scope->caller || *before ? function_text(&selected->function, demangle) : NULL;

	return mem_printf("%s%s%s%s%s%s", scope->comm ?: "", scope->comm ? ": " : "",
			  scope->reason ? wait_reason_name(scope->reason) : "waits",
			  *before    ? ", "
			  : function ? " in "
				     : "",
			  before, function ?: "");
}

enum style style_of_notice(const struct notice *notice)
{
	return notice->level == NOTICE_BLOCKER	 ? STYLE_HOT
	       : notice->level == NOTICE_WARNING ? STYLE_WARM
						 : STYLE_FAINT;
}

/* With nothing sampled, the pane shows the notices in full, so their commands can be copied. */
static bool draw_notices(struct profile *profile, struct rect *area)
{
	CLEANUP(notice_list_deinit) struct notice_list notices = {};
	bool drawn = false;

	profile_notices(profile, &notices);
	array_each(notice, &notices.all)
		if (notice->level > NOTICE_HINT) {
			rect_take_top(area, explanation_draw(*area, STYLE_STRONG, notice->text));
			drawn = true;
		}
	return drawn;
}

static const char *why_empty(const struct profile *profile, bool needs_stacks)
{
	const struct display_mode *mode = profile->mode;
	const bool stored = session_source(profile->session)->stored;
	const bool ended = session_has_ended(profile->session);
	const bool following = !ended && profile->period.state == PERIOD_LATEST &&
			       (!stored || !profile->period.span.intervals.count);

	if (following && profile->event && profile->event->counts_bytes)
		return "No new memory has stayed yet. It takes up to 10 s to show.";
	if (profile->totals.seconds <= 0 && !profile->totals.taken) {
		if (following && (mode->on_request ? profile->wanted->off_cpu
						   : profile_expects_samples(profile)))
			return mode->starting_text;
		if (mode->on_request && stored)
			return "Waits were not recorded at this time: --off-cpu records them. o goes back to CPU time.";
		if (mode->on_request || (profile->event && profile->span.intervals.count))
			return mode->unmeasured_text;
	}
	if (profile->scope.hide_kernel && profile->scope.hide_user)
		return "Kernel and user code are both hidden. K or U shows them.";
	if (profile_count_idle(profile))
		return "No thread in this scope woke at this time. I shows where they sleep.";
	if (!needs_stacks || profile_has_stacks(profile) || mode->implies_stacks)
		return mode->empty_text;
	if (ended || stored)
		return "These samples have no call stacks: -g gathers them.";
	if (!following)
		return "There are no call stacks from this time. f returns to the present.";
	return profile->wanted->stacks == STACKS_NONE ? "Call stacks are off. g turns them on."
						      : "Waiting for samples with call stacks.";
}

static void draw_gap(const struct profile *profile, const struct mark *after, struct rect area)
{
	static const char *const causes[GAP_CAUSE_COUNT] = {
		[GAP_NONE] = "ptop was not recording",
		[GAP_NOT_RECORDING] = "ptop was not recording",
		[GAP_DISK_FULL] = "the disk was full",
		[GAP_DISK_STALLED] = "the disk had stalled",
		[GAP_WRITE_FAILED] = "the file could not be written",
		[GAP_DAMAGE] = "this part of the file is damaged",
	};
	autofree char *text = mem_printf(
		"Nothing was recorded from %s to %s: %s. [ and ] go to the edges of this gap.",
		profile_time_text(profile, after[-1].end).text,
		profile_time_text(profile, after->start + 1).text,
		causes[after->gap < GAP_CAUSE_COUNT ? after->gap : GAP_NONE]);

	explanation_draw(area, STYLE_PLAIN, text);
}

bool pane_draw_absence(const struct profile *profile, struct rect area)
{
	const struct period *period = &profile->period;

	if (!period->marks || period->span.intervals.count)
		return false;
	if (period_gap(period))
		draw_gap(profile, period_gap(period), area);
	else
		explanation_draw(area, STYLE_FAINT,
				 !period->is_current ? "Reading the recording."
				 : period->marks->all.count
					 ? "This part of the recording can no longer be read."
					 : "Nothing has been recorded yet.");
	return true;
}

void pane_draw_empty(struct profile *profile, struct rect area, bool needs_stacks)
{
	/* In a mode that the user asked for, the explanation also says how to leave it. */
	if (profile_expects_samples(profile) || !draw_notices(profile, &area) ||
	    profile->mode->on_request)
		explanation_draw(area, STYLE_FAINT, why_empty(profile, needs_stacks));
}
