#include "tui/screen/views/pager.h"

#include "tui/screen/widgets/title.h"

struct pager {
	struct view view;
	const struct page *page;
	int top, height, lines; /* the last two as last drawn */
};

static struct pager *pager_of(struct view *view)
{
	return CONTAINER_OF(view, struct pager, view);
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
	title_draw(&title,
		   (struct title){ pager->page->title, NULL,
				   pager->top + area.height < pager->lines ? "PgDn for more" : NULL,
				   true });
}

static void move(struct view *view, enum motion motion)
{
	struct pager *pager = pager_of(view);
	const int steps[] = {
		[MOVE_UP] = -1,
		[MOVE_DOWN] = 1,
		[MOVE_PAGE_UP] = -pager->height,
		[MOVE_PAGE_DOWN] = pager->height,
		[MOVE_FIRST] = -pager->lines,
		[MOVE_LAST] = pager->lines,
	};

	scroll_to(pager, pager->top + steps[motion]);
}

static void destroy(struct view *view)
{
	free(pager_of(view));
}

static const struct view_type pager_type = {
	.hints = "\033",
	.hides_notice = true,
	.draw = draw,
	.move = move,
	.destroy = destroy,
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
