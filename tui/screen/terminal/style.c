#include "tui/screen/terminal/style.h"

#include "core/base/text.h"

#include <curses.h>
#include <langinfo.h>
#include <math.h>

static const struct glyphs unicode_glyphs = {
	.unicode = true,
	.rule = "─",
	.edge = "▏",
	.inlined_edge = "┊",
	.fold = "▸",
	.hidden = "·",
	.finding = "▲",
	.gap = "╱",
	.crumb = "›",
	.ellipsis = "…",
	.descending = "▼",
	.ascending = "▲",
	.levels = { "▁", "▂", "▃", "▄", "▅", "▆", "▇" },
	.eighths = { "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█" },
};

static const struct glyphs ascii_glyphs = {
	.rule = "-",
	.edge = "|",
	.inlined_edge = ":",
	.fold = "+",
	.hidden = ".",
	.finding = "*",
	.gap = "/",
	.crumb = ">",
	.ellipsis = "..",
	.descending = "-",
	.ascending = "+",
	.levels = { "_", ".", ":", "-", "=", "+", "#" },
	.eighths = { " ", " ", " ", "#", "#", "#", "#", "#" },
};

const struct glyphs *glyphs = &ascii_glyphs;

enum {
	OWN = -1 /* the terminal's own colour */
};

struct colours {
	short foreground, background;
};

struct style_attributes {
	struct colours of_256, of_8;
	attr_t coloured, plain; /* the attributes with colours, and with none */
};

/* Text takes middle tones, which show on white and on black. */
#define TEXT(of_256, of_8, coloured, plain)                                                        \
	{                                                                                          \
		{ of_256, OWN }, { of_8, OWN }, coloured, plain                                    \
	}
/* Blocks set both colours. */
#define BLOCK(of_256, of_8, plain)                                                                 \
	{                                                                                          \
		{ 16, of_256 }, { COLOR_BLACK, of_8 }, A_NORMAL, plain                             \
	}

