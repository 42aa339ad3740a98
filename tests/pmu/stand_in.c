/*
 * A stand-in for a PMU's driver, preloaded into ptop. It refuses what the driver refuses, and opens
 * a software clock for each hardware event that it takes. tests/support/pmu.py writes its table.
 *
 * Counters never take turns here. Asking for more than fit is logged, and fails the test.
 * BPF programs read the clocks themselves, so to them every event counts 1 a nanosecond.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	PMU_LIMIT = 8,
	KIND_LIMIT = 256,
	FD_LIMIT = 65536,
	CPU_LIMIT = 64,
	NONE = -1,
	CYCLES = 0,    /* the generic config */
	SLOTS = 0x400, /* this and the next two are Intel's */
	MEM_LOADS = 0x1cd,
	MEM_LOADS_AUX = 0x8203,
	NANOSECONDS = 1000000000,
};

static struct {
	int watchdog, extended_types, needs_exclude_guest, interrupts, polls_idle, has_ksymbol;
} machine;

static struct pmu {
	unsigned long cpus;
	unsigned type;
	int counters; /* for any event; 0 if it is no core PMU */
	int most_precise, has_slots, needs_aux, takes_exclude_idle;
} pmus[PMU_LIMIT];

static struct kind {
	unsigned long config;
	double rate; /* a nanosecond of work */
	unsigned type;
	int generic; /* the PERF_TYPE_HARDWARE config that stands for it, or NONE */
	int fixed;   /* the counter that only it can use, or NONE */
	int counts_in_idle;
} kinds[KIND_LIMIT];

/* By descriptor. Software events are here too, as they can share a group. */
static struct event {
	bool open, enabled, counted;
	const struct pmu *pmu; /* NULL for a software event */
	struct kind kind;
	int pid, cpu, leader, next_member;
	uint64_t idle_at_open, value;
} events[FD_LIMIT];

static int pmu_count, kind_count, fd_end, log_fd = -1;
static long (*real_syscall)(long, ...);

static long call(long number, long a, long b, long c, long d, long e, long f)
{
	if (!real_syscall)
		real_syscall = dlsym(RTLD_NEXT, "syscall");
	return real_syscall(number, a, b, c, d, e, f);
}

static void read_line(const char *line)
{
	struct pmu *pmu = &pmus[pmu_count];
	struct kind *kind = &kinds[kind_count];

	if (sscanf(line, "pmu %u %lu %d %d %d %d %d", &pmu->type, &pmu->cpus, &pmu->counters,
		   &pmu->most_precise, &pmu->has_slots, &pmu->needs_aux,
		   &pmu->takes_exclude_idle) == 7)
		pmu_count++;
	else if (sscanf(line, "event %u %lu %d %d %lf %d", &kind->type, &kind->config,
			&kind->generic, &kind->fixed, &kind->rate, &kind->counts_in_idle) == 6)
		kind_count++;
	else if (sscanf(line, "machine %d %d %d %d %d %d", &machine.watchdog,
			&machine.extended_types, &machine.needs_exclude_guest, &machine.interrupts,
			&machine.polls_idle, &machine.has_ksymbol) != 6)
		abort();
}

/* Launchers pass it on to ptop, and ptop does not pass it on to its command. */
__attribute__((constructor)) static void start(void)
{
	const char *table = getenv("STAND_IN_TABLE"), *log = getenv("STAND_IN_LOG");
	char line[256];

	if (!table || !log || strcmp(program_invocation_short_name, "ptop") != 0)
		return;

	FILE *file = fopen(table, "re");

	while (fgets(line, sizeof(line), file))
		read_line(line);
	fclose(file);
	log_fd = open(log, O_WRONLY | O_APPEND | O_CLOEXEC);
	unsetenv("LD_PRELOAD");
}

