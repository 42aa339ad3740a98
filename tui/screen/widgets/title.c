#include "tui/screen/widgets/title.h"

void title_draw(struct rect *area, struct title title)
{
	struct pen pen = pen_at(rect_take_top(area, 1), 0);
	const enum style rule = title.focused ? STYLE_ACCENT : STYLE_FAINT;

	pen_printf(&pen, rule, "%s ", glyphs->rule);
	pen_name(&pen, title.focused ? STYLE_FOCUS : STYLE_STRONG, title.text);
	pen_text(&pen, rule, " ");
	if (title.filter && *title.filter)
		pen_printf(&pen, STYLE_WARM, "/%s ", title.filter);
	if (title.remark && *title.remark &&
	    text_columns(title.remark) + 4 <= pen_remaining(&pen)) {
		pen_right(&pen, rule, glyphs->rule);
		pen_right(&pen, rule, " ");
		pen_right(&pen, STYLE_FAINT, title.remark);
		pen_right(&pen, rule, " ");
	}
	pen_fill(&pen, rule, glyphs->rule);
}

int explanation_draw(struct rect area, enum style style, const char *text)
{
	struct rect inner = rect_inset(rect_inset(area));
	const int lines = text_wrap((struct rect){ .width = inner.width }, 0, style, text);
	const int margin = lines < area.height;

	return margin + text_wrap(inner, margin, style, text);
}
