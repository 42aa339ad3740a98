#include "sources/symbolize/files/paths.h"

#include "core/base/hash.h"
#include "core/base/text.h"
#include "core/base/worker.h"
#include "core/model/record.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#ifndef RESOLVE_CACHED
#define RESOLVE_CACHED 0x20 /* since Linux 5.12 */
#endif

enum {
	PROC_PATH_SIZE = 96,
	HANDLE = O_PATH | O_CLOEXEC,
};

/* Before Linux 5.6 the only way to stay inside is to follow no link at all. */
static int walk_without_links(int root, const char *path)
{
	autofree char *copy = mem_strdup(path);
	int at = fcntl(root, F_DUPFD_CLOEXEC, 0);

	for (char *rest = copy, *name; at >= 0 && (name = strsep(&rest, "/"));) {
		autoclose const int parent = at;

		errno = EXDEV;
		at = text_equal(name, "..")
			     ? -1
			     : openat(parent, *name ? name : ".", HANDLE | O_NOFOLLOW);
	}
	return at;
}

struct path_lookup {
	int root;
	const char *path;
	unsigned flags;
};

/* With PATH_NO_WAITING, errno is EAGAIN if it is not cached, and ENOSYS if Linux cannot tell. */
static int look_up(void *context)
{
	const struct path_lookup *lookup = context;
	const int root = lookup->root;
	struct open_how how = {
		.flags = HANDLE | (lookup->flags & PATH_NO_LINK ? O_NOFOLLOW : 0),
		.resolve = (root == OWN_ROOT ? 0 : RESOLVE_IN_ROOT) |
			   (lookup->flags & PATH_NO_WAITING ? RESOLVE_CACHED : 0),
	};

	errno = ESRCH;
	if (root == -1)
		return -1;

	const int handle = (int)syscall(__NR_openat2, root == OWN_ROOT ? AT_FDCWD : root,
					lookup->path, &how, sizeof(how));

	/* EINVAL is before Linux 5.12. Containers' filters refuse unknown calls with EPERM. */
	if (handle >= 0 || (errno != ENOSYS && errno != EPERM && errno != EINVAL))
		return handle;
	errno = ENOSYS;
	if (lookup->flags & PATH_NO_WAITING)
		return -1;
	return root == OWN_ROOT ? open(lookup->path, (int)how.flags)
				: walk_without_links(root, lookup->path);
}

/* Of the longest part of the path that is cached: that is where a lookup would wait. */
static struct file_stat stat_cached_part(int root, const char *path)
{
	autofree char *part = mem_strdup(path);
	struct file_stat stat = {};

	for (char *end = strchr(part, '\0'); end; end = strrchr(part, '/')) {
		*end = '\0';

		autoclose const int handle =
			look_up(&(struct path_lookup){ root, *part ? part : "/", PATH_NO_WAITING });

		if (handle_stat(handle, &stat))
			break;
	}
	return stat;
}

/*
 * Once a FUSE server has read a request, not even SIGKILL ends the wait for its answer, and ptop
 * could not exit. Each FUSE or NFS mount has an entry among the backing devices.
 */
static int open_on_device(const struct file_stat *stat, int (*opener)(void *context), void *context)
{
	autofree char *entry = mem_printf("/sys/class/bdi/0:%u", stat->minor);

	return stat->major == 0 && access(entry, F_OK) == 0
		       ? thread_call_detachable(opener, context)
		       : opener(context);
}

static int look_up_slowly(int root, const char *path, const void *flags)
{
	const struct file_stat stat = stat_cached_part(root, path);

	return open_on_device(
		&stat, look_up,
		&(struct path_lookup){ root, path, *(const unsigned *)flags & ~PATH_NO_WAITING });
}

int path_in_root(int root, const char *path, unsigned flags)
{
	const int handle = look_up(&(struct path_lookup){ root, path, flags | PATH_NO_WAITING });

	if (handle >= 0 || (errno != ENOSYS && (errno != EAGAIN || flags & PATH_NO_WAITING)))
		return handle;
	return flags & (PATH_NO_WAITING | PATH_OPTIONAL)
		       ? path_open_on_worker(root, path, look_up_slowly, &flags, sizeof(flags))
		       : look_up_slowly(root, path, &flags);
}

struct path_call {
	struct job job;
	path_opener *opener;
	int root, fd, cause;
	char *path;
	void *context;
};

static void run_call(struct job *job, const _Atomic(bool) *cancelled UNUSED)
{
	struct path_call *call = CONTAINER_OF(job, struct path_call, job);

	call->fd = call->opener(call->root, call->path, call->context);
	call->cause = errno;
}

static void destroy_call(struct job *job)
{
	struct path_call *call = CONTAINER_OF(job, struct path_call, job);

	close_on_exit(&call->root);
	close_on_exit(&call->fd);
	free(call->path);
	free(call->context);
	free(call);
}

