#include "core/symbols/requests.h"

#include "core/symbols/source_paths.h"

#include <poll.h>

static struct errand *prepare(struct requests *requests, enum errand_kind kind, struct dso *dso)
{
	++*(kind == ERRAND_FETCH ? &requests->fetches : &requests->pending);
	return errand_create(requests->loader, kind, dso);
}

/* For an errand that works from the symbols that are in use now. */
static struct errand *prepare_with_symbols(struct requests *requests, enum errand_kind kind,
					   struct dso *dso)
{
	struct errand *errand = prepare(requests, kind, dso);

	errand->symbols = symbols_hold(dso->main.symbols);
	return errand;
}

void requests_fetch(struct requests *requests, struct dso *dso)
{
	if (dso->main.fetching || !dso->main.symbols)
		return;
	dso->main.fetching = dso->main.fetched = true;
	errand_send(prepare(requests, ERRAND_FETCH, dso));
}

static void take_symbols(struct requests *requests, struct errand *errand)
{
	struct dso *dso = errand->dso;

	/* If its file has gone meanwhile, the few names that were kept are all there will be. */
	if (dso->main.pruned && !errand->symbols->functions)
		return;
	dso->main.pruned = false;
	dso_set_symbols(dso, TAKE(errand->symbols));
	if (requests->fetch_all && dso->kind == DSO_FILE && !dso->main.fetched)
		requests_fetch(requests, dso);
}

static void take_source_lines(struct errand *errand)
{
	if (errand->symbols != errand->dso->main.symbols)
		return;
	array_each(line, &errand->source_lines.entries) {
		if (line->pointer)
			source_names_add(line->pointer);
		idmap_put(&errand->dso->main.source_lines, line->key)->pointer =
			TAKE(line->pointer);
	}
}

static unsigned take(struct requests *requests, struct errand *errand)
{
	if (errand->kind == ERRAND_NAMES)
		return SESSION_NAMES | SESSION_AWAITED;
	if (errand->kind != ERRAND_VISIT)
		--*(errand->kind == ERRAND_FETCH ? &requests->fetches : &requests->pending);
	switch (errand->kind) {
	case ERRAND_VISIT:
	case ERRAND_VARIABLES:
	case ERRAND_RELOAD:
		take_symbols(requests, errand);
		break;
	case ERRAND_SOURCE_LINES:
		take_source_lines(errand);
		break;
	case ERRAND_LISTING:
		if (errand == requests->listing.asked) {
			if (requests->listing.ready)
				listing_destroy(requests->listing.ready);
			requests->listing.ready = TAKE(errand->listing);
			requests->listing.asked = NULL;
		}
		break;
	case ERRAND_FETCH:
		errand->dso->main.fetching = false;
		if (errand->fetched)
			errand_send(prepare(requests, ERRAND_RELOAD, errand->dso));
		break;
	default:
		break;
	}
	return SESSION_NAMES;
}

unsigned requests_take_answers(struct requests *requests)
{
	unsigned changes = 0;

	for (struct errand *errand; (errand = queue_pop(&requests->loader->answers));
	     errand_destroy(errand))
		changes |= take(requests, errand);
	return changes;
}

void requests_settle(struct requests *requests)
{
	/* A file system that hangs may cost names, but not the report. */
	enum {
		READ_PATIENCE_MS = 30 * 1000,
		FETCH_PATIENCE_MS = 120 * 1000
	};
	struct pollfd answers = { requests->loader->answers.fd, POLLIN, 0 };

	errand_send(prepare(requests, ERRAND_ECHO, NULL));
	while ((requests->pending || requests->fetches) &&
	       poll(&answers, 1, requests->fetches ? FETCH_PATIENCE_MS : READ_PATIENCE_MS) != 0)
		requests_take_answers(requests);
}

void requests_note_interval(struct requests *requests, const struct interval *interval)
{
	array_each(dso, &interval->dsos) {
		(*dso)->main.last_time = interval->end;
		if ((*dso)->main.pruned)
			loader_visit(requests->loader, *dso);
	}
}

void requests_forget(struct requests *requests, struct dso *dso)
{
	errand_send(prepare(requests, ERRAND_FORGET, dso));
}

static void ask_variables(struct requests *requests, struct dso *dso)
{
	if (dso->main.variables_asked || !dso->main.symbols)
		return;
	dso->main.variables_asked = true;
	errand_send(prepare(requests, ERRAND_VARIABLES, dso));
}

struct line_search {
	struct requests *requests;
	bool callers_too;
	struct idmap errands; /* by the DSO's serial */
};

