/* The profile on the screen: one event, period and scope, and the results that all panes share. */
#pragma once

#include "core/query/labels.h"
#include "tui/screen/state/excerpt.h"
#include "tui/screen/state/mode.h"
#include "tui/screen/state/options.h"
#include "tui/screen/state/period.h"
#include "tui/screen/state/time_text.h"

struct profile {
	const struct screen_options *options;
	struct session *session;
	const struct capture *wanted; /* the capture control's */

	/* What the user has chosen. */
	struct period period;
	struct scope scope; /* borrows from the view on top */
	bool needs_stacks;  /* so the spans keep only their parts with stacks */
	const struct display_mode *mode;
	bool by_function;   /* rows are source functions, rather than compiled ones */
	bool shows_idle;    /* the threads that did not wake */
	char *chosen_event; /* by name; NULL for the first */

	struct excerpt_load load;
	uint64_t last_arrival; /* of an interval, by this machine's clock */

	/* What follows from that. A result from an earlier generation must not be used. */
	uint64_t generation;
	uint64_t scope_generation; /* the last that changed more than the period and the names */
	struct span span, baseline;
	uint64_t trend_id; /* of the period's trend and span, when those were copied */
	const struct sampled_event *event; /* NULL if there is nothing to show */
	struct labels labels;
	struct idmap idle_threads; /* those that the scope leaves out */
	struct table totals;	   /* with no keys */

	/* Computed on first use in each generation. */
	bool has_functions, has_advice, has_marks;
	unsigned prepared_keys; /* those of the queries so far */
	struct table functions;
	struct notice_list advice; /* on the DSOs in the scope */
	struct marks marks;	   /* of history, where the session has none */
};

void profile_init(struct profile *profile, const struct screen_options *options,
		  const struct capture *wanted);
void profile_deinit(struct profile *profile);
/* Takes the result of each session_update. */
void profile_note_changes(struct profile *profile, unsigned changes);
/* Starts a new generation. Must follow a session_update that brings names. */
void profile_refresh(struct profile *profile);
/*
 * Must follow any other session_update, and any move of the period. It refreshes, unless that
 * leaves a recording's screen on the same intervals, as it does while the next are being read.
 */
void profile_follow(struct profile *profile);
/* The same after any other change, which also voids results that are kept for each interval. */
void profile_invalidate(struct profile *profile);
/* Whether the generation has changed since *seen, which it then updates. */
bool profile_changed_since(const struct profile *profile, uint64_t *seen);
/* Invalidates. Kernel and user code stay hidden or shown as they were. */
void profile_set_scope(struct profile *profile, const struct scope *scope, bool needs_stacks);
/* Whether a scope that was made from the profile's differs from it. */
bool profile_is_narrowed_by(const struct profile *profile, const struct scope *scope);
/* The on-CPU event to show next, or NULL. */
const struct sampled_event *profile_next_event(const struct profile *profile);

/* Over the period and the scope. */
struct query profile_query(const struct profile *profile, unsigned keys);
/* As table_init, but empty where nothing is sampled. It frees what the table held. */
void table_renew(struct table *table, const struct query *query);
/* The same for a query over the period and the scope, whose work several panes may share. */
void profile_renew_table(struct profile *profile, struct table *table, const struct query *query);
/* Asks for the lines, inlined frames or variables that the query needs. */
void profile_prepare(struct profile *profile, const struct query *query);
/*
 * Asks for what the views, or stacks, will need of the newest interval, while its files are still
 * there. Returns whether the views lack anything.
 */
bool profile_prepare_newest(struct profile *profile);
/* How many of the scope's threads are left out because they did not wake. */
size_t profile_count_idle(const struct profile *profile);
/* False where only the counters have anything to show. */
bool profile_expects_samples(const struct profile *profile);

static inline bool profile_has_stacks(const struct profile *profile)
{
	return profile->totals.stack_weight;
}

/* A .ptop stream from a pipe, which is shown as a live run is; one that has not ended. */
bool profile_is_stream(const struct profile *profile);
bool profile_is_streaming(const struct profile *profile);
/* A file or folder, or perf's output. */
bool profile_is_recording(const struct profile *profile);
/* Whether later intervals are still to come, rather than still to be read. */
bool profile_is_growing(const struct profile *profile);
/* Whether the window that the user wants has yet to be read from a recording. */
bool profile_is_reading(const struct profile *profile);
/* Those of the whole recording or history. They last until the next generation. */
const struct marks *profile_marks(struct profile *profile);

/* The time of day, dated unless that is today. Where it is unknown, the time since the start. */
struct time_text profile_time_text(const struct profile *profile, uint64_t time);
/* How the launched command failed, to be freed; else NULL. */
char *profile_command_failure(const struct profile *profile);
/* Adds all current notices. */
void profile_notices(struct profile *profile, struct notice_list *list);

/* Where stacks cover only a part of the period, callers' shares would read low. */
static inline bool profile_has_children(const struct profile *profile)
{
	return (double)profile->totals.stack_weight > 0.98 * (double)profile->totals.total.weight;
}
