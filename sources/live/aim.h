/* From what the user named and what our rights allow, to the target. */
#pragma once

#include "sources/live/instruments.h"
#include "sources/live/live.h"

struct aim {
	struct members members;
	char *cgroup;
	char *text; /* for the header; NULL for the whole system */
	int command;
};

/* Fills in what the instruments need to know of the target. They borrow from the aim. */
bool aim_init(struct aim *aim, struct instruments *instruments, const struct live_options *options,
	      struct error *error);
void aim_deinit(struct aim *aim, const struct target *target);
