/* Threads that queue for the GIL, or for a lock. */
#include "core/findings/rules.h"

#include "core/base/text.h"
#include "core/query/keys.h"
#include "core/query/waits.h"

#include <math.h>

/* A thread that spends less of its time in the queue is not one of it. */
#define MEMBER_SHARE 0.01

/* In seconds. */
struct thread_times {
	const struct thread *thread;
	double queued, all, runnable;
	double busy; /* on a CPU, or waiting for one or for storage */
};

/* The threads of one process, or of processes of one name in one cgroup. Times are in seconds. */
struct queue_of_threads {
	const struct thread *first;
	size_t threads;
	struct idmap pids;
	double queued, all, runnable, busy;
};

struct census_of_waits {
	enum wait_reason reason;
	ARRAY(struct thread_times) threads;
	struct idmap positions; /* by thread_id */
	struct idmap counts;	/* of the threads, by pid */
};

static bool is_queued(const struct interval *interval, const struct cell *cell,
		      enum wait_reason reason)
{
	return reason == WAIT_LOCK ? wait_is_for_lock(interval, cell)
				   : wait_reason_of(interval, cell) == reason;
}

static double seconds_of(const struct cell *cell)
{
	struct amount amount = {};

	amount_add(&amount, cell);
	return fmax(amount.cpu_seconds, 0);
}

static void add_member(const struct interval *interval, const struct cell *cell, void *context)
{
	struct census_of_waits *census = context;
	const struct thread *thread = &interval->threads.items[cell->thread];

	if (!is_queued(interval, cell, census->reason))
		return;

	struct idmap_entry *position = idmap_put(&census->positions, thread_id(thread));

	if (census->positions.entries.count > census->threads.count) {
		position->number = census->threads.count;
		idmap_put(&census->counts, thread->pid)->number++;
		array_push(&census->threads, (struct thread_times){ .thread = thread });
	}
	census->threads.items[position->number].queued += seconds_of(cell);
}

static void add_time(const struct interval *interval, const struct cell *cell, void *context)
{
	const struct census_of_waits *census = context;
	const struct idmap_entry *position =
		idmap_find(&census->positions, thread_id(&interval->threads.items[cell->thread]));

	if (!position)
		return;

	struct thread_times *times = &census->threads.items[position->number];
	const enum wait_reason reason = wait_reason_of(interval, cell);
	const bool is_runnable = reason == WAIT_RUN_QUEUE || reason == WAIT_THROTTLED;

	times->all += seconds_of(cell);
	if (is_runnable)
		times->runnable += seconds_of(cell);
	if (!reason || is_runnable || reason == WAIT_DISK)
		times->busy += seconds_of(cell);
}

static void each_cell(const struct evidence *evidence, const struct sampled_event *event,
		      const struct scope *scope,
		      void (*visit)(const struct interval *, const struct cell *, void *),
		      void *context)
{
	query_each_cell(&(struct query){ evidence->span, event, .scope = scope }, visit, context);
}

/* A queue while its finding is written. */
struct suspect {
	const struct evidence *evidence;
	const struct queue_of_threads *queue;
	enum wait_reason reason;
	double length; /* the mean */
	struct finding_subject subject;
	const char *name;
};

static void examine_queue(const struct evidence *evidence, const struct queue_of_threads *queue,
			  enum wait_reason reason, double seconds,
			  void (*examine)(const struct suspect *))
{
	const struct thread *first = queue->first;
	CLEANUP(process_group_deinit)
	struct process_group group = process_group_of(first->process_comm, first->cgroup,
						      first->pid, queue->pids.entries.count);
	struct suspect suspect = {
		evidence,	   queue, reason, queue->queued / seconds, subject_of_group(&group),
		.name = group.name
	};

	suspect.subject.scope.reason = reason;
	examine(&suspect);
}

/* Waits may have been turned on within the span. */
static double measured_seconds(const struct evidence *evidence)
{
	uint64_t time = 0;

	array_each(interval, &evidence->span->intervals)
		array_each(entry, &(*interval)->events)
			time += entry->event == evidence->waits ? entry->duration : 0;
	return clock_seconds(time);
}

/*
 * Processes of one name that have one thread each in the queue share a lock, as a database's do.
 * Those that have more have their own, and go together only if they are workers of one program.
 */
static uint64_t queue_id(const struct census_of_waits *census, const struct thread *thread)
{
	const uint64_t service = hash_text(hash_text(0, thread->process_comm), thread->cgroup);

	if (idmap_find(&census->counts, thread->pid)->number == 1 && census->reason == WAIT_LOCK)
		return service;
	return thread->cmdline ? hash_text(service, thread->cmdline)
			       : hash_mix(service, thread->pid);
}

