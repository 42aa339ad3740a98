#include "sources/pmu/tracepoints.h"

#include "sources/procfs/files.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>

/* The folder of subsystems, to be freed. Mounting is the administrator's decision, not ours. */
static char *find_events_folder(const char *sysroot, struct error *error)
{
	static const char *const mounts[] = { "/sys/kernel/tracing", "/sys/kernel/debug/tracing" };
	bool refused = false;

	for (size_t i = 0; i < COUNT_OF(mounts); i++) {
		autofree char *folder = mem_printf("%s%s/events", sysroot, mounts[i]);
		DIR *directory = opendir(folder);

		if (directory) {
			closedir(directory);
			return TAKE(folder);
		}
		refused = refused || (i == 0 && errno == EACCES);
	}
	if (refused)
		error_set(error, "this user may not read the tracepoints in %s; run ptop with sudo",
			  mounts[0]);
	else
		error_set(error, "tracepoints need tracefs; run: sudo mount -t tracefs nodev %s",
			  mounts[0]);
	return NULL;
}

struct name_list {
	ARRAY(char *) all;
};

/* A plain name is not searched for: a kernel has thousands of tracepoints. */
static struct name_list expand(const char *folder, const char *pattern)
{
	struct name_list names = {};
	struct dirent **entries;

	if (!strpbrk(pattern, "*?[")) {
		if (*pattern != '.')
			array_push(&names.all, mem_strdup(pattern));
		return names;
	}
	const int count = scandir(folder, &entries, NULL, alphasort);

	for (int i = 0; i < count; i++) {
		if (entries[i]->d_name[0] != '.' && fnmatch(pattern, entries[i]->d_name, 0) == 0)
			array_push(&names.all, mem_strdup(entries[i]->d_name));
		free(entries[i]);
	}
	if (count >= 0)
		free(entries);
	return names;
}

static void name_list_deinit(struct name_list *names)
{
	array_each(name, &names->all)
		free(*name);
	array_free(&names->all);
}

static void add_subsystem(const char *events, const char *subsystem, const char *pattern,
			  struct tracepoint_list *found)
{
	autofree char *folder = mem_printf("%s/%s", events, subsystem);
	CLEANUP(name_list_deinit) struct name_list names = expand(folder, pattern);
	long id;

	array_each(name, &names.all)
		if (file_read_number(&id, "%s/%s/id", folder, *name))
			array_push(
				&found->all,
				(struct tracepoint){ mem_printf("%s:%s", subsystem, *name), id });
}

bool tracepoints_find(const char *sysroot, const char *subsystem, const char *name,
		      struct tracepoint_list *found, struct error *error)
{
	autofree char *events = find_events_folder(sysroot, error);

	if (!events)
		return false;
	CLEANUP(name_list_deinit) struct name_list subsystems = expand(events, subsystem);

	array_each(each, &subsystems.all)
		add_subsystem(events, *each, name, found);
	return true;
}
