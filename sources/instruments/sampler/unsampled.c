#include "sources/instruments/sampler/unsampled.h"

#include "sources/bpf/tracker.h"

/* A clock that was told to leave a mode out counts it all the same, but nobody wants that time. */
bool unsampled_applies(const struct evsel *evsel)
{
	return evsel->scope == SAMPLE_TASKS && !event_comes_in_bursts(evsel->event) &&
	       !(evsel->event->modifiers.levels_named &&
		 evsel->channel.layout.event->unit == WEIGHT_CPU_TIME);
}

/* Beside the interval's samples: more than a few of them, and more than a small part. */
static bool is_large(const struct channel *channel, uint64_t weight)
{
	enum {
		FEW_SAMPLES = 2,
		SMALL_PART = 20,
	};

	return weight > channel->weight / SMALL_PART &&
	       weight > FEW_SAMPLES * channel->weight / MAX(channel->samples, 1);
}

static void explain(const struct instrument_context *context)
{
	notices_post(
		context->notices, NOTICE_HINT, UNSAMPLED_TOPIC,
		"[unsampled] was counted but got no sample, as happens to brief tasks and large pools: raise the rate, or %s",
		!context->may_watch_all	 ? "run `sudo ptop`"
		: context->target.no_bpf ? "leave out --no-bpf"
					 : tracker_advice());
}

void unsampled_put(const struct instrument_context *context, struct channel *channel, uint64_t now,
		   struct record_sink *sink)
{
	const struct sampled_event *event = channel->layout.event;
	int64_t balance = 0, shortfalls = 0;

	array_each(ring, &channel->rings) {
		balance += ring->unsampled;
		shortfalls += MAX(ring->unsampled, 0);
	}

	/*
	 * Periods that began in earlier intervals make a surplus of samples. A small one is carried
	 * on. A large one, as when a whole pool reaches its first samples, is taken off their
	 * weights.
	 */
	const bool has_surplus = balance < 0 && is_large(channel, -balance);

	if (balance > 0 && is_large(channel, balance))
		explain(context);
	if (has_surplus)
		sink->put(sink, &(struct record){ RECORD_SURPLUS, NO_ID, NO_ID, NO_ID, now,
						  .lost = { event, ring_scaled(channel->rings.items,
									       -balance) } });
	array_each(ring, &channel->rings) {
		if (balance > 0 && ring->unsampled > 0) {
			const uint64_t weight =
				(uint64_t)((double)balance * (double)ring->unsampled /
					   (double)shortfalls);

			sink->put(sink,
				  &(struct record){
					  RECORD_SAMPLE, NO_ID, NO_ID, ring->cpu, now,
					  .sample = { event, .weight = ring_scaled(ring, weight),
						      .mode = MODE_UNSAMPLED,
						      .has_stack = context->capture.stacks } });
		}
		if (balance > 0 || has_surplus)
			ring->unsampled = 0;
	}
	channel->samples = channel->weight = 0;
}
