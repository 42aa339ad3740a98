/* Processes that spend their CPU time collecting garbage. */
#include "core/findings/rules.h"

#include "core/base/text.h"
#include "core/findings/collectors.h"
#include "core/query/keys.h"

#include <math.h>

#define COLLECTING_SHARE 0.5 /* of its CPU time; a healthy Go program can reach a third */
#define COLLECTING_CPUS 0.25
#define COLLECTING_SECONDS 0.5 /* one ordinary collection takes less */
#define FEWEST_SAMPLES 30
#define PROGRAM_SHARE 0.01  /* with less, the program is idle or waits for one collection */
#define LONG_COLLECTION 3.0 /* seconds */
#define STARTING_AGE 2.0
#define FILLING_RATE 0.05 /* of its memory, a second */

/* One process's CPU seconds. */
struct tally {
	double total, collector, program;
	uint64_t samples;
	bool has_hotspot;
	double hotspot_threads;
	/* HotSpot's VM thread runs the serial collector, and other operations too. */
	double vm_thread, vm_collector, vm_other;
	/* The length of the intervals in which it may have collected, and the last of them. */
	double active_seconds;
	const struct interval *active;
};

/* These two are worked out once for each interval, which may have far more cells. */
struct known_thread {
	struct tally *tally; /* or NULL */
	bool is_collector, is_vm_thread;
};

struct known_location {
	bool is_known, in_hotspot, has_name;
	uint8_t role;
};

struct tallies {
	struct idmap by_pid, roles; /* a function's role, plus one */
	const struct interval *interval;
	ARRAY(struct known_thread) threads;
	struct known_location *locations;
};

static enum gc_role role_of(struct tallies *tallies, const struct function *function)
{
	struct idmap_entry *entry = idmap_put(&tallies->roles, function->id);

	if (!entry->number)
		entry->number = function_gc_role(function) + 1;
	return entry->number - 1;
}

static void enter_interval(struct tallies *tallies, const struct interval *interval)
{
	tallies->interval = interval;
	tallies->threads.count = 0;
	array_each(thread, &interval->threads)
		array_push(&tallies->threads,
			   (struct known_thread){ idmap_pointer(&tallies->by_pid, thread->pid),
						  is_hotspot_collector(thread->comm),
						  text_equal(thread->comm, "VM Thread") });
	free(tallies->locations);
	tallies->locations = mem_alloc(interval->locations.count, sizeof(*tallies->locations));
}

static struct known_location know_leaf(struct tallies *tallies, const struct cell *cell)
{
	const struct frame_ref leaf = cell_leaf(tallies->interval, cell);
	struct known_location *known = &tallies->locations[leaf.location];

	if (known->is_known)
		return *known;

	const struct function function = function_at(tallies->interval, leaf);

	return *known = (struct known_location){ true, function.dso && is_hotspot(function.dso),
						 function.kind == FUNCTION_NAMED ||
							 function.kind == FUNCTION_LOADING,
						 role_of(tallies, &function) };
}

static void add_cell(const struct interval *interval, const struct cell *cell, void *context)
{
	struct tallies *tallies = context;

	if (tallies->interval != interval)
		enter_interval(tallies, interval);

	const struct known_thread *thread = &tallies->threads.items[cell->thread];
	struct tally *tally = thread->tally;

	if (!tally || cell->cpu_seconds < 0)
		return;

	const struct known_location leaf = know_leaf(tallies, cell);
	const enum gc_role role = cell->flags & CELL_COLLECTING ? ROLE_COLLECTOR : leaf.role;
	const bool in_hotspot = leaf.in_hotspot, has_name = leaf.has_name;
	const double seconds = cell->cpu_seconds;

	tally->total += seconds;
	tally->samples += cell->samples;
	tally->has_hotspot |= in_hotspot;
	if (thread->is_collector) {
		tally->hotspot_threads += seconds;
	} else if (thread->is_vm_thread) {
		tally->vm_thread += seconds;
		if (in_hotspot && has_name)
			*(role == ROLE_COLLECTOR ? &tally->vm_collector : &tally->vm_other) +=
				seconds;
	} else if (role == ROLE_COLLECTOR && !in_hotspot) {
		tally->collector += seconds;
	} else {
		tally->program += role == ROLE_PROGRAM ? seconds : 0;
		return;
	}
	if (tally->active != interval)
		tally->active_seconds +=
			clock_seconds(interval->end - interval->start - interval->gaps);
	tally->active = interval;
}

