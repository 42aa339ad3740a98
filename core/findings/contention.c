/* A service that waits for CPUs which others hold. Waiting behind its own threads is only load. */
#include "core/findings/rules.h"

#include "core/base/text.h"
#include "core/query/keys.h"

#include <math.h>

#define LEAST_DELAY 0.2	  /* threads */
#define LEAST_SHARE 0.4	  /* of its running and waiting */
#define LONG_WAIT 0.0005  /* seconds */
#define NEVER_SLEEPS 0.95 /* threads that run or wait */
#define FULL_CPUS 0.75
#define NOTABLE_THROTTLING 0.05

enum {
	NAMED_NEIGHBOURS = 3,
	VICTIM_LIMIT = 8 /* each costs a query */
};

struct victim {
	const struct service *service;
	double running, waiting; /* threads */
	bool is_pinned, waits_are_brief;
	struct cpuset cpus;
};

struct neighbour {
	const char *comm, *cgroup;
	double cpus;
};

struct neighbour_list {
	ARRAY(struct neighbour) all;
	struct idmap by_name;
	double total;
};

static void neighbours_deinit(struct neighbour_list *neighbours)
{
	array_free(&neighbours->all);
	idmap_deinit(&neighbours->by_name);
}

static void add_neighbour(struct neighbour_list *neighbours, const char *comm, const char *cgroup,
			  double cpus)
{
	if (!(cpus > 0))
		return;

	struct idmap_entry *entry =
		idmap_put(&neighbours->by_name, hash_text(hash_text(0, comm), cgroup));

	if (neighbours->by_name.entries.count > neighbours->all.count) {
		entry->number = neighbours->all.count;
		array_push(&neighbours->all, (struct neighbour){ comm, .cgroup = cgroup });
	}
	neighbours->all.items[entry->number].cpus += cpus;
	neighbours->total += cpus;
}

static bool is_near(const struct victim *victim, const struct signal_row *process)
{
	const double cpu = process->values[SIGNAL_LAST_CPU];

	return !victim->is_pinned || (cpu >= 0 && cpuset_has(&victim->cpus, (int)cpu));
}

/*
 * A client and its server hand the CPU to each other, and each waits a moment very often. So brief
 * waits are blamed only on a process that does not sleep. The row may be NULL.
 */
static bool is_partner(const struct evidence *evidence, const struct victim *victim,
		       const struct signal_row *process)
{
	return victim->waits_are_brief && process &&
	       evidence_rate(evidence, process, SIGNAL_CPU_TIME) +
			       evidence_rate(evidence, process, SIGNAL_RUN_DELAY) <
		       NEVER_SLEEPS;
}

static double partners_cpus(const struct evidence *evidence, const struct victim *victim)
{
	double cpus = 0;

	array_each(service, &evidence->services.all)
		array_each(process, &service->processes)
			if (service != victim->service && is_near(victim, *process) &&
			    is_partner(evidence, victim, *process))
				cpus += evidence_rate(evidence, *process, SIGNAL_CPU_TIME);
	return cpus;
}

/* Samples know where each task ran, and those that were too brief to be read. */
static void add_sampled_neighbours(const struct evidence *evidence, const struct victim *victim,
				   struct neighbour_list *neighbours)
{
	if (!evidence->on_cpu)
		return;

	const struct scope scope = { victim->is_pinned ? &victim->cpus : NULL, .pid = NO_ID };
	CLEANUP(table_deinit) struct table table;

	table_init(&table, &(struct query){ evidence->span, evidence->on_cpu, &scope,
					    .keys = KEY_BIT(KEY_PID) });
	array_each(row, &table.rows) {
		const struct thread *thread = row_thread(row);
		const struct service *service = services_find(&evidence->services, thread->pid);

		if (thread->pid > 0 &&
		    (service ? service != victim->service
			     : !text_equal(thread->process_comm, victim->service->comm)))
			add_neighbour(neighbours, thread->process_comm, thread->cgroup,
				      table_cpu_percent(&table, &row->self) / 100);
	}
}

/* Signals know the neighbours of a narrow target, which are not sampled. */
static void add_listed_neighbours(const struct evidence *evidence, const struct victim *victim,
				  struct neighbour_list *neighbours)
{
	array_each(service, &evidence->services.all)
		array_each(process, &service->processes)
			if (service != victim->service && is_near(victim, *process))
				add_neighbour(neighbours, service->comm, service->cgroup,
					      evidence_rate(evidence, *process, SIGNAL_CPU_TIME));
}

static int busiest_first(const void *a, const void *b)
{
	return COMPARE(((const struct neighbour *)b)->cpus, ((const struct neighbour *)a)->cpus);
}

static void name_neighbours(struct finding *finding, const struct victim *victim,
			    struct neighbour_list *neighbours)
{
	size_t count = 0;

