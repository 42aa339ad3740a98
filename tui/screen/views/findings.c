/* Why it is slow: the worst finding under the header, and the list of them all. */
#include "core/base/numbers.h"
#include "tui/screen/state/episodes.h"
#include "tui/screen/views/leak.h"
#include "tui/screen/views/views.h"
#include "tui/screen/widgets/sentence.h"

enum {
	INDENT = 2,
	LINE_THRESHOLD = 6, /* the worst is drawn only if more lines than this are free */
	GRAVE_SEVERITY = 50,
};

struct finding_list {
	struct view view;
	const struct diagnosis *diagnosis;
	size_t cursor, top, end; /* the last two as last drawn */
	bool pinned;		 /* until one is chosen, the cursor stays on the worst */
	uint64_t pinned_id;
	ARRAY(struct rect) areas; /* of those from the top on */

	/* What an explanation may change, to be put back when the user returns. */
	const struct display_mode *mode; /* NULL unless one is open */
	bool hide_kernel, hide_user;
	struct leak_search leak;
};

static const char *const destinations[] = {
	[EXPLAIN_BY_CODE] = "the code that runs",
	[EXPLAIN_BY_CPUS] = "each CPU, and the kernel's code",
	[EXPLAIN_BY_MEMORY] = "the processes by memory",
	[EXPLAIN_BY_GROWTH] = "the code whose memory stays",
	[EXPLAIN_BY_WAITS] = "the waits",
};

/* With when it was, unless that is now. Raw, and to be freed. */
static char *sentence_of(const struct app *app, const struct held_finding *held)
{
	const char *text = held->finding->text;

	if (held->finding->kind == FINDING_OOM_KILL)
		return mem_printf("%s %s", profile_time_text(&app->profile, held->seen).text, text);
	if (held->tense == TENSE_WINDOW)
		return mem_printf("over %s: %s",
				  number_duration(app->diagnosis.window_seconds).text, text);
	return mem_printf("%s%s", held->tense == TENSE_ENDED ? "ended: " : "", text);
}

static enum style style_of(const struct held_finding *held)
{
	if (held->tense == TENSE_ENDED)
		return STYLE_FAINT;
	return held->finding->severity >= GRAVE_SEVERITY ? STYLE_HOT : STYLE_WARM;
}

void worst_finding_draw(struct app *app, struct rect *area)
{
	const struct diagnosis *diagnosis = app_diagnosis(app);
	const struct held_finding *worst = diagnosis->all.items;

	if (!diagnosis->all.count || area->height <= LINE_THRESHOLD ||
	    view_stack_top(&app->views)->type == &findings_type)
		return;

	struct pen pen = pen_at(rect_inset(rect_take_top(area, 1)), 0);
	autofree char *more = mem_printf(": %zu more", diagnosis->all.count - 1);
	autofree char *sentence = sentence_of(app, worst);

	pen_right(&pen, STYLE_PLAIN, diagnosis->all.count > 1 ? more : ": why");
	pen_right(&pen, STYLE_FOCUS, "  x");
	pen_printf(&pen, style_of(worst), "%s ", glyphs->finding);

	autofree char *fitted = sentence_fit(sentence, pen_remaining(&pen));

	pen_text(&pen, worst->tense == TENSE_ENDED ? STYLE_FAINT : STYLE_STRONG, fitted);
}

static struct finding_list *list_of(struct view *view)
{
	return VIEW_AS(struct finding_list, view);
}

static void select_at(struct finding_list *list, ptrdiff_t position)
{
	if (!list->diagnosis->all.count)
		return;
	list->cursor = CLAMP(position, 0, (ptrdiff_t)list->diagnosis->all.count - 1);
	list->pinned = true;
	list->pinned_id = list->diagnosis->all.items[list->cursor].finding->id;
}

static void update(struct view *view, struct app *app)
{
	struct finding_list *list = list_of(view);
	const struct diagnosis *diagnosis = list->diagnosis = app_diagnosis(app);
	const struct display_mode *mode = TAKE(list->mode);

	if (mode) {
		leak_search_end(&list->leak, app);
		app->profile.scope.hide_kernel = list->hide_kernel;
		app->profile.scope.hide_user = list->hide_user;
		app->profile.mode = mode;
		if (mode == &on_cpu_mode)
			app_show_on_cpu(app);
		profile_invalidate(&app->profile);
	}
	list->cursor = list->pinned ? MIN(list->cursor, MAX(diagnosis->all.count, 1) - 1) : 0;
	array_each(held, &diagnosis->all)
		if (list->pinned && held->finding->id == list->pinned_id)
			list->cursor = held - diagnosis->all.items;
}

