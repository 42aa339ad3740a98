/*
 * Makes the symbolizers' blocking calls for the other threads, which never wait for it. CFI and
 * downloads have a pool each, so that a huge symbol table delays no stack, and a slow server no
 * name. A DSO whose file does not answer delays no other.
 */
#pragma once

#include "core/base/idmap.h"
#include "core/base/queue.h"
#include "core/base/worker.h"
#include "core/model/dso.h"

struct loader {
	struct pool reader, cfi_reader, downloader;
	struct queue replies;	  /* for the main thread */
	struct queue cfi_replies; /* for the collector */
	_Atomic(unsigned)
		file_flags; /* added to each load: a file may go before a query needs it */
	pthread_mutex_t queued_lock;
	struct idmap queued; /* the requests that later ones of their kind and DSO can join */
};

enum request_kind {
	REQUEST_LOAD,
	REQUEST_PRELOAD,
	REQUEST_UNLOAD,
	REQUEST_ANNOTATE,
	REQUEST_DOWNLOAD,
	REQUEST_CFI,
	REQUEST_TRIM, /* with no DSO: gives freed memory back to the system */
};

/* A request about one DSO, which comes back as its own reply. It owns all that it points to. */
struct load_request {
	struct job job;
	struct loader *loader;
	enum request_kind kind;
	struct dso *dso;
	bool needs_reply; /* else there is one only if it loaded or read something */
	void *context;	  /* the sender's */

	unsigned flags; /* for a load */
	ARRAY(struct location) locations;
	bool with_lines;
	struct {
		uint64_t start, end;
		struct source_user user;
	} code;

	/* The reply. */
	bool loaded; /* and so has info */
	bool found;  /* a preload or a download */
	struct symbol_info info;
	ARRAY(const char *) files; /* of the lines that were found; the symbolizer's own */
	struct listing *listing;
	struct cfi_table *cfi;
};

void loader_init(struct loader *loader);
/* False if a thread is stuck in a file. */
bool loader_deinit(struct loader *loader);

struct load_request *load_request_create(struct loader *loader, enum request_kind kind,
					 struct dso *dso);
/* It may be merged into one that is queued, so that a stuck DSO's requests do not pile up. */
void load_request_send(struct load_request *request);
void load_request_destroy(struct load_request *request);

/* Has the DSO loaded, or loaded again if it has changed. Does nothing if that is queued already. */
void loader_update(struct loader *loader, struct dso *dso);
