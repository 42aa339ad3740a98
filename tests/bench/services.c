#include "tests/bench/services.h"

#include "core/pmu/counts/layout.h"
#include "core/query/cpu_time.h"
#include "tests/bench/made_up_code.h"

#include <math.h>

#define SECONDS clock_seconds(RECORDER_REFRESH)
#define GIGABYTE 0x1p30

enum {
	SAMPLES_A_CPU = RECORDER_HERTZ * (RECORDER_REFRESH / SECOND),
	CPUS_A_COPY = 16, /* each service has a container for so many CPUs */
	FIRST_PID = 2000,
	PIDS_A_CONTAINER = 1000,
	FIRST_BRIEF_PID = 1000000,
	SAMPLES_A_BRIEF_PROCESS = 8,
};

static const struct service_kind {
	const char *name;
	double share; /* of the load */
	uint32_t functions;
	unsigned processes, threads; /* in a container, and in a process. None: they are brief */
	unsigned depth;
	double branching, in_kernel;
} kinds[] = {
	{ "api", 0.28, 40000, 1, 64, 24, 0.15, 0.15 },
	{ "postgres", 0.2, 20000, 24, 1, 20, 0.2, 0.25 },
	{ "search", 0.15, 30000, 1, 32, 28, 0.12, 0.05 },
	{ "nginx", 0.12, 2000, 4, 1, 10, 0.3, 0.55 },
	{ "ingest", 0.1, 10000, 2, 16, 16, 0.2, 0.2 },
	{ "redis-server", 0.05, 4000, 2, 1, 8, 0.3, 0.65 },
	{ "convert", 0.05, 30000, 0, 1, 18, 0.4, 0.15 },
	{ "agent", 0.05, 8000, 1, 8, 14, 0.3, 0.4 },
};

static const struct {
	const char *name;
	double rate; /* on a busy CPU */
} counters[] = { { "context-switches", 900 }, { "cpu-migrations", 40 }, { "page-faults", 3000 } };

struct container {
	const struct service_kind *kind;
	const struct made_up_dso *program;
	char *cgroup, *cmdline;
	int first_pid;
	unsigned *samples; /* of each process, in this interval; for brief ones, of them all */
};

struct services {
	const struct topology *topology;
	int cpus;
	size_t copies;
	struct made_up_dso kernel, libc, programs[COUNT_OF(kinds)];
	ARRAY(struct container) containers;
	uint64_t random, brief_samples;
	struct idmap carried_time;
};

const struct sampled_event *const services_event =
	&(const struct sampled_event){ "cpu-clock", .unit = WEIGHT_CPU_TIME, .presume_idle = true };

struct services *services_create(const struct topology *topology)
{
	struct services *services = NEW(struct services);

	services->topology = topology;
	services->cpus = cpuset_count(&topology->cpus);
	services->copies = howmany(services->cpus, CPUS_A_COPY);
	services->kernel = made_up_dso(DSO_KERNEL, "[kernel]", 5000);
	services->libc = made_up_dso(DSO_FILE, "/usr/lib/libc.so.6", 400);
	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		const char *name = kinds[i].name;
		autofree char *path = mem_printf("/usr/bin/%s", name);

		services->programs[i] = made_up_dso(DSO_FILE, path, kinds[i].functions);
		for (size_t copy = 0; copy < services->copies; copy++)
			array_push(&services->containers,
				   (struct container){
					   &kinds[i], &services->programs[i],
					   mem_printf("/system.slice/%s@%zu.service", name, copy),
					   mem_printf("%s --config /etc/%s/%zu.conf", path, name,
						      copy),
					   FIRST_PID + PIDS_A_CONTAINER *
							       (int)services->containers.count,
					   mem_alloc(kinds[i].processes, sizeof(unsigned)) });
	}
	return services;
}

static struct container *choose_container(struct services *services)
{
	double left = random_share(&services->random);
	size_t kind = 0;

	while (kind + 1 < COUNT_OF(kinds) && (left -= kinds[kind].share) > 0)
		kind++;
	return &services->containers.items[kind * services->copies +
					   random_next(&services->random) % services->copies];
}

static int pid_of(const struct container *container, unsigned process)
{
	return container->first_pid + (int)(process * container->kind->threads);
}

static uint32_t add_thread(struct services *services, struct builder *builder,
			   struct container *container)
{
	const struct service_kind *kind = container->kind;
	const unsigned process = random_next(&services->random) % MAX(kind->processes, 1);
	struct thread thread = { pid_of(container, process),  .uid = 1000 + (int)(kind - kinds),
				 .comm = kind->name,	      .process_comm = kind->name,
				 .cgroup = container->cgroup, .cmdline = container->cmdline };

	if (!kind->processes) {
		thread.pid = FIRST_BRIEF_PID +
			     (int)(services->brief_samples++ / SAMPLES_A_BRIEF_PROCESS);
		container -= (container - services->containers.items) % services->copies;
		thread.cgroup = container->cgroup;
		thread.cmdline = NULL;
		thread.short_lived = short_lived_id(kind->name);
	}
	thread.life = thread.pid;
	thread.tid = thread.pid + (int)(random_next(&services->random) % kind->threads);
	container->samples[process]++;
	return builder_thread(builder, &thread);
}

