/* What the rules share. docs/findings.md gives their thresholds. For this folder alone. */
#pragma once

#include "core/base/numbers.h"
#include "core/findings/services.h"

/*
 * Each is NAME_rule, and adds what it finds. A rule can see what those before it have found. The
 * first kind goes by events and levels, which hold in any span; the second by rates.
 */
#define LEVEL_RULES(X) X(oom) X(growth) X(stuck)
#define RATE_RULES(X)                                                                              \
	X(throttled)                                                                               \
	X(contention) X(single_thread) X(lost_time) X(reclaim) X(disk_wait) X(gc) X(gil) X(lock)

/* Less time than this shows bursts, not causes. */
#define SHORTEST_SPAN 0.9

struct evidence {
	const struct span *span;
	double seconds;
	struct signal_table signals; /* of the whole span */
	const struct signal_row *machine;
	struct services services;
	/* Events that were measured in the span; or NULL. The first has CPU time. */
	const struct sampled_event *on_cpu, *waits;
	struct findings *found;
};

#define DECLARE_RULE(name) void name##_rule(const struct evidence *evidence);
LEVEL_RULES(DECLARE_RULE)
RATE_RULES(DECLARE_RULE)

/* Who a finding is about. It borrows what it points to. */
struct finding_subject {
	const char *label;
	const char *cgroup; /* or NULL */
	int pid;	    /* or NO_ID */
	struct scope scope;
};

/* An amount a second of the span. A subject was quiet in the intervals where it has no row. */
double evidence_rate(const struct evidence *evidence, const struct signal_row *row,
		     enum signal signal);
/* The same for all its processes; 0 where it is unknown. */
double service_rate(const struct evidence *evidence, const struct service *service,
		    enum signal signal);
/* The one that has most of this signal in the cgroup, or with NULL anywhere. It may give NULL. */
const struct service *heaviest_service(const struct evidence *evidence, enum signal signal,
				       enum signal_text hierarchy, const char *cgroup);
struct finding_subject subject_of_group(const struct process_group *group);
/* The member may be NULL. */
struct finding_subject subject_of_cgroup(const char *path, const char *label,
					 const struct service *member);
/* An earlier finding of that kind about the machine, or a cgroup that holds the service; or NULL.
 */
const struct finding *finding_around(const struct evidence *evidence, enum finding_kind kind,
				     const struct service *service, enum signal_text hierarchy);

/* The severity is the impact, until the rule changes it. The label is a part of the id. */
struct finding *finding_add(const struct evidence *evidence, enum finding_kind kind,
			    const struct finding_subject *subject, double impact,
			    const char *format, ...) PRINTF_LIKE(5, 6);
/* Adds to the sentence. */
void finding_append(struct finding *finding, const char *format, ...) PRINTF_LIKE(2, 3);
/* "nginx (80)", to be freed. */
char *process_label(const char *comm, int pid);
/* "api.service", or a container's short id. To be freed. */
char *cgroup_short_label(const char *path);
/* The function in which the scope spends most of its CPU time, to be freed; or NULL. */
char *hottest_function(const struct evidence *evidence, const struct scope *scope, double *share);
