#include "sources/pmu/pmus.h"

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/pmu/events/scale.h"
#include "sources/perf/attr.h"
#include "sources/procfs/files.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <math.h>
#include <sched.h>

#define DEVICES "%s/sys/bus/event_source/devices"
#define FIRST_IDLE_STATE "%s/sys/devices/system/cpu/cpu0/cpuidle/state0"

struct sysfs_host {
	struct pmu_host host;
	char *sysroot;
};

static const char *sysroot_of(struct pmu_host *host)
{
	return CONTAINER_OF(host, struct sysfs_host, host)->sysroot;
}

#if defined(__x86_64__) || defined(__i386__)
/* Reads the TSC and the time together. Keeps the fastest try, in case one is preempted. */
static uint64_t read_tsc(uint64_t *time)
{
	uint64_t closest = UINT64_MAX, ticks = 0;

	for (int i = 0; i < 5; i++) {
		const uint64_t before = clock_read(CLOCK_MONOTONIC_RAW);
		const uint64_t now = __builtin_ia32_rdtsc();
		const uint64_t took = clock_read(CLOCK_MONOTONIC_RAW) - before;

		if (took < closest) {
			closest = took;
			ticks = now;
			*time = before + took / 2;
		}
	}
	return ticks;
}

/* In Hz. Measured, because only some Intel CPUs state it. */
static double tsc_frequency(struct pmu_host *host)
{
	static double frequency;
	uint64_t start = 0, end = 0;

	if (*sysroot_of(host))
		return NAN;
	if (frequency == 0) {
		const uint64_t first = read_tsc(&start);

		nanosleep(&(struct timespec){ .tv_nsec = 2 * MILLISECOND }, NULL);
		const uint64_t ticks = read_tsc(&end) - first;

		frequency = round((double)ticks / clock_seconds(end - start) / 1e6) * 1e6;
	}
	return frequency;
}
#else
static double tsc_frequency(UNUSED struct pmu_host *host)
{
	return NAN;
}
#endif

static bool midr_matches(const char *own_text, const char *id)
{
	const uint64_t version = 0xf0000f; /* the variant, then the revision */
	uint64_t own, wanted;

	return text_to_u64(own_text, 16, &own) && text_to_u64(id, 16, &wanted) &&
	       (own & ~version) == (wanted & ~version) && (own & version) >= (wanted & version);
}

static const char *cpuinfo_value(const char *cpuinfo, const char *key)
{
	const char *line = strstr(cpuinfo, key), *colon = line ? strstr(line, ": ") : NULL;

	return colon ? colon + 2 : "";
}

static bool x86_matches(const char *cpuinfo, const char *id)
{
	const char *vendor = cpuinfo_value(cpuinfo, "\nvendor_id\t");
	autofree char *model =
		mem_printf("%.*s-%ld-%lX", (int)strcspn(vendor, "\n"), vendor,
			   strtol(cpuinfo_value(cpuinfo, "\ncpu family\t"), NULL, 10),
			   strtol(cpuinfo_value(cpuinfo, "\nmodel\t"), NULL, 10));
	autofree char *stepped = mem_printf(
		"%s-%lX", model, strtol(cpuinfo_value(cpuinfo, "\nstepping\t"), NULL, 10));

	return strcasecmp(id, model) == 0 || strcasecmp(id, stepped) == 0;
}

/* The id is an Arm MIDR, which later revisions match too, or "vendor-family-model[-stepping]". */
static bool is_cpu_model(struct pmu_host *host, const char *id)
{
	const char *sysroot = sysroot_of(host);
	autofree char *midr =
		file_read("%s/sys/devices/system/cpu/cpu0/regs/identification/midr_el1", sysroot);

	if (midr)
		return midr_matches(midr, id);
	autofree char *cpuinfo = file_read("%s/proc/cpuinfo", sysroot);

	return cpuinfo && x86_matches(cpuinfo, id);
}

/* tracefs's events folder, to be freed. ptop never mounts it. */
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

/* The entries that match a glob. A plain name is not looked for: tracefs has thousands. */
static struct name_list expand_glob(const char *folder, const char *pattern,
				    int (*compare)(const struct dirent **, const struct dirent **))
{
	struct name_list names = {};
	struct dirent **entries;

	if (!strpbrk(pattern, "*?[")) {
		if (*pattern != '.')
			array_push(&names.all, mem_strdup(pattern));
		return names;
	}
	const int count = scandir(folder, &entries, NULL, compare);

	for (int i = 0; i < count; i++) {
		if (entries[i]->d_name[0] != '.' && fnmatch(pattern, entries[i]->d_name, 0) == 0)
			array_push(&names.all, mem_strdup(entries[i]->d_name));
		free(entries[i]);
	}
	if (count >= 0)
		free(entries);
	return names;
}