static void add_sample(struct services *services, struct builder *builder, struct cell *cell)
{
	struct container *container = choose_container(services);
	const struct service_kind *kind = container->kind;
	struct call_walk walk = { builder, &services->random, NO_INDEX, .site = kind - kinds };
	const struct made_up_dso *last = container->program;

	call_walk_descend(&walk, &services->libc, 2, 0);
	call_walk_descend(&walk, last, kind->depth / 2, kind->branching);
	call_walk_descend(&walk, last, scramble(walk.site) % kind->depth, kind->branching);
	if ((double)(random_next(&services->random) % 100) < 100 * kind->in_kernel) {
		/* A program makes its system calls from few places, and they are of few kinds. */
		walk.site = scramble(walk.site) % 12;
		call_walk_descend(&walk, &services->libc, 1, 0);
		last = &services->kernel;
		call_walk_descend(&walk, last, 4 + scramble(walk.site) % 12, 0.2);
		cell->flags |= CELL_KERNEL;
	} else if (scramble(walk.site) % 6 == 0) {
		last = &services->libc;
	}
	call_walk_end(&walk, last);
	cell->stack = walk.stack;
	cell->thread = add_thread(services, builder, container);
}

static void add_idle(struct services *services, struct builder *builder, struct cell *cell)
{
	struct call_walk walk = { builder, &services->random, .stack = NO_INDEX };

	call_walk_descend(&walk, &services->kernel, 5, 0);
	call_walk_idle(&walk, &services->kernel);
	cell->stack = walk.stack;
	cell->flags |= CELL_KERNEL | CELL_IDLE_TASK;
	cell->thread = builder_thread(
		builder,
		&(struct thread){ .uid = NO_ID, .comm = "swapper", .process_comm = "swapper" });
}

/* As measured figures are, it is off by up to a tenth. */
static double about(struct services *services, double value)
{
	return value * (0.9 + 0.2 * random_share(&services->random));
}

static double in_steps(double value, double step)
{
	return round(value / step) * step;
}

static void count_cpu(struct services *services, struct count *row, double busy, double stolen)
{
	const double tick = 10 * MILLISECOND, time = in_steps(busy * RECORDER_REFRESH, tick);
	const double system = floor(time * about(services, 0.25));

	row[COLUMN_CAPACITY] = count_exact(RECORDER_REFRESH);
	row[COLUMN_BUSY] = count_exact(time);
	row[COLUMN_USER] = count_exact(time - system);
	row[COLUMN_SYSTEM] = count_exact(system);
	row[COLUMN_GUEST] = row[COLUMN_IOWAIT] = count_exact(0);
	row[COLUMN_STEAL] = count_exact(in_steps(about(services, stolen) * RECORDER_REFRESH, tick));
	for (size_t i = 0; i < COUNT_OF(counters); i++)
		row[TIME_COLUMN_COUNT + i] =
			count_scaled(round(about(services, busy * counters[i].rate * SECONDS)),
				     RECORDER_REFRESH, RECORDER_REFRESH);
	row[COLUMN_INTERRUPTS] = count_exact(in_steps(about(services, system / 20), tick));
}

static struct signal_row busy_row(struct services *services, enum signal_subject subject, int id,
				  double cpu_time, double bytes)
{
	struct signal_row row = signal_row_of(subject, id);

	row.in_target = true;
	row.seconds = SECONDS + in_steps(about(services, 0.001), 1e-9);
	row.values[SIGNAL_CPU_TIME] = in_steps(about(services, cpu_time), 1e-9);
	row.values[SIGNAL_RUN_DELAY] = in_steps(about(services, cpu_time / 100), 1e-9);
	row.values[SIGNAL_TIMESLICES] = round(about(services, cpu_time * 900));
	row.values[SIGNAL_WRITTEN] = in_steps(about(services, cpu_time * 1e5), 4096);
	row.values[SIGNAL_READ] = row.values[SIGNAL_MAJOR_FAULTS] = row.values[SIGNAL_SWAP] = 0;
	row.values[SIGNAL_MEMORY] = in_steps(bytes + about(services, bytes / 100), 4096);
	row.values[SIGNAL_ANON] = in_steps(row.values[SIGNAL_MEMORY] * 0.8, 4096);
	return row;
}

static void add_stuck_thread(struct signal_table *table, const struct signal_row *process)
{
	struct signal_row row = signal_row_of(SUBJECT_THREAD, process->id);

	row.pid = process->pid;
	row.birth = process->birth;
	row.in_target = true;
	row.state = 'D';
	row.seconds = row.values[SIGNAL_STUCK_TIME] = SECONDS;
	row.texts[TEXT_COMM] = process->texts[TEXT_COMM];
	row.texts[TEXT_CGROUP] = process->texts[TEXT_CGROUP];
	row.texts[TEXT_WCHAN] = "jbd2_log_wait_commit";
	signal_table_add(table, &row);
}

