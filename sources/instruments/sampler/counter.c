#include "sources/instruments/sampler/counter.h"

#include "core/base/clock.h"
#include "sources/perf/attr.h"

#include <errno.h>
#include <sys/mman.h>

#define STARVED_TOPIC "starved sampler"
/* Many of the kernel's turns, and each reading interrupts a CPU. */
#define SCALE_PERIOD (100 * MILLISECOND)

enum {
	TRIAL_PERIOD = 100000, /* cycles */
	TRIAL_PERIODS = 100,
};

/* Each turn of the loop takes a cycle at least. */
static bool spin_until_sampled(const struct perf_event_mmap_page *page)
{
	for (int i = 0; i < TRIAL_PERIOD; i++)
		if (__atomic_load_n(&page->data_head, __ATOMIC_RELAXED))
			return true;
	return false;
}

static bool run_trial(int fd, const struct perf_event_mmap_page *page, struct error *reason)
{
	for (int i = 0; i < TRIAL_PERIODS; i++) {
		struct writer_counts counts = {};

		if (spin_until_sampled(page))
			return true;
		if (read(fd, &counts, sizeof(counts)) == 0)
			return error_set(reason, "other programs hold all of the PMU's counters");
		/* On a hybrid CPU we may be on another kind of core, and then learn nothing. */
		if (counts.running <= counts.enabled / 2)
			return true;
	}
	return error_set(reason, "this machine's PMU never interrupts");
}

/* Samples this thread, for some tens of microseconds if all is well. */
static bool can_sample(struct error *reason)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_HARDWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.sample_period = TRIAL_PERIOD,
		.sample_type = PERF_SAMPLE_IP,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.pinned = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
	const size_t size = 2 * (size_t)getpagesize();
	autoclose const int fd = attr_open(&attr, 0, -1, -1, 0);
	void *page = fd < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

	/* The event itself will fail, and say why. */
	if (page == MAP_FAILED)
		return true;

	const bool works = run_trial(fd, page, reason);

	munmap(page, size);
	return works;
}

bool counter_check(const struct capture *capture, struct error *error)
{
	struct error reason;

	array_each(event, &capture->sampled.all) {
		if (!event_needs_counter(event))
			continue;
		if (can_sample(&reason))
			return true;
		errno = EBUSY;
		return error_set(error, "%s, so '%s' cannot be sampled; try -e cpu-clock",
				 reason.text, event->name);
	}
	return true;
}

/*
 * Time without a turn is kept, and goes to the samples of the next turn. A scale from too few turns
 * suits only their own samples, so until there are enough it is taken anew at each drain.
 */
static void set_scale(struct evsel *evsel, struct channel_ring *ring, uint64_t wanted,
		      uint64_t running)
{
	const bool took_turns = running < wanted - wanted / 100;
	const bool is_unsettled = took_turns && wanted < SCALE_PERIOD;

	evsel->scaled |= took_turns;
	evsel->scale_unsettled |= is_unsettled;
	if (!running)
		return;
	ring->scale = (double)wanted / (double)running;
	if (!is_unsettled)
		ring->enabled = ring->running = 0;
}

static bool is_on_every_cpu(const struct instrument_context *context, const struct event *event)
{
	struct cpuset missing = context->online;

	array_each(part, &event->parts)
		cpuset_each(cpu, part->bound ? &part->cpus : &context->online)
			if (target_has_cpu(&context->target, cpu))
				cpuset_remove(&missing, cpu);
	return !cpuset_count(&missing);
}

static void update_scales(const struct instrument_context *context, struct evsel *evsel)
{
	struct channel *channel = &evsel->channel;
	uint64_t enabled = 0, running = 0;

	array_each(ring, &channel->rings) {
		enabled += ring->enabled;
		running += ring->running;
	}

	/* A task's event on one CPU stays enabled while the task runs on any. */
	const uint64_t task_time = enabled / MAX(channel->rings.count, 1);

	evsel->scale_unsettled = false;
	if (evsel->scope == SAMPLE_TASKS && !is_on_every_cpu(context, evsel->event)) {
		evsel->scaled = true;
		return;
	}
	array_each(ring, &channel->rings)
		if (evsel->scope == SAMPLE_TASKS)
			set_scale(evsel, ring, task_time, running);
		else
			set_scale(evsel, ring, ring->enabled, ring->running);
	evsel->starved = !running && task_time > SCALE_PERIOD;
}

void counter_update(const struct instrument_context *context, struct evsel *evsel, uint64_t now,
		    bool closing)
{
	const bool is_due = !evsel->pinned &&
			    (evsel->scale_unsettled || now >= evsel->last_scaled + SCALE_PERIOD);

	if (closing || is_due)
		channel_count(&evsel->channel);
	if (evsel->pinned)
		evsel->scaled = evsel->starved = evsel->channel.evicted;
	if (evsel->pinned || !(closing || is_due))
		return;
	update_scales(context, evsel);
	evsel->last_scaled = now;
}

void counter_report(struct evlist *evlist, uint64_t now, struct record_sink *sink)
{
	struct notices *notices = evlist->context->notices;
	const struct evsel *starved = NULL;

	array_each(evsel, &evlist->evsels) {
		if (evsel->scaled)
			sink->put(sink,
				  &(struct record){ RECORD_SCALED, NO_ID, NO_ID, NO_ID, now,
						    .lost.event = evsel->channel.layout.event });
		evsel->scaled = false;
		starved = starved ?: evsel->starved ? evsel : NULL;
	}
	if (starved)
		notices_post(notices, NOTICE_WARNING, STARVED_TOPIC,
			     "'%s' gets no samples, as it finds no free counters on the PMU: %s",
			     starved->event->name,
			     starved->event->group ? "split its {group}" : "try -e cpu-clock");
	else
		notices_withdraw(notices, STARVED_TOPIC);
}
