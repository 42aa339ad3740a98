/*
 * Lists of events, in perf's syntax:
 *
 *	list  = item {"," item}
 *	item  = event | [word] "{" event {"," event} "}" [":" modifiers]
 *	event = (word | word ":" word | "mem:" address ["/" length] [":" access])
 *		["/" terms "/"] [[":"] modifiers]
 */
#include "core/base/text.h"
#include "core/pmu/events/generic.h"
#include "core/pmu/events/resolve.h"

#include <ctype.h>

#define BLANKS " \t\r\n"
#define WORD_ENDS ",{}/:" BLANKS

enum {
	EVENT_LENGTH_LIMIT = 1024
};

struct event_parser {
	struct event_table *table;
	const char *at;
	struct event_list events;
	struct error *error;
};

/* The pieces of one event's text. Those that are absent are NULL. */
struct event_syntax {
	char *whole, *word;
	char *detail;	       /* a tracepoint's name, or a breakpoint's address */
	char *length, *access; /* a breakpoint's */
	char *terms, *modifiers;
};

static void event_syntax_deinit(struct event_syntax *syntax)
{
	free(syntax->whole);
	free(syntax->word);
	free(syntax->detail);
	free(syntax->length);
	free(syntax->access);
	free(syntax->terms);
	free(syntax->modifiers);
}

static bool skip(struct event_parser *parser, char expected)
{
	const bool found = *parser->at == expected;

	parser->at += found;
	return found;
}

static void skip_blanks(struct event_parser *parser)
{
	parser->at += strspn(parser->at, BLANKS);
}

static char *take_until(struct event_parser *parser, const char *ends)
{
	const char *start = parser->at;

	parser->at += strcspn(start, ends);
	return mem_strndup(start, parser->at - start);
}

/* Whether a colon comes next, and after it a word that is not all modifiers. */
static bool detail_follows(const struct event_parser *parser)
{
	return *parser->at == ':' &&
	       strspn(parser->at + 1, MODIFIER_LETTERS) < strcspn(parser->at + 1, WORD_ENDS);
}

static bool is_breakpoint(const struct event_syntax *syntax)
{
	return text_equal(syntax->word, "mem") && syntax->detail;
}

/* False if the terms lack their last slash. */
static bool scan_event(struct event_parser *parser, struct event_syntax *syntax)
{
	const char *start = parser->at;
	bool closed = true;

	syntax->word = take_until(parser, WORD_ENDS);
	if (detail_follows(parser) && skip(parser, ':'))
		syntax->detail = take_until(parser, WORD_ENDS);
	if (is_breakpoint(syntax)) {
		if (*parser->at == '/' && isdigit((uint8_t)parser->at[1]) && skip(parser, '/'))
			syntax->length = take_until(parser, WORD_ENDS);
		if (detail_follows(parser) && skip(parser, ':'))
			syntax->access = take_until(parser, WORD_ENDS);
	}
	if (skip(parser, '/')) {
		syntax->terms = take_until(parser, "/");
		closed = skip(parser, '/');
	}
	if (skip(parser, ':') || syntax->terms)
		syntax->modifiers = take_until(parser, ",{}" BLANKS);
	syntax->whole = mem_strndup(start, parser->at - start);
	return closed;
}

static struct event *add_event(struct event_parser *parser, const char *name)
{
	struct event *event = array_extend(&parser->events.all, 1);

	*event = (struct event){ .name = mem_strdup(name), .scale = 1 };
	return event;
}

static bool add_coded_event(struct event_parser *parser, const char *name, struct event_code code,
			    const char *terms)
{
	struct event *event = add_event(parser, name);

	array_push(&event->parts, (struct event_part){ .code = code });
	return !terms || terms_apply(parser->table, NULL, terms, event, parser->error);
}

static bool unknown_tracepoint(struct event_parser *parser, const struct event_syntax *syntax)
{
	autofree char *name = mem_printf("%s:%s", syntax->word, syntax->detail);
	const char *nearest = event_table_nearest(parser->table, name);

	if (nearest)
		return error_usage(parser->error, "unknown tracepoint; did you mean %s?", nearest);
	return error_usage(parser->error, "unknown tracepoint; ptop list '*:*' shows what exists");
}

static bool add_tracepoints(struct event_parser *parser, const struct event_syntax *syntax)
{
	struct pmu_host *host = parser->table->host;
	const char *suffix = syntax->whole + strlen(syntax->word) + 1 + strlen(syntax->detail);
	struct tracepoint_list found = {};
	struct event_modifiers unused = {};
	bool ok = host->find_tracepoints(host, syntax->word, syntax->detail, &found, parser->error);

	/* In cycles:x, report the bad modifier x, not an unknown tracepoint. */
	if (!found.all.count && resolve_is_event(parser->table, syntax->word))
		return modifiers_parse(&unused, syntax->detail, parser->error);
	if (ok && !found.all.count)
		return unknown_tracepoint(parser, syntax);
	array_each(tracepoint, &found.all) {
		const struct event_code code = { .type = EVENT_TRACEPOINT,
						 .config = tracepoint->id };
		autofree char *name = mem_printf("%s%s", tracepoint->name, suffix);

		ok = ok && add_coded_event(parser, name, code, syntax->terms);
		free(tracepoint->name);
	}
	array_free(&found.all);
	return ok;
}

