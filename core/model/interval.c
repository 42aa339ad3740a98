#include "core/model/interval.h"

struct interval *interval_hold(struct interval *interval)
{
	interval->references++;
	return interval;
}

void interval_release(struct interval *interval)
{
	if (!interval || --interval->references)
		return;
	array_each(dso, &interval->dsos)
		dso_release(*dso);
	if (interval->counts)
		counts_destroy(interval->counts);
	signal_table_deinit(&interval->signals);
	free(interval->answers->frames);
	free(interval->answers->function_ids);
	free(interval->answers->generations);
	free(interval->answers->sites);
	free(interval->answers);
	array_free(&interval->events);
	array_free(&interval->dsos);
	array_free(&interval->locations);
	array_free(&interval->stacks);
	array_free(&interval->threads);
	array_free(&interval->details);
	array_free(&interval->cells);
	stringset_deinit(&interval->texts);
	idmap_deinit(&interval->short_lives);
	free(interval);
}

size_t interval_bytes(const struct interval *interval)
{
	const size_t answers = interval->locations.count * (sizeof(void *) + sizeof(uint64_t));

	return sizeof(*interval) + answers + interval->dso_bytes + array_bytes(&interval->events) +
	       array_bytes(&interval->dsos) + array_bytes(&interval->locations) +
	       array_bytes(&interval->stacks) + array_bytes(&interval->threads) +
	       array_bytes(&interval->details) + array_bytes(&interval->cells) +
	       stringset_bytes(&interval->texts) + signal_table_bytes(&interval->signals) +
	       (interval->counts ? counts_bytes(interval->counts) : 0);
}

int interval_find_event(const struct interval *interval, const struct sampled_event *event)
{
	array_each(entry, &interval->events)
		if (entry->event == event)
			return (int)(entry - interval->events.items);
	return -1;
}
