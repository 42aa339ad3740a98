/* The sampler: perf events that interrupt the target, and the sideband that explains them. */
#include "sources/instruments/sampler/evlist.h"

#include "core/base/clock.h"
#include "core/base/text.h"
#include "sources/procfs/system.h"

#include <errno.h>
#include <inttypes.h>

#define CHURN_TOPIC "brief tasks"

/*
 * A task's own event starts with a whole period to go, so a task that lives less than that is never
 * sampled. Where a target has many such tasks, its CPUs are sampled instead.
 */
struct churn {
	uint64_t earlier_samples; /* when the count of exits began */
	unsigned exits;
	bool handled;
};

struct sampler {
	struct instrument base;
	struct evlist evlist;
	bool filters_samples; /* whole CPUs are sampled, and only the target's threads count */
	struct churn churn;
	struct event_list default_events;	    /* the best first */
	ARRAY(struct sampled_event *) known_events; /* intervals point to them, so all are kept */
	ARRAY(const struct sampled_event *) events; /* being sampled */
};

/* Passes the samples of one drain on to the core. */
struct sample_reader {
	struct channel_reader base;
	const struct sampler *sampler;
	struct record_sink *sink;
	uint64_t now;
	struct record idle; /* one CPU's samples, being summed; none if its count is 0 */
};

