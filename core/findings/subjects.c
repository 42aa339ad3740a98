/* From rows of signals to who a finding is about. */
#include "core/findings/rules.h"

#include <math.h>

double evidence_rate(const struct evidence *evidence, const struct signal_row *row,
		     enum signal signal)
{
	return row->values[signal] / fmax(row->seconds, evidence->seconds);
}

double service_rate(const struct evidence *evidence, const struct service *service,
		    enum signal signal)
{
	double rate = 0;

	array_each(process, &service->processes)
		rate += fmax(evidence_rate(evidence, *process, signal), 0);
	return rate;
}

struct finding_subject subject_of_group(const struct process_group *group)
{
	const struct scope one = { .one_process = true, .pid = group->pid };
	const struct scope several = { .comm = group->comm,
				       .by_process_comm = true,
				       .cgroup = group->cgroup };

	return (struct finding_subject){ group->label, group->cgroup, group->pid,
					 .scope = group->pid == NO_ID ? several : one };
}

const struct service *heaviest_service(const struct evidence *evidence, enum signal signal,
				       enum signal_text hierarchy, const char *cgroup)
{
	const struct service *heaviest = NULL;
	double most = 0;

	array_each(service, &evidence->services.all) {
		const double sum = service_sum(service, signal);

		if (sum > most && (!cgroup || service_is_within(service, hierarchy, cgroup))) {
			heaviest = service;
			most = sum;
		}
	}
	return heaviest;
}

struct finding_subject subject_of_cgroup(const char *path, const char *label,
					 const struct service *member)
{
	struct finding_subject subject = { label, path, NO_ID,
					   .scope = { .cgroup = path, .below_cgroup = true } };

	/* On cgroup v1, samples may go by the path in another hierarchy. */
	if (member && !cgroup_path_within(member->cgroup, path))
		subject.scope = subject_of_group(&member->whole).scope;
	return subject;
}

const struct finding *finding_around(const struct evidence *evidence, enum finding_kind kind,
				     const struct service *service, enum signal_text hierarchy)
{
	array_each(finding, &evidence->found->all)
		if ((*finding)->kind == kind &&
		    (!(*finding)->cgroup ||
		     service_is_within(service, hierarchy, (*finding)->cgroup)))
			return *finding;
	return NULL;
}
