#include "sources/procfs/process.h"

#include "core/base/text.h"
#include "sources/procfs/files.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

/* A line's value. The kernel escapes newlines in the name, so no process can forge one. */
static const char *status_value(const char *status, const char *label)
{
	const char *line = strstr(status, label);

	return line ? line + strlen(label) : NULL;
}

/* The number at that place in a line of numbers, or the last if there are fewer. */
static int status_number(const char *status, const char *label, int place, int fallback)
{
	const char *at = status_value(status, label);
	long number = fallback;

	for (char *end; at && place >= 0 && *at == '\t'; at = end, place--)
		number = strtol(at, &end, 10);
	return (int)number;
}

bool process_read_status(int tid, struct process_status *status)
{
	autofree char *text = file_read("/proc/%d/status", tid);

	if (!text)
		return false;
	const char *state = status_value(text, "\nState:\t");

	status->pid = status_number(text, "\nTgid:", 0, tid);
	status->inner_pid = status_number(text, "\nNStgid:", INT_MAX, status->pid);
	status->parent = status_number(text, "\nPPid:", 0, NO_ID);
	status->uid = status_number(text, "\nUid:", 1, NO_ID);
	status->gid = status_number(text, "\nGid:", 1, NO_ID);
	status->exited = state && (*state == 'Z' || *state == 'X');
	status->kernel_thread = !status->exited && !status_value(text, "\nVmSize:");
	return true;
}

bool process_read_stat(int pid, int tid, struct process_stat *stat)
{
	/* Counted as proc(5) does. */
	enum {
		AFTER_NAME = 3,
		FLAGS = 9,
		START_TIME = 22,
		TEXT_START = 26,
		TEXT_END = 27,
		PF_EXITING = 4,
	};
	autofree char *text = file_read("/proc/%d/task/%d/stat", pid, tid);
	char *rest = text ? strrchr(text, ')') : NULL;
	uint64_t fields[TEXT_END + 1] = {};

	strsep(&rest, " ");
	for (int field = AFTER_NAME; rest && field <= TEXT_END; field++)
		fields[field] = strtoull(strsep(&rest, " "), NULL, 10);
	if (rest)
		*stat = (struct process_stat){ fields[START_TIME], fields[TEXT_START],
					       fields[TEXT_END], fields[FLAGS] & PF_EXITING };
	return rest;
}

int process_read_uid(int pid)
{
	autofree char *path = mem_printf("/proc/%d", pid);
	struct stat folder;

	if (stat(path, &folder) < 0)
		return NO_ID;
	/* The folder of a process that has just gone is root's. */
	return folder.st_uid || access(path, F_OK) == 0 ? (int)folder.st_uid : NO_ID;
}

char *process_read_comm(int pid, int tid)
{
	return file_read("/proc/%d/task/%d/comm", pid, tid);
}

static bool lists_controller(const char *controllers, const char *wanted)
{
	const char *found = strstr(controllers, wanted);

	return found && strchr(",", found[strlen(wanted)]);
}

/* -G goes by perf's own hierarchy, so that one comes first; a bare "/" says nothing. */
static int cgroup_rank(const char *controllers, const char *path)
{
	if (text_equal(path, "/"))
		return 1;
	if (lists_controller(controllers, "perf_event"))
		return 5;
	if (!*controllers)
		return 4;
	return lists_controller(controllers, "cpu") ? 3 : 2;
}

char *process_read_cgroup(int pid)
{
	autofree char *text = file_read("/proc/%d/cgroup", pid);
	const char *best = NULL;
	int best_rank = 0;

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		strsep(&line, ":");

		const char *controllers = strsep(&line, ":");

		if (line && cgroup_rank(controllers, line) > best_rank) {
			best_rank = cgroup_rank(controllers, line);
			best = line;
		}
	}
	return mem_strdup(best);
}

/* A number and the character after it. Several times as fast as sscanf, which matters here. */
static bool take_number(char **at, int base, char separator, uint64_t *number)
{
	if (!isxdigit((unsigned char)**at))
		return false;
	*number = strtoull(*at, at, base);
	if (**at != separator)
		return false;
	++*at;
	return true;
}

bool process_parse_mapping(char *line, struct record_map *map)
{
	enum {
		MODE_LENGTH = sizeof("rwxp ") - 1
	};
	uint64_t major, minor;

	*map = (struct record_map){};
	line[strcspn(line, "\n")] = '\0';
	if (!take_number(&line, 16, '-', &map->start) || !take_number(&line, 16, ' ', &map->end) ||
	    map->end <= map->start || strnlen(line, MODE_LENGTH) < MODE_LENGTH)
		return false;
	map->flags = (line[0] == 'r' ? MAPPING_READ : 0) | (line[1] == 'w' ? MAPPING_WRITE : 0) |
		     (line[2] == 'x' ? MAPPING_EXEC : 0) | (line[3] == 's' ? MAPPING_SHARED : 0);
	line += MODE_LENGTH;
	if (!take_number(&line, 16, ' ', &map->offset) || !take_number(&line, 16, ':', &major) ||
	    !take_number(&line, 16, ' ', &minor) || !isdigit((unsigned char)*line))
		return false;
	map->id.major = major;
	map->id.minor = minor;
	map->id.inode = strtoull(line, &line, 10);
	map->path = line + strspn(line, " ");
	return true;
}

/* maps writes a newline as \012 and leaves a backslash as it is; only the link tells which. */
static void recover_newlines(int tid, struct record_map *map, char path[PATH_MAX])
{
	autofree char *link =
		mem_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, map->start, map->end);
	const ssize_t length = readlink(link, path, PATH_MAX - 1);

	if (length > 0) {
		path[length] = '\0';
		map->path = path;
	}
}

/* How many mappings the thread shows, or -1. */
static long read_thread_mappings(int pid, int tid, struct record_sink *sink)
{
	autofree char *name = mem_printf("/proc/%d/task/%d/maps", pid, tid);
	autofclose FILE *file = fopen(name, "re");
	struct record record = { RECORD_MMAP, pid, tid, .cpu = NO_ID };
	autofree char *line = NULL;
	char path[PATH_MAX];
	size_t room = 0;
	long count = 0;

	if (!file)
		return -1;
	while (getline(&line, &room, file) > 0) {
		if (!process_parse_mapping(line, &record.map))
			continue;
		if (strstr(record.map.path, "\\012"))
			recover_newlines(tid, &record.map, path);
		sink->put(sink, &record);
		count++;
	}
	return count;
}

bool process_read_mappings(int pid, struct record_sink *sink)
{
	const long count = read_thread_mappings(pid, pid, sink);
	const int cause = errno;
	struct id_list tids = {};
	bool found = count > 0;

	/* A main thread that has exited shows none, though the others still run. */
	if (!found && directory_read_ids(&tids, "/proc/%d/task", pid))
		array_each(tid, &tids.all)
			found = found || (*tid != pid && read_thread_mappings(pid, *tid, sink) > 0);
	array_free(&tids.all);
	errno = cause;
	return found || count == 0;
}
