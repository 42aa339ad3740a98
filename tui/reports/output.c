/*
 * The first report goes to a hidden file, which is renamed when it is complete. Each later one is
 * buffered and appended in one write, which is truncated away if it fails.
 */
#include "tui/reports/output.h"

#include "core/base/array.h"
#include "core/base/hash.h"
#include "core/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdio_ext.h>
#include <sys/stat.h>
#include <sys/vfs.h>

/* Where the path leads, found without following links that another user could have set. */
struct output_target {
	int stream; /* open for writing if the path is a pipe, a device or a descriptor; else -1 */
	int folder; /* otherwise the file's directory */
	char *name;
};

enum {
	LINK_LIMIT = 40 /* as in the kernel */
};

/*
 * The path is opened one component at a time, so that each link is checked and none can be swapped.
 */
struct path_walk {
	struct output_target *target;
	char *rest; /* what is left of the path, from the target's folder */
	bool may_exist;
	bool is_folder; /* the path ends in "/.", and what is missing of it is made */
	int links;
};

static uint32_t sudo_id(const char *variable, uint32_t own)
{
	const char *text = getenv(variable);
	uint64_t id;

	return geteuid() == 0 && text && text_to_u64(text, 10, &id) && id < UINT32_MAX ? id : own;
}

/* The user who ran sudo, else our own. */
static uid_t invoking_user(void)
{
	return sudo_id("SUDO_UID", geteuid());
}

static gid_t invoking_group(void)
{
	return sudo_id("SUDO_GID", getegid());
}

bool output_trusts(uid_t owner)
{
	return owner == 0 || owner == geteuid() || owner == invoking_user();
}

static bool give_to_invoker(int fd)
{
	/* FAT and a root-squashed NFS refuse chown. */
	return invoking_user() == geteuid() || fchown(fd, invoking_user(), invoking_group()) == 0 ||
	       errno == EPERM || errno == EINVAL;
}

static bool is_shared(int folder)
{
	struct stat status;

	return fstat(folder, &status) != 0 || status.st_mode & (S_IWGRP | S_IWOTH);
}