/* Returns its lines, with the blank one above it. A height of 0 only measures. */
static int draw_finding(const struct app *app, const struct held_finding *held, struct rect area,
			bool selected)
{
	const struct finding_class *class = &finding_classes[held->finding->kind];
	autofree char *sentence = sentence_of(app, held);
	autofree char *remark =
		mem_printf("%s: Enter shows %s", class->name, destinations[class->explanation]);
	struct pen mark = pen_at(area, 1);
	const struct rect words = rect_take_right(&area, area.width - INDENT);
	int line = 1;

	pen_text(&mark, style_of(held), glyphs->finding);
	line += text_wrap(words, line,
			  selected		       ? STYLE_SELECTED
			  : held->tense == TENSE_ENDED ? STYLE_FAINT
						       : STYLE_STRONG,
			  sentence);
	line += text_wrap(words, line, STYLE_PLAIN, class->cure);
	return line + text_wrap(words, line, STYLE_FAINT, remark);
}

static int lines_of(const struct app *app, size_t index, struct rect area)
{
	return draw_finding(app, &app->diagnosis.all.items[index],
			    (struct rect){ .width = area.width }, false);
}

static void draw_all(struct finding_list *list, const struct app *app, struct rect area)
{
	const size_t count = list->diagnosis->all.count;
	size_t first = list->cursor, last_top = count - 1;

	/* The cursor stays in sight, and no lines are left empty while findings are hidden. */
	for (int lines = lines_of(app, first, area);
	     first && (lines += lines_of(app, first - 1, area)) <= area.height;)
		first--;
	for (int lines = lines_of(app, last_top, area);
	     last_top && (lines += lines_of(app, last_top - 1, area)) <= area.height;)
		last_top--;
	list->top = CLAMP(MIN(list->top, last_top), first, list->cursor);
	for (list->end = list->top; list->end < count; list->end++) {
		const int lines = lines_of(app, list->end, area);

		if (lines > area.height && list->end > list->top)
			break;
		array_push(&list->areas, rect_take_top(&area, lines));
		draw_finding(app, &list->diagnosis->all.items[list->end],
			     list->areas.items[list->areas.count - 1], list->end == list->cursor);
	}
}

static bool has_signals(const struct span *span)
{
	array_each(interval, &span->intervals)
		if ((*interval)->signals.rows.count)
			return true;
	return false;
}

static const char *why_none(const struct profile *profile)
{
	const struct span *span = &profile->period.trend;

	if (!session_source(profile->session)->live && !has_signals(span))
		return "No findings: this recording does not hold the system's signals.";
	if (span->intervals.count && !has_signals(span))
		return "No findings: the system's signals are not being read. --no-signals turns them off.";
	if (span_seconds(span) < 0.9 || !profile->period.span.intervals.count)
		return "No findings yet: they take a second of measuring.";
	return "No findings: no quota, neighbour, lack of memory, disk or garbage collector is seen "
	       "to hold anything up. The panes show where the time goes.";
}

static void draw(struct view *view, struct app *app, struct rect area)
{
	static const char needs_waits[] =
		"Queues for a lock or for the GIL (lock, gil) are found only while waits are "
		"measured: o starts that.";
	struct finding_list *list = list_of(view);
	struct rect title = rect_take_top(&area, 1);

	if (!app->control.wanted.off_cpu && control_is_live(&app->control) &&
	    area.height > 2 * LINE_THRESHOLD) {
		const int lines = explanation_draw((struct rect){ .width = area.width },
						   STYLE_FAINT, needs_waits);

		explanation_draw(rect_take_bottom(&area, lines), STYLE_FAINT, needs_waits);
	}
	list->areas.count = 0;
	if (list->diagnosis->all.count) {
		draw_all(list, app, rect_inset(area));
	} else {
		list->top = list->end = 0;
		explanation_draw(area, STYLE_PLAIN, why_none(&app->profile));
	}
	title_draw(&title, (struct title){
				   "Findings",
				   .focused = true,
				   .hidden = { list->top, list->diagnosis->all.count - list->end },
			   });
}

