/* The findings on the screen, held still for long enough to be read. Times are the history's. */
#pragma once

#include "core/findings/findings.h"
#include "tui/screen/state/period.h"

/* In the order in which they are listed. */
enum tense {
	TENSE_ONGOING,
	TENSE_WINDOW, /* true of a long window, and not of its last seconds */
	TENSE_ENDED,
};

struct held_finding {
	struct finding *finding;
	enum tense tense;
	uint64_t seen;	 /* when it was last ongoing, or when the kill was; else 0 */
	uint64_t worded; /* when its sentence was taken */
	bool in_window;
};

/* A zeroed one is empty. */
struct diagnosis {
	ARRAY(struct held_finding) all; /* the worst first */
	double window_seconds;		/* that TENSE_WINDOW is about */

	/* The period as it was last followed, and when each kind of span was last examined. */
	uint64_t end, window, window_start, floor;
	uint32_t sought; /* these kinds come first */
	bool rewound;
	uint64_t recent_end, window_end, kills_end;
};

/* What kind of span findings came from. */
enum finding_source {
	FROM_RECENT,	  /* the last few seconds */
	FROM_LONG_WINDOW, /* it replaces what the last such span gave */
	FROM_KILL,	  /* an interval that has an OOM kill; the other kinds are ignored */
};

void diagnosis_deinit(struct diagnosis *diagnosis);
/* Costs nothing while the period stays the same. */
void diagnosis_follow(struct diagnosis *diagnosis, const struct period *period);

/* Its two steps. This takes the findings of a span that ended at that time. */
void diagnosis_add(struct diagnosis *diagnosis, struct findings *findings,
		   enum finding_source source, uint64_t time);
/* Sets the tenses, drops what is old, and orders the rest. */
void diagnosis_settle(struct diagnosis *diagnosis, uint64_t now);
