#include "tui/reports/frame_names.h"

char *frame_name(const struct function *function, bool demangle)
{
	autofree char *text = function_text(function, demangle);
	const char *dso = function->dso->name;

	if (function->kind != FUNCTION_UNNAMED && function->kind != FUNCTION_ADDRESS)
		return TAKE(text);
	return mem_printf(*dso == '[' ? "%s %s" : "%s [%s]", text, dso);
}
