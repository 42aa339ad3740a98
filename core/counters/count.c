#include "core/counters/count.h"

struct count count_scaled(double value, uint64_t wanted, uint64_t running)
{
	struct count count = { .value = value, .covered = (float)wanted, .counted = true };

	if (running >= wanted)
		return count;
	if (running == 0)
		return (struct count){ .missed = (float)wanted };
	count.value *= (double)wanted / (double)running;
	count.estimated = true;
	return count;
}

uint64_t count_time_on_cpu(const struct counter_delta *counter, const struct counter_delta *clock)
{
	const uint64_t elsewhere = clock->enabled - MIN(clock->running, clock->enabled);

	/*
	 * The two are read one after the other. The first figure is right if the task was elsewhere
	 * in between, the second if it was here; the lower never mistakes that for multiplexing.
	 */
	return MIN(clock->running, counter->enabled - MIN(elsewhere, counter->enabled));
}

void count_add(struct count *sum, const struct count *part)
{
	sum->value += part->value;
	sum->covered += part->covered;
	sum->missed += part->missed;
	sum->counted |= part->counted;
	sum->estimated |= part->estimated;
}

struct reading count_reading(const struct count *count)
{
	if (count->missed == 0)
		return (struct reading){ count->value, count->counted, count->estimated };
	if (count->covered == 0)
		return (struct reading){};
	return (struct reading){ count->value * (1 + (double)count->missed / count->covered),
				 .counted = true, .estimated = true };
}
