#include "core/model/growth.h"

#include <math.h>
#include <string.h>

#define MEGABYTE (1024.0 * 1024)
/* Readings come a little early or late. */
#define SLACK 0.05
/* For this many seconds at least, memory that comes back to an earlier height has not grown. */
#define RECORD_LIFE 600

enum {
	LAST = GROWTH_FLOORS - 1,
	MIDDLE = LAST / 2
};

static const struct {
	double seconds;
	double least_rise; /* from the first floor to the last */
} widths[GROWTH_WIDTHS] = {
	{ 2, 6 * MEGABYTE },   { 6, 8 * MEGABYTE },    { 18, 12 * MEGABYTE },
	{ 54, 16 * MEGABYTE }, { 162, 24 * MEGABYTE },
};

static void add_floor(struct floor_series *series)
{
	if (series->count == GROWTH_FLOORS) {
		const struct memory_reading oldest = series->floors[0];

		if (oldest.time > series->era + RECORD_LIFE) {
			series->era = oldest.time;
			series->records[1] = series->records[0];
			series->records[0] = 0;
		}
		series->records[0] = fmax(series->records[0], oldest.bytes);
		memmove(series->floors, series->floors + 1, --series->count * sizeof(oldest));
	}
	series->floors[series->count++] = series->lowest;
}

static void add_reading(struct growth *growth, struct memory_reading now)
{
	for (unsigned i = 0; i < GROWTH_WIDTHS; i++) {
		struct floor_series *series = &growth->series[i];
		const bool ends = growth->has_readings &&
				  now.time >= series->start + (1 - SLACK) * widths[i].seconds;

		if (ends)
			add_floor(series);
		if (ends || !growth->has_readings)
			series->start = now.time;
		if (ends || !growth->has_readings || now.bytes < series->lowest.bytes)
			series->lowest = now;
	}
	growth->has_readings = true;
}

static double slope(struct memory_reading from, struct memory_reading to)
{
	return (to.bytes - from.bytes) / (to.time - from.time);
}

static double rate_of(const struct floor_series *series)
{
	return slope(series->floors[0], series->floors[LAST]);
}

/* The slope that leads up to that floor. */
static double step(const struct floor_series *series, unsigned floor)
{
	return slope(series->floors[floor - 1], series->floors[floor]);
}

/* Whether each step is less than that part of the one before, as when a cache fills. */
static bool is_slowing(const struct floor_series *series, double part)
{
	for (unsigned i = 2; i < series->count; i++)
		if (step(series, i) >= part * step(series, i - 1))
			return false;
	return series->count == GROWTH_FLOORS;
}

/* A short piece of a curve looks straight. */
static bool is_part_of_slowing(const struct growth *growth, unsigned width)
{
	for (unsigned i = width + 1; i < GROWTH_WIDTHS; i++)
		if (is_slowing(&growth->series[i], 0.93) &&
		    rate_of(&growth->series[width]) < 1.1 * step(&growth->series[i], LAST))
			return true;
	return false;
}

static bool rises_evenly(const struct floor_series *series)
{
	const struct memory_reading *floors = series->floors;
	const double rate = rate_of(series);

	for (unsigned i = 1; i <= LAST; i++)
		if (step(series, i) < 0.4 * rate || step(series, i) > 2 * rate)
			return false;
	return slope(floors[MIDDLE], floors[LAST]) >= 0.85 * slope(floors[0], floors[MIDDLE]) &&
	       !is_slowing(series, 0.98);
}

static bool begins(const struct growth *growth, unsigned width, struct memory_reading now)
{
	const struct floor_series *series = &growth->series[width];
	const struct memory_reading first = series->floors[0], last = series->floors[LAST];
	const double rise = last.bytes - first.bytes;

	/* After growth has ended, wider series would go on showing it. */
	if (series->count < GROWTH_FLOORS || series->floors[MIDDLE].time < growth->ended)
		return false;
	/* The longer the wait, the longer the warm-ups that pass unmarked. */
	if (now.time - first.time < (GROWTH_FLOORS + 0.5 - SLACK) * widths[width].seconds)
		return false;
	return rise >= widths[width].least_rise &&
	       last.bytes >= fmax(series->records[0], series->records[1]) + rise / 2 &&
	       rises_evenly(series) && slope(last, now) >= 0.8 * rate_of(series) &&
	       !is_part_of_slowing(growth, width);
}

/* It asks less than the beginning does, so that uneven growth does not come and go. */
static bool goes_on(const struct growth *growth, struct memory_reading now)
{
	const struct floor_series *series = &growth->series[growth->width];
	const struct memory_reading *floors = series->floors;

	return slope(floors[MIDDLE], now) >= 0.3 * rate_of(series) &&
	       floors[LAST].bytes - floors[0].bytes >= widths[growth->width].least_rise / 2 &&
	       fmax(slope(floors[MIDDLE], floors[LAST]), slope(floors[LAST], now)) >=
		       0.3 * rate_of(series) &&
	       !is_part_of_slowing(growth, growth->width);
}

void growth_feed(struct growth *growth, double time, double bytes)
{
	const struct memory_reading now = { time, bytes };
	bool steady = growth->rate > 0;

	add_reading(growth, now);
	if (steady && !goes_on(growth, now)) {
		steady = false;
		growth->ended = time;
	}
	/* The narrowest series that shows it is the first to show its end. */
	for (unsigned i = 0; i < (steady ? growth->width : GROWTH_WIDTHS); i++) {
		if (!begins(growth, i, now))
			continue;
		if (!steady)
			growth->began = growth->series[i].floors[0].time;
		growth->width = i;
		steady = true;
	}
	growth->rate = steady ? rate_of(&growth->series[growth->width]) : 0;
	growth->seconds = steady ? time - growth->began : 0;
}
