/* The part of the live source that tells the core what processes map, and who owns them. */
#pragma once

#include "core/model/source.h"
#include "sources/instruments/instrument.h"

struct proc_source {
	struct source source;
	struct symbolizers *symbolizers;
	const struct instrument_context *context;
};

/* Sets the source's synthesize calls, if /proc can serve them. It borrows the arguments. */
void proc_source_init(struct proc_source *self, struct symbolizers *symbolizers,
		      const struct instrument_context *context);
/* Identifies the file behind a mapping, and puts the record if the capture needs it. */
void proc_source_put_mapping(const struct proc_source *self, struct record *record,
			     struct record_sink *sink);
