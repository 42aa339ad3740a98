#include "tui/screen/widgets/sentence.h"

#include "core/base/memory.h"
#include "core/base/text.h"
#include "tui/screen/terminal/pen.h"

/* Whether the space follows one of the marks. */
static bool follows(const char *text, const char *space, const char *marks)
{
	return space > text && strchr(marks, space[-1]);
}

static bool starts_phrase(const char *space)
{
	static const char *const starts[] = {
		" of ", " by ", " in ", " for ", " at ", " and ", " ("
	};

	for (size_t i = 0; i < COUNT_OF(starts); i++)
		if (text_after(space, starts[i]))
			return true;
	return false;
}

char *sentence_fit(const char *text, int columns)
{
	autofree char *printable = text_printable(text);

	if (text_columns(printable) <= columns)
		return TAKE(printable);

	const char *limit = text_fitting_end(printable, columns - text_columns(glyphs->ellipsis));
	const char *word = limit, *phrase = NULL, *clause = NULL;

	for (const char *at = printable + (limit - printable) * 2 / 3; at <= limit; at++) {
		if (*at != ' ')
			continue;
		word = at - follows(printable, at, ",;:");
		phrase = starts_phrase(at) || word < at ? word : phrase;
		/* A clause that ends early would leave out what there is room for. */
		clause = word < at && at >= printable + (limit - printable) * 4 / 5 ? word : clause;
	}
	return mem_printf("%.*s%s", (int)((clause ?: phrase ?: word) - printable), printable,
			  glyphs->ellipsis);
}

static const char *last_mark(const char *text, const char *marks)
{
	const char *found = NULL;
	bool in_command = false;

	for (const char *at = text; *at; at++) {
		in_command ^= *at == '`';
		/* "; or ..." is a second cure. */
		if (*at == ' ' && !in_command && follows(text, at, marks) &&
		    !(found && text_after(at, " or ")))
			found = at - 1;
	}
	return found;
}

const char *sentence_cure(const char *text)
{
	return last_mark(text, ":;") ?: last_mark(text, ",") ?: strchr(text, '\0');
}
