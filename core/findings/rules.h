/* What the rules share. docs/findings.md gives their thresholds. For this folder alone. */
#pragma once

#include "core/base/numbers.h"
#include "core/findings/findings.h"

/* Each is NAME_rule, and adds what it finds. A rule can see what those before it have found. */
#define RULES(X)

struct evidence {
	const struct span *span;
	double seconds;
	struct signal_table signals;	  /* of the whole span */
	const struct signal_row *machine;
	/* Events that were measured in the span; or NULL. The first has CPU time. */
	const struct sampled_event *on_cpu, *waits;
	struct findings *found;
};

#define DECLARE_RULE(name) void name##_rule(const struct evidence *evidence);
RULES(DECLARE_RULE)

/* Who a finding is about. It borrows what it points to. */
struct finding_subject {
	const char *label;
	const char *cgroup; /* or NULL */
	int pid;	    /* or NO_ID */
	struct scope scope;
};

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
