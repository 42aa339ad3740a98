#include "core/base/text.h"

#include "core/base/memory.h"

#include <ctype.h>
#include <errno.h>

bool text_ends_with(const char *text, const char *suffix)
{
	const size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

char *text_trim(char *text, const char *blanks)
{
	char *end = text + strlen(text);

	while (end > text && strchr(blanks, end[-1]))
		*--end = '\0';
	return text + strspn(text, blanks);
}

bool text_to_u64(const char *text, int base, uint64_t *value)
{
	char *end;

	if (!isxdigit((unsigned char)*text))
		return false;
	if (base == 0)
		base = strncasecmp(text, "0x", 2) == 0 ? 16 : 10;
	errno = 0;
	*value = strtoull(text, &end, base);
	return errno == 0 && *end == '\0';
}

/* Not mbrtowc: JSON is UTF-8 in every locale, the C locale of a bare server too. */
int32_t text_next_char(const char **text)
{
	static const int32_t smallest[] = { 0, 0x80, 0x800, 0x10000 };
	const uint8_t *bytes = (const uint8_t *)(*text)++;

	if (bytes[0] < 0x80)
		return bytes[0];
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return -1;

	const int more = bytes[0] >= 0xf0 ? 3 : bytes[0] >= 0xe0 ? 2 : 1;
	int32_t character = bytes[0] & (0x3f >> more);

	for (int i = 1; i <= more; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return -1;
		character = character << 6 | (bytes[i] & 0x3f);
	}
	if (character < smallest[more] || character > 0x10ffff ||
	    (character >= 0xd800 && character <= 0xdfff))
		return -1;
	*text += more;
	return character;
}

static bool is_valid(int32_t character)
{
	return character >= 0;
}

static bool is_printable(int32_t character)
{
	const bool control = character < 0x20 || (character >= 0x7f && character < 0xa0);
	const bool reorders = character == 0x61c || character == 0x200e || character == 0x200f ||
			      (character >= 0x2028 && character <= 0x202e) ||
			      (character >= 0x2066 && character <= 0x2069);

	/* XML has no way to write the last two. */
	return !control && !reorders && character != 0xfffe && character != 0xffff;
}

static char *escape(const char *text, bool (*keep)(int32_t character))
{
	char *escaped = mem_resize(NULL, strlen(text) + 1, sizeof("\\xNN") - 1), *end = escaped;

	while (*text) {
		const char *byte = text;

		if (*text >= ' ' && *text <= '~')
			*end++ = *text++;
		else if (keep(text_next_char(&text)))
			end = mempcpy(end, byte, text - byte);
		else
			while (byte < text)
				end += sprintf(end, "\\x%02x", (uint8_t)*byte++);
	}
	*end = '\0';
	return escaped;
}

char *text_valid_utf8(const char *text)
{
	return escape(text, is_valid);
}

char *text_printable(const char *text)
{
	return escape(text, is_printable);
}

unsigned text_distance(const char *a, const char *b)
{
	enum {
		LONGEST = 127 /* only this many bytes are compared */
	};
	const size_t a_length = strnlen(a, LONGEST), b_length = strnlen(b, LONGEST);
	unsigned row[LONGEST + 1];

	for (size_t j = 0; j <= b_length; j++)
		row[j] = j;
	for (size_t i = 0; i < a_length; i++) {
		unsigned diagonal = row[0]++;

		for (size_t j = 0; j < b_length; j++) {
			const bool differ = tolower((uint8_t)a[i]) != tolower((uint8_t)b[j]);
			const unsigned gap = MIN(row[j], row[j + 1]) + 1,
				       change = diagonal + differ;

			diagonal = row[j + 1];
			row[j + 1] = MIN(gap, change);
		}
	}
	return row[b_length];
}

void suggestion_consider(struct suggestion *suggestion, const char *candidate)
{
	if (!candidate)
		return;
	const unsigned distance = text_distance(suggestion->typed, candidate);
	const bool near =
		distance <= (strlen(suggestion->typed) + 1) / 2 && distance < strlen(candidate);

	if (near && (!suggestion->best || distance < suggestion->distance)) {
		suggestion->best = candidate;
		suggestion->distance = distance;
	}
}
