/* Applies records, in order of time, to the machine and to the interval that is being filled. */
#pragma once

#include "core/collect/synthesize.h"
#include "core/model/builder.h"
#include "core/symbols/loader.h"

struct aggregator {
	struct machine machine;
	struct synthesizer synthesizer;
	struct builder builder;
	uint32_t interval_number;
	size_t preloaded;     /* how many of the interval's locations have gone to the loader */
	uint64_t preload_due; /* when the next ones go */
	uint64_t last_wakeup; /* when a DSO last had its first sample in a while */
	struct symbolizer_factory *symbolizers;
	struct loader *loader;
	struct mapping unknown; /* for addresses that no mapping has */
	struct mapping unsampled, guest_kernel, guest_user;
	bool live;
	/* Room for the stack of the sample at hand. */
	struct native_frame *native;
	struct mixed_stack *mixed;
};

void aggregator_init(struct aggregator *aggregator, struct source *source,
		     struct symbolizer_factory *symbolizers, struct loader *loader,
		     const struct order *order);
void aggregator_deinit(struct aggregator *aggregator);

/*
 * False if the record is a sample whose CFI is still loading: try it again. Unless it may
 * block, its stack is cut there instead.
 */
bool aggregator_apply(struct aggregator *aggregator, const struct record *record, bool may_block);
/* Takes the CFI that has loaded. */
void aggregator_take_cfi(struct aggregator *aggregator);
/* If it is time, has the names of new locations read, while their files are still there. */
void aggregator_preload(struct aggregator *aggregator, uint64_t time);
/* Ends the interval, which takes the report's counts, and starts the next. */
struct interval *aggregator_seal(struct aggregator *aggregator, uint64_t end,
				 const struct source_report *report);