/* A stripped libjvm has few names, and then nothing else keeps the VM thread so busy. */
static double collecting_time(const struct tally *tally)
{
	const bool vm_collects = tally->vm_other <= tally->vm_collector + tally->vm_thread / 10;

	if (!tally->has_hotspot)
		return tally->collector;
	return tally->collector + tally->hotspot_threads + (vm_collects ? tally->vm_thread : 0);
}

/* A collector copies all that a program loads as it starts, and that ends by itself. */
static bool is_starting(const struct evidence *evidence, const struct signal_row *process)
{
	const struct signal_row *first = signal_table_find(
		&evidence->span->intervals.items[0]->signals, SUBJECT_PROCESS, process->id);
	const double memory = process->values[SIGNAL_MEMORY];

	return process->values[SIGNAL_AGE] < STARTING_AGE ||
	       memory - signal_value(first, SIGNAL_MEMORY) >
		       FILLING_RATE * memory * evidence->seconds;
}

static bool is_collecting(const struct evidence *evidence, const struct signal_row *process,
			  const struct tally *tally)
{
	return tally && tally->samples >= FEWEST_SAMPLES &&
	       collecting_time(tally) >= COLLECTING_SHARE * tally->total &&
	       tally->active_seconds > evidence->seconds / 2 &&
	       (tally->program >= PROGRAM_SHARE * tally->total ||
		(tally->active_seconds >= LONG_COLLECTION && evidence->span->intervals.count > 2) ||
		collecting_time(tally) >=
			LONG_COLLECTION * evidence->machine->values[SIGNAL_CPUS]) &&
	       !is_starting(evidence, process);
}

/* In Python, a collection's samples are those of the function that set it off. */
static char *hottest_of_program(const struct evidence *evidence, const struct scope *scope)
{
	CLEANUP(table_deinit) struct table table;
	struct function function;

	table_init(&table, &(struct query){ evidence->span, evidence->on_cpu, scope,
					    .keys = KEY_BIT(KEY_SYMBOL) });
	array_each(row, &table.rows) {
		row_function(row, &function);
		if (function.kind == FUNCTION_NAMED && function_gc_role(&function) == ROLE_PROGRAM)
			return function_text(&function, true);
	}
	return NULL;
}

static void examine(const struct evidence *evidence, const struct service *service,
		    const struct idmap *by_pid)
{
	double collecting = 0, total = 0, delay = 0;
	size_t count = 0;
	int pid = NO_ID;

	array_each(process, &service->processes) {
		const struct tally *tally = idmap_pointer(by_pid, (*process)->id);

		if (!is_collecting(evidence, *process, tally))
			continue;
		collecting += collecting_time(tally);
		total += tally->total;
		delay += fmax((*process)->values[SIGNAL_RUN_DELAY], 0);
		pid = (*process)->id;
		count++;
	}
	/* Under a quota or beside neighbours, it counts with the CPU time that it was denied. */
	if (!count || collecting * (1 + delay / total) <
			      fmax(COLLECTING_CPUS * evidence->seconds, COLLECTING_SECONDS))
		return;

	CLEANUP(process_group_deinit)
	struct process_group group = process_group_of(service->comm, service->cgroup, pid, count);
	const struct finding_subject subject = subject_of_group(&group);
	const double impact = 100 * collecting / total;
	struct finding *finding =
		finding_add(evidence, FINDING_GC, &subject, impact,
			    "%s collects garbage for %.0f%% of its CPU time, or %.1f CPUs",
			    group.name, impact, collecting / evidence->seconds);
	autofree char *hottest = hottest_of_program(evidence, &subject.scope);

	if (hottest)
		finding_append(finding, "; its hottest code is %s", hottest);
}

void gc_rule(const struct evidence *evidence)
{
	static const struct scope everything;
	struct tallies tallies = {};

	if (!evidence->on_cpu)
		return;
	array_each(row, &evidence->signals.rows)
		if (row->subject == SUBJECT_PROCESS && row->in_target)
			idmap_put(&tallies.by_pid, row->id)->pointer = NEW(struct tally);
	query_each_cell(&(struct query){ evidence->span, evidence->on_cpu, .scope = &everything },
			add_cell, &tallies);
	array_each(service, &evidence->services.all)
		examine(evidence, service, &tallies.by_pid);
	array_each(entry, &tallies.by_pid.entries)
		free(entry->pointer);
	idmap_deinit(&tallies.by_pid);
	idmap_deinit(&tallies.roles);
	array_free(&tallies.threads);
	free(tallies.locations);
}
