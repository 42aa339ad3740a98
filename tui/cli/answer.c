/* Scripts ask by the hundred thousand, so text that needs no escaping is written as it is. */
#include "tui/cli/answer.h"

#include "core/base/text.h"
#include "core/symbols/names.h"
#include "tui/reports/json_values.h"

#include <inttypes.h>

static void put(const char *text)
{
	fputs_unlocked(text, stdout);
}

static void put_hex(const char *before, uint64_t number)
{
	char digits[sizeof("0xffffffffffffffff")], *first = digits + sizeof(digits) - 1;

	*first = '\0';
	do
		*--first = "0123456789abcdef"[number % 16];
	while (number /= 16);
	put(before);
	put(memcpy(first - 2, (char[]){ '0', 'x' }, 2));
}

/* Printable ASCII, less the two characters that JSON escapes. */
static bool is_plain(const char *text)
{
	const uint8_t *byte = (const uint8_t *)text;

	while (*byte >= ' ' && *byte <= '~' && *byte != '"' && *byte != '\\')
		byte++;
	return !*byte;
}

static void put_printable(const char *before, const char *text)
{
	autofree char *escaped = is_plain(text) ? NULL : text_printable(text);

	put(before);
	put(escaped ? escaped : text);
}

static void put_json_text(const char *before, const char *text)
{
	put(before);
	if (is_plain(text)) {
		put("\"");
		put(text);
		put("\"");
		return;
	}
	json_write_value(json_of_text(text), stdout);
}

char *answer_name(const struct symbol *symbol, bool mangled)
{
	if (!symbol->name)
		return mem_printf("fn@0x%" PRIx64, symbol->start);
	return mangled ? mem_strdup(symbol->name) : name_demangle(symbol->name);
}

static const char *kind_of(const struct answer *answer, size_t index)
{
	return index < answer->functions ? "function" : "variable";
}

void answer_print_text(const struct answer *answer)
{
	if (!answer->count) {
		put_printable("", answer->query);
		put("  not found\n");
	}
	for (size_t i = 0; i < answer->count; i++) {
		const struct symbol *symbol = &answer->found[i];
		const char *name = answer->names[i];

		put_hex("", symbol->start);
		put_hex("-", symbol->end);
		put("  ");
		put(kind_of(answer, i));
		put_printable("  ", name);
		if (symbol->version)
			put_printable("@", symbol->version);
		if (answer->by_address && answer->address != symbol->start)
			put_hex("+", answer->address - symbol->start);
		put("\n");
	}
}

static void put_fields(const struct answer *answer, size_t index)
{
	const struct symbol *symbol = &answer->found[index];
	const char *name = answer->names[index];

	put_json_text("\"name\": ", name);
	put_json_text(", \"kind\": ", kind_of(answer, index));
	put_hex(", \"start\": \"", symbol->start);
	put_hex("\", \"end\": \"", symbol->end);
	put("\"");
	if (symbol->name && !text_equal(symbol->name, name))
		put_json_text(", \"mangled\": ", symbol->name);
	if (symbol->version)
		put_json_text(", \"version\": ", symbol->version);
}

void answer_print_json(const struct answer *answer)
{
	put_json_text("{\"query\": ", answer->query);
	put(", ");
	if (answer->count)
		put_fields(answer, 0);
	else
		put("\"name\": null, \"kind\": null, \"start\": null, \"end\": null");
	for (size_t i = 1; i < answer->count; i++) {
		put(i == 1 ? ", \"others\": [{" : "}, {");
		put_fields(answer, i);
	}
	put(answer->count > 1 ? "}]}\n" : "}\n");
}
