#include "sources/instruments/signals/oom.h"

#include "core/base/text.h"
#include "core/model/record.h"
#include "sources/instruments/signals/cgroup_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

/* The kernel fixes the inode numbers of the first namespaces. */
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU
#define FIRST_CGROUP_NAMESPACE 0xEFFFFFFBU

/* The log writes control characters, backslashes and bytes past ASCII as \xNN. */
static char *unescape(char *text)
{
	char *out = text;

	for (const char *in = text; *in; out++) {
		const bool escaped =
			text_after(in, "\\x") && strspn(in + 2, "0123456789abcdef") >= 2;

		*out = (char)(escaped ? strtol((char[]){ in[2], in[3], '\0' }, NULL, 16) : *in);
		in += escaped ? 4 : 1;
	}
	*out = '\0';
	return text;
}

/* Cuts the text at the last such label, and returns what follows it. A name may hold a label too.
 */
static char *cut_last(char *text, const char *label)
{
	char *last = NULL;

	for (char *at = text; (at = strstr(at, label)); at++)
		last = at;
	if (!last)
		return NULL;
	*last = '\0';
	return last + strlen(label);
}

bool oom_parse_record(char *record, struct oom_kill *kill)
{
	enum {
		KERNEL_PRIORITIES = 8 /* what a process writes to the log has a higher number */
	};
	char *line = strchr(record, ';');
	uint64_t pid;

	if (!(text_number(record) < KERNEL_PRIORITIES) || !line ||
	    !text_after(++line, "oom-kill:constraint="))
		return false;
	line[strcspn(line, "\n")] = '\0';

	const char *number = cut_last(line, ",uid=") ? cut_last(line, ",pid=") : NULL;
	char *victim = cut_last(line, ",task=");
	char *cgroup = text_after(line, "oom-kill:constraint=CONSTRAINT_MEMCG,") &&
				       cut_last(line, ",task_memcg=")
			       ? cut_last(line, ",oom_memcg=")
			       : NULL;

	if (!number || !victim || !text_to_u64(number, 10, &pid) || pid > INT_MAX)
		return false;
	*kill = (struct oom_kill){ cgroup ? unescape(cgroup) : NULL, unescape(victim), (int)pid };
	return true;
}

static bool is_namespace(const char *path, ino_t inode)
{
	struct stat status;

	return stat(path, &status) == 0 && status.st_ino == inode;
}

int oom_open_log(void)
{
	if (!is_namespace("/proc/self/ns/pid", FIRST_PID_NAMESPACE) ||
	    !is_namespace("/proc/self/ns/cgroup", FIRST_CGROUP_NAMESPACE))
		return -1;

	autoclose int fd = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	return fd >= 0 && lseek(fd, 0, SEEK_END) >= 0 ? take_fd(&fd) : -1;
}

void oom_watch_init(struct oom_watch *watch, int kmsg, double machine_kills)
{
	*watch = (struct oom_watch){ kmsg, machine_kills, .has_counts = machine_kills == 0 };
}

static void forget_counts(struct idmap *counts)
{
	array_each(entry, &counts->entries)
		free(entry->pointer);
	idmap_deinit(counts);
}

void oom_watch_deinit(struct oom_watch *watch)
{
	close_on_exit(&watch->kmsg);
	forget_counts(&watch->counts);
	free(watch->victim);
}

struct risen_cgroup {
	char *path;
	struct oom_counts rise;
};

struct oom_scan {
	const struct hierarchy *hierarchy;
	const struct idmap *before;
	struct idmap counts;
	ARRAY(struct risen_cgroup) risen; /* parents first */
};

static bool scan_folder(void *context, const char *folder)
{
	struct oom_scan *scan = context;
	const struct hierarchy *hierarchy = scan->hierarchy;
	const char *rest = folder + strlen(hierarchy->folder);
	struct oom_counts counts;
	struct stat status;

	if (!cgroup_read_oom_counts(folder, hierarchy->v1, &counts))
		return false;
	if ((!counts.kills && !counts.failures) || stat(folder, &status) < 0 ||
	    idmap_find(&scan->counts, status.st_ino))
		return true;

	const struct oom_counts *before =
		idmap_pointer(scan->before, status.st_ino) ?: &(const struct oom_counts){};
	const struct oom_counts rise = { counts.kills - before->kills,
					 counts.failures - before->failures };
	const char *root = *rest && text_equal(hierarchy->root, "/") ? "" : hierarchy->root;

	idmap_put(&scan->counts, status.st_ino)->pointer = mem_copy(&counts, sizeof(counts));
	if (rise.kills > 0 || rise.failures > 0)
		array_push(&scan->risen,
			   (struct risen_cgroup){ mem_printf("%s%s", root, rest), rise });
	return true;
}

