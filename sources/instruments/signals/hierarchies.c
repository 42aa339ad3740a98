#include "sources/instruments/signals/hierarchies.h"

#include "core/base/text.h"
#include "sources/procfs/files.h"
#include "sources/procfs/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

static const char *const v1_names[] = {
	[CONTROLLER_CPU] = "cpu",
	[CONTROLLER_CPUACCT] = "cpuacct",
	[CONTROLLER_MEMORY] = "memory",
	[CONTROLLER_FREEZER] = "freezer",
};

/* mountinfo writes blanks and backslashes in octal, as \040. */
static char *unescape(const char *text)
{
	char *plain = mem_alloc(strlen(text) + 1, 1);

	for (char *out = plain; *text; out++) {
		if (*text == '\\' && strspn(text + 1, "01234567") >= 3) {
			*out = (char)((text[1] - '0') << 6 | (text[2] - '0') << 3 |
				      (text[3] - '0'));
			text += 4;
		} else {
			*out = *text++;
		}
	}
	return plain;
}

/* Of several mounts, the one that shows most. One from above our cgroup namespace is of no use. */
static void consider_mount(struct hierarchy *hierarchy, const char *root, const char *folder,
			   bool v1)
{
	hierarchy->v1 = v1;
	if (!cgroup_contains("/", root) ||
	    (hierarchy->root && strlen(hierarchy->root) <= strlen(root)))
		return;
	free(hierarchy->folder);
	free(hierarchy->root);
	hierarchy->folder = unescape(folder);
	hierarchy->root = unescape(root);

	autoclose const int fd = open(hierarchy->folder, O_PATH | O_CLOEXEC);

	hierarchy->whole = cgroup_is_root(fd);
}

static void parse_mount(struct hierarchies *hierarchies, char *line)
{
	char *after = strstr(line, " - cgroup");

	if (!after)
		return;
	*after = '\0';
	after += strlen(" - ");
	for (int skipped = 0; skipped < 3; skipped++)
		strsep(&line, " ");

	const char *root = strsep(&line, " "), *folder = strsep(&line, " ");
	const char *type = strsep(&after, " "), *source = strsep(&after, " "), *options = after;

	if (!root || !folder || !source || !options)
		return;
	if (text_equal(type, "cgroup2"))
		consider_mount(&hierarchies->of[CONTROLLER_UNIFIED], root, folder, false);
	for (size_t i = 0; text_equal(type, "cgroup") && i < COUNT_OF(v1_names); i++)
		if (lists_controller(options, v1_names[i]))
			consider_mount(&hierarchies->of[i], root, folder, true);
}

void hierarchies_init(struct hierarchies *hierarchies, char *mountinfo)
{
	const struct hierarchy *unified = &hierarchies->of[CONTROLLER_UNIFIED];

	*hierarchies = (struct hierarchies){};
	for (char *line; (line = strsep(&mountinfo, "\n"));)
		parse_mount(hierarchies, line);
	for (size_t i = 0; i < COUNT_OF(v1_names); i++)
		if (!hierarchies->of[i].v1)
			hierarchies->of[i] = (struct hierarchy){ mem_strdup(unified->folder),
								 mem_strdup(unified->root),
								 .whole = unified->whole };
}

void hierarchies_deinit(struct hierarchies *hierarchies)
{
	for (enum controller i = 0; i < CONTROLLER_COUNT; i++) {
		free(hierarchies->of[i].folder);
		free(hierarchies->of[i].root);
	}
}

char *hierarchy_folder(const struct hierarchy *hierarchy, const char *path)
{
	if (!hierarchy->folder || !cgroup_contains(hierarchy->root, path))
		return NULL;
	if (text_equal(path, hierarchy->root))
		return hierarchy->whole ? NULL : mem_strdup(hierarchy->folder);
	return mem_printf("%s%s", hierarchy->folder,
			  path + (text_equal(hierarchy->root, "/") ? 0 : strlen(hierarchy->root)));
}

void cgroup_walk(const char *folder, bool (*visit)(void *context, const char *folder),
		 void *context)
{
	enum {
		FOLDER_LIMIT = 20000, /* any user with a delegated cgroup can make more */
		LINKS_OF_LEAF = 2,
	};
	ARRAY(char *) folders = {};

	array_push(&folders, mem_strdup(folder));
	for (size_t i = 0; i < folders.count; i++) {
		autofree char *path = folders.items[i];
		struct stat status;
		DIR *directory = visit(context, path) && stat(path, &status) == 0 &&
						 status.st_nlink != LINKS_OF_LEAF
					 ? opendir(path)
					 : NULL;

		if (!directory)
			continue;
		for (const struct dirent *entry; (entry = readdir(directory));)
			if (entry->d_type == DT_DIR && folders.count < FOLDER_LIMIT &&
			    !text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
				array_push(&folders, mem_printf("%s/%s", path, entry->d_name));
		closedir(directory);
	}
	array_free(&folders);
}

bool cgroup_path_ascend(char *path)
{
	char *slash = strrchr(path, '/');

	if (!slash || !path[1])
		return false;
	slash[slash == path] = '\0';
	return true;
}

void membership_parse(struct membership *membership, char *text, const struct cgroup_spec *target)
{
	struct cgroup_line best = {}, line;

	free(membership->text);
	*membership = (struct membership){ text, .in_target = !target->path };
	while (process_next_cgroup(&text, &line)) {
		cgroup_line_keep_best(&best, line);
		if (target->path && line.hierarchy == target->hierarchy)
			membership->in_target = cgroup_contains(target->path, line.path);
		if (!*line.controllers)
			membership->paths[CONTROLLER_UNIFIED] = line.path;
		for (size_t i = 0; i < COUNT_OF(v1_names); i++)
			if (lists_controller(line.controllers, v1_names[i]))
				membership->paths[i] = line.path;
	}
	for (size_t i = 0; i < COUNT_OF(v1_names); i++)
		membership->paths[i] =
			membership->paths[i] ?: membership->paths[CONTROLLER_UNIFIED];
	membership->own = best.path;
}

bool membership_is_frozen(const struct membership *membership,
			  const struct hierarchies *hierarchies)
{
	const struct hierarchy *freezer = &hierarchies->of[CONTROLLER_FREEZER];
	autofree char *folder =
		freezer->v1 ? hierarchy_folder(freezer, membership->paths[CONTROLLER_FREEZER])
			    : NULL;
	autofree char *state = folder ? file_read("%s/freezer.state", folder) : NULL;

	return state && !text_equal(state, "THAWED");
}
