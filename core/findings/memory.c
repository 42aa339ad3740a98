/* Too little memory, in a cgroup or in the machine. */
#include "core/findings/rules.h"

#include <math.h>

#define MEGABYTE 1048576.0
#define LEAST_PRESSURE 0.1
#define LEAST_TRAFFIC (2 * MEGABYTE) /* a second */
#define LEAST_REFAULTED 0.01	     /* of the limit, a second */
#define NEARLY_FULL 0.9
#define LEAST_MAJOR_FAULTS 100

/* The subject, and its largest service if any is known. The label is to be freed. */
static struct finding_subject describe(const struct evidence *evidence,
				       const struct signal_row *row, char **label,
				       const struct service **largest)
{
	const char *path = row->subject == SUBJECT_CGROUP ? row->texts[TEXT_CGROUP] : NULL;

	*largest = heaviest_service(evidence, SIGNAL_MEMORY, TEXT_MEMORY_CGROUP, path);
	*label = path ? cgroup_short_label(path) : mem_strdup("This machine");
	return path ? subject_of_cgroup(path, *label, *largest)
		    : (struct finding_subject){ "memory", .pid = NO_ID };
}

/* Resident sets share pages, so only the largest process has a figure. */
static void name_largest(struct finding *finding, const struct service *service)
{
	const struct signal_row *largest = service->processes.items[0];

	array_each(process, &service->processes)
		if (!((*process)->values[SIGNAL_MEMORY] <= largest->values[SIGNAL_MEMORY]))
			largest = isnan((*process)->values[SIGNAL_MEMORY]) ? largest : *process;
	finding_append(finding, "; the largest is %s with %s%s", service->whole.name,
		       service->processes.count > 1 ? "up to " : "",
		       number_bytes(largest->values[SIGNAL_MEMORY]).text);
}

/* What the reclaim costs, as a phrase to be freed. NULL if it only drops pages that nobody needs.
 */
static char *harm_of(const struct evidence *evidence, const struct signal_row *row)
{
	const double swapped = fmax(evidence_rate(evidence, row, SIGNAL_SWAPPED_IN), 0) +
			       fmax(evidence_rate(evidence, row, SIGNAL_SWAPPED_OUT), 0);
	const double refaulted = evidence_rate(evidence, row, SIGNAL_REFAULTED);
	const double faults = evidence_rate(evidence, row, SIGNAL_MAJOR_FAULTS);
	const double limit = row->values[SIGNAL_MEMORY_LIMIT];

	if (swapped >= LEAST_TRAFFIC)
		return mem_printf("swaps %s/s", number_bytes(swapped).text);
	if (refaulted >= fmax(LEAST_TRAFFIC, LEAST_REFAULTED * limit))
		return mem_printf("reads back %s/s of what it drops", number_bytes(refaulted).text);
	if (isnan(refaulted) && faults >= LEAST_MAJOR_FAULTS)
		return mem_printf("has %s major faults a second", number_short(faults).text);
	if (evidence_rate(evidence, row, SIGNAL_MEMORY_PRESSURE) < LEAST_PRESSURE ||
	    isnan(row->values[SIGNAL_MEMORY_PRESSURE]))
		return NULL;
	return row->values[SIGNAL_RECLAIMED] > 0
		       ? mem_printf(
				 "reclaims %s/s",
				 number_bytes(evidence_rate(evidence, row, SIGNAL_RECLAIMED)).text)
		       : mem_strdup("finds nothing to reclaim");
}

/* A task that is held back above memory.high may not reach the limit again for seconds. */
static bool is_at_limit(const struct signal_row *cgroup)
{
	return cgroup->values[SIGNAL_LIMIT_HITS] > 0 ||
	       cgroup->values[SIGNAL_MEMORY] >= 0.98 * cgroup->values[SIGNAL_MEMORY_LIMIT];
}

