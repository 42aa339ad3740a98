#include "tui/screen/bars.h"

#include "tui/screen/actions.h"

enum {
	GAP = 2,
	PATH_MIN_WIDTH = 16,
};

/* Each part is drawn only if more lines than this are free: the panes come first. */
enum {
	KEYS_THRESHOLD = 3,
	NOTICE_THRESHOLD = 5,
	DETAIL_THRESHOLD = 6,
	RULE_THRESHOLD = 22,
};

/* If it does not fit, neither do any that follow. */
static void draw_hint(struct pen *pen, int key, const char *hint)
{
	const struct key_label label = input_label(key);

	if (text_columns(label.text) + 1 + text_columns(hint) + GAP > pen_remaining(pen)) {
		pen->end = pen->x;
		return;
	}
	pen_text(pen, STYLE_FOCUS, label.text);
	pen_printf(pen, STYLE_PLAIN, " %s", hint);
	pen_take(pen, GAP);
}

static void draw_hints(const struct view_type *type, const char *keys, struct pen *pen)
{
	int argument;

	for (; *keys; keys++)
		draw_hint(pen, *keys, action_find(type, *keys, &argument)->hint);
}

static void draw_prompt(const char *filter, struct pen *pen)
{
	pen_text(pen, STYLE_FOCUS, "/");
	pen_tail(pen, STYLE_STRONG, filter);
	pen_text(pen, STYLE_SELECTED, " ");
	pen_take(pen, 3);
	draw_hint(pen, INPUT_ENTER, "keep");
	draw_hint(pen, INPUT_ESCAPE, "clear");
}

static void draw_keys(struct view *view, const struct input_state *input, struct pen pen)
{
	const struct view_type *type = view->type;

	pen_take(&pen, 1);
	if (input->typing) {
		draw_prompt(view_filter(view), &pen);
	} else if (input->follow_up) {
		for (const struct action *action = input->follow_up; action->run; action++)
			draw_hint(&pen, action->bindings[0].key, action->hint);
	} else {
		/* However narrow the screen, it says how to get help and how to leave. */
		struct pen own = pen;

		own.end = MAX(own.x, own.end - (int)strlen("? help  q quit  "));
		draw_hints(type, type->hints, &own);
		pen.x = own.x;
		draw_hints(type, "?q", &pen);
	}
}

static void draw_notice(struct profile *profile, struct rect *area)
{
	CLEANUP(notice_list_deinit) struct notice_list notices = {};

	profile_notices(profile, &notices);
	if (!notices.all.count)
		return;

	const struct notice *worst = notices.all.items;
	struct pen pen = pen_at(rect_inset(rect_take_bottom(area, 1)), 0);
	autofree char *more = mem_printf(" (! for all %zu)", notices.all.count);

	pen_text(&pen, style_of_notice(worst), "! ");
	if (notices.all.count > 1 || text_columns(worst->text) > pen_remaining(&pen))
		pen_right(&pen, STYLE_FAINT, notices.all.count > 1 ? more : " (! for details)");
	pen_text(&pen, style_of_notice(worst), worst->text);
}

static int lines_for(const struct rect *area, const char *text)
{
	return text_wrap(rect_inset((struct rect){ .width = area->width }), 0, STYLE_PLAIN, text);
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

void footer_draw(struct view *view, const struct input_state *input, struct profile *profile,
		 struct rect *area)
{
	if (area->height > KEYS_THRESHOLD || input->typing)
		draw_keys(view, input, pen_at(rect_take_bottom(area, 1), 0));
	if (input->message)
		draw_message(input->message, area);
	else if (area->height > NOTICE_THRESHOLD && !view->type->hides_notice)
		draw_notice(profile, area);
	if (area->height > DETAIL_THRESHOLD)
		draw_detail(view, area);
	if (area->height > RULE_THRESHOLD) {
		struct pen pen = pen_at(rect_take_bottom(area, 1), 0);

		pen_fill(&pen, STYLE_FAINT, glyphs->rule);
	}
}
