/* The thread that drains the source, orders its records and seals intervals. */
#pragma once

#include "core/model/interval.h"
#include "core/session.h"
#include "core/symbols/loader.h"

/* What the collector tells the main thread, which frees it. */
struct bulletin {
	struct interval *interval; /* or NULL */
	size_t bytes;
	struct capture *capture; /* what is in effect now, or NULL if that has not changed */
	ARRAY(const struct sampled_event *) events; /* with an interval: those being sampled */
	bool last;
};

struct collector;

struct collector *collector_start(const struct session_options *options, struct loader *loader);
/* Ends the thread. False if it is stuck in a read. */
bool collector_stop(struct collector *collector);
void collector_destroy(struct collector *collector);

/* Polls readable while a bulletin waits. */
int collector_fd(const struct collector *collector);
/* NULL if there is none. */
struct bulletin *collector_take(struct collector *collector);
void bulletin_destroy(struct bulletin *bulletin);

void collector_configure(struct collector *collector, const struct capture *wanted);
void collector_finish(struct collector *collector);
