/* The sampler: perf events that interrupt the target, and the sideband that explains them. */
#include "sources/instruments/sampler/counter.h"
#include "sources/instruments/sampler/rate.h"
#include "sources/instruments/sampler/traits.h"
#include "sources/instruments/sampler/unsampled.h"

#include "sources/bpf/tracker.h"
#include "sources/procfs/system.h"

#include <errno.h>

#define FALLBACK_TOPIC "default event"
/* A ring this full would overflow if its records came a few times as fast. */
#define CROWDED_SIDEBAND 0.125
#define CROWDED_TIME (5 * SECOND)
/* A runtime is configured as it is mapped, or its first sample lacks its frames. Others may follow.
 */
#define RUNTIME_START_TIME (30 * SECOND)

struct sampler {
	struct instrument base;
	struct evlist evlist;
	struct attach_log attached;
	uint64_t sideband_urgent_until;
	bool has_begun;			  /* since the events were opened */
	bool has_pmu;			  /* in sysfs */
	struct event_list default_events; /* the best first */
	struct known_traits known_events;
	ARRAY(struct sampled_event *) events; /* being sampled */
};

/* Passes the samples of one drain on to the core. */
struct sample_reader {
	struct channel_reader base;
	struct instrument_context *context;
	const struct jitter *jitter;
	struct sample_stacks *stacks;	 /* or NULL */
	struct kept_memory *kept_memory; /* or NULL */
	struct record_sink *sink;
	uint64_t now;
	bool filters; /* the ring has samples of other tasks than the target's */
	uint64_t seen, kept;
	struct record idle; /* one CPU's samples, being summed; none if its count is 0 */
};

/* The kernel reports mappings of code to every event that asks for those of data. */
struct data_reader {
	struct channel_reader base;
	struct channel_reader *next;
};

static struct sampler *sampler_of(struct instrument *instrument)
{
	return CONTAINER_OF(instrument, struct sampler, base);
}

static void report_unattached(const struct instrument_context *context, const struct error *cause)
{
	notices_post(context->notices, NOTICE_WARNING, "attach", "some threads are not sampled: %s",
		     cause->text);
}

typedef bool attach_function(struct evlist *evlist, const struct target_task *task,
			     struct error *error);

/* Fails if no thread can be attached, or if one that was named is forbidden. */
static bool attach_all(struct sampler *sampler, attach_function *attach_one, struct error *error)
{
	const struct instrument_context *context = sampler->base.context;
	const size_t cpus = cpuset_count(&context->online);
	const size_t most = MAX(descriptor_limit() / 2 / (2 * cpus), 1);
	struct task_list tasks = instrument_list_tasks(context);
	size_t attached = 0, failed = 0;
	bool forbidden = false;

	array_each(task, &tasks.all) {
		if (attached == most) {
			error_set(
				error,
				"%zu threads on %zu CPUs need more descriptors: raise `ulimit -n`",
				tasks.all.count, cpus);
			failed++;
			break;
		}
		attach_log_note(&sampler->attached, task->tid);
		if (attach_one(&sampler->evlist, task, error)) {
			attached++;
			continue;
		}
		failed += errno != ESRCH;
		forbidden = (errno == EACCES || errno == EPERM) &&
			    target_threads_is_named(&context->threads, task);
		if (forbidden)
			break;
	}
	array_free(&tasks.all);
	if (failed && attached && !forbidden)
		report_unattached(context, error);
	return !forbidden && (attached || !failed);
}

static bool open_sideband(struct sampler *sampler, struct error *error)
{
	struct instrument_context *context = sampler->base.context;

	if (sampler->evlist.sideband.rings.count)
		return true;
	sampler->evlist.context = context;
	context->missed_sideband = true;
	if (evlist_open_sideband(&sampler->evlist, error) &&
	    (context->may_watch_all || attach_all(sampler, evlist_attach_sideband, error)))
		return true;
	channel_close(&sampler->evlist.sideband);
	return false;
}

static bool attach_events(struct sampler *sampler, struct error *error)
{
	struct target_threads *threads = &sampler->base.context->threads;

	if (!evlist_has_task_events(&sampler->evlist))
		return true;
	threads->polls = true;
	return threads->pids_by_tid.entries.count ? attach_all(sampler, evlist_attach_events, error)
						  : evlist_try(&sampler->evlist, error);
}

