#include "sources/symbolize/runtime/process_view.h"

#include "core/base/text.h"
#include "core/base/worker.h"
#include "sources/procfs/files.h"
#include "sources/procfs/locked.h"
#include "sources/procfs/process.h"
#include "sources/symbolize/files/mapped_open.h"

/* The kernel rounds a start down to a tick. This is the end of that tick. */
static uint64_t start_time(const struct process_stat *stat)
{
	return wall_boot_time() + (stat->start_ticks + 1) * (SECOND / sysconf(_SC_CLK_TCK));
}

/* After a chroot, both links begin with the path of the root. */
static char *read_folder(int pid, int tid)
{
	autofree char *root = locked_read_link(pid, PROC_EXEC_LOCK, "/proc/%d/root", tid);
	autofree char *folder = locked_read_link(pid, PROC_EXEC_LOCK, "/proc/%d/cwd", tid);

	if (!root || !folder)
		return NULL;

	const char *rest = text_equal(root, "/") ? folder : text_after(folder, root);

	return rest && (!*rest || *rest == '/') ? mem_strdup(text_equal(rest, "/") ? "" : rest)
						: NULL;
}

bool process_view_read(struct process_view *view, int pid, int tid)
{
	struct process_stat stat;

	/* Either may have exited before the other. */
	if (tid <= 0 || !process_has_thread(pid, tid))
		tid = pid;

	autoclose const int root = open_process_root(pid, tid);

	*view = (struct process_view){ pid, process_read_uid(tid), .read = wall_now() };
	if (view->uid == NO_ID || !handle_stat(root, &view->root) ||
	    !process_read_stat(pid, pid, &stat))
		return false;
	view->start_ticks = stat.start_ticks;
	view->started = start_time(&stat);
	view->in_own_root = handle_is_own_root(root);
	view->folder = read_folder(pid, tid);
	return true;
}

void process_view_deinit(struct process_view *view)
{
	free(TAKE(view->folder));
}

/* A later container may get the same numbers, so only a process that was there too counts. */
static int open_same_root(const struct process_view *view, int pid, int tid)
{
	autoclose int root = open_process_root(pid, tid);
	struct process_stat process;
	struct file_stat stat;

	return handle_stat(root, &stat) && stat.mount == view->root.mount &&
			       stat.major == view->root.major && stat.minor == view->root.minor &&
			       stat.inode == view->root.inode &&
			       process_read_stat(pid, pid, &process) &&
			       (process.start_ticks <= view->start_ticks ||
				start_time(&process) <= view->read)
		       ? take_fd(&root)
		       : -1;
}

int process_view_open_root(const struct process_view *view, int tid)
{
	if (view->in_own_root)
		return path_in_root(OWN_ROOT, "/", 0);

	int root = open_same_root(view, view->pid, tid);
	struct id_list pids = {};

	if (root < 0)
		directory_read_ids(&pids, "/proc");
	for (size_t i = pids.all.count; root < 0 && i--;)
		root = open_same_root(view, pids.all.items[i], pids.all.items[i]);
	array_free(&pids.all);
	return root;
}

struct early_view {
	struct job job;
	_Atomic(unsigned) references;
	_Atomic(bool) ready;
	int pid, tid;
	struct process_view view;
};

static void read_early(struct job *job, UNUSED const _Atomic(bool) *cancelled)
{
	struct early_view *early = CONTAINER_OF(job, struct early_view, job);

	early->ready = process_view_read(&early->view, early->pid, early->tid);
}

static void finish_early(struct job *job)
{
	early_view_release(CONTAINER_OF(job, struct early_view, job));
}

struct early_view *early_view_request(int pid, int tid)
{
	static const struct job_ops ops = { read_early, .finish = finish_early };
	static struct pool pool = { "ptop-roots", .group_limit = 4, .stuck_time = STUCK_TIME };
	struct early_view *early = NEW(struct early_view);

	early->job = (struct job){ &ops, .resource = pid };
	early->references = 2;
	early->pid = pid;
	early->tid = tid;
	pool_submit(&pool, &early->job);
	return early;
}

struct early_view *early_view_hold(struct early_view *early)
{
	early->references++;
	return early;
}

void early_view_release(struct early_view *early)
{
	if (!early || --early->references)
		return;
	process_view_deinit(&early->view);
	free(early);
}

const struct process_view *early_view_get(const struct early_view *early)
{
	return early->ready ? &early->view : NULL;
}