static struct sampler *sampler_of(struct instrument *instrument)
{
	return CONTAINER_OF(instrument, struct sampler, base);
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

/* The kernel refuses a frequency above its limit, which it may lower at any time. */
static void limit_rate(const struct instrument_context *context, struct capture *capture)
{
	/* If no event is named, check the rate that cycles or cpu-clock will get. */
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
	limit_clocks(context, capture, most);
	if (highest > (uint64_t)most)
		notices_post(
			context->notices, NOTICE_WARNING, "rate",
			"sampling at %ld Hz, the kernel's limit: run `sudo sysctl kernel.perf_event_max_sample_rate=%" PRIu64
			"`",
			most, highest);
}

/* Fills in the default rate, lowers what is above the kernel's limit, and posts the warnings. */
static void resolve_rate(const struct instrument_context *context, struct capture *capture)
{
	notices_withdraw(context->notices, "rate");
	capture->default_frequency = default_frequency(context, capture->stacks);
	limit_rate(context, capture);
	notices_withdraw(context->notices, "guesses");
	array_each(event, &capture->sampled.all)
		if (capture_rate(capture, event).frequency && event_comes_in_bursts(event))
			notices_post(
				context->notices, NOTICE_WARNING, "guesses",
				"the weights of '%s' are the kernel's guesses at a frequency, and can be far out: give a period, as with -c 100",
				event->name);
}

static const struct sampled_event *event_traits(struct sampler *sampler, const struct event *event)
{
	const struct instrument_context *context = sampler->base.context;
	const struct event_code *code = event->parts.count ? &event->parts.items[0].code : NULL;
	/* Busy time covers both modes, so cycles of only one mode cannot be converted to it. */
	const bool everywhere = !context->target.user_only && !event->modifiers.exclude_user &&
				!event->modifiers.exclude_kernel;
	struct sampled_event traits = { event->name, WEIGHT_COUNT, event_has_data_address(event),
					.presume_idle = true };

	if (code && event_code_happens_in_kernel(code) &&
	    (context->target.user_only || event->modifiers.exclude_kernel))
		notices_post(context->notices, NOTICE_WARNING, event->name,
			     "'%s' gives no samples, as it happens in the kernel: %s", event->name,
			     context->target.user_only ? "run `sudo ptop`" : "drop the u modifier");
	if (code && event_code_is_clock(code))
		traits.unit = WEIGHT_CPU_TIME;
	else if (code && event_code_is_cycles(code) && everywhere)
		traits.unit = WEIGHT_CYCLES;
	array_each(known, &sampler->known_events)
		if (text_equal((*known)->name, event->name))
			return *known;
	traits.name = mem_strdup(event->name);

	struct sampled_event *own = mem_copy(&traits, sizeof(traits));

	array_push(&sampler->known_events, own);
	return own;
}

static void report_unattached(const struct instrument_context *context, const struct error *cause)
{
	notices_post(context->notices, NOTICE_WARNING, "attach", "some threads are not sampled: %s",
		     cause->text);
}

/* Fails if it has tasks and none can be attached, or if a task that was named is forbidden. */
static bool attach_all(struct sampler *sampler, const struct task_list *tasks, struct error *error)
{
	const struct instrument_context *context = sampler->base.context;
	const size_t cpus = cpuset_count(&context->online);
	const size_t most = MAX(descriptor_limit() / 2 / (2 * cpus), 1);
	size_t attached = 0, failed = 0;

	if (!tasks->all.count)
		return evlist_try(&sampler->evlist, error);
	array_each(task, &tasks->all) {
		if (attached == most && !sampler->filters_samples) {
			error_set(
				error,
				"%zu threads on %zu CPUs need more descriptors: raise `ulimit -n`",
				tasks->all.count, cpus);
			failed++;
			break;
		}
		if (evlist_attach(&sampler->evlist, task, error))
			attached++;
		else if ((errno == EACCES || errno == EPERM) &&
			 filter_names_tasks(&context->threads.filter))
			return false;
		else
			failed += errno != ESRCH;
	}
	if (failed && attached)
		report_unattached(context, error);
	return attached || !failed;
}

static bool open_events(struct sampler *sampler, const struct capture *capture, struct error *error)
{
	enum {
		MANY_DESCRIPTORS = 4096
	};
	struct instrument_context *context = sampler->base.context;
	struct task_list tasks = instrument_list_tasks(context);
	const size_t descriptors =
		tasks.all.count * cpuset_count(&context->online) * (capture->sampled.all.count + 1);

	sampler->filters_samples = context->may_watch_all && !context->awaits_exec &&
				   descriptors > MIN(descriptor_limit() / 4, MANY_DESCRIPTORS);
	sampler->events.count = 0;
	array_each(event, &capture->sampled.all)
		array_push(&sampler->events, event_traits(sampler, event));
	if (sampler->base.active && context->target.by_task)
		target_threads_seek_missed_forks(&context->threads, true);
	evlist_deinit(&sampler->evlist);
	sampler->base.active =
		evlist_init(&sampler->evlist, context, capture, sampler->events.items,
			    context->target.by_task && !sampler->filters_samples, error) &&
		attach_all(sampler, &tasks, error);
	if (!sampler->base.active)
		evlist_deinit(&sampler->evlist);
	context->missed_sideband = true;
	sampler->churn = (struct churn){};
	notices_withdraw(context->notices, CHURN_TOPIC);
	array_free(&tasks.all);
	return sampler->base.active;
}

static bool open_default_event(struct sampler *sampler, struct capture *capture,
			       struct error *error)
{
	array_each(event, &sampler->default_events.all) {
		event_list_deinit(&capture->sampled);
		event_list_add(&capture->sampled, event);
		if (open_events(sampler, capture, error))
			return true;
	}
	return false;
}

/* Opens what is in effect again, on all CPUs. */
static void reopen(struct instrument *instrument, UNUSED const struct cpuset *cpus)
{
	struct instrument_context *context = instrument->context;
	struct error error;

	limit_rate(context, &context->capture);
	if (context->capture.sampled.all.count &&
	    !open_events(sampler_of(instrument), &context->capture, &error))
		notices_post(context->notices, NOTICE_BLOCKER, "sampler", "%s", error.text);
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

static bool configure(struct instrument *instrument, const struct capture *wanted,
		      struct error *error)
{
	struct sampler *sampler = sampler_of(instrument);
	struct instrument_context *context = instrument->context;
	struct capture *now = &context->capture;
	struct capture next = *wanted;

	if (context->catalog && !catalog_parse_events(context->catalog, "cycles,cpu-clock",
						      &sampler->default_events, error))
		return false;
	if (context->target.perf_refused || (instrument->active && samples_alike(wanted, now)))
		return true;
	next.sampled = (struct event_list){};
	event_list_merge(&next.sampled, &wanted->sampled);
	resolve_rate(context, &next);
	if (next.sampled.all.count ? !open_events(sampler, &next, error)
				   : !open_default_event(sampler, &next, error)) {
		event_list_deinit(&next.sampled);
		reopen(instrument, &context->online);
		return false;
	}
	event_list_deinit(&now->sampled);
	now->sampled = next.sampled;
	now->rate = next.rate;
	now->default_frequency = next.default_frequency;
	now->stacks = next.stacks;
	now->data_addresses = next.data_addresses;
	return true;
}

static void close_sampler(struct instrument *instrument)
{
	struct sampler *sampler = sampler_of(instrument);

	evlist_deinit(&sampler->evlist);
	array_each(event, &sampler->known_events) {
		free((char *)(*event)->name);
		free(*event);
	}
	array_free(&sampler->known_events);
	array_free(&sampler->events);
	event_list_deinit(&sampler->default_events);
}

static void attach(struct instrument *instrument, const struct target_task *task,
		   enum thread_origin origin)
{
	struct error error;

	if (origin != THREAD_FORKED &&
	    !evlist_attach(&sampler_of(instrument)->evlist, task, &error) && errno != ESRCH)
		report_unattached(instrument->context, &error);
}

static uint64_t time_enabled(int fd)
{
	uint64_t counts[3] = {};

	return read(fd, counts, sizeof(counts)) > 0 ? counts[1] : 0;
}

static void find_dead_cpus(struct instrument *instrument, struct cpuset *dead)
{
	/* A CPU-wide event's enabled time advances for as long as the event lives. */
	array_each(writer, &sampler_of(instrument)->evlist.sideband.writers) {
		if (writer->tid != NO_ID)
			continue;

		const uint64_t before = time_enabled(writer->fd);

		if (time_enabled(writer->fd) == before)
			cpuset_add(dead, writer->cpu);
	}
}

/* The sample rings are marked first, so that every sideband record before a sample is read. */
static void read_sideband(struct instrument *instrument, uint64_t now,
			  struct channel_reader *reader)
{
	struct evlist *evlist = &sampler_of(instrument)->evlist;

	array_each(evsel, &evlist->evsels)
		channel_mark(&evsel->channel);
	channel_mark(&evlist->sideband);
	channel_read(&evlist->sideband, now, reader);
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

static void take_record(struct channel_reader *base, UNUSED enum perf_decoded_kind kind,
			struct perf_decoded *decoded)
{
	struct sample_reader *reader = CONTAINER_OF(base, struct sample_reader, base);
	const struct instrument_context *context = reader->sampler->base.context;
	const struct record *record = &decoded->record;

	if (record->kind != RECORD_SAMPLE)
		reader->sink->put(reader->sink, record);
	/* On a large machine, the first CPUs are sampled well before the run starts. */
	else if (record->time >= context->start_time &&
		 (!reader->sampler->filters_samples ||
		  target_threads_has(&context->threads, record->tid)))
		put_sample(reader, record);
}

static void handle_churn(struct sampler *sampler)
{
	const struct instrument_context *context = sampler->base.context;
	struct error error;

	/* Sampling whole CPUs with stacks would copy those of other processes. */
	if (!context->may_watch_all || context->capture.stacks != STACKS_NONE) {
		notices_post(
			context->notices, NOTICE_WARNING, CHURN_TOPIC,
			"brief processes and threads get too few samples: raise the rate, or %s",
			context->may_watch_all ? "watch a cgroup with -G" : "run `sudo ptop`");
		return;
	}
	sampler->filters_samples = true;
	if (!evlist_time_cpus(&sampler->evlist, &error))
		notices_post(context->notices, NOTICE_BLOCKER, CHURN_TOPIC, "%s", error.text);
}

static void check_churn(struct sampler *sampler, unsigned exits)
{
	/* An exit loses half a sample on average, so at this ratio 5% of the samples are lost. */
	enum {
		MANY_EXITS = 32,
		SAMPLES_PER_EXIT = 10,
	};
	struct churn *churn = &sampler->churn;
	uint64_t samples;

	if (churn->handled || !evlist_times_tasks(&sampler->evlist, &samples))
		return;

	const uint64_t recent = samples - churn->earlier_samples;

	churn->exits += exits;
	if (churn->exits >= MAX(recent / SAMPLES_PER_EXIT, MANY_EXITS)) {
		churn->handled = true;
		handle_churn(sampler);
	} else if (recent > MANY_EXITS * SAMPLES_PER_EXIT) {
		*churn = (struct churn){ .earlier_samples = samples };
	}
}

static void drain(struct instrument *instrument, uint64_t now, UNUSED bool closing,
		  struct record_sink *sink)
{
	struct sampler *sampler = sampler_of(instrument);
	const struct target_threads *threads = &instrument->context->threads;
	struct sample_reader reader = { { take_record }, sampler, sink, .now = now };

	/* A user's threads keep coming, so free the descriptors of those that have exited. */
	if (threads->scanned && !filter_names_tasks(&threads->filter)) {
		channel_prune(&sampler->evlist.sideband);
		array_each(evsel, &sampler->evlist.evsels)
			channel_prune(&evsel->channel);
	}
	array_each(evsel, &sampler->evlist.evsels)
		channel_read(&evsel->channel, now, &reader.base);
	put_idle(&reader);
	check_churn(sampler, threads->exits);
}

static void report(struct instrument *instrument, struct instrument_report *report)
{
	array_each(event, &sampler_of(instrument)->events)
		instrument_report_event(report, *event, 0);
}

const struct instrument_ops sampler_instrument = {
	.size = sizeof(struct sampler),
	.configure = configure,
	.close = close_sampler,
	.reopen_cpus = reopen,
	.attach = attach,
	.find_dead_cpus = find_dead_cpus,
	.read_sideband = read_sideband,
	.drain = drain,
	.report = report,
};