static void want_line(struct line_search *search, const struct interval *interval, uint32_t frame)
{
	struct dso *dso = frame_dso(interval, frame);
	const uint64_t address = frame_address(interval, frame);

	if (!dso->main.symbols || idmap_find(&dso->main.source_lines, address))
		return;

	struct idmap_entry *entry = idmap_put(&search->errands, dso->serial);

	if (!entry->pointer)
		entry->pointer = prepare_with_symbols(search->requests, ERRAND_SOURCE_LINES, dso);
	idmap_put(&((struct errand *)entry->pointer)->source_lines, address);
	idmap_put(&dso->main.source_lines, address);
}

static void want_lines(const struct interval *interval, const struct cell *cell, void *context)
{
	struct line_search *search = context;

	for (uint32_t at = cell->stack; at != NO_INDEX;
	     at = search->callers_too ? interval->stacks.items[at].parent : NO_INDEX)
		want_line(search, interval, interval->stacks.items[at].frame);
}

static void want_variables(const struct interval *interval, const struct cell *cell, void *context)
{
	const struct detail *detail =
		cell->detail == NO_INDEX ? NULL : &interval->details.items[cell->detail];
	struct dso *dso = detail && detail->in_image ? interval->dsos.items[detail->dso] : NULL;

	if (dso && dso->main.symbols && !dso->main.symbols->variables)
		ask_variables(context, dso);
}

/* Reading ahead is for queries that take in every file. */
void requests_expect(struct requests *requests, unsigned keys, const struct scope *scope)
{
	if (scope->comms || scope->dsos || scope->symbols || scope->hide_user)
		return;
	requests->loader->expect_lines = keys & KEY_BIT(KEY_SRCLINE);
	requests->loader->expect_variables = keys & DATA_KEYS;
}

void requests_prepare(struct requests *requests, const struct query *query)
{
	struct line_search search = { requests, .callers_too = query->children };

	if (query->keys & DATA_KEYS)
		query_each_cell(query, want_variables, requests);
	if (query->keys & KEY_BIT(KEY_SRCLINE))
		query_each_cell(query, want_lines, &search);
	array_each(entry, &search.errands.entries)
		errand_send(entry->pointer);
	idmap_deinit(&search.errands);
}

static void forget_listing(struct requests *requests)
{
	if (requests->listing.ready)
		listing_destroy(TAKE(requests->listing.ready));
}

const struct listing *requests_listing(struct requests *requests, const struct function *function,
				       int uid)
{
	struct dso *dso = function->dso;
	const bool other = requests->listing.function != function->id;

	if (other)
		forget_listing(requests);
	/* The functions that it calls may never have been sampled. */
	if (dso->main.symbols && !symtab_is_whole(dso->main.symbols->functions) &&
	    !dso->main.whole_asked) {
		dso->main.whole_asked = true;
		errand_send(prepare(requests, ERRAND_RELOAD, dso));
	} else if (dso->main.symbols && (other || requests->listing.version != dso->main.version)) {
		struct errand *errand = prepare_with_symbols(requests, ERRAND_LISTING, dso);

		errand->code.start = function->start;
		errand->code.end = function->end;
		errand->code.uid = uid;
		requests->listing.function = function->id;
		requests->listing.version = dso->main.version;
		requests->listing.asked = errand;
		errand_send(errand);
	}
	return requests->listing.ready;
}

static size_t find_in_dso(struct requests *requests, struct dso *dso, const char *name,
			  struct name_match *matches, size_t most)
{
	const struct symbols *symbols = dso->main.symbols;
	autofree struct symbol *found = mem_alloc(most, sizeof(*found));
	size_t count = 0;

	if (!symbols)
		return 0;
	if (!dso->main.variables_asked) {
		ask_variables(requests, dso);
		return 0;
	}
	if (!dso->main.names_asked) {
		dso->main.names_asked = true;
		errand_send(prepare_with_symbols(requests, ERRAND_NAME_TREES, dso));
	}
	for (int variable = 0; variable <= 1 && count < most; variable++) {
		struct symtab *table = variable ? symbols->variables : symbols->functions;
		const size_t hits = table && symtab_has_name_tree(table)
					    ? symtab_find_name(table, name, found, most - count)
					    : 0;

		for (size_t i = 0; i < hits; i++, count++) {
			function_of_symbol(dso, &found[i], &matches[count].function);
			matches[count].variable = variable;
		}
	}
	return count;
}

size_t requests_find_name(struct requests *requests, const struct span *span, const char *name,
			  struct name_match *matches, size_t most)
{
	struct idmap searched = {};
	size_t count = 0;

	array_each(interval, &span->intervals) {
		array_each(dso, &(*interval)->dsos) {
			if (!idmap_put(&searched, (*dso)->serial)->number++)
				count += find_in_dso(requests, *dso, name, matches + count,
						     most - count);
		}
	}
	idmap_deinit(&searched);
	return count;
}

void requests_deinit(struct requests *requests)
{
	forget_listing(requests);
}
