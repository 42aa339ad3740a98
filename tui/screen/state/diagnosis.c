#include "tui/screen/state/diagnosis.h"

#include "core/base/clock.h"

/* Whatever the window is, this much is examined, so that a new cause shows soon. */
#define RECENT (2 * SECOND)
#define RECENT_STEP (SECOND / 2)
/* A finding of a window up to this long counts as ongoing. */
#define SHORT_WINDOW (10 * SECOND)
#define REWORDING_TIME (3 * SECOND)
/* Since it was last seen: when a finding has ended, and when it goes. */
#define GRACE (5 * SECOND / 2)
#define HOLD (12 * SECOND)
#define KILL_GRACE (60 * SECOND)
#define KILL_HOLD (600 * SECOND)

/* To pass another, a finding must be worse by this factor and by this many points. */
#define PASSING_FACTOR 1.2
#define PASSING_MARGIN 5

enum {
	/* A window is examined again once this part of it is new, so its length does not cost. */
	WINDOW_STEPS = 6,
	KILL_LIMIT = 8, /* intervals with kills that are examined at one time */
	HELD_LIMIT = 100,
};

static void drop(struct diagnosis *diagnosis, size_t index)
{
	finding_destroy(diagnosis->all.items[index].finding);
	array_remove(&diagnosis->all, index, 1);
}

void diagnosis_deinit(struct diagnosis *diagnosis)
{
	array_each(held, &diagnosis->all)
		finding_destroy(held->finding);
	array_free(&diagnosis->all);
}

static bool is_kill(const struct finding *finding)
{
	return finding->kind == FINDING_OOM_KILL;
}

static bool seen_within(const struct held_finding *held, uint64_t length, uint64_t now)
{
	return held->seen && now < held->seen + length;
}

/* Takes the finding. */
static void add_finding(struct diagnosis *diagnosis, struct finding *finding,
			enum finding_source source, uint64_t time)
{
	struct held_finding *held = NULL;

	array_each(other, &diagnosis->all)
		if (other->finding->id == finding->id)
			held = other;
	if (!held) {
		array_push(&diagnosis->all, (struct held_finding){});
		held = &diagnosis->all.items[diagnosis->all.count - 1];
	}

	/* A long window's average would water down the sentence about the present. */
	const bool reworded = !held->finding || source == FROM_KILL ||
			      (time >= held->worded + REWORDING_TIME - REWORDING_TIME / 10 &&
			       (source == FROM_RECENT || !seen_within(held, GRACE, time)));

	if (source == FROM_LONG_WINDOW)
		held->in_window = true;
	else
		held->seen = time;
	if (reworded) {
		struct finding *old = held->finding;

		held->finding = finding;
		held->worded = time;
		finding = old;
	}
	if (finding)
		finding_destroy(finding);
}

void diagnosis_add(struct diagnosis *diagnosis, struct findings *findings,
		   enum finding_source source, uint64_t time)
{
	array_each(held, &diagnosis->all)
		held->in_window &= source != FROM_LONG_WINDOW;
	array_each(finding, &findings->all) {
		if (is_kill(*finding) == (source == FROM_KILL) &&
		    finding - findings->all.items < HELD_LIMIT)
			add_finding(diagnosis, *finding, source, time);
		else
			finding_destroy(*finding);
	}
	array_free(&findings->all);
}

static bool passes(const struct held_finding *held, const struct held_finding *ahead,
		   uint32_t sought)
{
	const bool is_sought = sought >> held->finding->kind & 1;

	if (is_sought != (sought >> ahead->finding->kind & 1))
		return is_sought;
	if (held->tense != ahead->tense)
		return held->tense < ahead->tense;
	/* Of two kills, the later matters more. */
	if (is_kill(held->finding) && is_kill(ahead->finding))
		return held->seen > ahead->seen;
	return held->finding->severity > PASSING_FACTOR * ahead->finding->severity &&
	       held->finding->severity > ahead->finding->severity + PASSING_MARGIN;
}

void diagnosis_settle(struct diagnosis *diagnosis, uint64_t now)
{
	struct held_finding *all = diagnosis->all.items;

	for (size_t i = diagnosis->all.count; i--;) {
		const bool kill = is_kill(all[i].finding);

		all[i].tense = seen_within(&all[i], kill ? KILL_GRACE : GRACE, now) ? TENSE_ONGOING
			       : all[i].in_window				    ? TENSE_WINDOW
										    : TENSE_ENDED;

		const bool in_window =
			kill ? all[i].seen > diagnosis->window_start : all[i].in_window;

		if (!in_window && !seen_within(&all[i], kill ? KILL_HOLD : HOLD, now))
			drop(diagnosis, i);
	}
	/* The margin makes this no total order, so it is not for qsort. */
	for (size_t i = 1; i < diagnosis->all.count; i++) {
		const struct held_finding held = all[i];
		size_t place = 0;

		while (place < i && !passes(&held, &all[place], diagnosis->sought))
			place++;
		memmove(all + place + 1, all + place, (i - place) * sizeof(*all));
		all[place] = held;
	}
	while (diagnosis->all.count > HELD_LIMIT)
		drop(diagnosis, diagnosis->all.count - 1);
}

