/* Applies records, in order of time, to the machine and to the interval that is being filled. */
#pragma once

#include "core/collect/describe.h"
#include "core/load/loader.h"
#include "core/profile/builder.h"

/* Over a second, so that an interval of that length has its names asked for once. */
#define NAMES_PAUSE (1100 * MILLISECOND)

struct recorder {
	struct machine machine;
	struct describer describer;
	struct builder builder;
	uint32_t interval_number;
	size_t named_frames; /* how many of the interval's the loader has been told of */
	uint64_t names_due, last_arrival;
	struct image_provider *provider;
	struct loader *loader;
	struct dso *unknown;
	bool live;
};

void recorder_init(struct recorder *recorder, struct source *source,
		   struct image_provider *provider, struct loader *loader,
		   const struct order *order);
void recorder_deinit(struct recorder *recorder);

/*
 * False if the record is a sample whose unwind rules are still loading: try it again. Without
 * patience its stack is cut there instead.
 */
bool recorder_apply(struct recorder *recorder, const struct record *record, bool patient);
/* Takes the unwind rules that have loaded. */
void recorder_take_rules(struct recorder *recorder);
/* If it is time, has the names of new frames read, while their files are still there. */
void recorder_ask_names(struct recorder *recorder, uint64_t time);
/* Ends the interval, which takes the report's counts, and starts the next. */
struct interval *recorder_seal(struct recorder *recorder, uint64_t end,
			       const struct source_report *report);
