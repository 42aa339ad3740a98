#include "core/symbols/name_parts.h"

#include "core/base/text.h"
#include "core/symbols/names.h"

static bool is_word_byte(char byte)
{
	return (unsigned)((byte | 0x20) - 'a') < 26 || (unsigned)(byte - '0') < 10 || byte == '_' ||
	       byte & 0x80;
}

/* What follows the word "operator" is a part of the name, though it looks like brackets. */
static const char *skip_operator(const char *at)
{
	static const char *const awkward[] = { "()", "[]", "<=>", "<<=", ">>=", "->*", "<<",
					       ">>", "<=", ">=",  "->",	 "<",	">",   "/" };

	for (size_t i = 0; i < COUNT_OF(awkward); i++) {
		const char *after = text_after(at, awkward[i]);

		if (after)
			return after + (after[0] == ' ' && after[1] == '<');
	}
	/* new, delete, or a conversion to some type */
	return *at == ' ' ? at + strcspn(at, "(<") : at;
}

/* Angles count only outside other brackets, where they cannot be comparisons or arrows. */
static const char *skip_group(const char *at)
{
	size_t angles = 0, others = 0;

	for (const char *first = at; *at; at++) {
		if (*at == '(' || *at == '[' || *at == '{')
			others++;
		else if (*at == ')' || *at == ']' || *at == '}')
			others -= others > 0;
		else if (!others && *at == '<')
			angles++;
		else if (!others && *at == '>' && at > first && at[-1] != '-')
			angles--;
		if (!angles && !others)
			return at + 1;
	}
	return at;
}

const char *name_next_token(const char *at)
{
	const char *end = at;

	if (*at == '(' || *at == '<' || *at == '[' || *at == '{')
		return skip_group(at);
	while (is_word_byte(*end))
		end++;
	if (end == text_after(at, "operator"))
		return skip_operator(end);
	return end + (end == at && *at);
}

/* Whether only qualifiers and remarks follow, so that the group before them is the parameters. */
static bool is_tail(const char *at)
{
	return !*at || *at == '@' || (*at == ' ' && at[strcspn(at, ":(")] == '\0');
}

struct name_parts name_parts_of(const char *name)
{
	const char *start = name, *bare_end = name, *at = name;

	for (const char *next; *at; at = next) {
		next = name_next_token(at);
		if (*at == '(' && at > start && next[-1] == ')' && is_tail(next))
			return (struct name_parts){ start, MAX(start, bare_end), at, next };
		/* The space in "f() const::{lambda()#1}" does not end a return type. */
		if (*at == ' ' && !text_after(at, " const::"))
			start = next;
		if (*at != '<' && *at != ':' && !text_after(at, "[abi:"))
			bare_end = next;
	}
	return (struct name_parts){ name, bare_end, at, at };
}

size_t name_spellings(const char *demangled, struct spelling spellings[SPELLING_LIMIT])
{
	const size_t length = strlen(demangled);
	size_t count = 0;

	spellings[count++] = (struct spelling){ demangled, length };
	/* A stub is not the function that it leads to. */
	if (!strpbrk(demangled, "(<[") || text_ends_with(demangled, "@plt"))
		return count;

	const struct name_parts parts = name_parts_of(demangled);
	const char *const ends[] = { demangled + length, parts.parameters_end, parts.end,
				     parts.bare_end };

	for (size_t i = 0; i < COUNT_OF(ends); i++) {
		const size_t part = ends[i] - parts.start;

		if (part && part < spellings[count - 1].length)
			spellings[count++] = (struct spelling){ parts.start, part };
	}
	return count;
}

bool name_matches(const char *demangled, const char *wanted)
{
	struct spelling spellings[SPELLING_LIMIT];
	const size_t count = name_spellings(demangled, spellings);
	const size_t length = name_length_less_hash(wanted);

	for (size_t i = 0; i < count; i++)
		if (spellings[i].length == length && memcmp(spellings[i].text, wanted, length) == 0)
			return true;
	return text_equal(demangled, wanted);
}