/* It shows when an event is first opened, and so before any interval has its traits. */
static void note_excluded_guests(struct sampler *sampler)
{
	for (size_t i = 0; i < sampler->events.count; i++) {
		struct sampled_event *traits = sampler->events.items[i];

		if (!sampler->evlist.evsels.items[i].excludes_guests)
			continue;
		if (~traits->excluded_modes & GUEST_MODES)
			traits->excluded_modes |= GUEST_MODES;
		notices_post(sampler->base.context->notices, NOTICE_HINT, GUESTS_TOPIC,
			     GUESTS_NOTICE);
	}
}

/* On failure, errno is the cause. */
static bool open_events(struct sampler *sampler, const struct capture *capture, struct error *error)
{
	struct instrument_context *context = sampler->base.context;

	sampler->events.count = 0;
	array_each(event, &capture->sampled.all)
		array_push(&sampler->events, traits_of(&sampler->known_events, context, event));
	evlist_close_events(&sampler->evlist);
	notices_withdraw(context->notices, UNSAMPLED_TOPIC);
	sampler->base.active =
		open_sideband(sampler, error) && counter_check(capture, error) &&
		evlist_open_events(&sampler->evlist, capture,
				   (const struct sampled_event *const *)sampler->events.items,
				   error) &&
		attach_events(sampler, error);

	const int cause = errno;

	if (sampler->base.active)
		note_excluded_guests(sampler);
	else
		evlist_close_events(&sampler->evlist);
	/* Mappings of data have had no records so far. */
	context->missed_sideband |= capture->data_addresses;
	sampler->has_begun = false;
	errno = cause;
	return sampler->base.active;
}

static bool open_only(struct sampler *sampler, struct capture *capture, const struct event *event,
		      struct error *error)
{
	event_list_deinit(&capture->sampled);
	event_list_add(&capture->sampled, event);
	return open_events(sampler, capture, error);
}

/* Where there is no PMU, the clock is the default and needs no excuse. */
static bool open_default_event(struct sampler *sampler, struct capture *capture,
			       struct error *error)
{
	const struct event *cycles = sampler->default_events.all.items, *clock = cycles + 1;
	struct error first;

	if (open_only(sampler, capture, cycles, &first))
		return true;

	const bool is_fallback = sampler->has_pmu || errno != ENOENT;

	if (!open_only(sampler, capture, clock, error))
		return false;
	if (is_fallback)
		notices_post(sampler->base.context->notices, NOTICE_WARNING, FALLBACK_TOPIC,
			     "using cpu-clock: %.*s", (int)strcspn(first.text, ";"), first.text);
	return true;
}

/* Opens what is in effect again. */
static void reopen(struct instrument *instrument)
{
	struct instrument_context *context = instrument->context;
	struct error error;

	rate_limit(context, &context->capture);
	if (context->capture.sampled.all.count &&
	    !open_events(sampler_of(instrument), &context->capture, &error))
		notices_post(context->notices, NOTICE_BLOCKER, "sampler", "%s", error.text);
}

static void reopen_cpus(struct instrument *instrument, UNUSED const struct cpuset *cpus)
{
	channel_close(&sampler_of(instrument)->evlist.sideband);
	reopen(instrument);
}

static bool samples_alike(const struct capture *wanted, const struct capture *now)
{
	if (!same_events(&wanted->sampled, &now->sampled) || wanted->stacks != now->stacks ||
	    wanted->data_addresses != now->data_addresses)
		return false;
	for (size_t i = 0; i < now->sampled.all.count; i++)
		if (!rate_equal(capture_rate(wanted, &wanted->sampled.all.items[i]),
				capture_rate(now, &now->sampled.all.items[i])))
			return false;
	return true;
}

static bool read_catalog(struct sampler *sampler, struct catalog *catalog, struct error *error)
{
	array_each(pmu, &event_table_pmus(&catalog->events)->all)
		sampler->has_pmu |= pmu->kind == PMU_CORE;
	return catalog_parse_events(catalog, "cycles,cpu-clock", &sampler->default_events, error);
}

