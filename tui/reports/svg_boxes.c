/* Boxes and text in SVG. */
#include "core/base/text.h"
#include "core/symbols/names.h"
#include "tui/reports/svg_parts.h"

#define ELLIPSIS "…"

enum {
	PADDING = 3,
	FEWEST_COLUMNS = 3,
	FIRST_WIDE_CHARACTER = 0x1100,
};

/* The hues of the screen. Black text reads well on each. */
static const char *const fills[FLAME_COLOUR_COUNT] = {
	[FLAME_NEUTRAL] = "#d0d0d0",
	[FLAME_USER] = "#ff9a70",
	"#ffaf5f",
	"#ffd75f",
	"#ffaf87",
	"#ffd787",
	"#e3bb6b",
	[FLAME_KERNEL] = "#87afd7",
	"#87afff",
	"#87d7ff",
	"#afafff",
	"#afd7ff",
	"#87d7d7",
	[FLAME_RUNTIME] = "#87d787",
	"#afd787",
	"#87d75f",
	"#afffaf",
	"#afd75f",
	"#87ef87",
	[FLAME_MORE] = "#ffd7d7",
	"#ffafaf",
	"#ff6f6f",
	[FLAME_LESS] = "#d7ffd7",
	"#afe3af",
	"#5fd75f",
};

static void put_printable(FILE *out, const char *text)
{
	while (*text) {
		const size_t plain = strcspn(text, "&<>");

		fwrite(text, 1, plain, out);
		text += plain;
		if (*text)
			fputs(*text == '&' ? "&amp;" : *text == '<' ? "&lt;" : "&gt;", out);
		text += *text != '\0';
	}
}

void svg_put_text(FILE *out, const char *raw)
{
	autofree char *printable = text_printable(raw);

	put_printable(out, printable);
}

/* Not wcwidth: the file is the same in every locale, and the reader's fonts are unknown. */
size_t svg_columns(const char *text)
{
	size_t columns = 0;

	while (*text) {
		const bool is_ellipsis = text_after(text, ELLIPSIS);

		columns += 1 + (text_next_char(&text) >= FIRST_WIDE_CHARACTER && !is_ellipsis);
	}
	return columns;
}

static bool is_plain(const char *text)
{
	for (; *text; text = text_after(text, ELLIPSIS) ?: text + 1)
		if (*text & 0x80 && !text_after(text, ELLIPSIS))
			return false;
	return true;
}

/* Printable, and to be freed. */
static char *fit(const struct svg_box *box, size_t columns)
{
	autofree char *whole = text_printable(box->name);
	char *(*const shorten)(const char *, size_t, const char *) =
		box->dotted ? name_shorten_dotted : name_shorten;
	char *label = shorten(whole, columns, ELLIPSIS);

	if (svg_columns(label) <= columns)
		return label;
	free(label);
	return shorten(whole, columns / 2, ELLIPSIS);
}

static void put_label(FILE *out, const struct svg_box *box)
{
	const double columns = (box->width - 2 * PADDING) / SVG_COLUMN;

	if (!box->name || columns < FEWEST_COLUMNS)
		return;

	autofree char *label = fit(box, (size_t)columns);

	fprintf(out, "<text x=\"%.1f\" y=\"%d\"%s", box->x + PADDING, box->y + SVG_ROW_HEIGHT - 5,
		box->inlined ? " font-style=\"italic\"" : "");
	/* Other characters come from any font, and could run into the next box. */
	if (!is_plain(label))
		fprintf(out, " textLength=\"%.0f\" lengthAdjust=\"spacingAndGlyphs\"",
			(double)svg_columns(label) * SVG_COLUMN);
	fputc('>', out);
	put_printable(out, label);
	fputs("</text>", out);
}

void svg_put_box(FILE *out, const struct svg_box *box)
{
	fprintf(out,
		"<rect x=\"%.2f\" y=\"%d\" width=\"%.2f\" height=\"%d\" rx=\"2\" fill=\"%s\"/>",
		box->x, box->y, box->width, SVG_ROW_HEIGHT - 1, fills[box->colour]);
	/* The edge parts neighbours of one colour. As on the screen, it is dotted if inlined. */
	if (box->width >= 2 * PADDING)
		fprintf(out, "<path d=\"M%.1f %dv%d\" %s/>", box->x + (box->inlined ? 1 : 0.5),
			box->y, SVG_ROW_HEIGHT - 1,
			box->inlined ? "stroke=\"#000\" stroke-dasharray=\"2\""
				     : "stroke=\"#000\" opacity=\".3\"");
	put_label(out, box);
}
