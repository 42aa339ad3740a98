#include "core/requests.h"

#include "core/model/dso_symbols.h"
#include "core/query/keys.h"

static struct load_request *create(struct requests *requests, enum request_kind kind,
				   struct dso *dso)
{
	struct load_request *request = load_request_create(requests->loader, kind, dso);

	request->needs_reply = true;
	requests->sent++;
	return request;
}

static void send_load(struct requests *requests, struct dso *dso, unsigned flags)
{
	struct load_request *request = create(requests, REQUEST_LOAD, dso);

	request->flags = flags;
	load_request_send(request);
}

/* Once for each set of flags, and only for a DSO whose first load has come. */
static void require(struct requests *requests, struct dso *dso, unsigned flags)
{
	if (!dso_symbol_info(dso) || !(flags & ~dso->symbols->requested))
		return;
	dso->symbols->requested |= flags;
	send_load(requests, dso, flags);
}

void requests_download(struct requests *requests, struct dso *dso)
{
	if (requests->stored || dso->symbols->downloading || !dso_symbol_info(dso))
		return;
	dso->symbols->downloading = dso->symbols->downloaded = true;
	load_request_send(create(requests, REQUEST_DOWNLOAD, dso));
}

static void take_info(struct requests *requests, struct load_request *reply)
{
	struct dso_symbols *symbols = reply->dso->symbols;

	symbol_info_deinit(&symbols->info);
	symbols->info = reply->info;
	reply->info = (struct symbol_info){};
	symbols->generation++;
	symbols->has_tables = true;
	/* New tables have no name index. */
	if (!(reply->flags & LOAD_NAME_INDEX))
		symbols->requested &= ~LOAD_NAME_INDEX;
	if (requests->download_all && reply->dso->kind == DSO_FILE && !symbols->downloaded)
		requests_download(requests, reply->dso);
}

static unsigned take(struct requests *requests, struct load_request *reply)
{
	struct dso_symbols *symbols = reply->dso->symbols;

	if (reply->loaded)
		take_info(requests, reply);
	if (reply->kind == REQUEST_PRELOAD && reply->with_lines) {
		symbols->paths = &requests->paths;
		symbols->line_generation++;
		array_each(file, &reply->files)
			source_paths_add(&requests->paths, *file);
	} else if (reply->kind == REQUEST_PRELOAD) {
		/* Names go into existing frames, so only a screen that showed [loading] changes. */
		const bool awaited = symbols->name_awaited;

		symbols->name_awaited = false;
		return awaited ? SESSION_NAMES | SESSION_AWAITED : 0;
	} else if (reply->kind == REQUEST_DOWNLOAD) {
		symbols->downloading = false;
		if (reply->found)
			send_load(requests, reply->dso, LOAD_AGAIN);
	} else if (reply == requests->listing.pending) {
		listing_destroy(requests->listing.ready);
		requests->listing.ready = TAKE(reply->listing);
		requests->listing.pending = NULL;
		requests->listing.generation += reply->loaded;
	}
	return SESSION_NAMES;
}

unsigned requests_take_replies(struct requests *requests)
{
	unsigned changes = 0;

	for (struct load_request *reply; (reply = queue_pop(&requests->loader->replies));
	     load_request_destroy(reply))
		changes |= take(requests, reply);
	return changes;
}

void requests_settle(struct requests *requests, uint64_t deadline)
{
	unsigned sent;

	/* A reply can lead to another request. */
	do {
		sent = requests->sent;
		pool_settle_until(&requests->loader->reader, deadline);
		pool_settle_until(&requests->loader->downloader, deadline);
		requests_take_replies(requests);
	} while (requests->sent != sent);
}

/* The collector's own request may have come before the unload, and done nothing. */
void requests_reload(struct requests *requests, const struct interval *interval)
{
	array_each(dso, &interval->dsos) {
		if ((*dso)->symbols->unload_sent)
			send_load(requests, *dso, 0);
		(*dso)->symbols->unload_sent = false;
	}
}

void requests_unload(struct requests *requests, const struct history *history,
		     struct dso *const *dsos, size_t count)
{
	struct idmap serials = {};

	for (size_t i = 0; i < count; i++) {
		struct dso_symbols *symbols = dsos[i]->symbols;
		const bool browsed = symbols->browsed;

		symbols->browsed = false;
		if (browsed || !symbols->has_tables)
			continue;
		/* Every interval must ask again, as a newer load's reply may still be queued. */
		symbols->generation++;
		symbols->has_tables = false;
		symbols->unload_sent = true;
		symbols->requested = 0;
		idmap_put(&serials, dsos[i]->serial)->pointer = dsos[i];
	}
	if (!serials.entries.count)
		return;
	history_symbolize(history, &serials);
	array_each(entry, &serials.entries)
		load_request_send(
			load_request_create(requests->loader, REQUEST_UNLOAD, entry->pointer));
	load_request_send(load_request_create(requests->loader, REQUEST_TRIM, NULL));
	idmap_deinit(&serials);
}

struct line_search {
	struct requests *requests;
	bool with_callers, with_wakers;
	struct idmap by_dso; /* the requests, by serial */
	struct idmap listed; /* the locations in them */
	bool *seen;	     /* for each stack of the interval at hand */
};

