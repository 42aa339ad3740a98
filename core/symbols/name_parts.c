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

static bool is_one_of(char byte, const char *set)
{
	return byte && strchr(set, byte);
}

/* What follows the word "operator" is a part of the name, though it looks like brackets. */
static const char *skip_operator_sign(const char *at)
{
	static const char *const awkward[] = { "()", "[]", "<=>", "<<=", ">>=", "->*", "<<",   ">>",
					       "<=", ">=", "->",  "<",	 ">",	"/",   "\"\" " };

	/* LLVM puts no space between operator< and its template arguments. */
	if (text_after(at, "<<") && (is_word_byte(at[2]) || text_after(at + 2, "(anonymous ")))
		return at + 1;
	for (size_t i = 0; i < COUNT_OF(awkward); i++) {
		const char *after = text_after(at, awkward[i]);

		if (after)
			return after + (after[0] == ' ' && after[1] == '<');
	}
	return at;
}

/* Comparisons and shifts, as in "<N < 3>" and "<(N)<(3)>", and Rust's arrows "->" and ".>". */
static bool is_angle(const char *at)
{
	if (*at == '>')
		return at[-1] != '-' && (at[-1] != '.' || at[-2] == '.');
	return !is_one_of(at[1], " =") && !(at[-1] == ')' && at[1] == '(') &&
	       !text_after(at, "<< ");
}

/*
 * The end of the bracketed group that starts here; NULL if it is never closed. Angles count only
 * outside other brackets, where most of them cannot be comparisons.
 */
static const char *group_end(const char *at)
{
	size_t angles = *at == '<', others = !angles;

	for (at++; *at && (angles || others); at++) {
		const char *sign = *at == 'o' ? text_after(at, "operator") : NULL;
		const char *after = sign ? skip_operator_sign(sign) : NULL;

		if (after && is_one_of(*after, "(<"))
			at = after - 1;
		else if (*at == '(' || *at == '[' || *at == '{')
			others++;
		else if (*at == ')' || *at == ']' || *at == '}')
			others -= others > 0;
		else if (!others && (*at == '<' || *at == '>') && is_angle(at))
			angles += *at == '<' ? 1 : -1;
	}
	return angles || others ? NULL : at;
}

static bool opens_group(const char *at)
{
	return is_one_of(*at, "([{") || (*at == '<' && !is_one_of(at[1], " ="));
}

/* Steps over a word, an operator's name, a whole bracketed group, or else one byte. */
static const char *name_next_token(const char *at)
{
	const char *end = at;

	if (opens_group(at))
		return group_end(at) ?: at + strlen(at);
	while (is_word_byte(*end))
		end++;
	if (end == text_after(at, "operator"))
		/* After a space comes new, delete, or a conversion to some type. */
		return *end == ' ' ? end + strcspn(end, "(<") : skip_operator_sign(end);
	if (end == text_after(at, "friend") && *end == ' ')
		return end + 1;
	return end + (end == at && *at);
}

static const char *skip_qualifiers(const char *at)
{
	static const char *const qualifiers[] = { " const", " volatile", " restrict", " &&", " &" };

	for (size_t i = 0; i < COUNT_OF(qualifiers); i++)
		at = text_after(at, qualifiers[i]) ?: at;
	return at;
}

/*
 * After a function's parameters: where the name of something that is local to the function goes
 * on, as in "f() const::{lambda()#1}"; or NULL.
 */
static const char *local_name_after(const char *parameters_end)
{
	const char *at = skip_qualifiers(parameters_end);

	if (!text_after(at, " requires "))
		return text_after(at, "::") ? at : NULL;
	while (*at && !text_after(at, "::'") && !text_after(at, "::$_"))
		at = name_next_token(at);
	return *at ? at : NULL;
}

/* Whether only qualifiers and remarks follow, so that the group before them is the parameters. */
static bool is_tail(const char *at)
{
	at = skip_qualifiers(at);
	return !*at || *at == '@' || *at == ')' || text_after(at, " requires ") ||
	       (*at == ' ' && at[strcspn(at, ":(")] == '\0');
}

