/* A .ptop file, a folder of them or a pipe, as a source. */
#pragma once

#include "core/base/notices.h"
#include "core/model/source.h"
#include "core/topology/grouping.h"
#include "sources/stored/opening.h"

struct stored_options {
	const char *const *event_lists; /* as -e has them; none takes every event */
	size_t event_list_count;
	struct notices *notices; /* borrowed */
	uint64_t since, until;	 /* in Unix time; or 0 */
	bool no_signals;
	bool follows; /* takes in what a folder's recorder goes on to write */
	/* What the samples' CPUs are needed for: GROUP_GLOBAL if nothing, GROUPING_COUNT if only
	 * the topology's default grouping. */
	enum grouping grouping;
	bool joins_chunks; /* intervals are as long as the step, at a cost in memory */
};

/* Takes the opening's scanner. On a pipe it waits for the first interval within the span. */
struct source *stored_open(struct opening *opening, const struct stored_options *options,
			   struct error *error);
/* The columns of counters, which last as long as the source; or NULL. */
struct selection *stored_selection(struct source *source);
