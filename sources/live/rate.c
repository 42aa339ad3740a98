#include "sources/live/rate.h"

#include "core/base/clock.h"
#include "sources/procfs/files.h"

#include <inttypes.h>

/* Odd, so that it does not beat with timers; lower where many CPUs would add up to a real load. */
static uint64_t default_frequency(const struct instruments *instruments, enum stack_mode stacks)
{
	const int cpus = cpuset_count(instruments->target.all_cpus ? &instruments->online
								   : &instruments->target.cpus);
	const int samples_a_second = stacks == STACKS_DWARF ? 4000 : 16000;

	return (CLAMP(samples_a_second / MAX(cpus, 1), 100, 500) - 1) | 1;
}

/* Below its floor the kernel stretches a clock's period, and still reports the one asked for. */
static void limit_clocks(const struct instruments *instruments, struct capture *capture,
			 uint64_t most)
{
	const uint64_t floor = MAX(howmany(SECOND, most), MILLISECOND / 100);

	array_each(event, &capture->sampled.all) {
		const uint64_t period = capture_rate(capture, event).period;

		if (!period || period >= floor || !event->parts.count ||
		    !event_code_is_clock(&event->parts.items[0].code))
			continue;
		event->rate.period = floor;
		notices_post(instruments->notices, NOTICE_WARNING, "rate",
			     "sampling '%s' every %" PRIu64 " ns, the kernel's limit", event->name,
			     floor);
	}
}

/* The kernel refuses a frequency above its limit, which it may lower at any time. */
void rate_limit(const struct instruments *instruments, struct capture *capture)
{
	/* With no event named, it will be cycles or a clock. */
	uint64_t highest =
		capture->sampled.all.count ? 0 : capture_rate(capture, &(struct event){}).frequency;
	long most = 0;

	if (!file_read_number(&most, "/proc/sys/kernel/perf_event_max_sample_rate") || most <= 0)
		return;
	array_each(event, &capture->sampled.all) {
		highest = MAX(highest, capture_rate(capture, event).frequency);
		event->rate.frequency = MIN(event->rate.frequency, (uint64_t)most);
	}
	capture->rate.frequency = MIN(capture->rate.frequency, (uint64_t)most);
	capture->default_frequency = MIN(capture->default_frequency, (uint64_t)most);
	limit_clocks(instruments, capture, most);
	if (highest > (uint64_t)most)
		notices_post(
			instruments->notices, NOTICE_WARNING, "rate",
			"sampling at %ld Hz, the kernel's limit: run `sudo sysctl kernel.perf_event_max_sample_rate=%" PRIu64
			"`",
			most, highest);
}

static void warn_of_guesses(const struct instruments *instruments, const struct capture *capture)
{
	notices_withdraw(instruments->notices, "guesses");
	array_each(event, &capture->sampled.all)
		if (capture_rate(capture, event).frequency && event_comes_in_bursts(event))
			notices_post(
				instruments->notices, NOTICE_WARNING, "guesses",
				"the weights of '%s' are the kernel's guesses at a frequency, and can be far out: give a period, as with -c 100",
				event->name);
}

void rate_settle(const struct instruments *instruments, struct capture *capture)
{
	notices_withdraw(instruments->notices, "rate");
	capture->default_frequency = default_frequency(instruments, capture->stacks);
	rate_limit(instruments, capture);
	warn_of_guesses(instruments, capture);
}