static bool configure(struct instrument *instrument, const struct capture *wanted,
		      struct error *error)
{
	struct sampler *sampler = sampler_of(instrument);
	struct instrument_context *context = instrument->context;
	struct capture *now = &context->capture;
	struct capture next = *wanted;

	if (context->catalog && !read_catalog(sampler, context->catalog, error))
		return false;
	if (context->target.perf_refused || (instrument->active && samples_alike(wanted, now)))
		return true;
	next.sampled = (struct event_list){};
	event_list_merge(&next.sampled, &wanted->sampled);
	rate_resolve(context, &next);
	if (!same_events(&wanted->sampled, &now->sampled))
		notices_withdraw(context->notices, FALLBACK_TOPIC);
	sampler->evlist.unpinned = wanted->overcommits;
	if (next.sampled.all.count ? !open_events(sampler, &next, error)
				   : !open_default_event(sampler, &next, error)) {
		event_list_deinit(&next.sampled);
		sampler->evlist.unpinned = now->overcommits;
		reopen(instrument);
		return false;
	}
	event_list_deinit(&now->sampled);
	now->sampled = next.sampled;
	now->rate = next.rate;
	now->default_frequency = next.default_frequency;
	now->stacks = next.stacks;
	now->overcommits = next.overcommits;
	now->data_addresses = next.data_addresses;
	return true;
}

static void close_sampler(struct instrument *instrument)
{
	struct sampler *sampler = sampler_of(instrument);

	evlist_close(&sampler->evlist);
	attach_log_expire(&sampler->attached, UINT64_MAX);
	known_traits_deinit(&sampler->known_events);
	array_free(&sampler->events);
	event_list_deinit(&sampler->default_events);
}

static void attach(struct instrument *instrument, const struct target_task *task,
		   enum thread_origin origin)
{
	struct sampler *sampler = sampler_of(instrument);
	struct error error;

	if (origin == THREAD_FORKED && !attach_log_missed(&sampler->attached, task))
		return;
	attach_log_note(&sampler->attached, task->tid);
	if (((origin != THREAD_FORKED && !evlist_attach_sideband(&sampler->evlist, task, &error)) ||
	     !evlist_attach_events(&sampler->evlist, task, &error)) &&
	    errno != ESRCH)
		report_unattached(instrument->context, &error);
}

static uint64_t time_enabled(int fd)
{
	struct writer_counts counts;

	return read(fd, &counts, sizeof(counts)) > 0 ? counts.enabled : 0;
}

static void find_dead_cpus(struct instrument *instrument, struct cpuset *dead)
{
	/* A CPU-wide event's enabled time advances for as long as the event lives. */
	array_each(writer, &sampler_of(instrument)->evlist.sideband.writers) {
		if (writer->tid != NO_ID)
			continue;

		const uint64_t before = time_enabled(writer->fd);

		if (time_enabled(writer->fd) == before)
			cpuset_add(dead, writer->ring->cpu);
	}
}

static void mark(struct instrument *instrument)
{
	struct evlist *evlist = &sampler_of(instrument)->evlist;

	if (evlist->stacks)
		sample_stacks_mark(evlist->stacks);
	array_each(evsel, &evlist->evsels) {
		channel_mark(&evsel->channel);
		if (evsel->keeping)
			heaps_mark(&evsel->keeping->heaps);
	}
}

static void take_data_mapping(struct channel_reader *base, enum perf_decoded_kind kind,
			      struct perf_decoded *decoded)
{
	struct channel_reader *next = CONTAINER_OF(base, struct data_reader, base)->next;
	const struct record *record = &decoded->record;

	if (record->kind == RECORD_LOST_SIDEBAND ||
	    (record->kind == RECORD_MMAP && !(record->map.flags & MAPPING_EXEC)))
		next->take(next, kind, decoded);
}

static void hurry_sideband(struct sampler *sampler, uint64_t until)
{
	sampler->sideband_urgent_until = MAX(sampler->sideband_urgent_until, until);
}

static void observe(struct instrument *instrument, const struct record *record)
{
	/* Where tasks can enter the target, runtimes are configured at their first sample anyway.
	 */
	if (record->kind == RECORD_MMAP && record->map.flags & MAPPING_RUNTIME &&
	    !target_is_by_owner(&instrument->context->target))
		hurry_sideband(sampler_of(instrument), record->time + RUNTIME_START_TIME);
}

