#include "sources/instruments/signals/wchan.h"

#include "core/base/text.h"
#include "sources/instruments/signals/readings.h"
#include "sources/procfs/files.h"

#include <ctype.h>

#define PARTS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Parts of names. The first cause that matches decides. */
static const struct {
	enum sleep_cause cause;
	const char *const *parts;
} causes[] = {
	{ SLEEP_HARMLESS, PARTS("vfork", "kernel_clone", "do_fork", "refrigerator") },
	{ SLEEP_OTHER, PARTS("rwsem", "mutex", "mmap", "vma_", "pipe_", "rcu",
			     "request_wait_answer", "fuse_", "rpc_", "coredump", "do_exit",
			     "de_thread", "msleep", "usleep", "migration", "affine_move", "stop_",
			     "tty_", "reclaim_throttle", "userfault", "flush_work", "cgroup") },
	{ SLEEP_STORAGE,
	  PARTS("io_schedule", "folio_wait", "folio_lock", "wait_on_page", "lock_page", "_buffer",
		"submit_bio", "bio_await", "blk_", "blkdev_", "rq_qos", "wbt_", "dio_", "direct_IO",
		"iomap_", "filemap_", "balance_dirty", "wb_wait", "writeback", "sync_inodes",
		"jbd2", "transaction", "ext4_", "xfs_", "xlog_", "btrfs_", "wait_for_commit",
		"wait_log_commit", "f2fs_", "zil_", "txg_", "md_", "raid", "swap_read") },
};

char *wchan_read(int pid, int tid)
{
	autofree char *name = file_read("/proc/%d/task/%d/wchan", pid, tid);

	return name && *name && !isdigit((unsigned char)*name) ? TAKE(name) : NULL;
}

enum sleep_cause wchan_cause(const char *name)
{
	for (size_t i = 0; name && i < COUNT_OF(causes); i++)
		for (const char *const *part = causes[i].parts; *part; part++)
			if (strstr(name, *part))
				return causes[i].cause;
	return SLEEP_UNKNOWN;
}

bool thread_awaits_vfork(int pid, int tid, const char *status)
{
	autofree char *children = file_read("/proc/%d/task/%d/children", pid, tid);
	char *all = children ? text_trim(children, " ") : NULL;
	const char *blank = all ? strrchr(all, ' ') : NULL;
	const double newest = text_number(blank ?: all);
	autofree char *child = isfinite(newest) ? file_read("/proc/%.0f/status", newest) : NULL;

	return keyed_number(child, "VmSize:") == keyed_number(status, "VmSize:") &&
	       keyed_number(child, "VmRSS:") == keyed_number(status, "VmRSS:");
}
