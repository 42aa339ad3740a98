#include "core/symbols/loader.h"

#include "core/symbols/listing.h"
#include "core/unwind/cfi.h"

#include <assert.h>
#include <malloc.h>

/* Returns whether an update was queued already. */
static bool set_update_queued(struct loader *loader, const struct dso *dso, bool queued)
{
	pthread_mutex_lock(&loader->updates_lock);

	const bool was_queued = idmap_find(&loader->updates, dso->serial);

	if (queued)
		idmap_put(&loader->updates, dso->serial);
	else
		idmap_remove(&loader->updates, dso->serial);
	pthread_mutex_unlock(&loader->updates_lock);
	return was_queued;
}

static void load(struct load_request *request, unsigned flags)
{
	struct dso *dso = request->dso;

	if (flags & LOAD_IF_CHANGED)
		set_update_queued(request->loader, dso, false);
	if (dso->kind == DSO_FILE)
		flags |= request->loader->file_flags;
	request->loaded = dso->symbolizer->ops->load(dso->symbolizer, flags, &request->info);
}

static void preload(struct load_request *request, struct symbolizer *symbolizer)
{
	const struct location *locations = request->locations.items;
	const size_t count = request->locations.count;

	request->found =
		symbolizer->ops->preload(symbolizer, locations, count, request->with_lines);
	if (!request->with_lines)
		return;

	autofree const struct frame **frames = mem_alloc(count, sizeof(*frames));

	symbolizer->ops->symbolize(symbolizer, locations, frames, count);
	for (size_t i = 0; i < count; i++)
		for (const struct frame *frame = frames[i]; frame; frame = frame->caller)
			if (frame->file)
				array_push(&request->files, frame->file);
}

static void perform(struct load_request *request, const _Atomic(bool) *cancelled)
{
	struct symbolizer *symbolizer = request->dso->symbolizer;
	const struct symbolizer_ops *ops = symbolizer->ops;

	switch (request->kind) {
	case REQUEST_LOAD:
		load(request, request->flags);
		break;
	case REQUEST_PRELOAD:
		preload(request, symbolizer);
		break;
	case REQUEST_UNLOAD:
		ops->unload(symbolizer);
		break;
	case REQUEST_ANNOTATE:
		/* The functions that it calls may never have been sampled. */
		load(request, LOAD_ALL_NAMES);
		request->listing = ops->annotate(symbolizer, request->code.start, request->code.end,
						 request->code.uid);
		break;
	case REQUEST_DOWNLOAD:
		request->found = ops->download(symbolizer, cancelled);
		break;
	case REQUEST_CFI:
		request->cfi = ops->open_cfi(symbolizer);
		break;
	default:
		break;
	}
}

static void run(struct job *job, const _Atomic(bool) *cancelled)
{
	struct load_request *request = CONTAINER_OF(job, struct load_request, job);
	struct loader *loader = request->loader;

	/* Tables lie amid the heap, where freeing them gives nothing back to the system. */
	if (request->kind == REQUEST_TRIM)
		malloc_trim(0);
	if (request->dso && !*cancelled)
		perform(request, cancelled);
	if (request->kind == REQUEST_CFI)
		queue_push(&loader->cfi_replies, request);
	else if (request->needs_reply || request->loaded || request->found)
		queue_push(&loader->replies, request);
	else
		load_request_destroy(request);
}

struct load_request *load_request_create(struct loader *loader, enum request_kind kind,
					 struct dso *dso)
{
	struct load_request *request = NEW(struct load_request);

	assert(dso ? !!dso->symbolizer : kind == REQUEST_TRIM || kind == REQUEST_BARRIER);
	*request = (struct load_request){ { run }, loader, kind, .dso = dso_hold(dso) };
	return request;
}

void load_request_send(struct load_request *request)
{
	struct loader *loader = request->loader;

	worker_submit(request->kind == REQUEST_CFI	  ? &loader->cfi_reader
		      : request->kind == REQUEST_DOWNLOAD ? &loader->downloader
							  : &loader->reader,
		      &request->job);
}

void load_request_destroy(struct load_request *request)
{
	array_free(&request->locations);
	array_free(&request->files);
	symbol_info_deinit(&request->info);
	listing_destroy(request->listing);
	cfi_table_destroy(request->cfi);
	dso_release(request->dso);
	free(request);
}

void loader_update(struct loader *loader, struct dso *dso)
{
	if (set_update_queued(loader, dso, true))
		return;

	struct load_request *request = load_request_create(loader, REQUEST_LOAD, dso);

	request->flags = LOAD_IF_CHANGED;
	load_request_send(request);
}

void loader_init(struct loader *loader)
{
	*loader = (struct loader){ .updates_lock = PTHREAD_MUTEX_INITIALIZER };
	worker_init(&loader->reader, "ptop-loader");
	worker_init(&loader->cfi_reader, "ptop-cfi");
	worker_init(&loader->downloader, "ptop-download");
	queue_init(&loader->replies);
	queue_init(&loader->cfi_replies);
}

static void discard(struct queue *replies)
{
	for (struct load_request *request; (request = queue_pop(replies));)
		load_request_destroy(request);
	queue_deinit(replies);
}

bool loader_deinit(struct loader *loader)
{
	const uint64_t timeout = 200 * MILLISECOND;

	if (!worker_deinit(&loader->reader, timeout) ||
	    !worker_deinit(&loader->cfi_reader, timeout) ||
	    !worker_deinit(&loader->downloader, timeout))
		return false;
	discard(&loader->replies);
	discard(&loader->cfi_replies);
	idmap_deinit(&loader->updates);
	return true;
}
