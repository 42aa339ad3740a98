/* A source, the threads that work on it, and its history. The main thread's view of the core. */
#pragma once

#include "core/base/notices.h"
#include "core/model/mark.h"
#include "core/model/source.h"
#include "core/query/query.h"
#include "core/symbols/listing.h"

struct session_options {
	struct source *source; /* all three are borrowed */
	struct symbolizer_factory *symbolizers;
	struct notices *notices;
	uint64_t refresh;	/* the length of an interval */
	uint64_t first_refresh; /* a screen wants something to show soon */
	uint64_t refresh_limit; /* end after so many whole intervals; 0 for never */
	size_t history_budget;
	uint64_t history_window; /* unless 0, history keeps only the last so much time */
	/*
	 * With marks: what to read at first. Where its step is 0, nothing is until session_load. A
	 * .ptop pipe heeds only the step.
	 */
	struct excerpt excerpt;
	bool debuginfod; /* fetch for every DSO that lacks names */
	bool no_inline;	 /* stacks have only compiled functions */
};

struct session;

struct session *session_start(const struct session_options *options);
/* What a thread that could not be stopped has borrowed must not be freed. */
enum session_end {
	SESSION_DESTROYED,
	SESSION_WORKER_STUCK,	 /* it has the symbolizers and the notices */
	SESSION_COLLECTOR_STUCK, /* it has the source too */
};

enum session_end session_destroy(struct session *session);

/* Polls readable when session_update has something to take in. */
int session_fd(const struct session *session);

enum session_change {
	SESSION_INTERVAL = 1,
	SESSION_NAMES = 2, /* symbols, the reply to a request, or news of what is stuck */
	SESSION_CAPTURE = 4,
	SESSION_ENDED = 8,    /* the last interval is in */
	SESSION_AWAITED = 16, /* names that a row has just shown as "[loading]" */
	SESSION_MARKS = 32,
};

/*
 * Takes in what the other threads have sent, stopping after an interval, and returns the changes.
 * Unless that is 0, the results of earlier queries are void.
 */
unsigned session_update(struct session *session);
/* Waits until all that the loader was asked for is done or stuck. For batch output only. */
void session_settle(struct session *session);
void session_settle_until(struct session *session, uint64_t deadline);
/* Seals the interval in progress as the last one. SESSION_ENDED follows. */
void session_finish(struct session *session);

const struct history *session_history(const struct session *session);
/* Drops every interval so far. Batch output does so after each report. */
void session_clear_history(struct session *session);
/* From now on no merge crosses the end of the newest interval, which it returns. */
uint64_t session_fence_history(struct session *session);
/* The Unix time that the clock showed at that time of the run; 0 if unknown. */
uint64_t session_wall_time(const struct session *session, uint64_t time);
const struct source *session_source(const struct session *session);
const struct topology *session_topology(const struct session *session);
struct notices *session_notices(const struct session *session);
bool session_has_ended(const struct session *session);
/* What the frames of a stack are: KEY_FUNCTION, or KEY_SYMBOL if none is to be inlined. */
enum key session_stack_key(const struct session *session);
/* The events being sampled now. */
const struct sampled_event *const *session_events(const struct session *session, size_t *count);

/*
 * Of a .ptop file or folder, history holds only an excerpt, and these marks tell of all of it
 * within
 * --since and --until. NULL for any other source, whose history has everything. They grow with it.
 */
const struct marks *session_marks(const struct session *session);
/*
 * Only with marks. Has that excerpt read, in place of any that is still being read. History is
 * emptied as its first interval comes. SESSION_ENDED follows once all that is there now has come.
 */
void session_load(struct session *session, struct excerpt excerpt);

/* What is in effect. To change it, edit a copy; SESSION_CAPTURE says when that has been tried. */
const struct capture *session_capture(const struct session *session);
void session_configure(struct session *session, const struct capture *wanted);

/* The requests below never wait. SESSION_NAMES says when to ask again. */

/* Has what these keys need read with each file's names, since the file may go before the query. */
void session_preload(struct session *session, unsigned keys, const struct scope *scope);
/*
 * Asks for what the query's keys need beyond function names: source lines, inlined frames,
 * variables. With query.children it asks for the callers' too. Returns whether anything is missing.
 */
bool session_prepare(struct session *session, const struct query *query);
/* Stands for all that the loader has been asked so far. */
uint64_t session_ticket(struct session *session);
/* Whether all that is done or stuck, so that the next session_update has it. Nothing wakes for it.
 */
bool session_has_served(struct session *session, uint64_t ticket);
/* Asks debuginfod for this DSO's debug file. */
void session_download(struct session *session, struct dso *dso);
/* NULL until it is ready. It lasts until the next update or call. renew asks for a newer one. */
const struct listing *session_listing(struct session *session, const struct function *function,
				      const struct source_user *user, bool renew);

struct name_match {
	struct function function;
	bool variable;
};

/* Functions and variables of that whole name, in the span's DSOs. Returns how many, up to most. */
size_t session_find_name(struct session *session, const struct span *span, const char *name,
			 struct name_match *matches, size_t most);
