#include "tui/reports/output_place.h"

#include "core/base/memory.h"
#include "core/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>

enum {
	LINK_LIMIT = 40 /* as in the kernel */
};

/* The path is taken one name at a time, so that each link is judged and none can be swapped. */
struct walk {
	struct output_place *place;
	char *rest; /* what is left of the path, from the place's folder */
	bool may_exist;
	int links;
};

static uint32_t sudo_id(const char *variable, uint32_t own)
{
	const char *text = getenv(variable);
	uint64_t id;

	return geteuid() == 0 && text && text_to_u64(text, 10, &id) && id < UINT32_MAX ? id : own;
}

uid_t invoking_user(void)
{
	return sudo_id("SUDO_UID", geteuid());
}

gid_t invoking_group(void)
{
	return sudo_id("SUDO_GID", getegid());
}

static bool is_ours(const struct stat *entry)
{
	return entry->st_uid == 0 || entry->st_uid == geteuid() || entry->st_uid == invoking_user();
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

static bool take_descriptor(struct output_place *place, int fd, struct error *error)
{
	/* Those that close on exec are ptop's own, not ones that it was given. */
	if (fcntl(fd, F_GETFD) != 0 || (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
		return error_set(error, "descriptor %d is not open for writing", fd);
	place->stream = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return place->stream >= 0 || error_set(error, "%m");
}

static bool enter(struct output_place *place, const char *name, int flags, struct error *error)
{
	const int folder = openat(place->folder, name, O_PATH | O_DIRECTORY | O_CLOEXEC | flags);

	if (folder < 0)
		return error_set(error, "%m");
	close_on_exit(&place->folder);
	place->folder = folder;
	return true;
}

static void set_rest(struct walk *walk, char *rest)
{
	free(walk->rest);
	walk->rest = rest;
}

static bool follow(struct walk *walk, int link, const struct stat *status, struct error *error)
{
	char target[PATH_MAX];
	const ssize_t length = readlinkat(link, "", target, sizeof(target));

	/* Root could be led anywhere, so it trusts no one's links even in their own folders. */
	if (!is_ours(status) && (geteuid() == 0 || is_shared(walk->place->folder)))
		return error_set(error, "'%s' is another user's symbolic link; give the real path",
				 walk->place->name);
	if (length < 0)
		return error_set(error, "%m");
	if (++walk->links > LINK_LIMIT)
		return error_set(error, "%s", strerror(ELOOP));
	set_rest(walk, mem_printf("%.*s%s", (int)length, target, walk->rest));
	return true;
}

static bool open_stream(struct output_place *place, const struct stat *status, int flags,
			struct error *error)
{
	struct stat opened;

	place->stream = openat(place->folder, place->name,
			       O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC | flags);
	if (place->stream < 0 || fstat(place->stream, &opened) != 0)
		return error_set(error, "%m");
	if (flags & O_NOFOLLOW &&
	    (opened.st_dev != status->st_dev || opened.st_ino != status->st_ino))
		return error_set(error, "it was replaced while it was being opened");
	return true;
}

static bool accept_existing(struct output_place *place, const struct stat *status,
			    struct error *error)
{
	if (S_ISREG(status->st_mode))
		return faccessat(place->folder, place->name, W_OK, AT_EACCESS) == 0 ||
		       error_set(error, "%m");
	if (S_ISDIR(status->st_mode))
		return error_set(error, "%s", strerror(EISDIR));
	if (!S_ISFIFO(status->st_mode) && !S_ISCHR(status->st_mode))
		return error_set(error, "it is a disk or a socket, not a file");
	if (!is_ours(status) && is_shared(place->folder))
		return error_set(error, "it is another user's pipe or device, in a shared folder");
	return open_stream(place, status, O_NOFOLLOW, error);
}

/* Takes the next name off the path. The walk is over when nothing is left. */
static bool step(struct walk *walk, struct error *error)
{
	struct output_place *place = walk->place;
	const size_t length = strcspn(walk->rest, "/");
	const char *after = walk->rest + length;
	const bool last = !*after;
	struct stat status;

	free(place->name);
	place->name = mem_strndup(walk->rest, length);
	set_rest(walk, mem_strdup(after));

	autoclose int entry = openat(place->folder, place->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	if (entry < 0 || fstat(entry, &status) != 0)
		return (last && errno == ENOENT) || error_set(error, "%m");
	if (last && !walk->may_exist)
		return error_set(error, "%s", strerror(EEXIST));
	/* The links in /proc are the kernel's, and only the kernel can follow them. */
	if (S_ISLNK(status.st_mode) && !is_in_proc(place->folder))
		return follow(walk, entry, &status, error);
	if (last)
		return S_ISLNK(status.st_mode) ? open_stream(place, &status, 0, error)
					       : accept_existing(place, &status, error);
	after = walk->rest + strspn(walk->rest, "/");
	set_rest(walk, mem_strdup(*after ? after : "."));
	return enter(place, place->name, is_in_proc(place->folder) ? 0 : O_NOFOLLOW, error);
}

static bool walk_path(struct walk *walk, struct error *error)
{
	while (*walk->rest) {
		const int descriptor = named_descriptor(walk->rest);

		if (descriptor >= 0)
			return take_descriptor(walk->place, descriptor, error);
		if (*walk->rest == '/') {
			const char *below = walk->rest + strspn(walk->rest, "/");

			set_rest(walk, mem_strdup(*below ? below : "."));
			if (!enter(walk->place, "/", 0, error))
				return false;
		}
		if (!step(walk, error))
			return false;
	}
	/* A long run should not learn only at its end that the file cannot be made. */
	return walk->place->stream >= 0 ||
	       faccessat(walk->place->folder, ".", W_OK | X_OK, AT_EACCESS) == 0 ||
	       error_set(error, "%m");
}

bool output_place_find(struct output_place *place, const char *path, bool may_exist,
		       struct error *error)
{
	*place = (struct output_place){ .stream = -1, .folder = AT_FDCWD };
	if (!*path)
		return error_set(error, "the name is empty");

	struct walk walk = { place, mem_strdup(text_equal(path, "-") ? "/dev/stdout" : path),
			     .may_exist = may_exist };
	const bool found = (*path == '/' || text_equal(path, "-") || enter(place, ".", 0, error)) &&
			   walk_path(&walk, error);

	free(walk.rest);
	if (!found)
		output_place_deinit(place);
	return found;
}

void output_place_deinit(struct output_place *place)
{
	close_on_exit(&place->stream);
	close_on_exit(&place->folder);
	free(place->name);
}
