/* CPU time that is wanted and cannot be had: a quota, one thread, the hypervisor, interrupts. */
#include "core/findings/rules.h"

#include "core/query/row_signals.h"

#include <math.h>

#define THROTTLED_SHARE 0.1
#define FULL_THREAD 0.9 /* CPUs */
#define BUSY_THREAD 0.7
#define BURST_MARGIN 0.1
#define FREE_CPUS 0.5
#define SETTLED_AGE 2.0 /* seconds; a compiler or a cron job fills a CPU for less */

void throttled_rule(const struct evidence *evidence)
{
	array_each(row, &evidence->signals.rows) {
		const double *values = row->values, quota = values[SIGNAL_CPUS];

		if (row->subject != SUBJECT_CGROUP || !row->in_target ||
		    !(values[SIGNAL_THROTTLED_PERIODS] >= 2 && values[SIGNAL_THROTTLED_TIME] > 0) ||
		    cgroup_throttled_share(row, evidence->seconds) < THROTTLED_SHARE)
			continue;

		const char *path = row->texts[TEXT_CGROUP];
		autofree char *label = cgroup_short_label(path);
		const struct service *user =
			heaviest_service(evidence, SIGNAL_CPU_TIME, TEXT_CPU_CGROUP, path);
		const struct finding_subject subject = subject_of_cgroup(path, label, user);
		const double impact = 100 * cgroup_throttled_share(row, evidence->seconds);
		struct finding *finding = finding_add(
			evidence, FINDING_THROTTLED, &subject, impact,
			"%s is throttled %.0f%% of the time by its quota", label, impact);

		if (isfinite(quota))
			finding_append(finding, " of %.3g CPU%s", quota, quota == 1 ? "" : "s");
		finding_append(finding, ", in %.0f of %.0f periods",
			       values[SIGNAL_THROTTLED_PERIODS], values[SIGNAL_PERIODS]);
		if (user)
			finding_append(finding, "; %s uses the most", user->whole.name);
	}
}

static double free_cpus(const struct evidence *evidence)
{
	return evidence->machine->values[SIGNAL_CPUS] -
	       signal_rate(evidence->machine, SIGNAL_CPU_TIME) -
	       fmax(signal_rate(evidence->machine, SIGNAL_STEAL), 0);
}

static void add_single_thread(const struct evidence *evidence, const struct signal_row *thread,
			      const struct signal_row *process)
{
	autofree char *label = process_label(process->texts[TEXT_COMM], process->id);
	autofree char *step = mem_printf("%s thread %d", label, thread->id);
	const struct finding_subject subject = {
		process->values[SIGNAL_THREADS] == 1 ? label : step, process->texts[TEXT_CGROUP],
		process->id, .scope = { .one_thread = true, .tid = thread->id }
	};
	const double impact = 100 * fmin(evidence_rate(evidence, thread, SIGNAL_CPU_TIME), 1);
	struct finding *finding = finding_add(
		evidence, FINDING_SINGLE_THREAD, &subject, impact,
		"%s fills one CPU with one thread, while %.0f of %.0f CPUs %s free", label,
		fmax(round(free_cpus(evidence)), 1), evidence->machine->values[SIGNAL_CPUS],
		round(free_cpus(evidence)) <= 1 ? "is" : "are");
	double share;
	autofree char *function = hottest_function(evidence, &subject.scope, &share);

	if (function)
		finding_append(finding, "; %.0f%% of that is in %s", share, function);
	/* Often that is just what the program is for, so any other cause comes first. */
	finding->severity = 5;
}

void single_thread_rule(const struct evidence *evidence)
{
	CLEANUP(idmap_deinit) struct idmap busy_threads = {}; /* by service */

	if (!(free_cpus(evidence) >= FREE_CPUS))
		return;
	array_each(row, &evidence->signals.rows)
		if (row->subject == SUBJECT_THREAD &&
		    evidence_rate(evidence, row, SIGNAL_CPU_TIME) >= BUSY_THREAD)
			idmap_put(&busy_threads,
				  (uintptr_t)services_find(&evidence->services, row->pid))
				->number++;
	array_each(row, &evidence->signals.rows) {
		if (row->subject != SUBJECT_THREAD || !row->in_target ||
		    !(evidence_rate(evidence, row, SIGNAL_CPU_TIME) >= FULL_THREAD))
			continue;

		const struct service *service = services_find(&evidence->services, row->pid);
		const struct signal_row *process =
			signal_table_find(&evidence->signals, SUBJECT_PROCESS, row->pid);

		if (service && idmap_put(&busy_threads, (uintptr_t)service)->number == 1 &&
		    !(process->values[SIGNAL_AGE] < SETTLED_AGE))
			add_single_thread(evidence, row, process);
	}
}

struct lost_time {
	enum finding_kind kind;
	enum signal signal;
	const char *taker;
	double of_machine, of_cpu; /* the thresholds */
};

static void find_lost_time(const struct evidence *evidence, const struct lost_time *lost)
{
	const double cpus = evidence->machine->values[SIGNAL_CPUS];
	const double overall = signal_rate(evidence->machine, lost->signal) / cpus;
	struct finding_subject subject = { "all CPUs", .pid = NO_ID };
	/* These times come in bursts, so a short span needs more of them. */
	const double margin = BURST_MARGIN / sqrt(evidence->seconds);
	const double of_machine = lost->of_machine + margin, of_cpu = lost->of_cpu + margin;
	struct cpuset affected = {};
	double sum = 0;

	array_each(row, &evidence->signals.rows) {
		const double share = evidence_rate(evidence, row, lost->signal);

		if (row->subject == SUBJECT_CPU && row->in_target && share >= of_cpu) {
			cpuset_add(&affected, row->id);
			sum += share;
		}
	}

	const int count = cpuset_count(&affected);

	/* Where some CPUs bear most of it, they are the subject. */
	if (count && count < cpus && (overall < of_machine || sum > 0.75 * overall * cpus)) {
		autofree char *list = cpuset_list(&affected);
		autofree char *label = mem_printf("CPU%s %s", count > 1 ? "s" : "", list);
		const double impact = 100 * fmin(sum / count, 1);

		subject.label = label;
		subject.scope.cpus = &affected;
		finding_add(evidence, lost->kind, &subject, impact,
			    "%s %s %.0f%% of %s time to %s, against %.0f%% on the other CPUs",
			    label, count > 1 ? "lose" : "loses", impact,
			    count > 1 ? "their" : "its", lost->taker,
			    100 * fmax(overall * cpus - sum, 0) / (cpus - count));
	} else if (overall >= of_machine) {
		const double impact = 100 * fmin(overall, 1);

		finding_add(evidence, lost->kind, &subject, impact,
			    "This machine loses %.0f%% of its CPU time to %s, or %.1f of %.0f CPUs",
			    impact, lost->taker, overall * cpus, cpus);
	}
}

void lost_time_rule(const struct evidence *evidence)
{
	static const struct lost_time kinds[] = {
		{ FINDING_STEAL, SIGNAL_STEAL, "the hypervisor", 0.08, 0.15 },
		/* A healthy network server spends up to a third of its time in soft interrupts. */
		{ FINDING_INTERRUPTS, SIGNAL_INTERRUPT_TIME, "interrupts", 0.35, 0.45 },
	};

	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		find_lost_time(evidence, &kinds[i]);
}