static struct name_parts name_parts_of(const char *name)
{
	const char *start = name, *bare_end = name, *at = name;
	bool in_declarator = false;
	unsigned retries = 8; /* each reads the rest of the name again */

	for (const char *next; *at; at = next) {
		next = name_next_token(at);
		/* What returns a pointer to a function or an array: "void (*f(int))(long)". */
		if (*at == '(' && at == start && at > name && !in_declarator &&
		    (*next == '(' || text_after(next, " ["))) {
			in_declarator = true;
			start = next = at + 1;
			continue;
		}
		/* A comparison in the return type has been taken for a bracket. */
		if (*at == '<' && !*next && retries && !group_end(at) && retries--)
			next = at + 1;
		if (*at == '(' && at > start && next[-1] == ')') {
			const char *local = local_name_after(next);

			if (!local && is_tail(next))
				return (struct name_parts){ start, MAX(start, bare_end), at, next };
			next = local ?: next;
		}
		if (*at == ' ' ||
		    (in_declarator && is_one_of(*at, "*&") && is_one_of(at[-1], "(:*&")))
			start = next;
		if (*at != '<' && *at != ':' && !text_after(at, "[abi:"))
			bare_end = next;
	}
	return (struct name_parts){ name, bare_end, at, at };
}

/* Rust's <Type as Trait>::method becomes Type::method, and so does <Type>::method. */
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

static void add_spellings(struct spellings *spellings, const char *name)
{
	const size_t length = strlen(name);

	spellings->items[spellings->count++] = (struct spelling){ name, length };
	/* A stub is not the function that it leads to. */
	if (!strpbrk(name, "(<[") || text_ends_with(name, "@plt"))
		return;

	const struct name_parts parts = name_parts_of(name);
	const char *const ends[] = { name + length, parts.parameters_end, parts.end,
				     parts.bare_end };

	for (size_t i = 0; i < COUNT_OF(ends); i++) {
		const size_t part = ends[i] - parts.start;

		if (part && part < spellings->items[spellings->count - 1].length)
			spellings->items[spellings->count++] =
				(struct spelling){ parts.start, part };
	}
}

struct spellings name_spellings(const char *demangled)
{
	struct spellings spellings = { .method = *demangled == '<' ? without_trait(demangled)
								   : NULL };

	add_spellings(&spellings, demangled);
	if (spellings.method && !text_equal(spellings.method, demangled))
		add_spellings(&spellings, spellings.method);
	return spellings;
}

void spellings_deinit(struct spellings *spellings)
{
	free(spellings->method);
}

bool name_matches(const char *demangled, const char *wanted)
{
	CLEANUP(spellings_deinit) struct spellings spellings = name_spellings(demangled);
	const size_t length = name_length_less_hash(wanted);

	array_each(spelling, &spellings)
		if (spelling->length == length && memcmp(spelling->text, wanted, length) == 0)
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
	else if (strstr(parts.parameters_end, ".cold"))
		mark = ".cold";
	return mem_printf("%.*s%s", (int)(parts.end - parts.start), parts.start, mark);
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
		if (!opens_group(at) || group_end(at) != next ||
		    (size_t)(next - at) <= 2 + width(ellipsis)) {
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

		if (!rest || !*rest || strchr("<{'$0123456789", *rest) || text_after(at, ".cold") ||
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

char *name_shorten_dotted(const char *name, size_t columns, const char *ellipsis)
{
	const size_t space = columns - MIN(columns, width(ellipsis));
	size_t left = width(name);
	const char *kept = name;

	if (left <= columns)
		return mem_strdup(name);
	for (const char *dot; left > space && (dot = strchr(kept, '.')) && dot[1];)
		for (; kept <= dot; kept++)
			left -= starts_character(*kept);
	return left > columns ? without_end(kept, columns, ellipsis)
			      : mem_printf("%s%s", left <= space ? ellipsis : "", kept);
}