static void move(struct view *view, enum motion motion)
{
	struct finding_list *list = list_of(view);

	select_at(list,
		  (ptrdiff_t)list->cursor + motion_distance(motion, 1, (ptrdiff_t)list->areas.count,
							    (ptrdiff_t)list->diagnosis->all.count));
}

static bool click(struct view *view, UNUSED struct app *app, int y, int x)
{
	struct finding_list *list = list_of(view);

	array_each(area, &list->areas)
		if (rect_contains(*area, y, x)) {
			select_at(list, (ptrdiff_t)list->top + (area - list->areas.items));
			return true;
		}
	return false;
}

static void deinit(struct view *view)
{
	array_free(&list_of(view)->areas);
	free(list_of(view)->leak.earlier_event);
}

static void explain(struct app *app, UNUSED int unused)
{
	struct finding_list *list = list_of(app_view(app));

	if (!list->diagnosis->all.count)
		return;
	select_at(list, (ptrdiff_t)list->cursor);

	const struct finding *finding = list->diagnosis->all.items[list->cursor].finding;

	list->mode = app->profile.mode;
	list->hide_kernel = app->profile.scope.hide_kernel;
	list->hide_user = app->profile.scope.hide_user;

	const bool is_growth = finding_classes[finding->kind].explanation == EXPLAIN_BY_GROWTH;

	overview_explain(app, finding);
	if (is_growth)
		leak_search_begin(&list->leak, app);
}

static const struct action actions[] = {
	{ { { INPUT_ENTER, 0 } }, explain, "narrow to its subject, and explain it", "explain" },
	{},
};

const struct view_type findings_type = {
	.title = "Findings",
	.name = "the findings (x)",
	.actions = actions,
	.hints = "\n\033nof[w",
	.leaves_scope = true,
	.update = update,
	.draw = draw,
	.move = move,
	.click = click,
	.deinit = deinit,
};

void findings_open(struct app *app, UNUSED int unused)
{
	if (app_close(app, &findings_type))
		return;
	/* From an explanation, the way leads back to the list. */
	for (size_t i = app->views.count; i--;) {
		if (app->views.items[i]->type != &findings_type)
			continue;
		while (app->views.count > i + 1)
			app_pop(app);
		return;
	}

	struct finding_list *list = NEW(struct finding_list);

	list->view.type = &findings_type;
	app_push(app, &list->view, mem_strdup("why"), NULL);
}

/* "throttled and gc", to be freed. */
static char *kinds_text(uint32_t kinds)
{
	char *text = NULL;

	for (unsigned kind = 0; kind < FINDING_KIND_COUNT; kind++) {
		if (!(kinds & 1U << kind))
			continue;

		autofree char *earlier = text;

		text = mem_printf("%s%s%s", earlier ?: "",
				  !earlier		? ""
				  : kinds >> (kind + 1) ? ", "
							: " and ",
				  finding_classes[kind].name);
	}
	return text;
}

void finding_seek(struct app *app, int direction)
{
	struct period *period = &app->profile.period;
	/* Until the user has chosen a time, n starts at the first and N at the last. */
	const uint64_t from = period->state == PERIOD_REWOUND ? period_target(period)
			      : direction < 0		      ? UINT64_MAX
							      : 0;
	const struct episode episode =
		episode_find(profile_marks(&app->profile), from, direction < 0);

	if (!episode.total) {
		app_message(app, "There are no findings in this %s",
			    profile_is_recording(&app->profile) ? "recording" : "history");
		return;
	}
	if (!episode.mark) {
		app_message(app, direction > 0 ? "No finding begins later: N goes back"
					       : "No finding begins earlier: n goes on");
		return;
	}

	autofree char *kinds = kinds_text(episode.kinds);

	app_message(app, "Finding %zu of %zu: %s, for %s", episode.number, episode.total, kinds,
		    number_duration(clock_seconds(episode.end - episode.mark->start)).text);
	period_seek_findings(period, episode.mark->end, episode.kinds);
	profile_follow(&app->profile);
}
