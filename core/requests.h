/* The main thread's side of the loader: it sends requests, and takes in the replies. */
#pragma once

#include "core/session.h"
#include "core/symbols/loader.h"
#include "core/symbols/source_paths.h"

struct requests {
	struct loader *loader;
	bool stored; /* DSOs come with their frames and lines, and have no files */
	bool download_all;
	unsigned sent;		   /* how many requests have asked for a reply */
	struct source_paths paths; /* of every line that has been found */
	struct {
		uint64_t code;	     /* stands for one copy of a function */
		unsigned generation; /* of its DSO's symbols */
		const struct load_request *pending;
		struct listing *ready;
	} listing;
};

/* After the loader has stopped. */
void requests_deinit(struct requests *requests);
/* Returns the session's changes. */
unsigned requests_take_replies(struct requests *requests);
/* Loads those of a new interval's DSOs that were unloaded. */
void requests_reload(struct requests *requests, const struct interval *interval);
/* Gives history its last frames from these idle DSOs, and has their symbol tables freed. */
void requests_unload(struct requests *requests, const struct history *history,
		     struct dso *const *dsos, size_t count);

/* See their namesakes in session.h. */
void requests_settle(struct requests *requests, uint64_t deadline);
void requests_preload(struct requests *requests, unsigned keys, const struct scope *scope);
bool requests_prepare(struct requests *requests, const struct query *query);
void requests_download(struct requests *requests, struct dso *dso);
const struct listing *requests_listing(struct requests *requests, const struct function *function,
				       const struct source_user *user, bool renew);
size_t requests_find_name(struct requests *requests, const struct span *span, const char *name,
			  struct name_match *matches, size_t most);