	if (neighbours->all.count)
		qsort(neighbours->all.items, neighbours->all.count, sizeof(struct neighbour),
		      busiest_first);
	while (count < MIN(neighbours->all.count, NAMED_NEIGHBOURS) &&
	       neighbours->all.items[count].cpus >= MAX(neighbours->total / 8, 0.05))
		count++;
	if (!count)
		finding_append(finding, "other tasks");
	for (size_t i = 0; i < count; i++) {
		const struct neighbour *neighbour = &neighbours->all.items[i];
		const bool elsewhere = !i && neighbour->cgroup &&
				       strcmp(neighbour->cgroup, "/") != 0 &&
				       !text_equal(neighbour->cgroup, victim->service->cgroup);
		autofree char *place = elsewhere ? cgroup_short_label(neighbour->cgroup) : NULL;

		finding_append(finding, "%s%s (%.1f CPUs%s%s)",
			       !i	       ? ""
			       : i + 1 < count ? ", "
					       : " and ",
			       neighbour->comm, neighbour->cpus, place ? " in " : "", place ?: "");
	}
}

static void examine(const struct evidence *evidence, const struct victim *victim)
{
	CLEANUP(neighbours_deinit) struct neighbour_list sampled = {}, listed = {};

	add_sampled_neighbours(evidence, victim, &sampled);
	add_listed_neighbours(evidence, victim, &listed);

	struct neighbour_list *neighbours =
		sampled.total >= 0.8 * listed.total ? &sampled : &listed;
	const double cpus = victim->is_pinned ? cpuset_count(&victim->cpus)
					      : evidence->machine->values[SIGNAL_CPUS];
	const double others = victim->is_pinned ? fmin(neighbours->total, cpus - victim->running)
						: signal_rate(evidence->machine, SIGNAL_CPU_TIME) -
							  victim->running;
	const double demand = victim->running + victim->waiting;
	/* What each of its threads loses to the rest of them. */
	const double own = victim->running * fmax(1 - 1 / demand, 0);
	const double lost =
		victim->waiting * fdim(others, partners_cpus(evidence, victim)) / (others + own);

	if (!(others + victim->running >= FULL_CPUS * cpus && lost >= LEAST_DELAY &&
	      lost / demand >= LEAST_SHARE))
		return;

	/* A service that wants less than one CPU spends the rest of its time otherwise. */
	const double impact = 100 * lost / fmax(demand, 1);
	autofree char *label = mem_printf("CPUs of %s", victim->service->whole.label);
	autofree char *list = victim->is_pinned ? cpuset_list(&victim->cpus) : NULL;
	struct finding_subject subject = subject_of_group(&victim->service->whole);

	/* The neighbours explain it, if they are in the profile. */
	if (sampled.total >= others / 2) {
		subject.label = label;
		subject.scope = (struct scope){ .cpus = victim->is_pinned ? &victim->cpus : NULL };
	}

	struct finding *finding = finding_add(evidence, FINDING_CPU_CONTENTION, &subject, impact,
					      "%s waits for a CPU %.0f%% of the time, behind ",
					      victim->service->whole.name, impact);

	name_neighbours(finding, victim, neighbours);
	if (list)
		finding_append(finding, "; it may run only on CPU%s %s", cpus > 1 ? "s" : "", list);
}

/* Run delay counts throttled time too, and that has the opposite cure. */
static bool may_be_throttled(const struct evidence *evidence, const struct service *service)
{
	array_each(row, &evidence->signals.rows) {
		if (row->subject != SUBJECT_CGROUP ||
		    !service_is_within(service, TEXT_CPU_CGROUP, row->texts[TEXT_CGROUP]))
			continue;

		const double throttled = signal_rate(row, SIGNAL_THROTTLED_TIME);
		const bool is_known = row->seconds >= SHORTEST_SPAN / 2 && !isnan(throttled);

		if (is_known ? throttled >= NOTABLE_THROTTLING : isfinite(row->values[SIGNAL_CPUS]))
			return true;
	}
	return false;
}

static void find_cpus(struct victim *victim)
{
	victim->is_pinned = true;
	array_each(process, &victim->service->processes) {
		const char *list = (*process)->texts[TEXT_ALLOWED_CPUS];
		struct cpuset allowed;
		struct error error;

		if (list && cpuset_parse(&allowed, list, &error))
			cpuset_unite(&victim->cpus, &allowed);
		else
			victim->is_pinned = false;
	}
}

static int longest_delay_first(const void *a, const void *b)
{
	return COMPARE(((const struct victim *)b)->waiting, ((const struct victim *)a)->waiting);
}

void contention_rule(const struct evidence *evidence)
{
	ARRAY(struct victim) victims = {};

	array_each(service, &evidence->services.all) {
		const double running = service_rate(evidence, service, SIGNAL_CPU_TIME);
		const double waiting = service_rate(evidence, service, SIGNAL_RUN_DELAY);

		if (service->in_target && waiting >= LEAST_DELAY &&
		    waiting >= LEAST_SHARE * (running + waiting) &&
		    !may_be_throttled(evidence, service))
			array_push(&victims,
				   (struct victim){ service, running, .waiting = waiting });
	}
	if (victims.count)
		qsort(victims.items, victims.count, sizeof(struct victim), longest_delay_first);
	for (size_t i = 0; i < MIN(victims.count, VICTIM_LIMIT); i++) {
		struct victim *victim = &victims.items[i];

		victim->waits_are_brief =
			victim->waiting <
			LONG_WAIT * service_rate(evidence, victim->service, SIGNAL_TIMESLICES);
		find_cpus(victim);
		examine(evidence, victim);
	}
	array_free(&victims);
}
