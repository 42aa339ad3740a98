#include "sources/instruments/signals/readings.h"

#include "core/base/text.h"

#include <ctype.h>

#define LONGEST_DEBT 4 /* seconds */

struct signal_reading reading_at(uint64_t time)
{
	struct signal_reading reading = { .time = time };

	for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++)
		reading.values[signal] = NAN;
	return reading;
}

double sum_known(double a, double b)
{
	return isnan(a) ? b : isnan(b) ? a : a + b;
}

void row_add(struct signal_row *row, enum signal signal, double amount)
{
	row->values[signal] = sum_known(row->values[signal], amount);
}

void reading_advance(struct signal_reading *last, const struct signal_reading *newer,
		     struct signal_row *row)
{
	for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++) {
		const double value = newer->values[signal], rise = value - last->values[signal];

		/* A total that has gone down was reset, and says nothing of this stretch. */
		if (signal < SIGNAL_FIRST_LEVEL && rise >= 0)
			row_add(row, signal, rise);
		else if (signal >= SIGNAL_FIRST_LEVEL && !isnan(value))
			row->values[signal] = value;
	}
	row->seconds += clock_seconds(newer->time - MIN(last->time, newer->time));
	*last = *newer;
}

void row_restart(struct signal_row *row)
{
	row->seconds = 0;
	for (enum signal signal = 0; signal < SIGNAL_FIRST_LEVEL; signal++)
		row->values[signal] = NAN;
}

void budget_refill(struct read_budget *budget, double a_second, uint64_t now)
{
	const double earned = budget->time ? clock_seconds(now - budget->time) : 1;

	budget->left =
		fmin(fmax(budget->left, -LONGEST_DEBT * a_second) + earned * a_second, a_second);
	budget->time = now;
}

double text_number(const char *text)
{
	if (!text)
		return NAN;
	text += strspn(text, " \t");
	if (text_after(text, "max"))
		return INFINITY;
	return isdigit((unsigned char)*text) ? (double)strtoull(text, NULL, 10) : NAN;
}

double keyed_number(const char *text, const char *key)
{
	const size_t length = strlen(key);

	for (const char *at = text; at && (at = strstr(at, key)); at++)
		if ((at == text || at[-1] == '\n') && isblank((unsigned char)at[length]))
			return text_number(at + length);
	return NAN;
}

double pressure_seconds(const char *text)
{
	static const char label[] = " total=";
	const char *total = text && text_after(text, "some ") ? strstr(text, label) : NULL;

	return total ? text_number(total + strlen(label)) * MICROSECONDS : NAN;
}

double page_bytes(void)
{
	return getpagesize();
}