static void read_sideband(struct instrument *instrument, uint64_t now,
			  struct channel_reader *reader)
{
	struct evlist *evlist = &sampler_of(instrument)->evlist;
	struct data_reader data_reader = { { take_data_mapping }, .next = reader };

	if (channel_mark(&evlist->sideband) > CROWDED_SIDEBAND)
		hurry_sideband(sampler_of(instrument), now + CROWDED_TIME);
	channel_mark(&evlist->data_mappings);
	channel_read(&evlist->sideband, now, reader);
	channel_read(&evlist->data_mappings, now, &data_reader.base);
}

static void put_idle(struct sample_reader *reader)
{
	if (reader->idle.sample.count)
		reader->sink->put(reader->sink, &reader->idle);
	reader->idle.sample.count = 0;
}

/* An idle CPU gives the same sample over and over, and most CPUs are idle. */
static void put_sample(struct sample_reader *reader, const struct record *record)
{
	const struct record_sample *sample = &record->sample;
	struct record *idle = &reader->idle;

	if (record->pid || sample->mode != MODE_KERNEL || sample->has_stack ||
	    sample->data_address || record->time > reader->now) {
		reader->sink->put(reader->sink, record);
	} else if (idle->sample.count && idle->sample.ip == sample->ip &&
		   idle->cpu == record->cpu && idle->sample.event == sample->event) {
		idle->sample.count++;
		idle->sample.weight += sample->weight;
	} else {
		put_idle(reader);
		*idle = *record;
	}
}

static bool is_of_target(const struct sample_reader *reader, const struct record *sample)
{
	struct instrument_context *context = reader->context;

	/* A task loses its ids just before its end, and then its time is in no task's account. */
	if (context->target.by_task &&
	    (sample->tid == NO_ID || sample->time < context->threads.started))
		return false;
	if (!reader->filters)
		return true;
	return context->tracker ? tracker_claims(context->tracker, sample->tid, sample->time)
				: target_threads_claim(&context->threads, sample->pid, sample->tid);
}

/*
 * A page that has a size is there already: NUMA balancing or a fork protected it. Our own would
 * feed on themselves, as each sample that is held takes more.
 */
static bool is_new_page(struct perf_decoded *fault)
{
	return !cursor_u64(&fault->rest) && fault->record.pid != getpid();
}

static void take_record(struct channel_reader *base, UNUSED enum perf_decoded_kind kind,
			struct perf_decoded *decoded)
{
	struct sample_reader *reader = CONTAINER_OF(base, struct sample_reader, base);
	struct record *record = &decoded->record;

	/* The target has about the same part of the lost samples as of the rest. */
	if (record->kind == RECORD_LOST_SAMPLES && reader->filters && reader->seen)
		record->lost.count = howmany(record->lost.count * reader->kept, reader->seen);
	if (record->kind != RECORD_SAMPLE) {
		if (reader->kept_memory)
			reader->kept_memory->sink.put(&reader->kept_memory->sink, record);
		reader->sink->put(reader->sink, record);
		return;
	}
	/* On a large machine, the first CPUs are sampled well before the run starts. */
	if (record->time < reader->context->start_time)
		return;
	reader->seen++;
	if (is_of_target(reader, record)) {
		reader->kept++;
		jitter_weigh(reader->jitter, record);
		if (reader->stacks)
			sample_stacks_attach(reader->stacks, record);
		if (!reader->kept_memory)
			put_sample(reader, record);
		else if (is_new_page(decoded))
			reader->kept_memory->sink.put(&reader->kept_memory->sink, record);
	}
}

static void put_kept_memory(const struct evsel *evsel, const struct sample_reader *reader)
{
	struct heaps *heaps = &evsel->keeping->heaps;

	heaps->layout = &evsel->channel.layout;
	heaps->faults = &evsel->keeping->kept.held;
	heaps->stacks = reader->stacks;
	heaps->out = reader->sink;
	heaps->now = reader->now;
	kept_memory_release(&evsel->keeping->kept, reader->now, &heaps->sink);
	heaps_update(heaps);
}

