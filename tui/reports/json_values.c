#include "tui/reports/json_values.h"

#include "core/base/text.h"

#include <inttypes.h>
#include <math.h>

json_t *json_of_text(const char *text)
{
	if (!text)
		return json_null();
	autofree char *valid = text_valid_utf8(text);

	return json_string_nocheck(valid);
}

json_t *json_take_text(char *text)
{
	json_t *value = json_of_text(text);

	free(text);
	return value;
}

json_t *json_of_number(double number)
{
	if (!isfinite(number))
		return json_null();
	if (fabs(number) < 0x1p63 && number == (double)(json_int_t)number)
		return json_integer((json_int_t)number);
	return json_real(number);
}

json_t *json_of_address(uint64_t address)
{
	return json_sprintf("0x%" PRIx64, address);
}

static void write_value(json_t *value, size_t flags, FILE *out)
{
	autofree char *line =
		json_dumps(value, flags | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));

	/* DEL is the one control code that Jansson lets through. */
	for (const char *rest = line; rest && *rest;) {
		const size_t plain = strcspn(rest, "\x7f");

		fwrite(rest, 1, plain, out);
		rest += plain;
		if (*rest) {
			fputs("\\u007F", out);
			rest++;
		}
	}
	json_decref(value);
}

void json_write_members(json_t *object, FILE *out)
{
	write_value(object, JSON_EMBED, out);
}

void json_write_value(json_t *value, FILE *out)
{
	write_value(value, JSON_ENCODE_ANY, out);
}

void json_write_line(json_t *value, FILE *out)
{
	json_write_value(value, out);
	fputc('\n', out);
}
