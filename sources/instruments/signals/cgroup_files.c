#include "sources/instruments/signals/cgroup_files.h"

#include "core/base/text.h"
#include "sources/procfs/files.h"

/* v1 writes "no limit" as the largest number of whole pages. */
#define V1_UNLIMITED 0x1p62

static char *read_text(struct cgroup_folders *folders, enum controller controller, const char *name)
{
	if (!folders->of[controller])
		return NULL;
	folders->files_read++;
	return file_read("%s/%s", folders->of[controller], name);
}

static double read_number(struct cgroup_folders *folders, enum controller controller,
			  const char *name)
{
	autofree char *text = read_text(folders, controller, name);
	const double number = text_number(text);

	return text_equal(text, "-1") || number >= V1_UNLIMITED ? INFINITY : number;
}

static bool is_v1(const struct cgroup_folders *folders, enum controller controller)
{
	return folders->hierarchies->of[controller].v1;
}

static double read_quota(struct cgroup_folders *folders)
{
	if (is_v1(folders, CONTROLLER_CPU)) {
		const double quota = read_number(folders, CONTROLLER_CPU, "cpu.cfs_quota_us");

		return isfinite(quota)
			       ? quota / read_number(folders, CONTROLLER_CPU, "cpu.cfs_period_us")
			       : quota;
	}

	autofree char *text = read_text(folders, CONTROLLER_CPU, "cpu.max");

	return text ? text_number(text) / text_number(strchr(text, ' ')) : NAN;
}

void cgroup_read_limits(struct cgroup_folders *folders, double *values)
{
	const enum controller memory = CONTROLLER_MEMORY;

	values[SIGNAL_CPUS] = read_quota(folders);
	values[SIGNAL_MEMORY_LIMIT] =
		is_v1(folders, memory) ? read_number(folders, memory, "memory.limit_in_bytes")
				       : fmin(read_number(folders, memory, "memory.max"),
					      read_number(folders, memory, "memory.high"));
}

static void read_cpu(struct cgroup_folders *folders, double *values)
{
	autofree char *stat = read_text(folders, CONTROLLER_CPU, "cpu.stat");
	double used = keyed_number(stat, "usage_usec") * MICROSECONDS;

	values[SIGNAL_PERIODS] = keyed_number(stat, "nr_periods");
	values[SIGNAL_THROTTLED_PERIODS] = keyed_number(stat, "nr_throttled");
	values[SIGNAL_THROTTLED_TIME] =
		sum_known(keyed_number(stat, "throttled_usec") * MICROSECONDS,
			  keyed_number(stat, "throttled_time") * NANOSECONDS);
	if (isnan(used) && is_v1(folders, CONTROLLER_CPUACCT))
		used = read_number(folders, CONTROLLER_CPUACCT, "cpuacct.usage") * NANOSECONDS;
	if (isnan(used)) {
		autofree char *unified = read_text(folders, CONTROLLER_UNIFIED, "cpu.stat");

		used = keyed_number(unified, "usage_usec") * MICROSECONDS;
	}
	values[SIGNAL_CPU_TIME] = used;
}

static double v1_failures(struct cgroup_folders *folders)
{
	return sum_known(read_number(folders, CONTROLLER_MEMORY, "memory.failcnt"),
			 read_number(folders, CONTROLLER_MEMORY, "memory.memsw.failcnt"));
}

static void read_v1_memory(struct cgroup_folders *folders, double *values)
{
	const enum controller memory = CONTROLLER_MEMORY;
	autofree char *stat = read_text(folders, memory, "memory.stat");
	const double with_swap = read_number(folders, memory, "memory.memsw.limit_in_bytes");

	values[SIGNAL_MEMORY] = read_number(folders, memory, "memory.usage_in_bytes");
	values[SIGNAL_LIMIT_HITS] = v1_failures(folders);
	values[SIGNAL_ANON] =
		sum_known(keyed_number(stat, "total_rss"), keyed_number(stat, "total_shmem"));
	values[SIGNAL_SWAP] = keyed_number(stat, "total_swap");
	values[SIGNAL_SWAP_LIMIT] =
		isfinite(with_swap) ? with_swap - values[SIGNAL_MEMORY_LIMIT] : with_swap;
	values[SIGNAL_REFAULTED] =
		keyed_number(stat, "total_workingset_refault_file") * page_bytes();
	values[SIGNAL_SWAPPED_IN] =
		keyed_number(stat, "total_workingset_refault_anon") * page_bytes();
	values[SIGNAL_MAJOR_FAULTS] = keyed_number(stat, "total_pgmajfault");
}

