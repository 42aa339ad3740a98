#include "sources/procfs/locked.h"

#include "core/base/worker.h"
#include "sources/procfs/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>

enum {
	/* Each call that is given up keeps a thread. Past this many, the likely ones are not made.
	 */
	CAUTION_COUNT = 8,
};

static struct pool pool = { "ptop-proc", .group_limit = 24, .stuck_time = STUCK_TIME };

struct proc_call {
	struct job job;
	struct job_ops ops;
	int pid;
	char *path;

	char *text;
	int fd, cause;
};

static struct proc_call *call_of(const struct job *job)
{
	return CONTAINER_OF(job, struct proc_call, job);
}

static void read_text(struct job *job, const _Atomic(bool) *cancelled UNUSED)
{
	call_of(job)->text = file_read("%s", call_of(job)->path);
	call_of(job)->cause = errno;
}

static void read_link(struct job *job, const _Atomic(bool) *cancelled UNUSED)
{
	char target[PATH_MAX];
	const ssize_t length = readlink(call_of(job)->path, target, sizeof(target));

	call_of(job)->cause = errno;
	call_of(job)->text = length > 0 ? mem_strndup(target, length) : NULL;
}

static void open_handle(struct job *job, const _Atomic(bool) *cancelled UNUSED)
{
	struct proc_call *call = call_of(job);

	call->fd = open(call->path, O_PATH | O_CLOEXEC);
	call->cause = errno;
	/* The caller will stat it, and a few file systems ask their server even with this flag. */
	if (call->fd >= 0)
		statx(call->fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS,
		      &(struct statx){});
}

static void destroy(struct job *job)
{
	struct proc_call *call = call_of(job);

	close_on_exit(&call->fd);
	free(call->text);
	free(call->path);
	free(call);
}

char *process_describe(int pid)
{
	autofree char *comm = file_read("/proc/%d/comm", pid);

	return comm ? mem_printf("process %d (%s)", pid, comm) : mem_printf("process %d", pid);
}

static char *describe(const struct job *job)
{
	return job->group == PROC_CGROUP_LOCK ? mem_strdup("the cgroup hierarchy")
					      : process_describe(call_of(job)->pid);
}

bool process_is_blocked(int pid)
{
	struct id_list tids = {};
	bool blocked = false;

	directory_read_ids(&tids, "/proc/%d/task", pid);
	for (size_t i = 0; !blocked && i < tids.all.count; i++) {
		autofree char *status =
			file_read("/proc/%d/task/%d/status", pid, tids.all.items[i]);

		blocked = status && strstr(status, "\nState:\tD");
	}
	array_free(&tids.all);
	return blocked;
}

bool locked_call(struct job *job, int pid, enum proc_lock lock)
{
	job->group = lock;
	job->resource = (uint64_t)lock << 32 | (lock == PROC_CGROUP_LOCK ? 0 : (uint32_t)pid);
	/* A reader waits only behind a writer, which as a rule is in uninterruptible sleep. */
	if (lock == PROC_MMAP_LOCK && pool_count_abandoned(&pool) >= CAUTION_COUNT &&
	    process_is_blocked(pid)) {
		job->ops->finish(job);
		errno = ETIMEDOUT;
		return false;
	}
	return pool_call(&pool, job);
}

struct result {
	char *text;
	int fd;
};

PRINTF_LIKE(4, 0)
static struct result make_call(void (*run)(struct job *job, const _Atomic(bool) *cancelled),
			       int pid, enum proc_lock lock, const char *format, va_list arguments)
{
	struct result result = { .fd = -1 };

	/* Short-lived processes are often gone already, and need no worker. */
	if (kill(pid, 0) != 0 && errno == ESRCH) {
		errno = ENOENT;
		return result;
	}

	struct proc_call *call = NEW(struct proc_call);

	*call = (struct proc_call){
		{ .ops = &call->ops },
		{ run, destroy, describe },
		pid,
		mem_vprintf(format, arguments),
		.fd = -1,
	};
	if (locked_call(&call->job, pid, lock)) {
		const int cause = call->cause;

		result = (struct result){ TAKE(call->text), take_fd(&call->fd) };
		destroy(&call->job);
		errno = cause;
	}
	return result;
}

char *locked_read(int pid, enum proc_lock lock, const char *path_format, ...)
{
	va_list arguments;

	va_start(arguments, path_format);
	char *text = make_call(read_text, pid, lock, path_format, arguments).text;
	va_end(arguments);
	return text;
}

char *locked_read_link(int pid, enum proc_lock lock, const char *path_format, ...)
{
	va_list arguments;

	va_start(arguments, path_format);
	char *text = make_call(read_link, pid, lock, path_format, arguments).text;
	va_end(arguments);
	return text;
}

int locked_open(int pid, enum proc_lock lock, const char *path_format, ...)
{
	va_list arguments;

	va_start(arguments, path_format);
	const int fd = make_call(open_handle, pid, lock, path_format, arguments).fd;
	va_end(arguments);
	return fd;
}