/* In version order, so that box 10 comes after box 9. */
static struct name_list list_folder(const char *folder)
{
	return expand_glob(folder, "*", versionsort);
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
	CLEANUP(name_list_deinit) struct name_list names = expand_glob(folder, pattern, alphasort);
	long id;

	array_each(name, &names.all)
		if (file_read_number(&id, "%s/%s/id", folder, *name))
			array_push(
				&found->all,
				(struct tracepoint){ mem_printf("%s:%s", subsystem, *name), id });
}

static bool find_tracepoints(struct pmu_host *host, const char *subsystem, const char *name,
			     struct tracepoint_list *found, struct error *error)
{
	autofree char *events = find_events_folder(sysroot_of(host), error);

	if (!events)
		return false;
	CLEANUP(name_list_deinit)
	struct name_list subsystems = expand_glob(events, subsystem, alphasort);

	array_each(each, &subsystems.all)
		add_subsystem(events, *each, name, found);
	return true;
}

static void add_pmu(const char *folder, const char *name, struct pmu_list *pmus)
{
	struct pmu pmu = { .name = mem_strdup(name) };

	if ((pmu.cpus = file_read("%s/%s/cpumask", folder, name)))
		pmu.kind = PMU_UNCORE;
	else if ((pmu.cpus = file_read("%s/%s/cpus", folder, name)) || text_equal(name, "cpu"))
		pmu.kind = PMU_CORE;
	/* Skip a core PMU whose CPUs are all offline, or generic events would fail to open. */
	if (pmu.kind == PMU_CORE && text_equal(pmu.cpus, ""))
		pmu_deinit(&pmu);
	else
		array_push(&pmus->all, pmu);
}

static void list_pmus(struct pmu_host *host, struct pmu_list *pmus)
{
	autofree char *folder = mem_printf(DEVICES, sysroot_of(host));
	CLEANUP(name_list_deinit) struct name_list names = list_folder(folder);

	array_each(name, &names.all)
		add_pmu(folder, *name, pmus);
}

static void add_alias(const char *folder, const char *name, struct pmu *pmu)
{
	static const char *const notes[] = { ".scale", ".unit", ".per-pkg", ".snapshot" };

	for (size_t i = 0; i < COUNT_OF(notes); i++)
		if (text_ends_with(name, notes[i]))
			return;
	char *terms = file_read("%s/%s", folder, name);

	if (!terms)
		return;
	autofree char *scale_text = file_read("%s/%s.scale", folder, name);
	struct scale scale;
	const bool has_unit = scale_parse(scale_text, &scale);
	const struct pmu_alias alias = {
		.name = mem_strdup(name),
		.terms = terms,
		.unit = has_unit ? file_read("%s/%s.unit", folder, name) : NULL,
		.scale = scale.factor,
	};

	array_push(&pmu->aliases, alias);
}

static void load_pmu(struct pmu_host *host, struct pmu *pmu)
{
	autofree char *folder = mem_printf(DEVICES "/%s", sysroot_of(host), pmu->name);
	autofree char *formats = mem_printf("%s/format", folder);
	autofree char *events = mem_printf("%s/events", folder);
	CLEANUP(name_list_deinit) struct name_list fields = list_folder(formats);
	CLEANUP(name_list_deinit) struct name_list aliases = list_folder(events);
	long type = -1; /* which no PMU has */

	file_read_number(&type, "%s/type", folder);
	pmu->type = (uint32_t)type;
	array_each(name, &fields.all) {
		autofree char *layout = file_read("%s/%s", formats, *name);

		if (layout)
			pmu_add_field(pmu, *name, layout);
	}
	array_each(name, &aliases.all)
		add_alias(events, *name, pmu);
}

static void probe_attr(struct perf_event_attr *attr, const struct probe *member, bool user_only)
{
	/* Closing a tracepoint waits for an RCU grace period, and all need the same rights. */
	static const struct event_code dummy = { .type = PERF_TYPE_SOFTWARE,
						 .config = PERF_COUNT_SW_DUMMY };
	const struct event_code *code = &member->part->code;

	attr_init(attr, code->type == PERF_TYPE_TRACEPOINT ? &dummy : code, member->modifiers);
	if (user_only && !member->modifiers->levels_named)
		attr->exclude_kernel = attr->exclude_hv = true;
	if (attr->precise_ip)
		attr->sample_period = 1000003; /* only sampling can be precise */
}