static void examine(struct diagnosis *diagnosis, const struct span *span,
		    enum finding_source source, uint64_t time)
{
	struct findings findings;

	findings_init(&findings, span, NULL);
	diagnosis_add(diagnosis, &findings, source, time);
}

static bool has_kill(const struct interval *interval)
{
	array_each(row, &interval->signals.rows)
		if (row->values[SIGNAL_OOM_KILLS] > 0)
			return true;
	return false;
}

/* Where the interval is several that were joined, the marks tell in which it was. */
static uint64_t time_of_kill(const struct period *period, const struct interval *interval)
{
	const struct marks *marks = period->marks;

	for (size_t i = marks ? array_bisect(mark, &marks->all, mark->end <= interval->end) : 0;
	     i-- && marks->all.items[i].end > interval->start;)
		if (marks->all.items[i].findings & 1U << FINDING_OOM_KILL)
			return marks->all.items[i].end;
	return interval->end;
}

/* Kills are looked up in the history, so none is missed while the screen is frozen or rewound. */
static void examine_kills(struct diagnosis *diagnosis, const struct period *period, uint64_t floor)
{
	const uint64_t reach = MAX(KILL_HOLD, period->end - diagnosis->window_start);
	CLEANUP(span_deinit) struct span span;
	size_t kills[KILL_LIMIT], count = 0;

	history_span(period->history, floor, period->end,
		     MIN(reach, period->end - diagnosis->kills_end + SECOND), &span);
	for (size_t i = span.intervals.count; i-- && count < KILL_LIMIT;)
		if (span.intervals.items[i]->end > diagnosis->kills_end &&
		    has_kill(span.intervals.items[i]))
			kills[count++] = i;
	while (count--) {
		struct interval **interval = &span.intervals.items[kills[count]];

		examine(diagnosis, &(struct span){ { interval, 1, 1 } }, FROM_KILL,
			time_of_kill(period, *interval));
	}
	diagnosis->kills_end = period->end;
}

static void examine_window(struct diagnosis *diagnosis, const struct period *period)
{
	const uint64_t length = span_end(&period->span) - span_start(&period->span);

	if (diagnosis->window_end && period->end < diagnosis->window_end + length / WINDOW_STEPS)
		return;
	diagnosis->window_end = period->end;
	diagnosis->window_seconds = clock_seconds(length);
	if (length <= SHORT_WINDOW)
		diagnosis_add(diagnosis, &(struct findings){}, FROM_LONG_WINDOW, period->end);
	if (length > RECENT + RECENT_STEP)
		examine(diagnosis, &period->span,
			length > SHORT_WINDOW ? FROM_LONG_WINDOW : FROM_RECENT, period->end);
}

static void examine_recent(struct diagnosis *diagnosis, const struct period *period, uint64_t floor)
{
	CLEANUP(span_deinit) struct span recent = {};

	if (period->end < diagnosis->recent_end + RECENT_STEP)
		return;
	/* What the user has gone to was found in one second, and two may dilute it. */
	history_span(period->history, floor, period->end, period->narrowed ? SECOND : RECENT,
		     &recent);
	examine(diagnosis, &recent, FROM_RECENT, period->end);
	diagnosis->recent_end = period->end;
}

void diagnosis_follow(struct diagnosis *diagnosis, const struct period *period)
{
	const bool rewound = period->state == PERIOD_REWOUND;
	const uint64_t floor = rewound && period->end <= period->floor ? 0 : period->floor;
	const uint64_t window = period_window(period), start = span_start(&period->span);
	const bool moved = period->end != diagnosis->end;
	const bool changed =
		moved || window != diagnosis->window || period->sought != diagnosis->sought;

	/* History is being replaced, while the screen keeps the earlier window. */
	if (!period->is_current && !moved)
		return;
	/* What was held is of another time. */
	if (floor != diagnosis->floor || !period->is_current ||
	    (changed && (rewound || diagnosis->rewound)) ||
	    (period->marks && window != diagnosis->window)) {
		diagnosis_deinit(diagnosis);
		*diagnosis = (struct diagnosis){ .floor = floor };
	}
	diagnosis->rewound = rewound;
	if (!period->is_current || !period->span.intervals.count)
		return;
	if (window != diagnosis->window)
		diagnosis->window_end = 0;
	else if (!changed)
		return;
	diagnosis->end = period->end;
	diagnosis->window = window;
	diagnosis->window_start = start;
	diagnosis->sought = period->sought;
	examine_recent(diagnosis, period, floor);
	examine_window(diagnosis, period);
	examine_kills(diagnosis, period, floor);
	diagnosis_settle(diagnosis, period->end);
}
