#include "tui/screen/terminal/pen.h"

#include "core/base/memory.h"
#include "core/base/text.h"
#include "core/symbols/names.h"

#include <curses.h>
#include <limits.h>
#include <wchar.h>

struct rect rect_take_top(struct rect *rect, int height)
{
	const struct rect part = { rect->y, rect->x, CLAMP(height, 0, rect->height), rect->width };

	rect->y += part.height;
	rect->height -= part.height;
	return part;
}

struct rect rect_take_bottom(struct rect *rect, int height)
{
	const int taken = CLAMP(height, 0, rect->height);

	rect->height -= taken;
	return (struct rect){ rect->y + rect->height, rect->x, taken, rect->width };
}

struct rect rect_take_right(struct rect *rect, int width)
{
	const int taken = CLAMP(width, 0, rect->width);

	rect->width -= taken;
	return (struct rect){ rect->y, rect->x + rect->width, rect->height, taken };
}

struct rect rect_inset(struct rect rect)
{
	return (struct rect){ rect.y, rect.x + 1, rect.height, MAX(rect.width - 2, 0) };
}

bool rect_contains(struct rect rect, int y, int x)
{
	return y >= rect.y && y < rect.y + rect.height && x >= rect.x && x < rect.x + rect.width;
}

struct pen pen_at(struct rect rect, int line)
{
	const bool inside = line >= 0 && line < rect.height;

	return (struct pen){ rect.y + line, rect.x, rect.x + (inside ? rect.width : 0), false };
}

struct pen pen_take(struct pen *pen, int width)
{
	struct pen part = *pen;

	pen->x = part.end = pen->x + CLAMP(width, 0, pen_remaining(pen));
	return part;
}

/* Steps over a character of printable text. One that the terminal cannot show becomes '?'. */
static wchar_t next_character(const char **text, int *width)
{
	const int32_t character = text_next_char(text);

	*width = character < 0x80 ? 1 : glyphs->unicode ? wcwidth(character) : -1;
	if (*width >= 0)
		return character;
	*width = 1;
	return L'?';
}

/* Where the printable text must be cut to fit. */
static const char *fitting_end(const char *text, int available, int *columns)
{
	int width;

	for (*columns = 0; *text; *columns += width) {
		const char *next = text;

		next_character(&next, &width);
		if (width > available - *columns)
			break;
		text = next;
	}
	return text;
}

static void put(struct pen *pen, enum style style, const char *text, const char *end)
{
	const int first = pen->x;

	style_use(pen->selected ? STYLE_SELECTED : style);
	move(pen->y, pen->x);
	while (text < end) {
		int width;
		const wchar_t character = next_character(&text, &width);

		/* A combining mark with nothing before it would attach to another's text. */
		if (width || (pen->x > first && pen->x < COLS))
			addnwstr(&character, 1);
		pen->x += width;
	}
}

void pen_text(struct pen *pen, enum style style, const char *text)
{
	if (pen_remaining(pen) <= 0)
		return;

	autofree char *printable = text_printable(text);
	int columns;
	const char *end = fitting_end(printable, pen_remaining(pen), &columns);
	const int mark = *end ? text_columns(glyphs->ellipsis) : 0;

	if (mark && pen_remaining(pen) > mark + 1) {
		put(pen, style, printable,
		    fitting_end(printable, pen_remaining(pen) - mark, &columns));
		put(pen, style, glyphs->ellipsis, strchr(glyphs->ellipsis, '\0'));
	} else {
		put(pen, style, printable, end);
	}
}

void pen_printf(struct pen *pen, enum style style, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	autofree char *text = mem_vprintf(format, arguments);
	va_end(arguments);
	pen_text(pen, style, text);
}

void pen_right(struct pen *pen, enum style style, const char *text)
{
	struct pen part = *pen;

	pen->end = part.x = MAX(pen->x, pen->end - text_columns(text));
	pen_text(&part, style, text);
}

void pen_tail(struct pen *pen, enum style style, const char *text)
{
	autofree char *printable = text_printable(text);
	const char *rest = printable;
	int excess = text_columns(printable) - pen_remaining(pen), width;

	if (excess > 0) {
		excess += text_columns(glyphs->ellipsis);
		pen_text(pen, style, glyphs->ellipsis);
	}
	for (; excess > 0 && *rest; excess -= width)
		next_character(&rest, &width);
	pen_text(pen, style, rest);
}

char *name_fit(const char *name, bool dotted, int columns)
{
	return (dotted ? name_shorten_dotted : name_shorten)(name, columns, glyphs->ellipsis);
}

void pen_name(struct pen *pen, enum style style, const char *name, bool dotted)
{
	if (pen_remaining(pen) <= 0)
		return;

	autofree char *shortened = name_fit(name, dotted, pen_remaining(pen));

	pen_text(pen, style, shortened);
}

void pen_fill(struct pen *pen, enum style style, const char *glyph)
{
	while (pen_remaining(pen) > 0)
		put(pen, style, glyph, strchr(glyph, '\0'));
}

void pen_bar(struct pen *pen, enum style style, double fraction)
{
	const int eighths =
		fraction > 0 ? MIN(fraction, 1) * pen_remaining(pen) * GLYPH_EIGHTHS + 0.5 : 0;
	struct pen whole = pen_take(pen, eighths / GLYPH_EIGHTHS);

	pen_fill(&whole, style, glyphs->eighths[GLYPH_EIGHTHS - 1]);
	if (eighths % GLYPH_EIGHTHS)
		pen_text(pen, style, glyphs->eighths[eighths % GLYPH_EIGHTHS - 1]);
	pen->x = pen->end;
}

int text_columns(const char *text)
{
	autofree char *printable = text_printable(text);
	int columns;

	fitting_end(printable, INT_MAX, &columns);
	return columns;
}

const char *text_fitting_end(const char *printable, int columns)
{
	return fitting_end(printable, columns, &(int){ 0 });
}

int text_wrap(struct rect rect, int line, enum style style, const char *text)
{
	autofree char *printable = text_printable(text);
	int count = 0;

	for (const char *rest = printable; *rest; count++) {
		struct pen pen = pen_at(rect, line + count);
		int columns;
		const char *end = fitting_end(rest, rect.width, &columns);

		if (end == rest)
			break;
		if (*end && *end != ' ')
			end = memrchr(rest + 1, ' ', end - rest - 1) ?: end;
		if (pen_remaining(&pen) > 0)
			put(&pen, style, rest, end);
		rest = end + strspn(end, " ");
	}
	return count;
}