static uint64_t idle_time(int cpu)
{
	FILE *file = fopen("/proc/stat", "re");
	unsigned long idle = 0, iowait = 0;
	char line[256];
	int listed = NONE;

	while (listed != cpu && fgets(line, sizeof(line), file))
		if (line[3] != ' ')
			sscanf(line, "cpu%d %*u %*u %*u %lu %lu", &listed, &idle, &iowait);
	fclose(file);
	return (idle + iowait) * (NANOSECONDS / 100);
}

static bool has_cpu(const struct pmu *pmu, int cpu)
{
	return cpu < 0 || (pmu->cpus >> cpu % CPU_LIMIT & 1);
}

/* As the kernel does, a generic event goes to the first core PMU that takes it. */
static const struct pmu *find_pmu(const struct perf_event_attr *attr, int cpu)
{
	const bool is_generic =
		attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
	const unsigned type = is_generic ? attr->config >> 32 : attr->type;

	if (is_generic && type && !machine.extended_types)
		return NULL;
	for (const struct pmu *pmu = pmus; pmu < pmus + pmu_count; pmu++)
		if (has_cpu(pmu, cpu) &&
		    (pmu->type == type || (pmu->counters && (!type || type == PERF_TYPE_RAW))))
			return pmu;
	return NULL;
}

/* A core PMU takes any raw code. */
static bool find_kind(const struct pmu *pmu, const struct perf_event_attr *attr, struct kind *found)
{
	const bool is_generic = attr->type == PERF_TYPE_HARDWARE;

	for (const struct kind *kind = kinds; kind < kinds + kind_count; kind++)
		if (kind->type == pmu->type && attr->type != PERF_TYPE_HW_CACHE &&
		    (is_generic ? kind->generic == (int)(uint32_t)attr->config
				: kind->config == attr->config)) {
			*found = *kind;
			return true;
		}
	*found = (struct kind){ attr->config, 0.001, pmu->type, NONE, .fixed = NONE };
	return !is_generic && pmu->counters;
}

/* Four or eight shares are read from one register beside slots. */
static bool is_topdown_share(const struct event *event)
{
	return event->pmu->has_slots && (event->kind.config & ~0x700UL) == 0x8000;
}

struct demand {
	unsigned fixed_taken;
	int general;
};

static void add_demand(struct demand *demand, const struct event *event)
{
	const unsigned fixed = event->kind.fixed == NONE ? 0 : 1U << event->kind.fixed;

	if (!event->pmu || !event->pmu->counters || is_topdown_share(event))
		return;
	demand->general += !fixed || (demand->fixed_taken & fixed);
	demand->fixed_taken |= fixed;
}

static bool group_has(int leader, unsigned long config)
{
	for (int fd = leader; fd != NONE; fd = events[fd].next_member)
		if (events[fd].pmu && events[fd].kind.config == config)
			return true;
	return false;
}

/* Drivers check a group against an empty PMU, with no watchdog. */
static int check_group(const struct event *event)
{
	struct demand demand = {};

	add_demand(&demand, event);
	for (int fd = event->leader; fd != NONE; fd = events[fd].next_member) {
		if (events[fd].pmu && events[fd].pmu->counters && events[fd].pmu != event->pmu)
			return EINVAL;
		add_demand(&demand, &events[fd]);
	}
	return demand.general > event->pmu->counters ? EINVAL : 0;
}

/* 0, or the driver's errno. */
static int check(const struct event *event, const struct perf_event_attr *attr)
{
	const struct pmu *pmu = event->pmu;

	if (!pmu->counters)
		return attr->sample_period || attr->exclude_user || attr->exclude_kernel ||
				       attr->exclude_hv || attr->exclude_idle ||
				       attr->exclude_host || attr->exclude_guest
			       ? EINVAL
			       : 0;
	if ((machine.needs_exclude_guest && !attr->exclude_guest) ||
	    (attr->exclude_idle && !pmu->takes_exclude_idle) ||
	    attr->precise_ip > pmu->most_precise)
		return EOPNOTSUPP;
	if (attr->precise_ip && !attr->sample_period)
		return EINVAL;
	if (is_topdown_share(event) && (attr->sample_period || event->leader == NONE ||
					events[event->leader].kind.config != SLOTS))
		return EINVAL;
	if (pmu->needs_aux && event->kind.config == MEM_LOADS && attr->precise_ip &&
	    !group_has(event->leader, MEM_LOADS_AUX))
		return ENODATA;
	return check_group(event);
}

