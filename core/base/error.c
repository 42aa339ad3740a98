#include "core/base/error.h"

#include "core/base/memory.h"

PRINTF_LIKE(3, 0)
static void error_vset(struct error *error, bool usage, const char *format, va_list arguments)
{
	error->usage = usage;
	vsnprintf(error->text, sizeof(error->text), format, arguments);
}

bool error_set(struct error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	error_vset(error, false, format, arguments);
	va_end(arguments);
	return false;
}

bool error_usage(struct error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	error_vset(error, true, format, arguments);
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
	error_set(error, "%s: %s", context, cause.text);
	error->usage = cause.usage;
	return false;
}
