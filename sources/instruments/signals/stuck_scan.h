/*
 * One look at the state of every thread of the target, as the run begins. A thread that is stuck
 * already never runs, so nothing else points to it. It also learns the size of idle processes.
 */
#pragma once

#include "sources/instruments/signals/processes.h"

/* A zeroed one has not begun. */
struct stuck_scan {
	bool begun;
	struct id_list pids, tids; /* those that are left; the threads are of one process */
	int pid;
};

/* Reads the next few. */
void stuck_scan_advance(struct stuck_scan *scan, struct watched_processes *processes, uint64_t now);
void stuck_scan_deinit(struct stuck_scan *scan);
