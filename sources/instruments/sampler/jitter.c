#include "sources/instruments/sampler/jitter.h"

#include "core/base/clock.h"
#include "core/base/hash.h"

/* Each change interrupts its CPU, so a large machine makes them less often. */
#define PAUSE_PER_CPU (5 * MILLISECOND)

enum {
	SAMPLES_PER_CHANGE = 40,
	SPREAD = 5, /* the periods span a fifth of their mean */
};

void jitter_init(struct jitter *jitter, const struct channel *channel)
{
	const uint64_t now = clock_now(), mean = SECOND / channel->layout.attr.sample_freq;

	*jitter = (struct jitter){ mean, now + SAMPLES_PER_CHANGE * mean, .random = now };
	array_each(ring, &channel->rings)
		while (jitter->cpus.count <= (size_t)ring->cpu)
			array_push(&jitter->cpus,
				   (struct cpu_periods){ .now = { now, .length = mean },
							 .before.length = mean });
}

void jitter_deinit(struct jitter *jitter)
{
	array_free(&jitter->cpus);
}

void jitter_update(struct jitter *jitter, const struct channel *channel, uint64_t now)
{
	if (!jitter->mean || now < jitter->next_change)
		return;
	jitter->next_change = now + MAX(SAMPLES_PER_CHANGE * jitter->mean,
					channel->writers.count * PAUSE_PER_CPU);
	array_each(writer, &channel->writers) {
		struct cpu_periods *cpu = &jitter->cpus.items[writer->ring->cpu];
		const uint64_t span = jitter->mean / SPREAD;

		jitter->random = hash_mix(jitter->random, now);

		const uint64_t length = jitter->mean - span / 2 + jitter->random % span;

		if (writer->is_twin || !channel_restart_clock(writer, length))
			continue;

		const uint64_t start = clock_now();

		cpu->before = cpu->now;
		cpu->now =
			(struct clock_period){ start, length,
					       (start - cpu->before.start) % cpu->before.length };
	}
}

void jitter_weigh(const struct jitter *jitter, struct record *sample)
{
	if ((size_t)sample->cpu >= jitter->cpus.count)
		return;

	const struct cpu_periods *cpu = &jitter->cpus.items[sample->cpu];
	const struct clock_period *period =
		sample->time > cpu->now.start ? &cpu->now : &cpu->before;
	const bool is_first = sample->time < period->start + period->length * 3 / 2;

	sample->sample.weight = period->length + (is_first ? period->carried : 0);
}
