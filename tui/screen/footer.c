#include "tui/screen/footer.h"

#include "tui/screen/actions.h"

enum {
	GAP = 2,
	PATH_LEAST = 16,
};

/* On a low screen the panes come first. These are the lines that each part leaves them. */
enum {
	KEYS_LEAVE = 3,
	NOTICE_LEAVES = 5,
	DETAIL_LEAVES = 6,
	RULE_LEAVES = 22,
};

/* If it does not fit, neither do any that follow. */
static void draw_hint(struct pen *pen, int key, const char *hint)
{
	const struct key_label label = input_label(key);

	if (text_columns(label.text) + 1 + text_columns(hint) + GAP > pen_room(pen)) {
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

static void draw_keys(struct app *app, struct pen pen)
{
	const struct view_type *type = app_view(app)->type;

	pen_take(&pen, 1);
	if (app->typing) {
		draw_prompt(app_filter(app), &pen);
	} else if (app->offer) {
		for (const struct action *action = app->offer; action->run; action++)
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

enum style style_of_notice(const struct notice *notice)
{
	return notice->level == NOTICE_BLOCKER	 ? STYLE_HOT
	       : notice->level == NOTICE_WARNING ? STYLE_WARM
						 : STYLE_FAINT;
}

static void draw_notice(struct app *app, struct rect *area)
{
	CLEANUP(notice_list_deinit) struct notice_list notices = {};

	app_notices(app, &notices);
	if (!notices.all.count)
		return;

	const struct notice *gravest = notices.all.items;
	struct pen pen = pen_at(rect_inset(rect_take_bottom(area, 1)), 0);
	autofree char *more = mem_printf(" (! for all %zu)", notices.all.count);

	pen_text(&pen, style_of_notice(gravest), "! ");
	if (notices.all.count > 1 || text_columns(gravest->text) > pen_room(&pen))
		pen_right(&pen, STYLE_FAINT, notices.all.count > 1 ? more : " (! for details)");
	pen_text(&pen, style_of_notice(gravest), gravest->text);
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
	const char *facts = description->facts ?: "";

	pen_name(&pen, STYLE_STRONG, description->name ?: "");
	pen_take(&pen, GAP);
	if (description->path) {
		const int room = pen_room(&pen) - (*facts ? text_columns(facts) + GAP : 0);
		struct pen path =
			pen_take(&pen, MIN(text_columns(description->path), MAX(room, PATH_LEAST)));

		pen_tail(&path, STYLE_FAINT, description->path);
		pen_take(&pen, GAP);
	}
	pen_text(&pen, STYLE_FAINT, facts);
}

static void draw_detail(struct app *app, struct rect *area)
{
	struct view *view = app_view(app);
	struct description description = {};

	if (!view->type->describe)
		return;
	view->type->describe(view, &description);

	/* Until a row is chosen, whichever is first is selected, and its name gets less room. */
	const bool chosen = !view->type->grid || view->type->grid(view)->pinned;
	const int lines = lines_for(area, description.name ?: "");

	if (lines > 1 && lines <= area->height / (chosen ? 3 : 6))
		text_wrap(rect_inset(rect_take_bottom(area, lines)), 0, STYLE_STRONG,
			  description.name);
	else
		draw_on_one_line(&description, pen_at(rect_inset(rect_take_bottom(area, 1)), 0));
	free(description.name);
	free(description.path);
	free(description.facts);
}

void footer_draw(struct app *app, struct rect *area)
{
	if (area->height > KEYS_LEAVE || app->typing)
		draw_keys(app, pen_at(rect_take_bottom(area, 1), 0));
	if (app->message)
		draw_message(app->message, area);
	else if (area->height > NOTICE_LEAVES && !app_view(app)->type->hides_notice)
		draw_notice(app, area);
	if (area->height > DETAIL_LEAVES)
		draw_detail(app, area);
	if (area->height > RULE_LEAVES) {
		struct pen pen = pen_at(rect_take_bottom(area, 1), 0);

		pen_fill(&pen, STYLE_FAINT, glyphs->rule);
	}
}
