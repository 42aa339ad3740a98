/* Gives up the parts of a long name one by one, the least telling first. */
#include "core/base/array.h"
#include "core/base/text.h"
#include "core/symbols/name_parts.h"
#include "core/symbols/names.h"

enum {
	DEEPEST_SHOWN = 2 /* levels of template arguments */
};

struct draft {
	ARRAY(char) text;
};

static void append(struct draft *draft, const char *from, const char *to)
{
	char *added = array_extend(&draft->text, to - from + 1);

	*(char *)mempcpy(added, from, to - from) = '\0';
	draft->text.count--;
}

static void append_text(struct draft *draft, const char *text)
{
	append(draft, text, text + strlen(text));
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

/* What marks a stub or a cold part stays, as it tells the row from the function's own. */
static char *less_signature(const char *name)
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
static char *less_trait(const char *name)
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
static char *less_folders(const char *name)
{
	struct draft draft = {};
	size_t word = 0;

	append_text(&draft, "");
	for (const char *at = name, *next; *at; at = next) {
		next = name_next_token(at);
		append(&draft, at, next);
		if (*at == '/' && *next)
			draft.text.count = word;
		else if (*at == ' ' || (strchr(":@", *at) && *next == '/'))
			word = draft.text.count;
	}
	append_text(&draft, "");
	return draft.text.items;
}

/* Empties the brackets that lie more than depth levels down. */
static void append_folded(struct draft *draft, const char *at, const char *end, int depth,
			  const char *ellipsis)
{
	for (const char *next; at < end; at = next) {
		next = MIN(name_next_token(at), end);

		/* {{closure}} and Go's (*Type) are names, not lists. */
		const bool is_list = strchr("<([", *at) && !text_after(at, "(*");

		if (text_after(at, "[abi:"))
			continue;
		if (!strchr("<([{", *at) || (size_t)(next - at) <= 2 + width(ellipsis)) {
			append(draft, at, next);
			continue;
		}
		append(draft, at, at + 1);
		if (is_list ? depth > 0 : depth >= 0)
			append_folded(draft, at + 1, next - 1, is_list ? depth - 1 : -1, ellipsis);
		else if (is_list)
			append_text(draft, ellipsis);
		else
			append(draft, at + 1, next - 1);
		append(draft, next - 1, next);
	}
}

static char *folded(const char *name, int depth, const char *ellipsis)
{
	struct draft draft = {};

	append_text(&draft, "");
	append_folded(&draft, name, name + strlen(name), depth, ellipsis);
	return draft.text.items;
}

/* Drops outer scopes until the rest fits, or only the function's own name is left. */
static char *less_scopes(const char *name, size_t columns, const char *ellipsis)
{
	const char *scope = strstr(name, "::") ? "::" : ".", *kept = name;
	const size_t room = columns - MIN(columns, width(ellipsis));
	size_t left = width(name);

	/* A dot in "parse app.js:14" or in "parse.cold" parts no scopes. */
	if (*scope == '.' && strchr(name, ' '))
		return mem_strdup(name);
	for (const char *at = name; *at && left > room; at = name_next_token(at)) {
		const char *rest = text_after(at, scope);

		if (!rest || !*rest || strchr("<{0123456789", *rest) || text_after(at, ".cold") ||
		    text_after(at, ".part.") || text_after(at, ".isra.") ||
		    text_after(at, ".constprop.") || text_after(at, ".abi0"))
			continue;
		for (; kept < rest; kept++)
			left -= starts_character(*kept);
	}
	/* The function's own name needs the room more than the mark of what was dropped. */
	return mem_printf("%s%s", kept > name && left <= room ? ellipsis : "", kept);
}

static char *less_end(const char *name, size_t columns, const char *ellipsis)
{
	const char *end = name;

	if (columns <= width(ellipsis))
		ellipsis = "";
	for (size_t room = columns - width(ellipsis); *end && (room || !starts_character(*end));
	     end++)
		room -= starts_character(*end);
	return mem_printf("%.*s%s", (int)(end - name), name, ellipsis);
}

char *name_shorten(const char *name, size_t columns, const char *ellipsis)
{
	static char *(*const steps[])(const char *name) = { less_signature, less_trait,
							    less_folders };
	char *shown = mem_strdup(name);

	for (size_t i = 0; i < COUNT_OF(steps) && width(shown) > columns; i++)
		replace(&shown, steps[i](shown));
	for (int depth = DEEPEST_SHOWN; depth >= 0 && width(shown) > columns; depth--)
		replace(&shown, folded(shown, depth, ellipsis));
	if (width(shown) > columns)
		replace(&shown, less_scopes(shown, columns, ellipsis));
	if (width(shown) > columns)
		replace(&shown, less_end(shown, columns, ellipsis));
	return shown;
}