static char *describe_call(const struct job *job)
{
	return mem_strdup(CONTAINER_OF(job, struct path_call, job)->path);
}

bool file_call(struct job *job, const struct file_stat *stat)
{
	static struct pool pool = { "ptop-files", .group_limit = 4, .stuck_time = STUCK_TIME };

	job->group = hash_mix(stat->major, stat->minor);
	job->resource = hash_mix(job->group, stat->inode);
	return pool_call(&pool, job);
}

int path_open_on_worker(int root, const char *path, path_opener *opener, const void *context,
			size_t size)
{
	static const struct job_ops ops = { run_call, destroy_call, describe_call };
	struct file_stat stat = stat_cached_part(root, path);
	struct path_call *call = NEW(struct path_call);

	*call = (struct path_call){
		{ .ops = &ops },
		opener,
		.root = root < 0 ? root : fcntl(root, F_DUPFD_CLOEXEC, 0),
		.fd = -1,
		.path = mem_strdup(path),
		.context = mem_copy(context, size),
	};
	/* Where Linux cannot tell what is cached, the top folder stands for the mount. */
	if (!stat.mode)
		stat.minor = (uint32_t)hash_bytes(0, path, strcspn(path + !!*path, "/"));
	if (!file_call(&call->job, &stat))
		return -1;

	const int fd = take_fd(&call->fd), cause = call->cause;

	destroy_call(&call->job);
	errno = cause;
	return fd;
}

static void link_of(int handle, char link[PROC_PATH_SIZE])
{
	snprintf(link, PROC_PATH_SIZE, "/proc/self/fd/%d", handle);
}

/* A new process gets a copy of at least so many descriptors, and would wait on FUSE to close one.
 */
#define COPIED_FDS 64

static int open_for_reading(void *link)
{
	/* Without O_NONBLOCK, a lease on the file could block the open. */
	autoclose int fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	const int moved = fd >= 0 && fd < COPIED_FDS ? fcntl(fd, F_DUPFD_CLOEXEC, COPIED_FDS) : -1;

	return moved < 0 ? take_fd(&fd) : moved;
}

int handle_read(int handle)
{
	char link[PROC_PATH_SIZE];
	struct file_stat stat;

	if (!handle_stat(handle, &stat))
		return -1;
	errno = S_ISDIR(stat.mode) ? EISDIR : EINVAL;
	link_of(handle, link);
	return S_ISREG(stat.mode) ? open_on_device(&stat, open_for_reading, link) : -1;
}

int path_read(int root, const char *path)
{
	autoclose const int handle = path_in_root(root, path, 0);

	return handle_read(handle);
}

static int read_path(int root, const char *path, const void *context UNUSED)
{
	return path_read(root, path);
}

int path_read_optional(int root, const char *path)
{
	autoclose const int handle = look_up(&(struct path_lookup){ root, path, PATH_NO_WAITING });

	/* Most are known to be missing. */
	if (handle < 0 && errno == ENOENT)
		return -1;
	return path_open_on_worker(root, path, read_path, NULL, 0);
}

char *handle_path(int handle)
{
	char link[PROC_PATH_SIZE], path[PATH_MAX];

	link_of(handle, link);

	const ssize_t length = readlink(link, path, sizeof(path));

	return length > 0 ? mem_strndup(path, length) : NULL;
}

static uint64_t nanoseconds(struct statx_timestamp time)
{
	return (uint64_t)time.tv_sec * SECOND + time.tv_nsec;
}

static bool stat_at(int handle, const char *path, struct file_stat *stat)
{
	struct statx status;

	if (statx(handle, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
		  STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID, &status))
		return false;
	*stat = (struct file_stat){
		.major = status.stx_dev_major,
		.minor = status.stx_dev_minor,
		.mode = status.stx_mode,
		.links = status.stx_nlink,
		.uid = status.stx_uid,
		.inode = status.stx_ino,
		.size = status.stx_size,
		.mount = status.stx_mask & STATX_MNT_ID ? status.stx_mnt_id : 0,
		.born = status.stx_mask & STATX_BTIME ? nanoseconds(status.stx_btime) : 0,
		.modified = nanoseconds(status.stx_mtime),
		.changed = nanoseconds(status.stx_ctime),
	};
	return true;
}

bool handle_stat(int handle, struct file_stat *stat)
{
	return handle >= 0 && stat_at(handle, "", stat);
}

bool handle_is_own_root(int root)
{
	struct file_stat own, other;

	return handle_stat(root, &other) && stat_at(AT_FDCWD, "/", &own) &&
	       own.mount == other.mount && own.major == other.major && own.minor == other.minor &&
	       own.inode == other.inode;
}

size_t path_length_undeleted(const char *path)
{
	return strlen(path) - (text_ends_with(path, DELETED_MARK) ? strlen(DELETED_MARK) : 0);
}