static bool add_scanned(struct event_parser *parser, const struct event_syntax *syntax)
{
	struct event_code code;

	if (strlen(syntax->whole) > EVENT_LENGTH_LIMIT)
		return error_usage(parser->error, "it is longer than %d bytes", EVENT_LENGTH_LIMIT);
	if (is_breakpoint(syntax))
		return breakpoint_parse(syntax->detail, syntax->length, syntax->access, &code,
					parser->error) &&
		       add_coded_event(parser, syntax->whole, code, syntax->terms);
	if (syntax->detail)
		return add_tracepoints(parser, syntax);
	return resolve_event(parser->table, syntax->word, syntax->terms,
			     add_event(parser, syntax->whole), parser->error);
}

static bool parse_event(struct event_parser *parser, const char *text)
{
	CLEANUP(event_syntax_deinit) struct event_syntax syntax = {};
	const size_t first = parser->events.all.count;

	skip_blanks(parser);
	bool ok = scan_event(parser, &syntax) ||
		  error_usage(parser->error, "a closing / is missing, as in msr/tsc/");

	if (!*syntax.word)
		return error_usage(parser->error,
				   "events '%.200s': a name is missing at column %td, as in "
				   "cycles:u,{cs,faults}",
				   text, parser->at - strlen(syntax.whole) - text + 1);
	ok = ok && add_scanned(parser, &syntax);
	for (size_t i = first; ok && syntax.modifiers && i < parser->events.all.count; i++)
		ok = modifiers_parse(&parser->events.all.items[i].modifiers, syntax.modifiers,
				     parser->error);
	if (ok && parser->events.all.count > EVENT_LIST_LIMIT)
		ok = error_usage(parser->error, "that makes more than %d events", EVENT_LIST_LIMIT);
	skip_blanks(parser);
	return ok || error_prefix(parser->error, "event '%.200s'", syntax.whole);
}

/* The modifiers are appended to the name too, so that {cs}:u and cs stay two events. */
static bool add_group_modifiers(struct event *event, const char *letters, struct error *error)
{
	autofree char *name = event->name;
	const char *last = name + strlen(name);

	while (last > name && strchr(MODIFIER_LETTERS, last[-1]))
		last--;
	const bool has_letters = last > name && (last[-1] == ':' || last[-1] == '/');

	event->name = mem_printf("%s%s", name, has_letters ? "" : ":");
	for (const char *letter = letters; *letter; letter++)
		if (!has_letters || *letter == 'p' || !strchr(last, *letter)) {
			autofree char *shorter = event->name;

			event->name = mem_printf("%s%c", shorter, *letter);
		}
	return modifiers_parse(&event->modifiers, letters, error);
}

static bool parse_group(struct event_parser *parser, const char *text)
{
	const size_t first = parser->events.all.count;
	const unsigned group = ++parser->table->last_group;

	do {
		if (!parse_event(parser, text))
			return false;
	} while (skip(parser, ','));
	if (!skip(parser, '}'))
		return error_usage(parser->error, "events '%.200s': expected , or } at column %td",
				   text, parser->at - text + 1);
	autofree char *letters = skip(parser, ':') ? take_until(parser, "," BLANKS) : NULL;
	struct event_modifiers checked = {};
	bool ok = !letters || modifiers_parse(&checked, letters, parser->error);

	for (size_t i = first; ok && i < parser->events.all.count; i++) {
		struct event *event = &parser->events.all.items[i];

		event->group = group;
		ok = !letters || !*letters || add_group_modifiers(event, letters, parser->error);
		/* The kernel accepts these two only on a group's leader. */
		if (i > first)
			event->modifiers.pinned = event->modifiers.exclusive = false;
	}
	skip_blanks(parser);
	return ok || error_prefix(parser->error, "events '%.200s'", text);
}

static bool parse_list(struct event_parser *parser, const char *text)
{
	do {
		skip_blanks(parser);
		const char *after_word = parser->at + strcspn(parser->at, WORD_ENDS);
		const bool is_group = *after_word == '{';

		if (is_group)
			parser->at = after_word + 1;
		if (!(is_group ? parse_group(parser, text) : parse_event(parser, text)))
			return false;
	} while (skip(parser, ','));
	return !*parser->at ||
	       error_usage(parser->error, "events '%.200s': expected a comma at column %td", text,
			   parser->at - text + 1);
}

/* Not ppp, which needs a counter that cannot count mem-loads on Sapphire Rapids. */
static void default_precision(struct event *event)
{
	if (event->needs_precision && !event->modifiers.precise && !event->modifiers.most_precise)
		event->modifiers.precise = 2;
}

bool event_table_parse(struct event_table *table, const char *text, struct event_list *list,
		       struct error *error)
{
	struct event_parser parser = { .table = table, .at = text, .error = error };
	bool ok = parse_list(&parser, text);

	array_each(event, &parser.events.all)
		default_precision(event);
	ok = ok && event_list_merge_checked(list, &parser.events, error);
	event_list_deinit(&parser.events);
	return ok;
}
