#include "core/symbols/loader.h"

#include "core/symbols/listing.h"
#include "core/unwind/cfi.h"

#include <assert.h>
#include <malloc.h>

/* libdebuginfod wakes each second while it waits for a server, and has its own timeout. */
#define DOWNLOAD_STUCK_TIME (10 * SECOND)

enum {
	FILES_PER_DEVICE = 8 /* if so many are stuck, the device's other files are not tried */
};

static void load(struct load_request *request, unsigned flags)
{
	struct dso *dso = request->dso;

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
						 &request->code.user);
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

/* Requests with the same key can be served as one. 0 if this one cannot. */
static uint64_t merge_key(const struct load_request *request)
{
	if (request->kind == REQUEST_PRELOAD)
		return request->dso->serial << 2 | (request->with_lines ? 2 : 1);
	return request->flags == LOAD_IF_CHANGED ? request->dso->serial << 2 : 0;
}

static int compare_locations(const void *first, const void *second)
{
	const struct location *a = first, *b = second;

	return COMPARE(a->offset, b->offset) ?: COMPARE(a->is_data, b->is_data);
}

static void drop_repeated_locations(struct load_request *request)
{
	struct location *locations = request->locations.items;
	size_t count = 0;

	array_sort(&request->locations, compare_locations);
	array_each(location, &request->locations)
		if (!count || compare_locations(location, &locations[count - 1]))
			locations[count++] = *location;
	request->locations.count = count;
	array_reserve(&request->locations, 2 * count);
}

static bool merge_into_queued(struct load_request *request)
{
	struct loader *loader = request->loader;

	pthread_mutex_lock(&loader->queued_lock);

	struct idmap_entry *entry = idmap_put(&loader->queued, merge_key(request));
	struct load_request *queued = entry->pointer;

	if (queued) {
		array_each(location, &request->locations) {
			if (queued->locations.count == queued->locations.capacity)
				drop_repeated_locations(queued);
			array_push(&queued->locations, *location);
		}
	} else {
		entry->pointer = request;
	}
	pthread_mutex_unlock(&loader->queued_lock);
	return queued;
}

static void run(struct job *job, const _Atomic(bool) *cancelled)
{
	struct load_request *request = CONTAINER_OF(job, struct load_request, job);
	struct loader *loader = request->loader;

	pthread_mutex_lock(&loader->queued_lock);
	idmap_remove(&loader->queued, merge_key(request));
	pthread_mutex_unlock(&loader->queued_lock);
	/* Tables lie amid the heap, where freeing them gives nothing back to the system. */
	if (request->kind == REQUEST_TRIM)
		malloc_trim(0);
	else
		perform(request, cancelled);
}

static void reply(struct job *job)
{
	struct load_request *request = CONTAINER_OF(job, struct load_request, job);

	if (request->kind == REQUEST_CFI)
		queue_push(&request->loader->cfi_replies, request);
	else if (request->needs_reply || request->loaded || request->found)
		queue_push(&request->loader->replies, request);
	else
		load_request_destroy(request);
}

static char *describe(const struct job *job)
{
	const struct load_request *request = CONTAINER_OF(job, struct load_request, job);
	const struct dso *dso = request->dso;

	if (!dso)
		return NULL;
	if (request->kind == REQUEST_DOWNLOAD)
		return mem_printf("the download for %s", dso->name);
	return dso->kind == DSO_JIT ? mem_printf("the JIT map of process %d", dso->pid)
				    : mem_strdup(dso->path ?: dso->name);
}

/* DSOs whose symbolizers share state are one resource. A group is a device, or else a kind. */
static void classify(struct job *job, const struct dso *dso)
{
	const uint64_t device = (uint64_t)dso->id.major << 32 | dso->id.minor;

	while (dso->parent)
		dso = dso->parent;
	job->group = hash_mix(dso->kind, device);
	if (dso_is_kernel(dso))
		job->resource = hash_mix(DSO_KERNEL, 1);
	else
		job->resource = hash_mix(job->group, dso->id.inode ?: ~dso->serial);
}

struct load_request *load_request_create(struct loader *loader, enum request_kind kind,
					 struct dso *dso)
{
	static const struct job_ops ops = { run, reply, describe };
	struct load_request *request = NEW(struct load_request);

	assert(dso ? !!dso->symbolizer : kind == REQUEST_TRIM);
	*request = (struct load_request){ { .ops = &ops }, loader, kind, .dso = dso_hold(dso) };
	if (dso)
		classify(&request->job, dso);
	return request;
}

void load_request_send(struct load_request *request)
{
	struct loader *loader = request->loader;

	if (request->kind == REQUEST_PRELOAD && loader->file_flags & LOAD_LINES)
		request->with_lines = true;
	/* Lines have threads of their own, so that a device's symbol tables never wait for them. */
	request->job.group += request->with_lines;
	if (merge_key(request) && merge_into_queued(request))
		load_request_destroy(request);
	else
		pool_submit(request->kind == REQUEST_CFI	? &loader->cfi_reader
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
	struct load_request *request = load_request_create(loader, REQUEST_LOAD, dso);

	request->flags = LOAD_IF_CHANGED;
	load_request_send(request);
}

void loader_init(struct loader *loader)
{
	*loader = (struct loader){
		.reader = { "ptop-loader", FILES_PER_DEVICE, .stuck_time = STUCK_TIME },
		.cfi_reader = { "ptop-cfi", FILES_PER_DEVICE, .stuck_time = STUCK_TIME },
		.downloader = { "ptop-download", 1, .stuck_time = DOWNLOAD_STUCK_TIME },
		.queued_lock = PTHREAD_MUTEX_INITIALIZER,
	};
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
	const uint64_t timeout = 100 * MILLISECOND;

	if (!pool_deinit(&loader->reader, timeout) || !pool_deinit(&loader->cfi_reader, timeout) ||
	    !pool_deinit(&loader->downloader, timeout))
		return false;
	discard(&loader->replies);
	discard(&loader->cfi_replies);
	idmap_deinit(&loader->queued);
	return true;
}
