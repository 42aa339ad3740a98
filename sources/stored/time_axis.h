/* Lays the runs of a recording end to end, and keeps the marks of those within a span. */
#pragma once

#include "core/base/clock.h"
#include "sources/stored/losses.h"

/* Set the first four and zero the rest. */
struct time_axis {
	uint64_t since, until; /* in Unix time; 0 for none */
	struct losses *losses;
	bool keeps_marks;

	struct marks marks;
	bool changed;		   /* the marks have, since the caller cleared this */
	size_t joined;		   /* the intervals in the last mark */
	unsigned halvings;	   /* a mark takes two to the power of this many intervals */
	uint64_t run, shift;	   /* from that run's clock to the time line */
	struct mark last;	   /* in the span or not; its end is 0 before the first */
	bool damaged;		   /* after the last */
	uint64_t earliest, latest; /* of the whole recording, in Unix time */
};

static inline uint64_t mark_wall_start(const struct mark *mark)
{
	return mark->wall_offset ? mark->start + mark->wall_offset : 0;
}

static inline uint64_t mark_wall_end(const struct mark *mark)
{
	return mark->wall_offset ? mark->end + mark->wall_offset : 0;
}

/* From its run's clock to the time line. */
struct mark mark_shifted(struct mark mark, uint64_t shift);
/* Whether the second follows the first with no gap, and with no step of the wall clock. */
bool mark_adjoins(const struct mark *first, const struct mark *second);

/*
 * Places the next interval, and takes the flaw that came before it. Returns whether it is within
 * the span.
 */
bool time_axis_add(struct time_axis *axis, uint64_t run, struct mark *mark, struct flaw *flaw);
/* Takes the flaw at the end of a file. */
void time_axis_end_file(struct time_axis *axis, struct flaw *flaw);
/* Takes a flaw that the index did not show. It cost the time from one to the other. */
void time_axis_lose(struct time_axis *axis, struct flaw *flaw, uint64_t from, uint64_t to);
/* Drops the marks that end by then. */
void time_axis_forget(struct time_axis *axis, uint64_t time);
/* The cause of the gap that ends then, by the marks. */
enum gap_cause time_axis_gap_at(const struct time_axis *axis, uint64_t time);
bool time_axis_takes(const struct time_axis *axis, const struct mark *mark);
/* Says why the span has nothing. */
bool time_axis_explain_empty(const struct time_axis *axis, struct error *error);
void time_axis_deinit(struct time_axis *axis);