/* What the PMU must hold while that event's task runs on that CPU. */
static void check_room(const struct event *event, int cpu)
{
	struct demand demand = {};
	struct event watchdog = { .pmu = event->pmu };

	if (machine.watchdog &&
	    find_kind(event->pmu, &(struct perf_event_attr){ .config = CYCLES }, &watchdog.kind))
		add_demand(&demand, &watchdog);
	for (const struct event *other = events; other < events + fd_end; other++)
		if (other->open && other->pmu == event->pmu &&
		    (other->cpu == cpu || other->cpu == NONE) &&
		    (other->pid == event->pid || other->pid == NONE) &&
		    (other->leader == NONE ? other : &events[other->leader])->enabled)
			add_demand(&demand, other);
	if (demand.general > event->pmu->counters)
		dprintf(log_fd, "overcommit needs=%d has=%d cpu=%d\n", demand.general,
			event->pmu->counters, cpu);
}

/* At each reading, and so not while ptop is between one set of events and the next. */
static void check_group_room(int fd)
{
	for (int member = fd; member != NONE; member = events[member].next_member) {
		const struct event *event = &events[member];

		for (int cpu = 0; event->pmu && event->pmu->counters && cpu < CPU_LIMIT; cpu++)
			if (has_cpu(event->pmu, cpu) && (event->cpu == cpu || event->cpu == NONE))
				check_room(event, cpu);
	}
}

/*
 * Returns the timer's period, or 0 to leave it. A clock goes on reporting the period that it was
 * opened with, so a sample can weigh more than its nanoseconds. A task's children would lose that.
 */
static uint64_t turn_into_clock(struct perf_event_attr *attr, const struct event *event)
{
	const bool is_blind =
		attr->sample_period &&
		(!machine.interrupts || (event->kind.config == MEM_LOADS && !attr->precise_ip));

	attr->type = PERF_TYPE_SOFTWARE;
	attr->config = is_blind ? PERF_COUNT_SW_DUMMY : PERF_COUNT_SW_CPU_CLOCK;
	attr->config1 = attr->config2 = attr->precise_ip = 0;
	attr->exclude_idle = !machine.polls_idle;
	if (!attr->sample_period || is_blind || event->pid != NONE)
		return 0;
	if (!attr->freq)
		return (uint64_t)((double)attr->sample_period / event->kind.rate);

	const uint64_t timer = NANOSECONDS / attr->sample_freq;

	attr->freq = 0;
	attr->sample_period = (uint64_t)((double)timer * event->kind.rate);
	return timer;
}

static void add_event(int fd, const struct event *event, const struct perf_event_attr *attr)
{
	int *link = event->leader == NONE ? NULL : &events[event->leader].next_member;

	events[fd] = *event;
	fd_end = fd < fd_end ? fd_end : fd + 1;
	while (link && *link != NONE)
		link = &events[*link].next_member;
	if (link)
		*link = fd;
	if (!event->pmu)
		return;
	if (event->pid == NONE)
		events[fd].idle_at_open = idle_time(event->cpu);
	dprintf(log_fd,
		"open type=%u config=%lu pid=%d cpu=%d leader=%ld samples=%d pinned=%d precise=%d\n",
		event->pmu->type, event->kind.config, event->pid, event->cpu,
		event->leader == NONE ? NONE : (long)events[event->leader].kind.config,
		!!attr->sample_type, attr->pinned, attr->precise_ip);
}

