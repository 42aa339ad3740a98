/* Why it is slow: what the signals, samples and waits of a span show. Main thread only. */
#pragma once

#include "core/model/mark.h"
#include "core/query/query.h"

/* Files store these numbers, so a new kind goes last. */
enum finding_kind {
	FINDING_THROTTLED,
	FINDING_CPU_CONTENTION,
	FINDING_SINGLE_THREAD,
	FINDING_STEAL,
	FINDING_INTERRUPTS,
	FINDING_MEMORY_RECLAIM,
	FINDING_OOM_KILL,
	FINDING_MEMORY_GROWTH,
	FINDING_DISK_WAIT,
	FINDING_STUCK,
	FINDING_GC,
	FINDING_GIL,
	FINDING_LOCK,
	FINDING_KIND_COUNT
};

/* What explains a finding, within its scope. */
enum explanation {
	EXPLAIN_BY_CODE,   /* the functions and processes on the CPUs */
	EXPLAIN_BY_CPUS,   /* the counters of each CPU */
	EXPLAIN_BY_MEMORY, /* the processes, the largest first */
	EXPLAIN_BY_GROWTH, /* the code whose memory stays */
	EXPLAIN_BY_WAITS,
};

struct finding_class {
	const char *name; /* in JSON */
	enum explanation explanation;
	const char *cure; /* what to try, as a sentence */
};

extern const struct finding_class finding_classes[FINDING_KIND_COUNT];

struct finding {
	enum finding_kind kind;
	uint64_t id;	 /* the same for the same kind and subject in every span */
	double impact;	 /* the percentage of the subject's time that the cause takes; or NAN */
	double severity; /* for the order: the impact, adjusted by kind */
	char *cgroup;	 /* the subject's; or NULL */
	int pid;	 /* or NO_ID */
	/* One sentence of raw text, with no full stop. Its start says enough, should it be cut. */
	char *text;
	char *label; /* names the scope */
	struct owned_scope own;
};

struct findings {
	ARRAY(struct finding *) all; /* the worst first */
};

/*
 * They borrow nothing. Rates need about a second: for a shorter span they are taken from the longer
 * one, which ends with it and may be NULL.
 */
void findings_init(struct findings *findings, const struct span *span, const struct span *longer);
void findings_deinit(struct findings *findings);
void finding_destroy(struct finding *finding);

/* The mark of the span's last interval. The span should reach a second back, if it can. */
struct mark findings_mark(const struct span *span);
