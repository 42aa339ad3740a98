/* The main thread's side of the loader: what it has asked for, and taking in the answers. */
#pragma once

#include "core/session.h"
#include "core/symbols/loader.h"

struct requests {
	struct loader *loader;
	bool fetch_all;
	unsigned pending, fetches; /* of our own errands: those on the loader, and the downloads */
	struct {
		uint64_t function; /* its id */
		unsigned version;  /* of its DSO's symbols */
		struct errand *asked;
		struct listing *ready;
	} listing;
};

/* After the loader has stopped. */
void requests_deinit(struct requests *requests);
/* Returns the session's changes. */
unsigned requests_take_answers(struct requests *requests);

/* Has the whole table loaded again for each pruned DSO that runs once more. */
void requests_note_interval(struct requests *requests, const struct interval *interval);
/* Lets the provider free what it keeps for a DSO that has been pruned. */
void requests_forget(struct requests *requests, struct dso *dso);

/* See their namesakes in session.h. */
void requests_settle(struct requests *requests);
void requests_expect(struct requests *requests, unsigned keys, const struct scope *scope);
void requests_prepare(struct requests *requests, const struct query *query);
void requests_fetch(struct requests *requests, struct dso *dso);
const struct listing *requests_listing(struct requests *requests, const struct function *function,
				       int uid);
size_t requests_find_name(struct requests *requests, const struct span *span, const char *name,
			  struct name_match *matches, size_t most);
