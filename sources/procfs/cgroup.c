#include "sources/procfs/cgroup.h"

#include "core/base/text.h"
#include "sources/procfs/files.h"
#include "sources/procfs/process.h"

#include <fcntl.h>
#include <ftw.h>
#include <mntent.h>
#include <sys/stat.h>

enum {
	CONTAINER_ID = 64, /* hex digits */
	SHORT_ID = 12,
};

/* A folder of that name, in one of the hierarchies. */
struct cgroup_folder {
	char *folder, *path;
	int hierarchy;
	enum cgroup_rank rank;
};

struct folder_list {
	ARRAY(struct cgroup_folder) all;
};

/* What follows the folder in a path that lies within it, or NULL. */
static const char *path_within(const char *path, const char *folder)
{
	const char *rest = path ? text_after(path, folder) : NULL;

	return rest && (*rest == '/' || !*rest) ? rest : NULL;
}

/* In a cgroup namespace, the paths of cgroups outside it begin with "/..". */
bool cgroup_contains(const char *ancestor, const char *path)
{
	const char *rest = path_within(path, text_equal(ancestor, "/") ? "" : ancestor);

	return rest && !path_within(rest, "/..");
}

bool cgroup_has_process(const struct cgroup_spec *cgroup, int pid)
{
	autofree char *text = process_read_cgroups(pid);
	struct cgroup_line line;

	for (char *rest = text; process_next_cgroup(&rest, &line);)
		if (line.hierarchy == cgroup->hierarchy)
			return cgroup_contains(cgroup->path, line.path);
	return false;
}

static bool mounts_hierarchy(const struct mntent *mount, const struct cgroup_line *line)
{
	autofree char *first = mem_strndup(line->controllers, strcspn(line->controllers, ","));

	return *first ? text_equal(mount->mnt_type, "cgroup") && hasmntopt(mount, first)
		      : text_equal(mount->mnt_type, "cgroup2");
}

static void add_folder(struct folder_list *found, const char *name, const char *root,
		       const struct cgroup_line *line)
{
	autofree char *given = mem_printf("%s/%s", root, path_within(name, root) ?: name);
	autofree char *own = realpath(name, NULL);
	autofree char *real = realpath(*name == '/' && path_within(own, root) ? own : given, NULL);
	const char *inner = path_within(real, root);
	struct stat status;

	if (real && inner && stat(real, &status) == 0 && S_ISDIR(status.st_mode))
		array_push(&found->all, (struct cgroup_folder){ mem_strdup(real),
								mem_strdup(*inner ? inner : "/"),
								line->hierarchy, line->rank });
}

/* Returns the rank of the hierarchy that perf events go by. */
static enum cgroup_rank find_folders(const char *name, struct folder_list *found)
{
	autofree char *own = file_read("/proc/self/cgroup");
	enum cgroup_rank of_events = CGROUP_RANK_UNIFIED;
	struct cgroup_line line;
	struct mntent mount;
	char buffer[4096];

	for (char *rest = own; process_next_cgroup(&rest, &line);) {
		FILE *mounts = setmntent("/proc/self/mounts", "re");

		of_events = MAX(of_events, line.rank);
		while (mounts && getmntent_r(mounts, &mount, buffer, sizeof(buffer)))
			if (mounts_hierarchy(&mount, &line))
				add_folder(found, name, mount.mnt_dir, &line);
		if (mounts)
			endmntent(mounts);
	}
	return of_events;
}

static int lists_a_thread(const char *path, UNUSED const struct stat *status, UNUSED int type,
			  struct FTW *place)
{
	const char *name = path + place->base;
	long tid;

	return (text_equal(name, "tasks") || text_equal(name, "cgroup.threads")) &&
	       file_read_number(&tid, "%s", path);
}

/* Of folders with one name, the one meant is the highest in rank among those that have tasks. */
static const struct cgroup_folder *choose_folder(const struct folder_list *found)
{
	const struct cgroup_folder *best = NULL;
	unsigned best_score = 0;

	array_each(folder, &found->all) {
		const bool populated = found->all.count > 1 &&
				       nftw(folder->folder, lists_a_thread, 8, FTW_PHYS) > 0;
		const unsigned score = folder->rank + (populated ? CGROUP_RANK_PERF_V1 : 0);

		if (score > best_score) {
			best_score = score;
			best = folder;
		}
	}
	return best;
}

/* False if there is no such folder. If there is one and it will not open, fd is -1. */
static bool open_folder(struct cgroup_spec *cgroup, const char *name)
{
	struct folder_list found = {};
	const enum cgroup_rank of_events = find_folders(name, &found);
	const struct cgroup_folder *best = choose_folder(&found);

	if (best) {
		free(cgroup->path);
		cgroup->path = mem_strdup(best->path);
		cgroup->hierarchy = best->hierarchy;
		cgroup->fd = open(best->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		cgroup->has_events = cgroup->fd >= 0 && best->rank == of_events;
	}
	array_each(folder, &found.all) {
		free(folder->folder);
		free(folder->path);
	}
	array_free(&found.all);
	return best;
}

/* The part of the path that the name stands for, to be freed; or NULL. */
static char *match_path(const char *name, const char *path)
{
	static const char hex[] = "0123456789abcdef";

	if (*name == '/')
		return cgroup_contains(name, path) ? mem_strdup(name) : NULL;

	const bool is_id = strlen(name) >= SHORT_ID && !name[strspn(name, hex)];
	const char *id = is_id ? strstr(path, name) : NULL;

	/* Podman keeps a container's monitor in a cgroup beside it, with the same id. */
	if (!id || strspn(id, hex) != CONTAINER_ID || strstr(path, "-conmon-"))
		return NULL;
	return mem_strndup(path, strchrnul(id, '/') - path);
}

/* For a container's id, and for a cgroup whose folder is not mounted here. */
static bool find_by_process(struct cgroup_spec *cgroup, const char *name)
{
	struct id_list pids = {};

	directory_read_ids(&pids, "/proc");
	for (size_t i = 0; !cgroup->path && i < pids.all.count; i++) {
		autofree char *text = process_read_cgroups(pids.all.items[i]);
		struct cgroup_line line;

		for (char *rest = text; !cgroup->path && process_next_cgroup(&rest, &line);) {
			cgroup->path = match_path(name, line.path);
			cgroup->hierarchy = line.hierarchy;
		}
	}
	array_free(&pids.all);
	return cgroup->path;
}

bool cgroup_open(struct cgroup_spec *cgroup, const char *name, struct error *error)
{
	*cgroup = (struct cgroup_spec){ .fd = -1 };
	if (*name && open_folder(cgroup, name))
		return true;
	if (!find_by_process(cgroup, name))
		return error_usage(
			error,
			"there is no cgroup '%s'; `ptop -b -n 1 -s cgroup` lists those that are busy",
			name);

	autofree char *path = mem_strdup(cgroup->path);

	open_folder(cgroup, path);
	return true;
}

void cgroup_close(struct cgroup_spec *cgroup)
{
	if (cgroup->path)
		close_on_exit(&cgroup->fd);
	free(cgroup->path);
	*cgroup = (struct cgroup_spec){};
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
