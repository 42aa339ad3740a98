#include "core/base/error.h"

#include "core/base/memory.h"

bool error_format(struct error *error, bool usage, const char *format, ...)
{
	va_list arguments;

	error->usage = usage;
	va_start(arguments, format);
	vsnprintf(error->text, sizeof(error->text), format, arguments);
	va_end(arguments);
	return false;
}

bool error_prefix(struct error *error, const char *format, ...)
{
	const struct error cause = *error;
	va_list arguments;

	va_start(arguments, format);
	autofree char *context = mem_vprintf(format, arguments);
	va_end(arguments);
	return error_format(error, cause.usage, "%s: %s", context, cause.text);
}