static const struct style_attributes styles[STYLE_COUNT] = {
	[STYLE_PLAIN] = TEXT(OWN, OWN, A_NORMAL, A_NORMAL),
	[STYLE_STRONG] = TEXT(OWN, OWN, A_BOLD, A_BOLD),
	[STYLE_FAINT] = TEXT(244, OWN, A_NORMAL, A_NORMAL),
	[STYLE_ACCENT] = TEXT(32, COLOR_CYAN, A_NORMAL, A_NORMAL),
	[STYLE_FOCUS] = TEXT(32, COLOR_CYAN, A_BOLD, A_BOLD),
	[STYLE_SELECTED] = { { 24, 231 }, { COLOR_CYAN, COLOR_BLACK }, A_REVERSE, A_REVERSE },
	[STYLE_MARKED] = { { 214, 238 }, { COLOR_YELLOW, COLOR_BLUE }, A_NORMAL, A_REVERSE },
	[STYLE_BASELINE] = { { 157, 28 }, { COLOR_BLACK, COLOR_GREEN }, A_NORMAL, A_UNDERLINE },
	[STYLE_ALARM] = { { 217, 124 }, { COLOR_WHITE, COLOR_RED }, A_NORMAL, A_BOLD },
	[STYLE_KERNEL] = TEXT(133, COLOR_MAGENTA, A_NORMAL, A_NORMAL),
	[STYLE_GOOD] = TEXT(35, COLOR_GREEN, A_NORMAL, A_NORMAL),
	[STYLE_WARM] = TEXT(172, COLOR_MAGENTA, A_NORMAL, A_NORMAL),
	[STYLE_HOT] = TEXT(167, COLOR_RED, A_BOLD, A_BOLD),
	[STYLE_BADGE_LIVE] = BLOCK(71, COLOR_GREEN, A_BOLD),
	[STYLE_BADGE_STILL] = BLOCK(214, COLOR_YELLOW, A_REVERSE),
	[STYLE_FLAME_FOLD] = BLOCK(247, COLOR_WHITE, A_NORMAL),
	[STYLE_FLAME_MATCH] = BLOCK(213, COLOR_MAGENTA, A_BOLD | A_UNDERLINE),
	[STYLE_FLAME_SELECTED] = { { 24, 231 },
				   { COLOR_BLUE, COLOR_WHITE },
				   A_REVERSE | A_BOLD,
				   A_REVERSE },
	[STYLE_FLAME + FLAME_NEUTRAL] = BLOCK(251, COLOR_WHITE, A_NORMAL),
	[STYLE_FLAME + FLAME_USER] = BLOCK(209, COLOR_YELLOW, A_NORMAL),
	BLOCK(215, COLOR_YELLOW, A_NORMAL),
	BLOCK(221, COLOR_YELLOW, A_NORMAL),
	BLOCK(216, COLOR_YELLOW, A_NORMAL),
	BLOCK(222, COLOR_YELLOW, A_NORMAL),
	BLOCK(179, COLOR_YELLOW, A_NORMAL),
	[STYLE_FLAME + FLAME_KERNEL] = BLOCK(110, COLOR_CYAN, A_UNDERLINE),
	BLOCK(111, COLOR_CYAN, A_UNDERLINE),
	BLOCK(117, COLOR_CYAN, A_UNDERLINE),
	BLOCK(147, COLOR_CYAN, A_UNDERLINE),
	BLOCK(153, COLOR_CYAN, A_UNDERLINE),
	BLOCK(116, COLOR_CYAN, A_UNDERLINE),
	[STYLE_FLAME + FLAME_RUNTIME] = BLOCK(114, COLOR_GREEN, A_NORMAL),
	BLOCK(150, COLOR_GREEN, A_NORMAL),
	BLOCK(113, COLOR_GREEN, A_NORMAL),
	BLOCK(157, COLOR_GREEN, A_NORMAL),
	BLOCK(149, COLOR_GREEN, A_NORMAL),
	BLOCK(120, COLOR_GREEN, A_NORMAL),
	[STYLE_FLAME + FLAME_MORE] = BLOCK(224, COLOR_RED, A_BOLD),
	BLOCK(217, COLOR_RED, A_BOLD),
	BLOCK(203, COLOR_RED, A_BOLD),
	[STYLE_FLAME + FLAME_LESS] = BLOCK(194, COLOR_GREEN, A_UNDERLINE),
	BLOCK(151, COLOR_GREEN, A_UNDERLINE),
	BLOCK(77, COLOR_GREEN, A_UNDERLINE),
};

static bool in_colour;

void styles_init(void)
{
	const char *no_colour = getenv("NO_COLOR");

	glyphs = text_equal(nl_langinfo(CODESET), "UTF-8") ? &unicode_glyphs : &ascii_glyphs;
	in_colour = !(no_colour && *no_colour) && has_colors() && start_color() == OK &&
		    use_default_colors() == OK && COLOR_PAIRS >= STYLE_COUNT;
	for (int style = STYLE_PLAIN + 1; in_colour && style < STYLE_COUNT; style++) {
		const struct style_attributes *attributes = &styles[style];
		/* Direct-colour terminals take numbers above 7 as red, green and blue. */
		const struct colours colours =
			COLORS == 256 ? attributes->of_256 : attributes->of_8;

		init_pair(style, colours.foreground, colours.background);
	}
}

void style_use(enum style style)
{
	attr_set(in_colour ? styles[style].coloured : styles[style].plain, in_colour ? style : 0,
		 NULL);
}

bool styles_have_colour(void)
{
	return in_colour;
}

const char *glyph_of_block(void)
{
	return in_colour ? " " : "_";
}

enum style style_of_load(double load)
{
	return load >= 0.85 ? STYLE_HOT : load >= 0.5 ? STYLE_WARM : STYLE_GOOD;
}

const char *glyph_of_level(double fraction)
{
	return glyphs
		->levels[fraction > 0 ? (int)MIN(fraction * GLYPH_LEVELS, GLYPH_LEVELS - 1) : 0];
}

const char *glyph_of_load(double load, double peak)
{
	return isnan(load) ? " " : glyph_of_level(load / peak);
}
