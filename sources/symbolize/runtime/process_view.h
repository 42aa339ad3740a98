/* How a process sees the file system. It is read early, so that it outlasts the process. */
#pragma once

#include "sources/symbolize/files/paths.h"

struct process_view {
	int pid, uid;
	uint64_t start_ticks;
	uint64_t started, read; /* Unix nanoseconds */
	bool in_own_root;
	struct file_stat root;
	char *folder; /* its working directory, from its root; or NULL */
};

/* May wait for the process. False if it has gone, or is not ptop's to look at. */
bool process_view_read(struct process_view *view, int pid, int tid);
void process_view_deinit(struct process_view *view);
/* A handle to close, or -1 if no process has that root any longer. */
int process_view_open_root(const struct process_view *view, int tid);

/* A view that a worker reads for the collector. Any thread may hold one. */
struct early_view;

struct early_view *early_view_request(int pid, int tid);
struct early_view *early_view_hold(struct early_view *early);
/* NULL is allowed. */
void early_view_release(struct early_view *early);
/* NULL until it has been read, and if it could not be. */
const struct process_view *early_view_get(const struct early_view *early);