static void request_line(struct line_search *search, const struct interval *interval,
			 uint32_t index)
{
	const struct location *location = &interval->locations.items[index];
	struct dso *dso = interval_dso(interval, index);

	/* A DSO that is still loading is asked too: the loader serves its requests in turn. */
	if (!interval_lacks_line(interval, index) ||
	    idmap_put(&search->listed, hash_mix(dso->serial, location->offset))->number++)
		return;

	struct idmap_entry *entry = idmap_put(&search->by_dso, dso->serial);
	struct load_request *request = entry->pointer =
		entry->pointer ?: create(search->requests, REQUEST_PRELOAD, dso);

	request->with_lines = true;
	array_push(&request->locations, *location);
}

static void request_stack_lines(struct line_search *search, const struct interval *interval,
				uint32_t stack)
{
	for (uint32_t at = stack; at != NO_INDEX && !search->seen[at];
	     at = search->with_callers ? interval->stacks.items[at].parent : NO_INDEX) {
		search->seen[at] = true;
		request_line(search, interval, interval->stacks.items[at].location);
	}
}

static void request_cell_lines(const struct interval *interval, const struct cell *cell,
			       void *context)
{
	struct line_search *search = context;

	request_stack_lines(search, interval, cell->stack);
	if (search->with_wakers)
		request_stack_lines(search, interval, cell_waker_stack(interval, cell));
}

static bool lacks_lines(const struct interval *interval)
{
	interval_symbolize(interval);
	for (uint32_t i = 0; i < interval->locations.count; i++)
		if (!interval->locations.items[i].is_data && interval_lacks_line(interval, i))
			return true;
	return false;
}

static void request_lines(struct requests *requests, const struct query *query)
{
	struct line_search search = { requests,
				      .with_callers = query->children || query->relation ||
						      query->keys & CALLER_KEYS,
				      .with_wakers = query->keys & CALLER_KEYS };

	array_each(interval, &query->span->intervals) {
		if (!lacks_lines(*interval))
			continue;

		autofree bool *seen = mem_alloc((*interval)->stacks.count, sizeof(*seen));
		struct query part = *query;

		search.seen = seen;
		part.span = &(struct span){ { interval, 1, 1 } };
		query_each_cell(&part, request_cell_lines, &search);
	}
	array_each(entry, &search.by_dso.entries)
		load_request_send(entry->pointer);
	idmap_deinit(&search.by_dso);
	idmap_deinit(&search.listed);
}

/* A package's frames and stored ones come with their lines, so no reply tells of their files. */
static void note_given_files(struct requests *requests, const struct interval *interval)
{
	interval_symbolize(interval);
	for (uint32_t i = 0; i < interval->locations.count; i++) {
		struct dso *dso = interval_dso(interval, i);

		if (dso->kind != DSO_PACKAGE && !requests->stored)
			continue;
		dso->symbols->paths = &requests->paths;
		for (const struct frame *frame = interval->answers->frames[i]; frame;
		     frame = frame->caller)
			if (frame->file)
				source_paths_add(&requests->paths, frame->file);
	}
}

static void request_variables(const struct interval *interval, const struct cell *cell,
			      void *context)
{
	const struct detail *detail = cell_detail(interval, cell);

	if (detail && detail->location != NO_INDEX && !interval->answers->frames[detail->location])
		require(context, interval_dso(interval, detail->location), LOAD_VARIABLES);
}

/* Loads lines or variables with every file, unless the scope may leave most files out. */
void requests_preload(struct requests *requests, unsigned keys, const struct scope *scope)
{
	if (!(scope->comms || scope->dsos || scope->symbols || scope->hide_user))
		requests->loader->file_flags = keys_load_flags(keys);
}

bool requests_prepare(struct requests *requests, const struct query *query)
{
	const unsigned sent = requests->sent;

	if (keys_load_flags(query->keys) & LOAD_VARIABLES)
		query_each_cell(query, request_variables, requests);
	if (keys_load_flags(query->keys) & LOAD_LINES)
		request_lines(requests, query);
	if (query->keys & KEY_BIT(KEY_SRCLINE))
		array_each(interval, &query->span->intervals)
			note_given_files(requests, *interval);
	return requests->sent != sent;
}

const struct listing *requests_listing(struct requests *requests, const struct function *function,
				       const struct source_user *user, bool renew)
{
	struct dso *dso = function->dso;
	const uint64_t code = hash_mix(function->id, function->start);
	const bool other = requests->listing.code != code;

	dso->symbols->browsed = true;
	if (other)
		listing_destroy(TAKE(requests->listing.ready));
	if (dso_symbol_info(dso) && (other || (renew && !requests->listing.pending) ||
				     requests->listing.generation != dso->symbols->generation)) {
		struct load_request *request = create(requests, REQUEST_ANNOTATE, dso);

		request->code.start = function->start;
		request->code.end = function->end;
		request->code.user = *user;
		requests->listing.code = code;
		requests->listing.generation = dso->symbols->generation;
		requests->listing.pending = request;
		load_request_send(request);
	}
	return requests->listing.ready;
}

static size_t find_in_dso(struct requests *requests, struct dso *dso, const char *name,
			  struct name_match *matches, size_t most)
{
	if (!dso_symbol_info(dso))
		return 0;
	dso->symbols->browsed = true;
	require(requests, dso, LOAD_ALL_NAMES | LOAD_VARIABLES | LOAD_NAME_INDEX);

	autofree struct name_hit *hits = mem_alloc(most, sizeof(*hits));
	const size_t count = dso->symbolizer->ops->find_name(dso->symbolizer, name, hits, most);

	for (size_t i = 0; i < count; i++)
		matches[i] =
			(struct name_match){ function_of(dso, hits[i].frame), hits[i].is_variable };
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
	listing_destroy(requests->listing.ready);
	source_paths_deinit(&requests->paths);
}