/* 0, or why the kernel refused. */
static int try_group(const struct probe *members, size_t count, int pid, int cpu, bool user_only)
{
	autofree int *fds = mem_alloc(count, sizeof(*fds));
	size_t opened = 0;
	int failure = 0;

	while (opened < count && !failure) {
		struct perf_event_attr attr;

		probe_attr(&attr, &members[opened], user_only);
		/* Arm checks that a group fits only if it is enabled, or enabled on exec. */
		attr.disabled = attr.enable_on_exec = opened == 0;
		fds[opened] = attr_open(&attr, pid, cpu, opened ? fds[0] : -1, 0);
		if (fds[opened] < 0)
			failure = errno;
		else
			opened++;
	}
	while (opened)
		close(fds[--opened]);
	return failure;
}

static bool is_refusal(int failure)
{
	return failure == EACCES || failure == EPERM;
}

static bool can_do_without_kernel(const struct event_part *part)
{
	return !part->uncore && part->code.type != PERF_TYPE_TRACEPOINT &&
	       !event_code_happens_in_kernel(&part->code);
}

/*
 * Opens the events, disabled, and closes them again. It tries a CPU first, because a machine's
 * first event on a task takes milliseconds to open.
 */
static enum event_access probe(struct pmu_host *host, const struct probe *members, size_t count)
{
	/* Another machine's type numbers mean something else here. */
	if (*sysroot_of(host))
		return ACCESS_NONE;

	const struct event_part *leader = members[0].part;
	const int cpu = leader->bound ? cpuset_next(&leader->cpus, -1) : sched_getcpu();
	int failure = try_group(members, count, -1, cpu, false);

	if (is_refusal(failure) && !leader->uncore)
		failure = try_group(members, count, 0, cpu, false);
	if (!failure)
		return ACCESS_FULL;
	if (is_refusal(failure) && can_do_without_kernel(leader) &&
	    !try_group(members, count, 0, cpu, true))
		return ACCESS_USER;
	return ACCESS_NONE;
}

static bool has_watchdog(struct pmu_host *host)
{
	long enabled = 0;

	file_read_number(&enabled, "%s/proc/sys/kernel/nmi_watchdog", sysroot_of(host));
	return enabled;
}

static double pipeline_slots(struct pmu_host *host)
{
	autofree char *folder = mem_printf(DEVICES, sysroot_of(host));
	CLEANUP(name_list_deinit) struct name_list names = list_folder(folder);
	double slots = NAN;

	array_each(name, &names.all) {
		autofree char *text = file_read("%s/%s/caps/slots", folder, *name);
		uint64_t number;

		if (text && text_to_u64(text, 0, &number) && number)
			slots = (double)number;
	}
	return slots;
}

static bool has_persistent_memory(struct pmu_host *host)
{
	autofree char *table = mem_printf("%s/sys/firmware/acpi/tables/NFIT", sysroot_of(host));

	return access(table, F_OK) == 0;
}

static bool idle_can_poll(struct pmu_host *host)
{
	const char *sysroot = sysroot_of(host);
	autofree char *options = file_read("%s/proc/cmdline", sysroot);
	autofree char *state = file_read(FIRST_IDLE_STATE "/name", sysroot);
	long disabled = 0;

	file_read_number(&disabled, FIRST_IDLE_STATE "/disable", sysroot);
	return (text_equal(state, "POLL") && !disabled) ||
	       (options && (strstr(options, "idle=poll") || strstr(options, "nohlt")));
}

static void destroy(struct pmu_host *host)
{
	struct sysfs_host *self = CONTAINER_OF(host, struct sysfs_host, host);

	free(self->sysroot);
	free(self);
}

struct pmu_host *pmu_host_open(const char *sysroot)
{
	struct sysfs_host *self = NEW(struct sysfs_host);

	self->sysroot = mem_strdup(sysroot);
	self->host = (struct pmu_host){
		.list_pmus = list_pmus,
		.load_pmu = load_pmu,
		.find_tracepoints = find_tracepoints,
		.probe = probe,
		.has_watchdog = has_watchdog,
		.tsc_frequency = tsc_frequency,
		.pipeline_slots = pipeline_slots,
		.idle_can_poll = idle_can_poll,
		.has_persistent_memory = has_persistent_memory,
		.is_cpu_model = is_cpu_model,
		.destroy = destroy,
	};
	return &self->host;
}

struct catalog *catalog_open(const char *sysroot)
{
	return catalog_create(pmu_host_open(sysroot));
}
