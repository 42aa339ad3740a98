#include "sources/symbolize/files/paths.h"

#include "core/base/clock.h"
#include "core/base/memory.h"
#include "core/base/text.h"
#include "core/model/record.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum {
	PROC_PATH_SIZE = 96,
	HANDLE = O_PATH | O_CLOEXEC,
};

int path_in_proc(int tid, const char *format, ...)
{
	char path[PROC_PATH_SIZE];
	const int length = snprintf(path, sizeof(path), "/proc/%d/", tid);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path + length, sizeof(path) - length, format, arguments);
	va_end(arguments);
	return open(path, HANDLE);
}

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

int path_in_root(int root, const char *path, unsigned flags)
{
	struct open_how how = {
		.flags = HANDLE | (flags & PATH_NO_LINK ? O_NOFOLLOW : 0),
		.resolve = (root == OWN_ROOT ? 0 : RESOLVE_IN_ROOT) |
			   (flags & PATH_NO_WAITING ? RESOLVE_CACHED : 0),
	};
	const int from = root == OWN_ROOT ? AT_FDCWD : root;

	errno = ESRCH;
	if (root == -1)
		return -1;

	int handle = (int)syscall(SYS_openat2, from, path, &how, sizeof(how));

	if (handle < 0 && errno == EINVAL) { /* before Linux 5.12 */
		how.resolve &= ~RESOLVE_CACHED;
		handle = (int)syscall(SYS_openat2, from, path, &how, sizeof(how));
	}
	/* Containers' filters refuse calls that they do not know with EPERM. */
	if (handle >= 0 || (errno != ENOSYS && errno != EPERM))
		return handle;
	return root == OWN_ROOT ? open(path, (int)how.flags) : walk_without_links(root, path);
}

static void link_of(int handle, char link[PROC_PATH_SIZE])
{
	snprintf(link, PROC_PATH_SIZE, "/proc/self/fd/%d", handle);
}

int handle_read(int handle)
{
	char link[PROC_PATH_SIZE];
	struct file_stat stat;

	if (!handle_stat(handle, &stat))
		return -1;
	errno = S_ISDIR(stat.mode) ? EISDIR : EINVAL;
	link_of(handle, link);
	/* Without O_NONBLOCK, a lease on the file could block the open. */
	return S_ISREG(stat.mode) ? open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
}

int path_read(int root, const char *path)
{
	autoclose const int handle = path_in_root(root, path, 0);

	return handle_read(handle);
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
