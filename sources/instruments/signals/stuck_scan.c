#include "sources/instruments/signals/stuck_scan.h"

enum {
	FILES_AT_A_TIME = 750
};

static void look_at_process(struct stuck_scan *scan, struct watched_processes *processes,
			    uint64_t now)
{
	autofree char *status = file_read("/proc/%d/status", scan->pid);
	struct watched_process *process = idmap_pointer(&processes->by_pid, scan->pid);

	if (process && !process->signals)
		process->resident = fmax(keyed_number(status, "VmRSS:"), 0) * KIBIBYTE;
	if (keyed_number(status, "Threads:") > 1)
		directory_read_ids(&scan->tids, "/proc/%d/task", scan->pid);
	else if (status_state(status) == 'D')
		processes_suspect(processes, scan->pid, scan->pid, now);
}

static void look_at_thread(int pid, int tid, struct watched_processes *processes, uint64_t now)
{
	autofree char *status = file_read("/proc/%d/task/%d/status", pid, tid);

	if (status_state(status) == 'D')
		processes_suspect(processes, pid, tid, now);
}

void stuck_scan_advance(struct stuck_scan *scan, struct watched_processes *processes, uint64_t now)
{
	if (!scan->begun)
		array_each(entry, &processes->by_pid.entries)
			if (((const struct watched_process *)entry->pointer)->in_target)
				array_push(&scan->pids.all, (int)entry->key);
	scan->begun = true;
	for (int left = FILES_AT_A_TIME; left; left--) {
		if (scan->tids.all.count) {
			look_at_thread(scan->pid, scan->tids.all.items[--scan->tids.all.count],
				       processes, now);
		} else if (scan->pids.all.count) {
			scan->pid = scan->pids.all.items[--scan->pids.all.count];
			look_at_process(scan, processes, now);
		} else {
			stuck_scan_deinit(scan);
			return;
		}
	}
}

void stuck_scan_deinit(struct stuck_scan *scan)
{
	array_free(&scan->pids.all);
	array_free(&scan->tids.all);
}
