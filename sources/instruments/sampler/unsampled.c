#include "sources/instruments/sampler/unsampled.h"

/* A clock that was told to leave a mode out counts it all the same, but nobody wants that time. */
bool unsampled_applies(const struct evsel *evsel)
{
	return evsel->scope == SAMPLE_TASKS && !event_comes_in_bursts(evsel->event) &&
	       !(evsel->event->modifiers.levels_named &&
		 evsel->channel.layout.event->unit == WEIGHT_CPU_TIME);
}

/*
 * Periods that began in earlier intervals make a surplus of samples. A small one is carried on. A
 * large one, as when a whole pool reaches its first samples, is taken off their weights.
 */
static bool is_large(const struct channel *channel, uint64_t surplus)
{
	enum {
		FEW_SAMPLES = 2,
		SMALL_PART = 20,
	};

	return channel->samples && surplus > channel->weight / SMALL_PART &&
	       surplus > FEW_SAMPLES * channel->weight / channel->samples;
}

void unsampled_put(struct channel *channel, uint64_t now, bool has_stack, struct record_sink *sink)
{
	const struct sampled_event *event = channel->layout.event;
	int64_t balance = 0, shortfalls = 0;

	channel_count(channel);
	array_each(ring, &channel->rings) {
		balance += ring->unsampled;
		shortfalls += MAX(ring->unsampled, 0);
	}

	const bool has_surplus = balance < 0 && is_large(channel, -balance);

	if (has_surplus)
		sink->put(sink, &(struct record){ RECORD_SURPLUS, NO_ID, NO_ID, NO_ID, now,
						  .lost = { event, -balance } });
	array_each(ring, &channel->rings) {
		if (balance > 0 && ring->unsampled > 0) {
			const uint64_t weight =
				(uint64_t)((double)balance * (double)ring->unsampled /
					   (double)shortfalls);

			sink->put(sink,
				  &(struct record){ RECORD_SAMPLE, NO_ID, NO_ID, ring->cpu, now,
						    .sample = { event, .weight = weight,
								.mode = MODE_UNSAMPLED,
								.has_stack = has_stack } });
		}
		if (balance > 0 || has_surplus)
			ring->unsampled = 0;
	}
	channel->samples = channel->weight = 0;
}
