#include "core/pmu/counts/count.h"

#include "core/base/clock.h"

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

/* Counters are read one after another, so their clocks differ a little without any multiplexing. */
static bool is_nearly(uint64_t running, uint64_t wanted)
{
	return running && running + wanted / 500 + 20 * MILLISECOND / 1000 >= wanted;
}

uint64_t count_time_on_cpu(uint64_t running, uint64_t clock, uint64_t *lead)
{
	const uint64_t had = running + *lead;

	*lead = had - MIN(clock, had);
	return had >= clock || is_nearly(had, clock) ? running : running + (clock - had);
}

uint64_t count_share_of_time(const struct counter_delta *counter, uint64_t all_running)
{
	if (!all_running)
		return counter->enabled;
	if (is_nearly(all_running, counter->enabled))
		return counter->running;
	return (uint64_t)((double)counter->running * (double)counter->enabled /
			  (double)all_running);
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