static void each_queue(const struct evidence *evidence, enum wait_reason reason,
		       void (*examine)(const struct suspect *))
{
	const double seconds = measured_seconds(evidence);
	struct census_of_waits census = { .reason = reason };
	CLEANUP(idmap_deinit) struct idmap queues = {};

	if (seconds < SHORTEST_SPAN)
		return;
	each_cell(evidence, evidence->waits, &(struct scope){}, add_member, &census);
	if (census.threads.count) {
		each_cell(evidence, evidence->waits, &(struct scope){}, add_time, &census);
		each_cell(evidence, evidence->on_cpu, &(struct scope){}, add_time, &census);
	}
	array_each(times, &census.threads) {
		const struct thread *thread = times->thread;
		const double all = evidence->on_cpu ? fmin(times->all, seconds) : seconds;

		if (times->queued < MEMBER_SHARE * all)
			continue;

		struct idmap_entry *entry = idmap_put(&queues, queue_id(&census, thread));
		struct queue_of_threads *queue = entry->pointer =
			entry->pointer ?: NEW(struct queue_of_threads);

		queue->first = queue->first ?: thread;
		queue->threads++;
		idmap_put(&queue->pids, thread->pid);
		queue->queued += times->queued;
		queue->all += fmax(all, times->queued);
		queue->runnable += times->runnable;
		queue->busy += times->busy;
	}
	array_each(entry, &queues.entries) {
		struct queue_of_threads *queue = entry->pointer;

		examine_queue(evidence, queue, reason, seconds, examine);
		idmap_deinit(&queue->pids);
		free(queue);
	}
	array_free(&census.threads);
	idmap_deinit(&census.positions);
	idmap_deinit(&census.counts);
}

/* In a large pool each thread is mostly idle, and the queue is long all the same. */
static bool is_held_up(const struct suspect *suspect, double least_share)
{
	const struct queue_of_threads *queue = suspect->queue;
	/* A thread that waits for the GIL wakes every 5 ms, and then queues for a CPU to ask again.
	 */
	const double all = queue->all - (suspect->reason == WAIT_GIL ? queue->runnable : 0);

	return queue->queued >= least_share * all ||
	       (suspect->length >= 3 && queue->queued >= 2 * queue->busy);
}

static struct finding *add_queue(const struct suspect *suspect, enum finding_kind kind,
				 const char *what)
{
	static const enum finding_kind causes[] = { FINDING_THROTTLED, FINDING_CPU_CONTENTION };
	const struct evidence *evidence = suspect->evidence;
	const struct queue_of_threads *queue = suspect->queue;
	const struct service *service = services_find(&evidence->services, queue->first->pid);
	const double impact = 100 * queue->queued / queue->all;
	struct finding *finding =
		queue->threads == queue->pids.entries.count
			? finding_add(evidence, kind, &suspect->subject, impact,
				      "%s waits for %s %.0f%% of the time", suspect->name, what,
				      impact)
			: finding_add(evidence, kind, &suspect->subject, impact,
				      "%s: %zu threads wait for %s %.0f%% of the time",
				      suspect->name, queue->threads, what, impact);

	/* A holder that is kept off the CPUs makes any queue long. */
	for (size_t i = 0; service && i < COUNT_OF(causes); i++) {
		const struct finding *cause =
			finding_around(evidence, causes[i], service, TEXT_CPU_CGROUP);

		if (cause && queue->busy > queue->queued / 10)
			finding->severity = fmin(finding->severity, cause->severity - 1);
	}
	return finding;
}

static void append_gil_holders(const struct suspect *suspect, struct finding *finding)
{
	enum {
		MOST_NAMED = 2,
		LEAST_PERCENT = 15
	};
	const struct evidence *evidence = suspect->evidence;
	struct scope scope = suspect->subject.scope;
	CLEANUP(table_deinit) struct table table;
	size_t named = 0;

	scope.reason = WAIT_NONE;
	table_init(&table, &(struct query){ evidence->span, evidence->on_cpu, &scope,
					    .keys = KEY_BIT(KEY_SYMBOL) });
	/* Python code runs only with the GIL, where native code may have released it. */
	array_each(row, &table.rows) {
		if (row_dso(row)->kind != DSO_PACKAGE || named == MOST_NAMED ||
		    table_share(&table, row->self.weight) < LEAST_PERCENT)
			continue;

		autofree char *name = row_text(row, KEY_SYMBOL, true);

		finding_append(finding, named++ ? " and %s" : ", held by %s", name);
	}
	if (named)
		return;
	table_deinit(&table);
	table_init(&table,
		   &(struct query){ evidence->span, evidence->waits, &suspect->subject.scope,
				    .keys = KEY_BIT(KEY_WAKER_CALLER) });
	array_each(row, &table.rows) {
		autofree char *name = row_text(row, KEY_WAKER_CALLER, true);

		if (name && !named++)
			finding_append(finding, ", held by %s", name);
	}
}

static void examine_gil(const struct suspect *suspect)
{
	if (suspect->length >= 0.4 * (double)suspect->queue->pids.entries.count &&
	    is_held_up(suspect, 0.25))
		append_gil_holders(suspect, add_queue(suspect, FINDING_GIL, "the GIL"));
}

void gil_rule(const struct evidence *evidence)
{
	each_queue(evidence, WAIT_GIL, examine_gil);
}

