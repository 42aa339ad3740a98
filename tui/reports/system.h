/* The machine's load, memory and stalls over a span, for the header and the reports. */
#pragma once

#include "core/model/history.h"

/* The first three are pressures: the time in which some task waited for that resource. */
enum stall {
	STALL_CPU,
	STALL_MEMORY,
	STALL_IO,
	STALL_IOWAIT, /* these three are parts of all the CPUs' time */
	STALL_STEAL,
	STALL_INTERRUPTS,
	STALL_COUNT,
	STALL_PRESSURES = STALL_IOWAIT,
};

/* Each is NAN where unknown. */
struct system_state {
	double load;
	double memory, memory_total, swap, swap_total; /* bytes, at the end */
	double swapped;				       /* bytes a second, in and out */
	double stalls[STALL_COUNT];		       /* percentages */
};

/* False if the span has no signals. */
bool system_state_init(struct system_state *state, const struct span *span);

/* What a person reads, in order. A narrow line drops those of the lowest priority. */
struct system_phrases {
	size_t count;
	struct system_phrase {
		char text[80];
		int priority;
		double concern; /* from 0 to 1 */
	} all[STALL_COUNT + 3];
};

/* With a baseline, each figure that has changed is followed by its change. */
struct system_phrases system_phrases(const struct system_state *now,
				     const struct system_state *baseline);
