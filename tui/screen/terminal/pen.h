/* All text reaches the terminal through a pen, which makes it printable and keeps it in bounds. */
#pragma once

#include "tui/screen/terminal/style.h"

struct rect {
	int y, x, height, width;
};

/* Each cuts a part off the rectangle, as far as it goes, and returns it. */
struct rect rect_take_top(struct rect *rect, int height);
struct rect rect_take_bottom(struct rect *rect, int height);
struct rect rect_take_right(struct rect *rect, int width);
/* Less a blank column on each side. */
struct rect rect_inset(struct rect rect);
bool rect_contains(struct rect rect, int y, int x);

/* A write position on one line, and the column at which text is clipped. */
struct pen {
	int y, x, end;
	bool selected; /* overrides every style */
};

/* A line outside the rectangle has no columns. */
struct pen pen_at(struct rect rect, int line);
/* A pen for the next columns, which this one then skips. */
struct pen pen_take(struct pen *pen, int width);

static inline int pen_remaining(const struct pen *pen)
{
	return pen->end - pen->x;
}

/* Text that is too long ends in an ellipsis. */
void pen_text(struct pen *pen, enum style style, const char *text);
void pen_printf(struct pen *pen, enum style style, const char *format, ...) PRINTF_LIKE(3, 4);
/* Writes at the far end, which then moves in. */
void pen_right(struct pen *pen, enum style style, const char *text);
/* Text that is too long loses its start. */
void pen_tail(struct pen *pen, enum style style, const char *text);
/* A demangled name, shortened so that the function's own part stays. */
void pen_name(struct pen *pen, enum style style, const char *name, bool dotted);
/* What that would write, to be freed. A runtime's names are dotted, and have no other syntax. */
char *name_fit(const char *name, bool dotted, int columns);
/* These two use all remaining columns. */
void pen_fill(struct pen *pen, enum style style, const char *glyph);
void pen_bar(struct pen *pen, enum style style, double fraction);

/* The columns that a pen would need. */
int text_columns(const char *text);
/* Where printable text must be cut to fit. */
const char *text_fitting_end(const char *printable, int columns);
/*
 * Wraps text between words, from a line of the rectangle that may lie above it, and returns how
 * many lines that takes. With a height of 0 it only measures.
 */
int text_wrap(struct rect rect, int line, enum style style, const char *text);
