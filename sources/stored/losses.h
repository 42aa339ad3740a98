/* The notices that tell what a recording lacks, and why. */
#pragma once

#include "core/base/clock.h"
#include "core/base/idmap.h"
#include "core/base/notices.h"
#include "sources/stored/scanner.h"

/* Set the notices and zero the rest. */
struct losses {
	struct notices *notices;
	struct idmap known; /* the flaws that have been told of */
	unsigned gaps[GAP_CAUSE_COUNT], cuts, damages, unreadable;
	struct error first; /* the first flaw or failure; its text is empty if there was none */
};

/* Unix times; each is 0 if unknown. */
struct missing_time {
	uint64_t from, to;
};

/* A machine with no battery boots in 1970, and its clock says nothing until it has been set. */
static inline bool missing_time_is_known(struct missing_time lost)
{
	const uint64_t year_2001 = 978307200 * SECOND;

	return lost.from >= year_2001 && lost.to > lost.from;
}

void losses_note_gap(struct losses *losses, enum gap_cause cause, struct missing_time lost);
/* False if it has been told of already. */
bool losses_note_flaw(struct losses *losses, const struct flaw *flaw, struct missing_time lost);
/* By errno. */
void losses_note_unreadable(struct losses *losses, const char *name);
void losses_deinit(struct losses *losses);