/* The machine's swapping, refaults and pressure include those of a cgroup that is at its limit. */
static bool is_machine_short(const struct evidence *evidence)
{
	const double *values = evidence->machine->values;

	if (!(evidence_rate(evidence, evidence->machine, SIGNAL_RECLAIMED) >= MEGABYTE))
		return false;
	if (values[SIGNAL_MEMORY] >= NEARLY_FULL * values[SIGNAL_MEMORY_LIMIT])
		return true;
	array_each(row, &evidence->signals.rows) {
		autofree char *harm = row->subject == SUBJECT_CGROUP && is_at_limit(row)
					      ? harm_of(evidence, row)
					      : NULL;

		if (harm)
			return false;
	}
	return true;
}

static bool is_full(const struct evidence *evidence, const struct signal_row *row)
{
	return row->subject == SUBJECT_MACHINE
		       ? is_machine_short(evidence)
		       : row->subject == SUBJECT_CGROUP && row->in_target && is_at_limit(row);
}

void reclaim_rule(const struct evidence *evidence)
{
	array_each(row, &evidence->signals.rows) {
		autofree char *harm = is_full(evidence, row) ? harm_of(evidence, row) : NULL;

		if (!harm)
			continue;

		autofree char *label = NULL;
		const struct service *largest;
		const struct finding_subject subject = describe(evidence, row, &label, &largest);
		const double stalled = evidence_rate(evidence, row, SIGNAL_MEMORY_PRESSURE);
		const double impact = isnan(stalled) ? NAN : 100 * fmin(stalled, 1);
		const struct number_text limit = number_bytes(row->values[SIGNAL_MEMORY_LIMIT]);
		struct finding *finding =
			finding_add(evidence, FINDING_MEMORY_RECLAIM, &subject, impact,
				    subject.cgroup ? "%s is at its memory limit of %s, and %s"
						   : "%s is short of memory with its %s, and %s",
				    label, limit.text, harm);

		if (impact >= 1)
			finding_append(finding, ", which stalls it %.0f%% of the time", impact);
		if (largest)
			name_largest(finding, largest);
		/* Pressure leaves out the reads that follow, so it understates the harm. */
		finding->severity = 50 + finding->severity / 2;
	}
}

static void add_kill(const struct evidence *evidence, const struct signal_row *row, double kills,
		     bool knows_victim)
{
	autofree char *label = NULL;
	const struct service *largest;
	struct finding_subject subject = describe(evidence, row, &label, &largest);
	const bool named = knows_victim && row->texts[TEXT_OOM_VICTIM] && row->pid != NO_ID;
	autofree char *victim = named ? process_label(row->texts[TEXT_OOM_VICTIM], row->pid)
				      : mem_strdup("A process");

	subject.pid = named ? row->pid : NO_ID;

	struct finding *finding = finding_add(evidence, FINDING_OOM_KILL, &subject, NAN,
					      "%s was killed for memory", victim);

	if (subject.cgroup)
		finding_append(finding, " in %s", label);
	if (subject.cgroup && isfinite(row->values[SIGNAL_MEMORY_LIMIT]))
		finding_append(finding, ", whose limit is %s",
			       number_bytes(row->values[SIGNAL_MEMORY_LIMIT]).text);
	if (!subject.cgroup)
		finding_append(finding, " by the kernel");
	if (kills > 1)
		finding_append(finding, "; there were %.0f such kills", kills);
	finding->severity = 110;
}

void oom_rule(const struct evidence *evidence)
{
	const double all = evidence->machine->values[SIGNAL_OOM_KILLS];
	double in_cgroups = 0;

	array_each(row, &evidence->signals.rows) {
		const double kills = row->values[SIGNAL_OOM_KILLS];

		if (row->subject != SUBJECT_CGROUP || !(kills > 0))
			continue;
		in_cgroups += kills;
		if (row->in_target)
			add_kill(evidence, row, kills, true);
	}
	if (all > in_cgroups)
		add_kill(evidence, evidence->machine, all - in_cgroups, in_cgroups == 0);
}
