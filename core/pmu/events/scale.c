#include "core/pmu/events/scale.h"

#include <math.h>
#include <string.h>

#define BLANKS " \t"

/* The spaces that group digits in some languages are not ASCII. */
static bool continues_number(const char *rest)
{
	static const char *const separators[] = { "\u00a0", "\u2009", "\u202f", "\u2019",
						  "\u00d7" };

	for (size_t i = 0; i < COUNT_OF(separators); i++)
		if (strncmp(rest, separators[i], strlen(separators[i])) == 0)
			return true;
	return strspn(rest, "0123456789.,'_+-*^") ||
	       (strspn(rest, "/xX") == 1 && strspn(rest + 1, "0123456789"));
}

bool scale_parse(const char *text, struct scale *scale)
{
	char *end;

	*scale = (struct scale){ .factor = 1 };
	if (!text)
		return true;
	text += strspn(text, BLANKS);
	const double factor = strtod(text, &end);
	const char *unit = end + strspn(end, BLANKS);
	const bool is_decimal = strspn(text, "0123456789.eE+-") >= (size_t)(end - text);

	if (!is_decimal || !isnormal(factor) || factor < 0 || continues_number(unit))
		return false;
	*scale = (struct scale){ factor, *unit ? unit : NULL };
	return true;
}
