#include "sources/procfs/process.h"

#include "core/base/text.h"
#include "sources/procfs/files.h"
#include "sources/procfs/locked.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>

bool proc_is_ours(void)
{
	char own[16] = {};

	return readlink("/proc/self", own, sizeof(own) - 1) > 0 &&
	       strtol(own, NULL, 10) == getpid();
}

/* The kernel escapes newlines in the name, so no process can forge one. */
const char *status_value(const char *status, const char *label)
{
	const char *line = strstr(status, label);

	return line ? line + strlen(label) : NULL;
}

int status_number(const char *status, const char *label, int index, int fallback)
{
	const char *at = status_value(status, label);
	long number = fallback;

	for (char *end; at && index >= 0 && *at == '\t'; at = end, index--)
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
	status->real_uid = status_number(text, "\nUid:", 0, NO_ID);
	status->gid = status_number(text, "\nGid:", 1, NO_ID);
	status->exited = state && (*state == 'Z' || *state == 'X');
	status->kernel_thread = !status->exited && !status_value(text, "\nVmSize:");
	return true;
}

bool process_parse_stat(const char *text, struct process_stat *stat)
{
	/* Numbered as in proc(5). */
	enum {
		PARENT = 4,
		FLAGS = 9,
		MINOR_FAULTS = 10,
		CHILD_MINOR_FAULTS,
		MAJOR_FAULTS,
		USER = 14,
		SYSTEM,
		CHILD_USER,
		CHILD_SYSTEM,
		THREADS = 20,
		START_TIME = 22,
		TEXT_START = 26,
		TEXT_END,
		STACK_START,
		PROCESSOR = 39,
		BLOCK_DELAY = 42,
		GUEST,
		CHILD_GUEST,
		FIELD_COUNT,
		PF_EXITING = 4,
	};
	/* A name may hold brackets and blanks of its own. */
	const char *open = strchr(text, '('), *close = strrchr(text, ')');
	uint64_t field[FIELD_COUNT];

	if (!open || !close || close < open || strnlen(close, 3) < 3)
		return false;
	parse_numbers(close + 3, field + PARENT, FIELD_COUNT - PARENT);
	*stat = (struct process_stat){
		.exited = close[2] == 'Z' || close[2] == 'X',
		.exiting = field[FLAGS] & PF_EXITING,
		.parent = (int)field[PARENT],
		.thread_count = (int)field[THREADS],
		.minor_faults = field[MINOR_FAULTS],
		.major_faults = field[MAJOR_FAULTS],
		.child_minor_faults = field[CHILD_MINOR_FAULTS],
		.last_cpu = (int)field[PROCESSOR],
		.block_delay_ticks = field[BLOCK_DELAY],
		.user_ticks = field[USER],
		.system_ticks = field[SYSTEM],
		.child_user_ticks = field[CHILD_USER],
		.child_system_ticks = field[CHILD_SYSTEM],
		.guest_ticks = field[GUEST],
		.child_guest_ticks = field[CHILD_GUEST],
		.start_ticks = field[START_TIME],
		.text_start = field[TEXT_START],
		.text_end = field[TEXT_END],
		.stack_start = field[STACK_START],
	};
	memcpy(stat->comm, open + 1, MIN((size_t)(close - open - 1), sizeof(stat->comm) - 1));
	return true;
}

bool process_read_stat(int pid, int tid, struct process_stat *stat)
{
	autofree char *text =
		tid ? locked_read(pid, PROC_EXEC_LOCK, "/proc/%d/task/%d/stat", pid, tid)
		    : locked_read(pid, PROC_EXEC_LOCK, "/proc/%d/stat", pid);

	return text && process_parse_stat(text, stat);
}

bool process_has_thread(int pid, int tid)
{
	return tgkill(pid, tid, 0) == 0 || errno != ESRCH;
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

bool lists_controller(const char *controllers, const char *wanted)
{
	for (const char *at = controllers; (at = strstr(at, wanted)); at++)
		if ((at == controllers || at[-1] == ',') && strchr(",", at[strlen(wanted)]))
			return true;
	return false;
}

/* The hierarchy of perf events ranks highest, as it can be watched without BPF. */
static enum cgroup_rank hierarchy_rank(const char *controllers)
{
	if (lists_controller(controllers, "perf_event"))
		return CGROUP_RANK_PERF_V1;
	if (!*controllers)
		return CGROUP_RANK_UNIFIED;
	return lists_controller(controllers, "cpu") ? CGROUP_RANK_CPU : CGROUP_RANK_OTHER;
}

char *process_read_cgroups(int pid)
{
	return locked_read(pid, PROC_CGROUP_LOCK, "/proc/%d/cgroup", pid);
}

bool process_next_cgroup(char **text, struct cgroup_line *found)
{
	char *line = strsep(text, "\n");
	const char *number = strsep(&line, ":"), *controllers = strsep(&line, ":");

	if (!number || !controllers || !line)
		return false;
	*found = (struct cgroup_line){ controllers, line, (int)strtol(number, NULL, 10),
				       hierarchy_rank(controllers) };
	return true;
}

void cgroup_line_keep_best(struct cgroup_line *best, struct cgroup_line line)
{
	if (text_equal(line.path, "/"))
		line.rank = CGROUP_RANK_ROOT;
	if (line.rank > best->rank)
		*best = line;
}

char *process_read_cgroup(int pid)
{
	autofree char *text = process_read_cgroups(pid);
	struct cgroup_line best = {}, line;

	for (char *rest = text; process_next_cgroup(&rest, &line);)
		cgroup_line_keep_best(&best, line);
	return mem_strdup(best.path);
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
static char *recover_newlines(const struct record *record)
{
	if (!strstr(record->map.path, "\\012"))
		return NULL;
	return locked_read_link(record->pid, PROC_MMAP_LOCK,
				"/proc/%d/map_files/%" PRIx64 "-%" PRIx64, record->tid,
				record->map.start, record->map.end);
}

/* How many mappings the thread shows, or -1. */
static long read_thread_mappings(int pid, int tid, struct record_sink *sink)
{
	autofree char *text = locked_read(pid, PROC_MMAP_LOCK, "/proc/%d/task/%d/maps", pid, tid);
	struct record record = { RECORD_MMAP, pid, tid, .cpu = NO_ID };
	long count = 0;

	if (!text)
		return -1;
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		if (!process_parse_mapping(line, &record.map))
			continue;

		autofree char *path = recover_newlines(&record);

		record.map.path = path ?: record.map.path;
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
	if (!found && !(count < 0 && cause == ETIMEDOUT) &&
	    directory_read_ids(&tids, "/proc/%d/task", pid))
		array_each(tid, &tids.all)
			found = found || (*tid != pid && read_thread_mappings(pid, *tid, sink) > 0);
	array_free(&tids.all);
	errno = cause;
	return found || count == 0;
}
