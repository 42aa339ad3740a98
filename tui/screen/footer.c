#include "tui/screen/bars.h"

#include "tui/screen/actions.h"
#include "tui/screen/widgets/sentence.h"

enum {
	GAP = 2,
	PATH_MIN_WIDTH = 16,
	PROBLEM_MIN_WIDTH = 24, /* of a notice, on one line with its cure */
	CURE_LINES = 2,
};

/* Each part is drawn only if more lines than this are free: the panes come first. */
enum {
	KEYS_THRESHOLD = 3,
	NOTICE_THRESHOLD = 5,
	DETAIL_THRESHOLD = 6,
	CURE_THRESHOLD = 10,
	RULE_THRESHOLD = 22,
};

/* If it does not fit, neither do any that follow. */
static void draw_hint(struct pen *pen, int key, const char *hint)
{
	const struct key_label label = input_label(key);

	if (text_columns(label.text) + 1 + text_columns(hint) > pen_remaining(pen)) {
		pen->end = pen->x;
		return;
	}
	pen_text(pen, STYLE_FOCUS, label.text);
	pen_printf(pen, STYLE_PLAIN, " %s", hint);
	pen->x += GAP;
	pen->end = MAX(pen->end, pen->x);
}

static void draw_hints(const struct view_type *type, const char *keys, struct pen *pen)
{
	int argument;

	for (; *keys; keys++)
		draw_hint(pen, *keys, action_find(type, *keys, &argument)->hint);
}

static void draw_typed(struct pen *pen, const char *prompt, const char *typed)
{
	pen_text(pen, STYLE_FOCUS, prompt);
	pen_tail(pen, STYLE_STRONG, typed);
	pen_text(pen, STYLE_SELECTED, " ");
	pen_take(pen, 3);
}

static void draw_prompt(const char *filter, struct pen *pen)
{
	draw_typed(pen, "/", filter);
	draw_hint(pen, INPUT_ENTER, "keep");
	draw_hint(pen, INPUT_ESCAPE, "clear");
}

static void draw_time_prompt(const char *time, struct pen *pen)
{
	draw_typed(pen, "Go to: ", time);
	draw_hint(pen, INPUT_ENTER, "go");
	pen_text(pen, STYLE_FAINT, "as in 03:00, 2026-12-31 03:00, -2h");
}

static const char *hints_of(const struct app *app, const struct view_type *type)
{
	if (app->views.count > 1)
		return type->hints;
	return app->profile.period.marks ? type->recording_hints : type->first_hints;
}

static void draw_keys(const struct app *app, struct view *view, struct pen pen)
{
	const struct input_state *input = &app->input;
	const struct view_type *type = view->type;

	pen_take(&pen, 1);
	if (input->typing) {
		draw_prompt(view_filter(view), &pen);
	} else if (input->typing_time) {
		draw_time_prompt(input->time, &pen);
	} else if (input->follow_up) {
		for (const struct action *action = input->follow_up; action->run; action++)
			draw_hint(&pen, action->bindings[0].key, action->hint);
	} else {
		/* However narrow the screen, it says how to get help and how to leave. */
		struct pen own = pen;

		own.end = MAX(own.x, own.end - (int)strlen("  ? help  q quit"));
		draw_hints(type, hints_of(app, type), &own);
		pen.x = own.x;
		draw_hints(type, "?q", &pen);
	}
}

static int lines_for(const struct rect *area, const char *text)
{
	return text_wrap(rect_inset((struct rect){ .width = area->width }), 0, STYLE_PLAIN, text);
}

/* Takes lines from the bottom of the area. */
static void draw_cure(const char *cure, enum style style, int width, struct rect *area)
{
	const int lines = text_wrap((struct rect){ .width = width }, 0, style, cure);
	struct rect below = rect_inset(rect_take_bottom(area, MIN(lines, CURE_LINES)));

	text_wrap(rect_take_right(&below, width), 0, style, cure);
}

