#include "sources/live/rate.h"

#include "sources/system/files.h"

#include <inttypes.h>

/* Odd, so that it does not beat with timers; lower where many CPUs would add up to a real load. */
static uint64_t default_frequency(const struct instruments *instruments, enum stack_mode stacks)
{
	const int cpus = cpuset_count(instruments->target.all_cpus ? &instruments->online
								   : &instruments->target.cpus);
	const int samples_a_second = stacks == STACKS_DWARF ? 4000 : 16000;

	return (CLAMP(samples_a_second / MAX(cpus, 1), 100, 500) - 1) | 1;
}

static bool takes_every(const struct capture *capture)
{
	array_each(event, &capture->sampled.all)
		if (!sampler_takes_every(event, capture->stacks))
			return false;
	return capture->sampled.all.count;
}

/* The kernel refuses a frequency above its limit, which it may lower at any time. */
void rate_limit(const struct instruments *instruments, struct capture *capture)
{
	uint64_t highest = capture->frequency;
	long most = 0;

	if (!file_read_number(&most, "/proc/sys/kernel/perf_event_max_sample_rate") || most <= 0)
		return;
	capture->frequency = MIN(capture->frequency, (uint64_t)most);
	array_each(event, &capture->sampled.all) {
		highest = MAX(highest, event->frequency);
		event->frequency = MIN(event->frequency, (uint64_t)most);
	}
	if (highest > (uint64_t)most)
		notices_post(
			instruments->notices, NOTICE_WARNING, "rate",
			"sampling at %ld Hz, the kernel's limit: run `sudo sysctl kernel.perf_event_max_sample_rate=%" PRIu64
			"`",
			most, highest);
}

void rate_settle(const struct instruments *instruments, struct capture *capture)
{
	notices_withdraw(instruments->notices, "rate");
	if (!capture->period && !capture->frequency && takes_every(capture))
		capture->period = 1;
	else if (!capture->period && !capture->frequency)
		capture->frequency = default_frequency(instruments, capture->stacks);
	rate_limit(instruments, capture);
}
