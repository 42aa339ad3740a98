#include "sources/procfs/cgroup.h"

#include "core/base/text.h"
#include "sources/procfs/files.h"

#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <sys/stat.h>

/* The cgroup v1 hierarchy that has the perf_event controller, or else the unified one. */
static char *find_mount_point(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char *found = NULL, line[4096];
	struct mntent mount;

	while (mounts && getmntent_r(mounts, &mount, line, sizeof(line))) {
		if (text_equal(mount.mnt_type, "cgroup") && hasmntopt(&mount, "perf_event")) {
			free(found);
			found = mem_strdup(mount.mnt_dir);
			break;
		}
		if (!found && text_equal(mount.mnt_type, "cgroup2"))
			found = mem_strdup(mount.mnt_dir);
	}
	if (mounts)
		endmntent(mounts);
	return found;
}

/* What follows the folder in a path that lies within it, or NULL. */
static const char *path_within(const char *path, const char *folder)
{
	const char *rest = path ? text_after(path, folder) : NULL;

	return rest && (*rest == '/' || !*rest) ? rest : NULL;
}

bool cgroup_contains(const char *ancestor, const char *path)
{
	return path_within(path, text_equal(ancestor, "/") ? "" : ancestor);
}

int cgroup_open(const char *name, char **path, struct error *error)
{
	autofree char *root = find_mount_point();

	if (!root) {
		error_set(error, "cannot find cgroup '%s': no cgroup file system is mounted", name);
		return -1;
	}

	autofree char *given = mem_printf("%s/%s", root, path_within(name, root) ?: name);
	autofree char *real = realpath(given, NULL);
	const char *inner = path_within(real, root);
	const int fd = inner && *name ? open(real, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

	if (fd >= 0)
		*path = mem_strdup(*inner ? inner : "/");
	else if (errno == EACCES)
		error_set(error, "cannot open cgroup '%s': %m", name);
	else
		error_usage(
			error,
			"there is no cgroup '%s' that perf events can go by; name a folder under %s",
			name, root);
	return fd;
}

bool cgroup_is_root(int fd)
{
	struct stat status;

	/* Inode numbers are cgroup ids, and the root of a hierarchy is the first. */
	return fstat(fd, &status) == 0 && status.st_ino == 1;
}

static bool find_microseconds(const char *text, const char *key, uint64_t *time)
{
	const char *line = text ? strstr(text, key) : NULL;

	if (line)
		*time = strtoull(line + strlen(key), NULL, 10) * 1000;
	return line;
}

bool cgroup_read_times(int fd, struct mode_times *times)
{
	autofree char *text = file_read("/proc/self/fd/%d/cpu.stat", fd);

	return find_microseconds(text, "\nuser_usec ", &times->user) &&
	       find_microseconds(text, "\nsystem_usec ", &times->system);
}
