/* A view of text that scrolls, and the page of notices. */
#include "tui/screen/views/views.h"

struct pager {
	struct view view;
	const struct page *page;
	int top, height, lines; /* the last two as last drawn */
};

static struct pager *pager_of(struct view *view)
{
	return VIEW_AS(struct pager, view);
}

static void scroll_to(struct pager *pager, int top)
{
	pager->top = MAX(MIN(top, pager->lines - pager->height), 0);
}

static void draw(struct view *view, struct app *app, struct rect area)
{
	struct pager *pager = pager_of(view);
	struct rect title = rect_take_top(&area, 1);

	area = rect_inset(area);
	pager->height = area.height;
	pager->lines = pager->page->paint(app, (struct rect){ .width = area.width }, 0);
	scroll_to(pager, pager->top);
	pager->page->paint(app, area, pager->top);

	const int below = MAX(pager->lines - pager->top - area.height, 0);

	title_draw(&title, (struct title){ pager->page->title, NULL, below ? "PgDn for more" : NULL,
					   .focused = true, .hidden = { pager->top, below } });
}

static void move(struct view *view, enum motion motion)
{
	struct pager *pager = pager_of(view);

	scroll_to(pager, pager->top + (int)motion_distance(motion, 1, pager->height, pager->lines));
}

static const struct view_type pager_type = {
	.hints = "\033",
	.hides_notice = true,
	.draw = draw,
	.move = move,
};

void pager_open(struct app *app, const struct page *page)
{
	struct view *open = app_view(app);
	const bool same = open->type == &pager_type && pager_of(open)->page == page;

	app_close(app, &pager_type);
	if (same)
		return;

	struct pager *pager = NEW(struct pager);

	pager->view.type = &pager_type;
	pager->page = page;
	app_push(app, &pager->view, mem_strdup(page->label), NULL);
}

static int paint_notices(struct app *app, struct rect area, int first_line)
{
	CLEANUP(notice_list_deinit) struct notice_list notices = {};
	const struct rect words = { area.y, area.x + 2, area.height, MAX(area.width - 2, 0) };
	int line = 1 - first_line;

	profile_notices(&app->profile, &notices);
	if (!notices.all.count)
		line += text_wrap(words, line, STYLE_FAINT,
				  "None: all that was asked for works here.");
	array_each(notice, &notices.all) {
		struct pen pen = pen_at(area, line);

		pen_text(&pen, style_of_notice(notice), "!");
		line += text_wrap(words, line, STYLE_PLAIN, notice->text) + 1;
	}
	return line + first_line;
}

void notices_open(struct app *app, UNUSED int unused)
{
	static const struct page page = { "Notices", "notices", paint_notices };

	pager_open(app, &page);
}