static bool is_in_proc(int folder)
{
	struct statfs system;

	return fstatfs(folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/* Reopening one of our descriptors would lose its offset, and fails for a socket. -1 if none. */
static int named_descriptor(const char *path)
{
	const char *number = text_after(path, "/dev/fd/") ?: text_after(path, "/proc/self/fd/");
	uint64_t fd;

	if (text_equal(path, "/dev/stdout"))
		return STDOUT_FILENO;
	if (text_equal(path, "/dev/stderr"))
		return STDERR_FILENO;
	return number && text_to_u64(number, 10, &fd) && fd <= INT_MAX ? (int)fd : -1;
}

static bool take_descriptor(struct output_target *target, int fd, struct error *error)
{
	/* Those that close on exec are ptop's own, not ones that it was given. */
	if (fcntl(fd, F_GETFD) != 0 || (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
		return error_set(error, "descriptor %d is not open for writing", fd);
	target->stream = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return target->stream >= 0 || error_set(error, "%m");
}

static bool enter(struct output_target *target, const char *name, int flags, struct error *error)
{
	const int folder = openat(target->folder, name, O_PATH | O_DIRECTORY | O_CLOEXEC | flags);

	if (folder < 0)
		return error_set(error, "%m");
	close_on_exit(&target->folder);
	target->folder = folder;
	return true;
}

static void set_rest(struct path_walk *walk, char *rest)
{
	free(walk->rest);
	walk->rest = rest;
}

static bool follow(struct path_walk *walk, int link, const struct stat *status, struct error *error)
{
	char link_text[PATH_MAX];
	const ssize_t length = readlinkat(link, "", link_text, sizeof(link_text));

	/* Root can write anywhere, so it follows no other user's links, even in private folders. */
	if (!output_trusts(status->st_uid) && (geteuid() == 0 || is_shared(walk->target->folder)))
		return error_set(error, "'%s' is another user's symbolic link; give the real path",
				 walk->target->name);
	if (length < 0)
		return error_set(error, "%m");
	if (++walk->links > LINK_LIMIT)
		return error_set(error, "%s", strerror(ELOOP));
	set_rest(walk, mem_printf("%.*s%s", (int)length, link_text, walk->rest));
	return true;
}

static bool open_stream(struct output_target *target, const struct stat *status, int flags,
			struct error *error)
{
	struct stat opened;

	target->stream = openat(target->folder, target->name,
				O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC | flags);
	if (target->stream < 0 || fstat(target->stream, &opened) != 0)
		return error_set(error, "%m");
	if (flags & O_NOFOLLOW &&
	    (opened.st_dev != status->st_dev || opened.st_ino != status->st_ino))
		return error_set(error, "it was replaced while it was being opened");
	return true;
}

static bool accept_existing(struct output_target *target, const struct stat *status,
			    struct error *error)
{
	if (S_ISREG(status->st_mode))
		return faccessat(target->folder, target->name, W_OK, AT_EACCESS) == 0 ||
		       error_set(error, "%m");
	if (S_ISDIR(status->st_mode))
		return error_set(error, "%s", strerror(EISDIR));
	if (!S_ISFIFO(status->st_mode) && !S_ISCHR(status->st_mode))
		return error_set(error, "it is a disk or a socket, not a file");
	if (!output_trusts(status->st_uid) && is_shared(target->folder))
		return error_set(error, "it is another user's pipe or device, in a shared folder");
	return open_stream(target, status, O_NOFOLLOW, error);
}

static bool make_folder(int parent, const char *name)
{
	struct stat status;

	if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0)
		return true;
	if (mkdirat(parent, name, 0700) != 0)
		return errno == EEXIST;

	autoclose const int listing = openat(parent, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	autoclose const int folder =
		openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (folder < 0 || !give_to_invoker(folder))
		return false;
	fsync(listing);
	return true;
}

/* Opens the next component of the path. The walk ends when the rest is empty. */
static bool step(struct path_walk *walk, struct error *error)
{
	struct output_target *target = walk->target;
	const size_t length = strcspn(walk->rest, "/");
	const char *after = walk->rest + length;
	const bool last = !*after;
	struct stat status;

	free(target->name);
	target->name = mem_strndup(walk->rest, length);
	set_rest(walk, mem_strdup(after));
	if (walk->is_folder && last)
		return true;
	if (walk->is_folder && !make_folder(target->folder, target->name))
		return error_set(error, "%m");

	autoclose int entry = openat(target->folder, target->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	if (entry < 0 || fstat(entry, &status) != 0)
		return (last && errno == ENOENT) || error_set(error, "%m");
	if (last && !walk->may_exist)
		return error_set(error, "%s", strerror(EEXIST));
	/* The links in /proc are the kernel's, and only the kernel can follow them. */
	if (S_ISLNK(status.st_mode) && !is_in_proc(target->folder))
		return follow(walk, entry, &status, error);
	if (last)
		return S_ISLNK(status.st_mode) ? open_stream(target, &status, 0, error)
					       : accept_existing(target, &status, error);
	after = walk->rest + strspn(walk->rest, "/");
	set_rest(walk, mem_strdup(*after ? after : "."));
	return enter(target, target->name, is_in_proc(target->folder) ? 0 : O_NOFOLLOW, error);
}

static bool walk_path(struct path_walk *walk, struct error *error)
{
	while (*walk->rest) {
		const int descriptor = named_descriptor(walk->rest);

		if (descriptor >= 0)
			return take_descriptor(walk->target, descriptor, error);
		if (*walk->rest == '/') {
			const char *below = walk->rest + strspn(walk->rest, "/");

			set_rest(walk, mem_strdup(*below ? below : "."));
			if (!enter(walk->target, "/", 0, error))
				return false;
		}
		if (!step(walk, error))
			return false;
	}
	/* A long run should not learn only at its end that the file cannot be made. */
	return walk->target->stream >= 0 ||
	       faccessat(walk->target->folder, ".", W_OK | X_OK, AT_EACCESS) == 0 ||
	       error_set(error, "%m");
}

/* Opening a FIFO waits for its reader. Without may_exist, anything of that name is an error. */
static bool target_find(struct output_target *target, const char *path, bool may_exist,
			struct error *error)
{
	if (!*path)
		return error_set(error, "the name is empty");

	struct path_walk walk = { target, mem_strdup(text_equal(path, "-") ? "/dev/stdout" : path),
				  .may_exist = may_exist };
	const bool found =
		(*path == '/' || text_equal(path, "-") || enter(target, ".", 0, error)) &&
		walk_path(&walk, error);

	free(walk.rest);
	return found;
}

int output_open_folder(const char *path, struct error *error)
{
	struct output_target target = { .stream = -1, .folder = AT_FDCWD };
	struct path_walk walk = { &target, mem_printf("%s/.", path), .is_folder = true };
	int folder = -1;

	if (walk_path(&walk, error) &&
	    (folder = openat(target.folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		error_set(error, "%m");
	close_on_exit(&target.folder);
	free(target.name);
	free(walk.rest);
	return folder;
}

int output_create_file(int folder, const char *name)
{
	const int file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (file < 0 || give_to_invoker(file))
		return file;

	const int cause = errno;

	close(file);
	unlinkat(folder, name, 0);
	errno = cause;
	return -1;
}

struct output {
	char *path;
	struct output_target target;
	bool overwrite;
	FILE *stream;
	int file;	 /* -1 until there is something to write */
	char *temp_name; /* the file's name until the first commit */
	bool published;
	ARRAY(char) pending;
	int failure; /* the first errno; nothing is written after it */
};

static bool write_all(int fd, const char *bytes, size_t size)
{
	while (size) {
		const ssize_t written = write(fd, bytes, size);

		if (written >= 0) {
			bytes += written;
			size -= written;
		} else if (errno == EAGAIN) {
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		} else if (errno != EINTR) {
			return false;
		}
	}
	return true;
}

/* Made late, so that a run that is killed before its report leaves nothing behind. */
static bool open_temp(struct output *output)
{
	static uint64_t serial;

	if (output->file >= 0)
		return true;

	autofree char *name = mem_printf(".ptop-%016" PRIx64, hash_mix(getpid(), serial++));

	output->file = output_create_file(output->target.folder, name);
	if (output->file < 0)
		return false;
	output->temp_name = TAKE(name);
	return true;
}

static bool store(struct output *output, const char *bytes, size_t size)
{
	if (output->target.stream >= 0)
		return write_all(output->target.stream, bytes, size);
	if (!output->published)
		return open_temp(output) && write_all(output->file, bytes, size);
	memcpy(array_extend(&output->pending, size), bytes, size);
	return true;
}

static ssize_t write_cookie(void *cookie, const char *bytes, size_t size)
{
	struct output *output = cookie;

	if (!output->failure && !store(output, bytes, size))
		output->failure = errno;
	return (ssize_t)size;
}

static bool rename_temp(const struct output *output)
{
	const int folder = output->target.folder;
	const char *temp = output->temp_name, *name = output->target.name;

	if (output->overwrite)
		return renameat(folder, temp, folder, name) == 0;
	if (renameat2(folder, temp, folder, name, RENAME_NOREPLACE) == 0)
		return true;
	/* NFS lacks that flag, but a link never replaces either. */
	return errno == EINVAL && linkat(folder, temp, folder, name, 0) == 0 &&
	       unlinkat(folder, temp, 0) == 0;
}

static bool publish(struct output *output)
{
	/* Some file systems report a full disk only at the sync. */
	output->published =
		open_temp(output) && fdatasync(output->file) == 0 && rename_temp(output);
	return output->published;
}

static bool append_pending(struct output *output)
{
	const off_t whole = lseek(output->file, 0, SEEK_END);
	const bool written = write_all(output->file, output->pending.items, output->pending.count);
	const int cause = errno;

	array_free(&output->pending);
	if (!written && ftruncate(output->file, whole) == 0)
		errno = cause;
	return written;
}

struct output *output_open(const char *path, bool overwrite, struct error *error)
{
	struct output *output = NEW(struct output);

	*output = (struct output){
		mem_strdup(path), { .stream = -1, .folder = AT_FDCWD }, overwrite, .file = -1
	};
	if (target_find(&output->target, path, overwrite, error)) {
		output->stream =
			fopencookie(output, "w", (cookie_io_functions_t){ .write = write_cookie });
		if (output->stream)
			return output;
		error_set(error, "%m");
	}
	error_prefix(error, "cannot write %s", path);
	output_close(output);
	return NULL;
}

FILE *output_stream(const struct output *output)
{
	return output->stream;
}

bool output_commit(struct output *output, struct error *error)
{
	fflush(output->stream);
	if (!output->failure && output->target.stream < 0 &&
	    !(output->published ? append_pending(output) : publish(output)))
		output->failure = errno;
	if (!output->failure)
		return true;
	errno = output->failure;
	error_set(error, "cannot write %s: %m", output->path);
	errno = output->failure;
	return false;
}

void output_close(struct output *output)
{
	if (!output)
		return;
	if (output->stream) {
		__fpurge(output->stream);
		fclose(output->stream);
	}
	if (output->temp_name && !output->published)
		unlinkat(output->target.folder, output->temp_name, 0);
	close_on_exit(&output->file);
	close_on_exit(&output->target.stream);
	close_on_exit(&output->target.folder);
	free(output->target.name);
	array_free(&output->pending);
	free(output->temp_name);
	free(output->path);
	free(output);
}