/* A task's own events stay with it when it leaves the user or the cgroup. */
static bool has_other_samples(const struct instrument_context *context, const struct evsel *evsel)
{
	if (evsel->scope == SAMPLE_TASKS)
		return context->may_watch_all && target_is_by_owner(&context->target);
	return evsel->scope == SAMPLE_CPUS && !target_fills_cpus(&context->target);
}

/* Other programs can pin events too. If one of ours has lost to them, all take turns. */
static void unpin_if_evicted(struct sampler *sampler)
{
	bool evicted = false;

	array_each(evsel, &sampler->evlist.evsels)
		evicted |= evsel->channel.evicted;
	if (!evicted || sampler->evlist.unpinned)
		return;
	sampler->evlist.unpinned = true;
	reopen(&sampler->base);
}

/* Attaching many threads takes a while, and what they counted meanwhile is in no interval. */
static void begin(struct instrument *instrument)
{
	struct sampler *sampler = sampler_of(instrument);

	array_each(evsel, &sampler->evlist.evsels)
		if (evsel->pinned && evsel->scope != SAMPLE_TASKS)
			channel_count(&evsel->channel);
	unpin_if_evicted(sampler);
	array_each(evsel, &sampler->evlist.evsels) {
		if (sampler->has_begun || !unsampled_applies(evsel))
			continue;
		channel_count(&evsel->channel);
		channel_discard(&evsel->channel);
	}
	sampler->has_begun = true;
}

static void drain(struct instrument *instrument, uint64_t now, bool closing,
		  struct record_sink *sink)
{
	struct sampler *sampler = sampler_of(instrument);
	struct instrument_context *context = instrument->context;
	struct sample_stacks *stacks = sampler->evlist.stacks;

	attach_log_expire(&sampler->attached, now);
	/* A user's threads keep coming, so free the descriptors of those that have exited. */
	if (context->threads.scanned && target_is_by_owner(&context->target)) {
		channel_prune(&sampler->evlist.sideband);
		channel_prune(&sampler->evlist.data_mappings);
		array_each(evsel, &sampler->evlist.evsels)
			channel_prune(&evsel->channel);
	}
	if (stacks)
		sample_stacks_begin(stacks);
	array_each(evsel, &sampler->evlist.evsels) {
		struct sample_reader reader = { { take_record },
						context,
						&evsel->jitter,
						evsel->stacks_by_bpf ? stacks : NULL,
						evsel->keeping ? &evsel->keeping->kept : NULL,
						sink,
						now,
						.filters = has_other_samples(context, evsel) };

		if (evsel->on_pmu)
			counter_update(context, evsel, now, closing);
		channel_read(&evsel->channel, now, &reader.base);
		put_idle(&reader);
		if (evsel->keeping)
			put_kept_memory(evsel, &reader);
		jitter_update(&evsel->jitter, &evsel->channel, now);
		if (!closing || !unsampled_applies(evsel))
			continue;
		/* counter_update has just counted those on the PMU. */
		if (!evsel->on_pmu)
			channel_count(&evsel->channel);
		unsampled_put(context, &evsel->channel, now, sink);
	}
	if (stacks)
		sample_stacks_end(stacks, now);
	if (!evlist_follow_runtimes(&sampler->evlist, now))
		reopen(instrument);
	evlist_choose_wakeups(&sampler->evlist, now < sampler->sideband_urgent_until);
	if (!closing)
		return;
	counter_report(&sampler->evlist, now, sink);
	unpin_if_evicted(sampler);
}

static void report(struct instrument *instrument, struct instrument_report *report)
{
	array_each(evsel, &sampler_of(instrument)->evlist.evsels)
		instrument_report_event(report, evsel->channel.layout.event,
					evsel->keeping ? evsel->keeping->first_release : 0);
}

const struct instrument_ops sampler_instrument = {
	.size = sizeof(struct sampler),
	.configure = configure,
	.close = close_sampler,
	.reopen_cpus = reopen_cpus,
	.begin = begin,
	.attach = attach,
	.find_dead_cpus = find_dead_cpus,
	.mark = mark,
	.read_sideband = read_sideband,
	.observe = observe,
	.drain = drain,
	.report = report,
};
