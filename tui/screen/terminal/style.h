/* What things look like: colours where there are some, and ASCII where the locale is not UTF-8. */
#pragma once

#include "tui/reports/flame_graph.h"

enum {
	GLYPH_LEVELS = 7, /* a full block would run into the line above */
	GLYPH_EIGHTHS = 8,
};

enum style {
	STYLE_PLAIN,
	STYLE_STRONG,
	STYLE_FAINT,
	STYLE_ACCENT,
	STYLE_FOCUS,
	STYLE_SELECTED,
	STYLE_MARKED,
	STYLE_BASELINE,
	STYLE_ALARM,
	STYLE_KERNEL,
	STYLE_GOOD,
	STYLE_WARM,
	STYLE_HOT,
	STYLE_BADGE_LIVE,
	STYLE_BADGE_STILL,
	STYLE_FLAME_FOLD,
	STYLE_FLAME_MATCH,
	STYLE_FLAME_SELECTED,
	STYLE_FLAME, /* and on, by enum flame_colour */
	STYLE_COUNT = STYLE_FLAME + FLAME_COLOUR_COUNT
};

struct glyphs {
	bool unicode;
	const char *rule, *edge, *crumb, *ellipsis, *descending, *ascending;
	const char *inlined_edge, *fold; /* in place of the edge of a box */
	const char *hidden, *finding, *gap;
	const char *levels[GLYPH_LEVELS];   /* ever taller */
	const char *eighths[GLYPH_EIGHTHS]; /* ever wider */
};

extern const struct glyphs *glyphs;

/* Once curses has started. */
void styles_init(void);
void style_use(enum style style);
bool styles_have_colour(void);

/* What to pad a block with, so that its extent shows even with no colours. */
const char *glyph_of_block(void);
/* Calm, warm or hot, for a load from 0 to 1. */
enum style style_of_load(double load);
const char *glyph_of_level(double fraction);
/* Blank for NAN, so that what was not measured does not look low. */
const char *glyph_of_load(double load, double peak);
