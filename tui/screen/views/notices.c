/* Every notice, in full. */
#include "tui/screen/footer.h"
#include "tui/screen/views/pager.h"
#include "tui/screen/views/views.h"

static int paint(struct app *app, struct rect area, int first_line)
{
	CLEANUP(notice_list_deinit) struct notice_list notices = {};
	const struct rect words = { area.y, area.x + 2, area.height, MAX(area.width - 2, 0) };
	int line = 1 - first_line;

	app_notices(app, &notices);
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
	static const struct page page = { "Notices", "notices", paint };

	pager_open(app, &page);
}
