#include "sources/instruments/sampler/rate.h"

#include "core/base/clock.h"

#include <inttypes.h>

uint64_t rate_maximum(void)
{
	long most = 0;

	file_read_number(&most, "/proc/sys/kernel/perf_event_max_sample_rate");
	return MAX(most, 0);
}

/* Odd, so that it does not beat with timers; lower where many CPUs would add up to a real load. */
static uint64_t default_frequency(const struct instrument_context *context, enum stack_mode stacks)
{
	const int cpus =
		cpuset_count(context->target.all_cpus ? &context->online : &context->target.cpus);
	const int samples_per_second = stacks == STACKS_DWARF ? 4000 : 16000;

	return (CLAMP(samples_per_second / MAX(cpus, 1), 100, 500) - 1) | 1;
}

/* The kernel raises a clock's period to a minimum, but still reports the period asked for. */
static void limit_clocks(const struct instrument_context *context, struct capture *capture,
			 uint64_t most)
{
	const uint64_t floor = MAX(howmany(SECOND, most), MILLISECOND / 100);

	array_each(event, &capture->sampled.all) {
		const uint64_t period = capture_rate(capture, event).period;

		if (!period || period >= floor || !event->parts.count ||
		    !event_code_is_clock(&event->parts.items[0].code))
			continue;
		event->rate.period = floor;
		notices_post(context->notices, NOTICE_WARNING, "rate",
			     "sampling '%s' every %" PRIu64 " ns, the kernel's limit", event->name,
			     floor);
	}
}

void rate_limit(const struct instrument_context *context, struct capture *capture)
{
	/* If no event is named, check the rate that cycles or cpu-clock will get. */
	uint64_t highest =
		capture->sampled.all.count ? 0 : capture_rate(capture, &(struct event){}).frequency;
	const long most = (long)rate_maximum();

	if (!most)
		return;
	array_each(event, &capture->sampled.all) {
		highest = MAX(highest, capture_rate(capture, event).frequency);
		event->rate.frequency = MIN(event->rate.frequency, (uint64_t)most);
	}
	capture->rate.frequency = MIN(capture->rate.frequency, (uint64_t)most);
	capture->default_frequency = MIN(capture->default_frequency, (uint64_t)most);
	limit_clocks(context, capture, most);
	if (highest > (uint64_t)most)
		notices_post(
			context->notices, NOTICE_WARNING, "rate",
			"sampling at %ld Hz, the kernel's limit: run `sudo sysctl kernel.perf_event_max_sample_rate=%" PRIu64
			"`",
			most, highest);
}

void rate_resolve(const struct instrument_context *context, struct capture *capture)
{
	notices_withdraw(context->notices, "rate");
	capture->default_frequency = MIN(default_frequency(context, capture->stacks),
					 capture->default_limit ?: UINT64_MAX);
	rate_limit(context, capture);
	notices_withdraw(context->notices, "guesses");
	array_each(event, &capture->sampled.all)
		if (capture_rate(capture, event).frequency && event_comes_in_bursts(event))
			notices_post(
				context->notices, NOTICE_WARNING, "guesses",
				"the weights of '%s' are the kernel's guesses at a frequency, and can be far out: give a period, as with -c 100",
				event->name);
}