/* A kill is counted where its victim was. The cause is the nearest limit that failed meanwhile. */
static void charge_kills(const struct oom_scan *scan, size_t victim, struct cgroup_signals *cgroups)
{
	const struct risen_cgroup *risen = scan->risen.items;

	for (size_t i = victim + 1; i-- > 0;) {
		if (risen[i].rise.failures > 0 &&
		    cgroup_contains(risen[i].path, risen[victim].path)) {
			cgroup_signals_add_kills(cgroups, risen[i].path, risen[victim].rise.kills,
						 NULL, NO_ID);
			return;
		}
	}
}

/* Brings the counts up to date. With cgroups, it charges them the kills since the last time. */
static void scan_cgroups(struct oom_watch *watch, const struct hierarchies *hierarchies,
			 struct cgroup_signals *cgroups)
{
	struct oom_scan scan = { &hierarchies->of[CONTROLLER_MEMORY], .before = &watch->counts };

	if (scan.hierarchy->folder)
		cgroup_walk(scan.hierarchy->folder, scan_folder, &scan);
	for (size_t i = 0; cgroups && i < scan.risen.count; i++)
		if (scan.risen.items[i].rise.kills > 0)
			charge_kills(&scan, i, cgroups);
	array_each(risen, &scan.risen)
		free(risen->path);
	array_free(&scan.risen);
	forget_counts(&watch->counts);
	watch->counts = scan.counts;
	watch->has_counts = true;
}

void oom_watch_prepare(struct oom_watch *watch, const struct hierarchies *hierarchies)
{
	/* On v1 an old failure would pass for the cause of a kill by the machine's own limit. */
	if (watch->kmsg < 0 && (!watch->has_counts || hierarchies->of[CONTROLLER_MEMORY].v1))
		scan_cgroups(watch, hierarchies, NULL);
}

struct logged_kill {
	char *record;
	struct oom_kill kill;
};

struct logged_kills {
	ARRAY(struct logged_kill) all;
};

static void read_log(int kmsg, struct logged_kills *kills)
{
	enum {
		RECORD_LIMIT = 8192,
		READ_LIMIT = 200000, /* the log may fill as fast as it is read */
	};
	char record[RECORD_LIMIT + 1];

	for (int reads = 0; kmsg >= 0 && reads < READ_LIMIT; reads++) {
		const ssize_t length = read(kmsg, record, RECORD_LIMIT);

		/* EPIPE says that records were overwritten. */
		if (length == 0 || (length < 0 && errno != EPIPE))
			return;

		struct logged_kill logged = { .record = mem_strndup(record, MAX(length, 0)) };

		if (oom_parse_record(logged.record, &logged.kill))
			array_push(&kills->all, logged);
		else
			free(logged.record);
	}
}

void oom_watch_update(struct oom_watch *watch, double machine_kills, struct cgroup_signals *cgroups)
{
	const double rise = machine_kills - watch->machine_kills;
	struct logged_kills logged = {};

	if (!(rise > 0))
		return;
	watch->machine_kills = machine_kills;
	read_log(watch->kmsg, &logged);
	free(TAKE(watch->victim));

	/*
	 * The log leaves out the kills past ten in five seconds, and the others of a group. Then
	 * the cgroups' counts tell more, and what the log says only names the victims.
	 */
	const bool by_counts = (double)logged.all.count < rise && watch->has_counts;

	scan_cgroups(watch, cgroups->hierarchies, by_counts ? cgroups : NULL);
	array_each(entry, &logged.all) {
		const struct oom_kill *kill = &entry->kill;

		if (kill->cgroup)
			cgroup_signals_add_kills(cgroups, kill->cgroup, !by_counts, kill->victim,
						 kill->pid);
		free(watch->victim);
		watch->victim = mem_strdup(kill->victim);
		watch->victim_pid = kill->pid;
		free(entry->record);
	}
	array_free(&logged.all);
}
