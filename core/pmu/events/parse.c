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
	LONGEST_EVENT = 1024
};

struct parser {
	struct event_table *table;
	const char *at;
	struct event_list events;
	struct error *error;
};

/* One event's text, taken apart. What it lacks is NULL. */
struct spelling {
	char *whole, *word;
	char *detail;	       /* a tracepoint's name, or a breakpoint's address */
	char *length, *access; /* a breakpoint's */
	char *terms, *modifiers;
};

static void spelling_deinit(struct spelling *spelling)
{
	free(spelling->whole);
	free(spelling->word);
	free(spelling->detail);
	free(spelling->length);
	free(spelling->access);
	free(spelling->terms);
	free(spelling->modifiers);
}

static bool skip(struct parser *parser, char expected)
{
	const bool found = *parser->at == expected;

	parser->at += found;
	return found;
}

static void skip_blanks(struct parser *parser)
{
	parser->at += strspn(parser->at, BLANKS);
}

static char *take_until(struct parser *parser, const char *ends)
{
	const char *start = parser->at;

	parser->at += strcspn(start, ends);
	return mem_strndup(start, parser->at - start);
}

/* Whether a colon comes next, and after it a word that is not all modifiers. */
static bool detail_follows(const struct parser *parser)
{
	return *parser->at == ':' &&
	       strspn(parser->at + 1, MODIFIER_LETTERS) < strcspn(parser->at + 1, WORD_ENDS);
}

static bool is_breakpoint(const struct spelling *spelling)
{
	return text_equal(spelling->word, "mem") && spelling->detail;
}

/* False if the terms lack their last slash. */
static bool take_spelling(struct parser *parser, struct spelling *spelling)
{
	const char *start = parser->at;
	bool closed = true;

	spelling->word = take_until(parser, WORD_ENDS);
	if (detail_follows(parser) && skip(parser, ':'))
		spelling->detail = take_until(parser, WORD_ENDS);
	if (is_breakpoint(spelling)) {
		if (*parser->at == '/' && isdigit((uint8_t)parser->at[1]) && skip(parser, '/'))
			spelling->length = take_until(parser, WORD_ENDS);
		if (detail_follows(parser) && skip(parser, ':'))
			spelling->access = take_until(parser, WORD_ENDS);
	}
	if (skip(parser, '/')) {
		spelling->terms = take_until(parser, "/");
		closed = skip(parser, '/');
	}
	if (skip(parser, ':') || spelling->terms)
		spelling->modifiers = take_until(parser, ",{}" BLANKS);
	spelling->whole = mem_strndup(start, parser->at - start);
	return closed;
}

static struct event *add_event(struct parser *parser, const char *name)
{
	struct event *event = array_extend(&parser->events.all, 1);

	*event = (struct event){ .name = mem_strdup(name), .scale = 1 };
	return event;
}

static bool add_coded_event(struct parser *parser, const char *name, struct event_code code,
			    const char *terms)
{
	struct event *event = add_event(parser, name);

	array_push(&event->parts, (struct event_part){ .code = code });
	return !terms || terms_apply(parser->table, NULL, terms, event, parser->error);
}

static bool unknown_tracepoint(struct parser *parser, const struct spelling *spelling)
{
	autofree char *name = mem_printf("%s:%s", spelling->word, spelling->detail);
	const char *nearest = event_table_nearest(parser->table, name);

	if (nearest)
		return error_usage(parser->error, "unknown tracepoint; did you mean %s?", nearest);
	return error_usage(parser->error, "unknown tracepoint; ptop list '*:*' shows what exists");
}

static bool add_tracepoints(struct parser *parser, const struct spelling *spelling)
{
	struct pmu_host *host = parser->table->host;
	const char *suffix =
		spelling->whole + strlen(spelling->word) + 1 + strlen(spelling->detail);
	struct tracepoint_list found = {};
	struct event_modifiers unused = {};
	bool ok = host->find_tracepoints(host, spelling->word, spelling->detail, &found,
					 parser->error);

	/* In cycles:x the fault is the x. */
	if (!found.all.count && resolve_is_event(parser->table, spelling->word))
		return modifiers_parse(&unused, spelling->detail, parser->error);
	if (ok && !found.all.count)
		return unknown_tracepoint(parser, spelling);
	array_each(tracepoint, &found.all) {
		const struct event_code code = { .type = EVENT_TRACEPOINT,
						 .config = tracepoint->id };
		autofree char *name = mem_printf("%s%s", tracepoint->name, suffix);

		ok = ok && add_coded_event(parser, name, code, spelling->terms);
		free(tracepoint->name);
	}
	array_free(&found.all);
	return ok;
}

static bool add_spelled(struct parser *parser, const struct spelling *spelling)
{
	struct event_code code;

	if (strlen(spelling->whole) > LONGEST_EVENT)
		return error_usage(parser->error, "it is longer than %d bytes", LONGEST_EVENT);
	if (is_breakpoint(spelling))
		return breakpoint_parse(spelling->detail, spelling->length, spelling->access, &code,
					parser->error) &&
		       add_coded_event(parser, spelling->whole, code, spelling->terms);
	if (spelling->detail)
		return add_tracepoints(parser, spelling);
	return resolve_event(parser->table, spelling->word, spelling->terms,
			     add_event(parser, spelling->whole), parser->error);
}

static bool parse_event(struct parser *parser, const char *text)
{
	CLEANUP(spelling_deinit) struct spelling spelling = {};
	const size_t first = parser->events.all.count;

	skip_blanks(parser);
	bool ok = take_spelling(parser, &spelling) ||
		  error_usage(parser->error, "a closing / is missing, as in msr/tsc/");

	if (!*spelling.word)
		return error_usage(parser->error,
				   "events '%.200s': a name is missing at column %td, as in "
				   "cycles:u,{cs,faults}",
				   text, parser->at - strlen(spelling.whole) - text + 1);
	ok = ok && add_spelled(parser, &spelling);
	for (size_t i = first; ok && spelling.modifiers && i < parser->events.all.count; i++)
		ok = modifiers_parse(&parser->events.all.items[i].modifiers, spelling.modifiers,
				     parser->error);
	if (ok && parser->events.all.count > EVENT_LIST_LIMIT)
		ok = error_usage(parser->error, "that makes more than %d events", EVENT_LIST_LIMIT);
	skip_blanks(parser);
	return ok || error_prefix(parser->error, "event '%.200s'", spelling.whole);
}

/* The letters join the member's name too, or {cs}:u and cs would be taken for one event. */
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

static bool parse_group(struct parser *parser, const char *text)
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
		/* The kernel takes these two from the leader, and refuses them on the rest. */
		if (i > first)
			event->modifiers.pinned = event->modifiers.exclusive = false;
	}
	skip_blanks(parser);
	return ok || error_prefix(parser->error, "events '%.200s'", text);
}

static bool parse_list(struct parser *parser, const char *text)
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

bool event_table_parse(struct event_table *table, const char *text, struct event_list *list,
		       struct error *error)
{
	struct parser parser = { .table = table, .at = text, .error = error };
	const bool ok =
		parse_list(&parser, text) && event_list_merge_checked(list, &parser.events, error);

	event_list_deinit(&parser.events);
	return ok;
}
