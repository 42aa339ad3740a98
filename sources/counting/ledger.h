/*
 * The user and system time of a set of tasks, from /proc. Perf events cannot tell the two apart.
 * A child that lives and dies between two readings shows in the account of the parent that waits.
 */
#pragma once

#include "core/base/idmap.h"
#include "core/pmu/counts/times.h"
#include "sources/perf/target.h"

/* A zeroed ledger is empty. */
struct ledger {
	struct idmap entries; /* by the id of a process, or of a thread if it is not whole */
	bool launched;	      /* a task is our own child, so our account will take in its time */
	struct mode_times reaped; /* that account, as last read */
	struct mode_times past;	  /* what the tasks had used before they were added */
};

void ledger_add_existing(struct ledger *ledger, const struct target_task *tasks, size_t count);
void ledger_add_newborn(struct ledger *ledger, int pid, int tid);
/* What the tasks have used since the last call. */
struct mode_times ledger_read(struct ledger *ledger);
void ledger_deinit(struct ledger *ledger);
