/* Tasks in uninterruptible sleep: often, for storage, or for long. */
#include "core/findings/rules.h"

#include "core/base/text.h"

#include <math.h>

#define STUCK_SECONDS 2.0
#define LEAST_TRAFFIC 1024.0 /* a second; less is not worth a mention */
#define MACHINE_PRESSURE 0.3

/* Threads of one service that are stuck in one place. */
struct stuck_threads {
	const struct signal_row *longest;
	size_t count;
	bool in_several_processes, still;
};

static bool is_stuck(const struct signal_row *row)
{
	return row && row->subject == SUBJECT_THREAD &&
	       row->values[SIGNAL_STUCK_TIME] >= STUCK_SECONDS;
}

static void add_stuck(const struct evidence *evidence, const struct stuck_threads *stuck)
{
	const struct signal_row *thread = stuck->longest;
	const struct signal_row *process =
		signal_table_find(&evidence->signals, SUBJECT_PROCESS, thread->pid) ?: thread;
	const char *comm = process->texts[TEXT_COMM] ?: thread->texts[TEXT_COMM];
	const double seconds = thread->values[SIGNAL_STUCK_TIME];
	CLEANUP(process_group_deinit)
	struct process_group group =
		process_group_of(comm, process->texts[TEXT_CGROUP], thread->pid,
				 stuck->in_several_processes ? stuck->count : 1);
	const struct finding_subject subject = subject_of_group(&group);
	/* The sleep may have begun before ptop did. */
	struct finding *finding = finding_add(
		evidence, FINDING_STUCK, &subject, 100 * fmin(seconds / evidence->seconds, 1),
		"%s %s stuck for %s or more, in uninterruptible sleep", group.label,
		stuck->still ? "has been" : "was", number_duration(floor(seconds)).text);

	if (thread->texts[TEXT_WCHAN])
		finding_append(finding, " at %s", thread->texts[TEXT_WCHAN]);
	if (stuck->count > 1)
		finding_append(finding, ", with %zu threads", stuck->count);
	finding->id = hash_text(finding->id, thread->texts[TEXT_WCHAN]);
	finding->severity = stuck->still ? 105 : finding->impact;
}

void stuck_rule(const struct evidence *evidence)
{
	const struct interval *latest =
		evidence->span->intervals.items[evidence->span->intervals.count - 1];
	CLEANUP(idmap_deinit) struct idmap by_place = {};

	array_each(row, &evidence->signals.rows) {
		if (!is_stuck(row) || !row->in_target)
			continue;

		const struct service *service = services_find(&evidence->services, row->pid);
		struct idmap_entry *entry = idmap_put(
			&by_place, hash_text(service ? (uintptr_t)service : (uint64_t)row->pid,
					     row->texts[TEXT_WCHAN]));

		struct stuck_threads *group = entry->pointer =
			entry->pointer ?: NEW(struct stuck_threads);

		group->longest = group->longest ?: row;
		group->count++;
		group->in_several_processes |= row->pid != group->longest->pid;
		group->still |=
			is_stuck(signal_table_find(&latest->signals, SUBJECT_THREAD, row->id));
		if (row->values[SIGNAL_STUCK_TIME] > group->longest->values[SIGNAL_STUCK_TIME])
			group->longest = row;
	}
	array_each(entry, &by_place.entries) {
		add_stuck(evidence, entry->pointer);
		free(entry->pointer);
	}
}

static double traffic_of(const struct evidence *evidence, const struct service *service)
{
	return service_rate(evidence, service, SIGNAL_READ) +
	       service_rate(evidence, service, SIGNAL_WRITTEN);
}

static void append_traffic(const struct evidence *evidence, struct finding *finding,
			   const struct service *service)
{
	const double read = service_rate(evidence, service, SIGNAL_READ);
	const double written = service_rate(evidence, service, SIGNAL_WRITTEN);

	finding_append(finding, " %s %s/s", read > written ? "reads" : "writes",
		       number_bytes(fmax(read, written)).text);
}

/* Names whoever moves far more than this. */
static void blame_traffic(const struct evidence *evidence, struct finding *finding, double own)
{
	const struct service *heaviest = NULL;
	double most = fmax(4 * own, 1024 * LEAST_TRAFFIC);

	array_each(service, &evidence->services.all) {
		if (traffic_of(evidence, service) > most) {
			heaviest = service;
			most = traffic_of(evidence, service);
		}
	}
	if (heaviest) {
		finding_append(finding, "; %s", heaviest->whole.name);
		append_traffic(evidence, finding, heaviest);
	}
}

static bool has_stuck_thread(const struct evidence *evidence, const struct service *service)
{
	array_each(row, &evidence->signals.rows)
		if (is_stuck(row) && services_find(&evidence->services, row->pid) == service)
			return true;
	return false;
}

static bool examine_disk_wait(const struct evidence *evidence, const struct service *service)
{
	const double waiting = service_rate(evidence, service, SIGNAL_DISK_WAIT);
	const double share = fmin(
		waiting, waiting / (waiting + service_rate(evidence, service, SIGNAL_CPU_TIME)));

	/* The wait may be sampled, so a short span needs more of it. */
	if (!(share >= 0.25 + 0.25 / sqrt(evidence->seconds)))
		return false;
	/* Kernel threads, which have no memory, wait on behalf of others. */
	if (!service->in_target || service_sum(service, SIGNAL_MEMORY) == 0)
		return false;
	if (has_stuck_thread(evidence, service))
		return true;

	struct finding_subject subject = subject_of_group(&service->whole);

	subject.scope.reason = WAIT_DISK;

	const struct finding *cause =
		finding_around(evidence, FINDING_MEMORY_RECLAIM, service, TEXT_MEMORY_CGROUP);
	struct finding *finding = finding_add(evidence, FINDING_DISK_WAIT, &subject, 100 * share,
					      "%s waits for storage %.0f%% of the time",
					      service->whole.name, 100 * share);

	if (traffic_of(evidence, service) >= LEAST_TRAFFIC) {
		finding_append(finding, ", as it");
		append_traffic(evidence, finding, service);
	}
	blame_traffic(evidence, finding, traffic_of(evidence, service));
	if (cause)
		finding->severity = fmin(finding->severity, cause->severity - 1);
	return true;
}

void disk_wait_rule(const struct evidence *evidence)
{
	const double stalled = signal_rate(evidence->machine, SIGNAL_IO_PRESSURE);
	bool explained = false;

	array_each(service, &evidence->services.all)
		explained |= examine_disk_wait(evidence, service);
	array_each(finding, &evidence->found->all)
		explained |= (*finding)->kind == FINDING_STUCK ||
			     (*finding)->kind == FINDING_MEMORY_RECLAIM;
	/* The waits may be spread over many tasks, or over brief ones. */
	if (!explained && evidence->machine->in_target && stalled >= MACHINE_PRESSURE)
		blame_traffic(
			evidence,
			finding_add(evidence, FINDING_DISK_WAIT,
				    &(struct finding_subject){ "storage", .pid = NO_ID,
							       .scope.reason = WAIT_DISK },
				    100 * fmin(stalled, 1),
				    "Tasks on this machine wait for storage %.0f%% of the time",
				    100 * fmin(stalled, 1)),
			0);
}