/* What is cut is the problem, never its cure. A mere hint takes one line if it can. */
static void draw_notice(struct profile *profile, struct rect *area)
{
	CLEANUP(notice_list_deinit) struct notice_list notices = {};

	profile_notices(profile, &notices);
	if (!notices.all.count)
		return;

	const struct notice *worst = notices.all.items;
	const enum style style = style_of_notice(worst);
	const int width = rect_inset(*area).width - (int)strlen("! ");
	const char *cure = sentence_cure(worst->text);
	autofree char *problem = mem_strndup(worst->text, cure - worst->text);
	autofree char *more =
		notices.all.count > 1
			? mem_printf(" (! for all %zu)", notices.all.count)
			: mem_strdup(text_columns(problem) >= width ? " (! for details)" : "");
	const int available = width - text_columns(more);
	const int wanted = worst->level > NOTICE_HINT
				   ? text_columns(problem)
				   : MIN(text_columns(problem), PROBLEM_MIN_WIDTH);
	const bool split =
		*cure && wanted + text_columns(cure) > available && area->height > CURE_THRESHOLD;
	autofree char *end = mem_strndup(cure, split ? 1 : strlen(cure));
	autofree char *start = sentence_fit(problem, MAX(available - text_columns(end), width / 6));

	if (split)
		draw_cure(cure + strlen(": "), style, width, area);

	struct pen pen = pen_at(rect_inset(rect_take_bottom(area, 1)), 0);

	pen_right(&pen, STYLE_FAINT, more);
	pen_printf(&pen, style, "! %s%s", start, end);
}

static void draw_message(const char *message, struct rect *area)
{
	const int lines = CLAMP(lines_for(area, message), 1, MAX(area->height / 4, 1));

	text_wrap(rect_inset(rect_take_bottom(area, lines)), 0, STYLE_ACCENT, message);
}

static void draw_on_one_line(const struct description *description, struct pen pen)
{
	const char *details = description->details ?: "";

	pen_name(&pen, STYLE_STRONG, description->name ?: "", description->dotted);
	pen_take(&pen, GAP);
	if (description->path) {
		const int width =
			pen_remaining(&pen) - (*details ? text_columns(details) + GAP : 0);
		struct pen path = pen_take(
			&pen, MIN(text_columns(description->path), MAX(width, PATH_MIN_WIDTH)));

		pen_tail(&path, STYLE_FAINT, description->path);
		pen_take(&pen, GAP);
	}
	pen_text(&pen, STYLE_FAINT, details);
}

static void draw_detail(struct view *view, struct rect *area)
{
	struct description description = {};

	if (!view->type->describe)
		return;
	view->type->describe(view, &description);

	/* Until a row is chosen, whichever is first is selected, and its name gets fewer lines. */
	const bool chosen = !view->grid || view->grid->pinned;
	const int lines = lines_for(area, description.name ?: "");

	if (lines > 1 && lines <= area->height / (chosen ? 3 : 6))
		text_wrap(rect_inset(rect_take_bottom(area, lines)), 0, STYLE_STRONG,
			  description.name);
	else
		draw_on_one_line(&description, pen_at(rect_inset(rect_take_bottom(area, 1)), 0));
	free(description.name);
	free(description.path);
	free(description.details);
}

void footer_draw(struct app *app, struct rect *area)
{
	struct view *view = app_view(app);
	const struct input_state *input = &app->input;

	if (area->height > KEYS_THRESHOLD || input->typing || input->typing_time)
		draw_keys(app, view, pen_at(rect_take_bottom(area, 1), 0));
	if (input->message)
		draw_message(input->message, area);
	else if (area->height > NOTICE_THRESHOLD && !view->type->hides_notice)
		draw_notice(&app->profile, area);
	if (area->height > DETAIL_THRESHOLD)
		draw_detail(view, area);
	if (area->height > RULE_THRESHOLD) {
		struct pen pen = pen_at(rect_take_bottom(area, 1), 0);

		pen_fill(&pen, STYLE_FAINT, glyphs->rule);
	}
}
