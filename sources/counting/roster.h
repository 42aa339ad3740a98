/* The living threads of a named target, so that one which does not run keeps its row, of zeros. */
#pragma once

#include "core/base/idmap.h"
#include "core/pmu/counts/sheet.h"
#include "sources/perf/target.h"

/* A zeroed roster is empty. It stops growing where nobody would read on. */
struct roster {
	struct idmap threads; /* by tid */
};

void roster_note(struct roster *roster, const struct counted_thread *thread);
/* Takes its names from /proc. */
void roster_note_task(struct roster *roster, const struct target_task *task);
/* Adds the rows that are missing, and forgets the threads that have gone. */
void roster_add_resting(struct roster *roster, struct counts *counts);
void roster_deinit(struct roster *roster);