/* Before Linux 5.2 there was one file, and it was local. */
static char *read_local_events(struct cgroup_folders *folders)
{
	return read_text(folders, CONTROLLER_MEMORY, "memory.events.local")
		       ?: read_text(folders, CONTROLLER_MEMORY, "memory.events");
}

static void read_v2_memory(struct cgroup_folders *folders, double *values)
{
	const enum controller memory = CONTROLLER_MEMORY;
	autofree char *stat = read_text(folders, memory, "memory.stat");

	if (!stat)
		return;

	autofree char *events = read_local_events(folders);
	const double swapped_in = keyed_number(stat, "pswpin");

	values[SIGNAL_MEMORY] = read_number(folders, memory, "memory.current");
	values[SIGNAL_LIMIT_HITS] = keyed_number(events, "high") + keyed_number(events, "max");
	values[SIGNAL_ANON] = sum_known(keyed_number(stat, "anon"), keyed_number(stat, "shmem"));
	values[SIGNAL_SWAP] = read_number(folders, memory, "memory.swap.current");
	values[SIGNAL_SWAP_LIMIT] = read_number(folders, memory, "memory.swap.max");
	values[SIGNAL_RECLAIMED] = keyed_number(stat, "pgsteal") * page_bytes();
	values[SIGNAL_REFAULTED] = sum_known(keyed_number(stat, "workingset_refault_file"),
					     keyed_number(stat, "workingset_refault")) *
				   page_bytes();
	values[SIGNAL_SWAPPED_IN] =
		(isnan(swapped_in) ? keyed_number(stat, "workingset_refault_anon") : swapped_in) *
		page_bytes();
	values[SIGNAL_SWAPPED_OUT] = keyed_number(stat, "pswpout") * page_bytes();
	values[SIGNAL_MAJOR_FAULTS] = keyed_number(stat, "pgmajfault");
}

static double read_pressure(struct cgroup_folders *folders, const char *name)
{
	autofree char *text = read_text(folders, CONTROLLER_UNIFIED, name);

	return pressure_seconds(text);
}

void cgroup_read_usage(struct cgroup_folders *folders, double *values)
{
	read_cpu(folders, values);
	(is_v1(folders, CONTROLLER_MEMORY) ? read_v1_memory : read_v2_memory)(folders, values);
	values[SIGNAL_CPU_PRESSURE] = read_pressure(folders, "cpu.pressure");
	values[SIGNAL_MEMORY_PRESSURE] = read_pressure(folders, "memory.pressure");
	values[SIGNAL_IO_PRESSURE] = read_pressure(folders, "io.pressure");
}

bool cgroup_memory_is_flat(const struct hierarchy *memory, const char *path)
{
	autofree char *folder = memory->v1 ? hierarchy_folder(memory, path) : NULL;
	autofree char *text = folder ? file_read("%s/memory.use_hierarchy", folder) : NULL;

	return text_equal(text, "0");
}

bool cgroup_read_oom_counts(const char *folder, bool v1, struct oom_counts *counts)
{
	struct cgroup_folders folders = { .of[CONTROLLER_MEMORY] = (char *)folder };
	autofree char *text =
		read_text(&folders, CONTROLLER_MEMORY, v1 ? "memory.oom_control" : "memory.events");

	*counts = (struct oom_counts){};
	if (v1) {
		*counts = (struct oom_counts){ fmax(keyed_number(text, "oom_kill"), 0),
					       fmax(v1_failures(&folders), 0) };
		return true;
	}
	if (keyed_number(text, "oom_kill") == 0 && keyed_number(text, "oom") == 0)
		return false;

	autofree char *local = read_local_events(&folders);

	*counts = (struct oom_counts){ fmax(keyed_number(local, "oom_kill"), 0),
				       fmax(keyed_number(local, "oom"), 0) };
	return true;
}
