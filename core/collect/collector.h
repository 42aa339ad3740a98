/* The thread that drains the source, orders its records and seals intervals. */
#pragma once

#include "core/collect/dsos.h"
#include "core/model/interval.h"
#include "core/model/source.h"
#include "core/symbols/loader.h"

struct collector_options {
	struct source *source; /* both are borrowed */
	struct symbolizer_factory *symbolizers;
	uint64_t refresh;	/* the length of an interval */
	uint64_t first_refresh; /* a screen wants something to show soon */
	uint64_t refresh_limit; /* end after so many whole intervals; 0 for never */
};

/* From the collector to the main thread, which frees it. */
struct collector_message {
	struct interval *interval; /* or NULL */
	size_t bytes;
	struct capture *capture; /* what is in effect now, or NULL if that has not changed */
	ARRAY(const struct sampled_event *) events; /* with an interval: those being sampled */
	struct dso_list idle;			    /* DSOs whose symbol tables can go */
	struct marks *marks;			    /* all of them, if they have changed; or NULL */
	unsigned excerpt; /* the number of the one that the interval and `last` are of */
	bool last;
};

struct collector;

struct collector *collector_start(const struct collector_options *options, struct loader *loader);
/* Ends the thread. False if it is stuck in a read. */
bool collector_stop(struct collector *collector);
void collector_destroy(struct collector *collector);

/* Polls readable while a message waits. */
int collector_fd(const struct collector *collector);
/* NULL if there is none. */
struct collector_message *collector_take(struct collector *collector);
void collector_message_destroy(struct collector_message *message);

void collector_configure(struct collector *collector, const struct capture *wanted);
/* Has a stored source read that, in place of any other. Returns its number, from 1 on. */
unsigned collector_load(struct collector *collector, struct excerpt excerpt);
void collector_finish(struct collector *collector);
