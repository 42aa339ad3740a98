/* From the kernel's running totals to the amounts in a row, and what all readers share. */
#pragma once

#include "core/base/clock.h"
#include "core/model/signal_table.h"

#include <math.h>

#define KIBIBYTE 1024.0
#define MICROSECONDS 1e-6
#define NANOSECONDS 1e-9

/* A subject at one time. Its amounts are totals since it began. */
struct signal_reading {
	uint64_t time;
	double values[SIGNAL_COUNT]; /* NAN where unknown */
};

/* Bounds the cost of one kind of work, as a number of files to read. */
struct read_budget {
	double left; /* it may be overdrawn */
	uint64_t time;
};

/* With everything unknown. */
struct signal_reading reading_at(uint64_t time);
/* Adds to the row what has happened since the last reading, which the newer one then replaces. */
void reading_advance(struct signal_reading *last, const struct signal_reading *newer,
		     struct signal_row *row);
/* Ignores an amount that is unknown. */
void row_add(struct signal_row *row, enum signal signal, double amount);
/* Makes its amounts unknown, and its seconds 0. */
void row_restart(struct signal_row *row);

/* It holds at most a second's worth. */
void budget_refill(struct read_budget *budget, double a_second, uint64_t now);

/* The number at the start of a text, in which "max" is infinity. NAN if there is none, or no text.
 */
double text_number(const char *text);
/* The number on the line that begins with the key and a blank; or NAN. The text may be NULL. */
double keyed_number(const char *text, const char *key);
/* The sum of those that are known; or NAN. */
double sum_known(double a, double b);
/* The total time in which some task was stalled, from a PSI file. The text may be NULL. */
double pressure_seconds(const char *text);
double page_bytes(void);