static void report_container(struct services *services, const struct container *container,
			     enum incident incident, struct signal_table *table)
{
	const struct service_kind *kind = container->kind;
	double cpu_time = kind->processes ? 0 : (double)container->samples[0] / RECORDER_HERTZ;

	for (unsigned i = 0; i < kind->processes; i++) {
		const double own = (double)container->samples[i] / RECORDER_HERTZ;
		struct signal_row row = busy_row(services, SUBJECT_PROCESS, pid_of(container, i),
						 own, 2 * GIGABYTE / kind->processes);

		row.birth = row.pid = row.id;
		row.uid = 1000 + (int)(kind - kinds);
		row.state = 'S';
		row.values[SIGNAL_THREADS] = kind->threads;
		row.values[SIGNAL_LAST_CPU] =
			(double)(random_next(&services->random) % services->cpus);
		row.texts[TEXT_COMM] = row.texts[TEXT_USER] = kind->name;
		row.texts[TEXT_CMDLINE] = container->cmdline;
		row.texts[TEXT_CGROUP] = row.texts[TEXT_CPU_CGROUP] =
			row.texts[TEXT_MEMORY_CGROUP] = container->cgroup;
		signal_table_add(table, &row);
		if (incident == INCIDENT_STUCK && !i)
			add_stuck_thread(table, &row);
		cpu_time += own;
	}
	memset(container->samples, 0, MAX(kind->processes, 1) * sizeof(*container->samples));

	struct signal_row row = busy_row(services, SUBJECT_CGROUP, 0, cpu_time, 2 * GIGABYTE);
	const bool throttled = incident == INCIDENT_THROTTLING;

	row.texts[TEXT_CGROUP] = container->cgroup;
	row.values[SIGNAL_CPUS] = throttled ? ceil(cpu_time / SECONDS) : CPUS_A_COPY;
	row.values[SIGNAL_MEMORY_LIMIT] = 8 * GIGABYTE;
	row.values[SIGNAL_PERIODS] = 10 * SECONDS;
	row.values[SIGNAL_THROTTLED_PERIODS] = throttled * round(about(services, 8 * SECONDS));
	row.values[SIGNAL_THROTTLED_TIME] =
		throttled * in_steps(about(services, SECONDS / 2), 1e-6);
	row.values[SIGNAL_CPU_PRESSURE] = in_steps(about(services, cpu_time / 200), 1e-6);
	signal_table_add(table, &row);
}

static void report_signals(struct services *services, double load, enum incident incident,
			   struct interval *interval)
{
	const double cpus = services->cpus;
	struct signal_row machine =
		busy_row(services, SUBJECT_MACHINE, 0, load * cpus * SECONDS, cpus * GIGABYTE);

	machine.values[SIGNAL_CPUS] = cpus;
	machine.values[SIGNAL_LOAD] = in_steps(about(services, load * cpus), 0.01);
	machine.values[SIGNAL_MEMORY_LIMIT] = 4 * cpus * GIGABYTE;
	machine.values[SIGNAL_STEAL] =
		clock_seconds((uint64_t)counts_column_total(interval->counts, COLUMN_STEAL).value);
	signal_table_add(&interval->signals, &machine);

	/* Each incident is in one container of one service. */
	const size_t victim = incident == INCIDENT_STUCK ? services->copies : 0;

	for (size_t i = 0; i < services->containers.count; i++)
		report_container(services, &services->containers.items[i],
				 i == victim ? incident : INCIDENT_NONE, &interval->signals);
}

struct interval *services_run(struct services *services, uint64_t start, double load,
			      enum incident incident)
{
	struct counts *counts = counts_create(RECORDER_REFRESH, false);
	struct builder builder;

	builder_init(&builder, start);
	builder_event(&builder, services_event);
	for (size_t i = 0; i < COUNT_OF(counters); i++)
		counts_add_column(counts, counters[i].name, NULL);
	for (int cpu = 0; cpu < services->cpus; cpu++) {
		const double busy = fmin(about(services, load), 1);

		for (int i = 0; i < SAMPLES_A_CPU; i++) {
			struct cell cell = { .detail = NO_INDEX,
					     .cpu = (int16_t)cpu,
					     .flags = CELL_HAS_STACK,
					     .samples = 1,
					     .cpu_seconds = -1,
					     .weight = SECOND / RECORDER_HERTZ };

			(i < busy * SAMPLES_A_CPU ? add_sample : add_idle)(services, &builder,
									   &cell);
			builder_add(&builder, &cell);
		}
		count_cpu(services, counts_cpu_row(counts, cpu), busy,
			  incident == INCIDENT_STEAL ? 0.3 : 0.002);
	}
	counts->whole_cpus = true;
	counts_seal(counts);

	struct interval *interval =
		builder_seal(&builder, start + RECORDER_REFRESH, services->topology);

	interval->events.items[0].duration = RECORDER_REFRESH;
	interval->counts = counts;
	report_signals(services, load, incident, interval);
	cpu_time_assign(interval, &services->carried_time);
	return interval;
}
