/* What /proc says of who started whom, and when. */
#pragma once

#include "sources/procfs/files.h"

/* Adds the processes that a thread has started. */
void offspring_read(struct id_list *children, int pid, int tid);
/* Whether a process started at or after a time of CLOCK_BOOTTIME, to within a tick. */
bool offspring_is_young(int pid, uint64_t since);
/* Whether it was there at that time already, and has not begun to exit. */
bool offspring_has_outlived(int pid, uint64_t time);