static int open_event(const struct perf_event_attr *asked, int pid, int cpu, int leader,
		      unsigned long flags)
{
	struct perf_event_attr attr = *asked;
	struct event event = {
		true,
		.counted = asked->read_format & PERF_FORMAT_GROUP,
		.pid = pid,
		.cpu = cpu,
		.leader = leader,
		.next_member = NONE,
	};
	uint64_t timer = 0;

	if (attr.ksymbol && !machine.has_ksymbol)
		return -EINVAL;
	if (attr.type != PERF_TYPE_SOFTWARE && attr.type != PERF_TYPE_TRACEPOINT &&
	    attr.type != PERF_TYPE_BREAKPOINT) {
		event.pmu = find_pmu(asked, cpu);
		if (!event.pmu || !find_kind(event.pmu, asked, &event.kind))
			return -ENOENT;
		if (check(&event, asked))
			return -check(&event, asked);
		timer = turn_into_clock(&attr, &event);
	}

	const int fd =
		(int)call(SYS_perf_event_open, (long)&attr, pid, cpu, leader, (long)flags, 0);

	if (fd < 0)
		return -errno;
	if (fd >= FD_LIMIT ||
	    (timer && call(SYS_ioctl, fd, PERF_EVENT_IOC_PERIOD, (long)&timer, 0, 0, 0) < 0))
		abort();
	add_event(fd, &event, asked);
	/* ptop's probes wait for an exec of its own, and so never run. */
	events[fd].enabled = !asked->disabled || (asked->enable_on_exec && pid > 0);
	return fd;
}

long syscall(long sysno, ...)
{
	long words[6];
	va_list arguments;

	va_start(arguments, sysno);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);
	if (sysno != SYS_perf_event_open || log_fd < 0)
		return call(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);

	const int fd = open_event((const struct perf_event_attr *)words[0], (int)words[1],
				  (int)words[2], (int)words[3], words[4]);

	errno = fd < 0 ? -fd : errno;
	return fd < 0 ? -1 : fd;
}

static bool is_event(int fd)
{
	return fd >= 0 && fd < FD_LIMIT && events[fd].open;
}

int ioctl(int fd, unsigned long request, ...)
{
	va_list arguments;

	va_start(arguments, request);
	const long argument = va_arg(arguments, long);
	va_end(arguments);
	if (request == PERF_EVENT_IOC_ENABLE && is_event(fd))
		events[fd].enabled = true;
	return (int)call(SYS_ioctl, fd, (long)request, argument, 0, 0, 0);
}

int close(int fd)
{
	if (is_event(fd)) {
		for (int member = events[fd].leader; member != NONE && events[member].open;
		     member = events[member].next_member)
			if (events[member].next_member == fd)
				events[member].next_member = events[fd].next_member;
		events[fd].open = false;
	}
	return (int)call(SYS_close, fd, 0, 0, 0, 0, 0);
}

/* A halted CPU counts nothing. Idle time has ticks, so keep the count from going back. */
static uint64_t count_of(struct event *event, uint64_t nanoseconds)
{
	const bool halts = event->pid == NONE && !machine.polls_idle && !event->kind.counts_in_idle;
	const uint64_t idle = halts ? idle_time(event->cpu) - event->idle_at_open : 0;
	const double value = ((double)nanoseconds - (double)idle) * event->kind.rate;

	if (value > (double)event->value)
		event->value = (uint64_t)value;
	return event->value;
}

ssize_t read(int fd, void *buf, size_t nbytes)
{
	const ssize_t size = call(SYS_read, fd, (long)buf, (long)nbytes, 0, 0, 0);
	uint64_t *value = (uint64_t *)buf + 3; /* past the count and the two times */

	if (size <= 0 || !is_event(fd))
		return size;
	check_group_room(fd);
	for (int member = fd; member != NONE && events[fd].counted;
	     member = events[member].next_member, value++)
		if (events[member].pmu)
			*value = count_of(&events[member], *value);
	return size;
}
