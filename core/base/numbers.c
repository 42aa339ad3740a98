#include "core/base/numbers.h"

#include "core/base/common.h"

#include <math.h>
#include <stdarg.h>

PRINTF_LIKE(2, 3)
static struct number_text print(double value, const char *format, ...)
{
	struct number_text number = { "-" };
	va_list arguments;

	va_start(arguments, format);
	if (isfinite(value))
		vsnprintf(number.text, sizeof(number.text), format, arguments);
	va_end(arguments);
	return number;
}

struct number_text number_fixed(double value, int decimals)
{
	return fabs(value) < 1e12 ? print(value, "%.*f", decimals, value) : number_short(value);
}

struct number_text number_short(double value)
{
	static const char *const suffixes[] = { "", "k", "M", "G", "T", "P", "E" };
	double scaled = value;
	size_t power = 0;

	for (; fabs(scaled) >= 999.5 && power + 1 < COUNT_OF(suffixes); power++)
		scaled /= 1000;
	if (fabs(scaled) >= 999.5)
		return print(value, "%.0e", value);

	const bool whole = fabs(scaled) >= 9.95 || (power == 0 && scaled == trunc(scaled));

	return print(value, "%.*f%s",
		     whole		    ? 0
		     : fabs(scaled) < 0.995 ? 2
					    : 1,
		     scaled, suffixes[power]);
}

struct number_text number_bytes(double bytes)
{
	static const char *const units[] = { "B", "kB", "MB", "GB", "TB", "PB", "EB" };
	double scaled = bytes;
	size_t power = 0;

	for (; fabs(scaled) >= 999.5 && power + 1 < COUNT_OF(units); power++)
		scaled /= 1024;
	return print(bytes, "%.*f %s", power && fabs(scaled) < 9.95, scaled, units[power]);
}

struct number_text number_duration(double seconds)
{
	const char *unit = seconds < 119.5 ? "s" : seconds < 7170 ? "min" : "h";
	const double value = seconds / (seconds < 119.5 ? 1 : seconds < 7170 ? 60 : 3600);
	const bool whole = value >= 9.95 || (value >= 0.95 && fabs(value - round(value)) < 0.05);

	return print(value, "%.*f %s", whole ? 0 : value < 0.095 ? 2 : 1, value, unit);
}

struct number_text number_latency(double seconds)
{
	const bool is_micro = seconds < 999.5e-6;
	const double value = seconds * (is_micro ? 1e6 : 1e3);

	return value < 999.5 ? print(value, "%.*f %s", value < 9.95, value, is_micro ? "us" : "ms")
			     : number_duration(seconds);
}