/* The function that has most of some waits. */
struct heaviest_function {
	struct idmap weights; /* by id */
	uint64_t weight;
	struct function function;
};

struct lock_sites {
	struct heaviest_function waiter, releaser;
	bool any_ended;
	double longest;
	double idle; /* seconds for which the waiter waits for work */
};

static void weigh(struct heaviest_function *heaviest, const struct interval *interval,
		  const struct cell *cell, struct frame_ref frame)
{
	const struct function function = function_at(interval, frame);
	const uint64_t weight = idmap_put(&heaviest->weights, function.id)->number += cell->weight;

	if (weight > heaviest->weight) {
		heaviest->weight = weight;
		heaviest->function = function;
	}
}

static void add_lock_site(const struct interval *interval, const struct cell *cell, void *context)
{
	struct lock_sites *sites = context;
	struct frame_ref frame;

	if (!wait_is_for_lock(interval, cell))
		return;
	if (wait_locker(interval, cell, &frame))
		weigh(&sites->waiter, interval, cell, frame);
	if (wait_waker_caller(interval, cell, &frame))
		weigh(&sites->releaser, interval, cell, frame);
	sites->any_ended |= !(cell->flags & (CELL_PENDING | CELL_CONTINUED));
	sites->longest = fmax(sites->longest, cell->longest);
}

static void add_idle_time(const struct interval *interval, const struct cell *cell, void *context)
{
	const struct detail *detail = cell_detail(interval, cell);
	const struct function leaf = function_at(interval, cell_leaf(interval, cell));

	if (!detail || text_equal(detail->waker, "[timer]"))
		return;
	if ((wait_reason_of(interval, cell) == WAIT_LOCK && !wait_is_for_lock(interval, cell)) ||
	    (leaf.name && strstr(leaf.name, "accept")))
		((struct lock_sites *)context)->idle += seconds_of(cell);
}

/* In some pools, one idle thread holds the lock while it waits for work, and the others queue. */
static bool is_idle_pool(const struct suspect *suspect, struct lock_sites *sites)
{
	struct scope scope = suspect->subject.scope;

	scope.reason = WAIT_NONE;
	scope.caller = sites->waiter.function.id;
	each_cell(suspect->evidence, suspect->evidence->waits, &scope, add_idle_time, sites);

	const double threads = sites->idle / measured_seconds(suspect->evidence);

	return scope.caller && threads > 0.5 &&
	       threads < 1.1 * (double)suspect->queue->pids.entries.count;
}

/* PostgreSQL's backend that keeps a transaction open and has done nothing in it. NULL if none. */
static const struct signal_row *find_idle_transaction(const struct suspect *suspect, size_t *count)
{
	const struct service *service =
		services_find(&suspect->evidence->services, suspect->queue->first->pid);
	const struct signal_row *oldest = NULL;

	for (size_t i = 0; service && i < service->processes.count; i++) {
		const struct signal_row *process = service->processes.items[i];

		if (!text_ends_with(process->texts[TEXT_CMDLINE] ?: "", " idle in transaction") ||
		    evidence_rate(suspect->evidence, process, SIGNAL_CPU_TIME) > 0.005)
			continue;
		++*count;
		if (!oldest || process->birth < oldest->birth)
			oldest = process;
	}
	return oldest;
}

static void append_function(struct finding *finding, const char *before,
			    const struct heaviest_function *heaviest)
{
	autofree char *name = heaviest->weight ? function_text(&heaviest->function, true) : NULL;

	if (name)
		finding_append(finding, "%s%s", before, name);
}

static void examine_lock(const struct suspect *suspect)
{
	if (suspect->length < 0.8 || !is_held_up(suspect, 0.4))
		return;

	size_t idle_count = 0;
	const struct signal_row *idle = find_idle_transaction(suspect, &idle_count);
	struct lock_sites sites = {};

	/* One thread alone may be a standby, or use the lock as a signal. */
	if (suspect->queue->threads < 2 && !idle)
		return;
	each_cell(suspect->evidence, suspect->evidence->waits, &suspect->subject.scope,
		  add_lock_site, &sites);
	idmap_deinit(&sites.waiter.weights);
	idmap_deinit(&sites.releaser.weights);
	if (is_idle_pool(suspect, &sites))
		return;

	struct finding *finding = add_queue(suspect, FINDING_LOCK, "a lock");

	append_function(finding, ", in ", &sites.waiter);
	if (idle)
		finding_append(finding,
			       idle_count > 1 ? "; pid %d and others are idle in transaction"
					      : "; pid %d is idle in transaction",
			       idle->id);
	else if (!sites.any_ended)
		finding_append(finding, "; it has not been released for %s or more",
			       number_duration(floor(fmax(sites.longest, 1))).text);
	else
		append_function(finding, "; it is released by ", &sites.releaser);
}

void lock_rule(const struct evidence *evidence)
{
	each_queue(evidence, WAIT_LOCK, examine_lock);
}
