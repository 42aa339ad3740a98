/* Works out the target from what the user named and what our rights allow. */
#pragma once

#include "sources/instruments/instrument.h"
#include "sources/live/live.h"

struct target_spec {
	struct thread_filter filter;
	char *label; /* for the header; NULL for the whole system */
	int command_pid;
};

/* Fills in the context's target, threads, tracker, rights and CPUs. The context borrows from the
 * spec. */
bool target_spec_init(struct target_spec *spec, struct instrument_context *context,
		      const struct live_options *options, struct error *error);
void target_spec_deinit(struct target_spec *spec, struct instrument_context *context);
