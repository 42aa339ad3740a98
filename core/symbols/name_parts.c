/* The grammar of demangled names, for matching them and for shortening them. */
#include "core/base/array.h"
#include "core/base/text.h"
#include "core/symbols/names.h"

/*
 *	void shop::Cart<int>::add<long>(long) const [clone .cold]
 *	     ^start              ^     ^     ^parameters_end
 *	                  bare_end     end
 */
struct name_parts {
	const char *start, *bare_end, *end, *parameters_end;
};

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

/* Steps over a word, an operator's name, a whole bracketed group, or else one byte. */
static const char *name_next_token(const char *at)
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

static struct name_parts name_parts_of(const char *name)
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

enum {
	DEEPEST_SHOWN = 2 /* levels of template arguments */
};

struct name_buffer {
	ARRAY(char) text;
};

static void append(struct name_buffer *buffer, const char *from, const char *to)
{
	char *added = array_extend(&buffer->text, to - from + 1);

	*(char *)mempcpy(added, from, to - from) = '\0';
	buffer->text.count--;
}

static void append_text(struct name_buffer *buffer, const char *text)
{
	append(buffer, text, text + strlen(text));
}

static bool starts_character(char byte)
{
	return (byte & 0xc0) != 0x80;
}

static size_t width(const char *text)
{
	size_t count = 0;

	for (; *text; text++)
		count += starts_character(*text);
	return count;
}

static void replace(char **name, char *shorter)
{
	free(*name);
	*name = shorter;
}

/* The @plt or .cold suffix stays, since it distinguishes the row from the function's own. */
static char *without_signature(const char *name)
{
	const struct name_parts parts = name_parts_of(name);
	const char *mark = "";

	if (text_ends_with(parts.parameters_end, "@plt"))
		mark = "@plt";
	else if (strstr(parts.parameters_end, "[clone .cold"))
		mark = ".cold";
	return mem_printf("%.*s%s", (int)(parts.end - parts.start), parts.start, mark);
}

/* Rust's <Type as Trait>::method becomes Type::method. */
static char *without_trait(const char *name)
{
	const char *end = name_next_token(name);

	if (*name != '<' || !text_after(end, "::"))
		return mem_strdup(name);

	const char *type_end = name + 1;

	while (type_end < end - 1 && !text_after(type_end, " as "))
		type_end = name_next_token(type_end);
	return mem_printf("%.*s%s", (int)(MIN(type_end, end - 1) - name - 1), name + 1, end);
}

/* The folders of a script's path, or of a Go package's. */
static char *without_folders(const char *name)
{
	struct name_buffer buffer = {};
	size_t word = 0;

	append_text(&buffer, "");
	for (const char *at = name, *next; *at; at = next) {
		next = name_next_token(at);
		append(&buffer, at, next);
		if (*at == '/' && *next)
			buffer.text.count = word;
		else if (*at == ' ' || (strchr(":@", *at) && *next == '/'))
			word = buffer.text.count;
	}
	append_text(&buffer, "");
	return buffer.text.items;
}

/* Empties the brackets that lie more than depth levels down. */
static void append_folded(struct name_buffer *buffer, const char *at, const char *end, int depth,
			  const char *ellipsis)
{
	for (const char *next; at < end; at = next) {
		next = MIN(name_next_token(at), end);

		/* {{closure}} and Go's (*Type) are names, not lists. */
		const bool is_list = strchr("<([", *at) && !text_after(at, "(*");

		if (text_after(at, "[abi:"))
			continue;
		if (!strchr("<([{", *at) || (size_t)(next - at) <= 2 + width(ellipsis)) {
			append(buffer, at, next);
			continue;
		}
		append(buffer, at, at + 1);
		if (is_list ? depth > 0 : depth >= 0)
			append_folded(buffer, at + 1, next - 1, is_list ? depth - 1 : -1, ellipsis);
		else if (is_list)
			append_text(buffer, ellipsis);
		else
			append(buffer, at + 1, next - 1);
		append(buffer, next - 1, next);
	}
}

static char *folded(const char *name, int depth, const char *ellipsis)
{
	struct name_buffer buffer = {};

	append_text(&buffer, "");
	append_folded(&buffer, name, name + strlen(name), depth, ellipsis);
	return buffer.text.items;
}

/* Drops outer scopes until the rest fits, or only the function's own name is left. */
static char *without_scopes(const char *name, size_t columns, const char *ellipsis)
{
	const char *scope = strstr(name, "::") ? "::" : ".", *kept = name;
	const size_t space = columns - MIN(columns, width(ellipsis));
	size_t left = width(name);

	/* A dot in "parse app.js:14" or in "parse.cold" parts no scopes. */
	if (*scope == '.' && strchr(name, ' '))
		return mem_strdup(name);
	for (const char *at = name; *at && left > space; at = name_next_token(at)) {
		const char *rest = text_after(at, scope);

		if (!rest || !*rest || strchr("<{0123456789", *rest) || text_after(at, ".cold") ||
		    text_after(at, ".part.") || text_after(at, ".isra.") ||
		    text_after(at, ".constprop.") || text_after(at, ".abi0"))
			continue;
		for (; kept < rest; kept++)
			left -= starts_character(*kept);
	}
	/* The function's own name needs the space more than the mark of what was dropped. */
	return mem_printf("%s%s", kept > name && left <= space ? ellipsis : "", kept);
}

static char *without_end(const char *name, size_t columns, const char *ellipsis)
{
	const char *end = name;

	if (columns <= width(ellipsis))
		ellipsis = "";
	for (size_t space = columns - width(ellipsis); *end && (space || !starts_character(*end));
	     end++)
		space -= starts_character(*end);
	return mem_printf("%.*s%s", (int)(end - name), name, ellipsis);
}

/* Drops the parts of a long name one by one, the least informative first. */
char *name_shorten(const char *name, size_t columns, const char *ellipsis)
{
	static char *(*const steps[])(const char *name) = { without_signature, without_trait,
							    without_folders };
	char *shown = mem_strdup(name);

	for (size_t i = 0; i < COUNT_OF(steps) && width(shown) > columns; i++)
		replace(&shown, steps[i](shown));
	for (int depth = DEEPEST_SHOWN; depth >= 0 && width(shown) > columns; depth--)
		replace(&shown, folded(shown, depth, ellipsis));
	if (width(shown) > columns)
		replace(&shown, without_scopes(shown, columns, ellipsis));
	if (width(shown) > columns)
		replace(&shown, without_end(shown, columns, ellipsis));
	return shown;
}
