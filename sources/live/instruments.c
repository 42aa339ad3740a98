#include "sources/live/instruments.h"

#include "core/base/clock.h"
#include "core/base/text.h"
#include "sources/live/rate.h"

#include <errno.h>

static const struct sampled_event *intern_event(struct instruments *instruments,
						const struct sampled_event *event)
{
	array_each(known, &instruments->known_events)
		if (text_equal((*known)->name, event->name))
			return *known;

	struct sampled_event *own = mem_copy(event, sizeof(*event));

	own->name = mem_strdup(event->name);
	array_push(&instruments->known_events, own);
	return own;
}

static const struct sampled_event *describe_event(struct instruments *instruments,
						  const struct event *event)
{
	const struct event_code *code = event->parts.count ? &event->parts.items[0].code : NULL;
	/* Busy time covers the kernel and user space, so cycles of only one cannot share it out. */
	const bool everywhere = !instruments->target.user_only && !event->modifiers.exclude_user &&
				!event->modifiers.exclude_kernel;
	struct sampled_event described = { event->name, WEIGHT_COUNT, event_has_data_address(event),
					   .presume_idle = true };

	if (code && event_code_happens_in_kernel(code) &&
	    (instruments->target.user_only || event->modifiers.exclude_kernel))
		notices_post(instruments->notices, NOTICE_WARNING, event->name,
			     "'%s' gives no samples, as it happens in the kernel: %s", event->name,
			     instruments->target.user_only ? "run `sudo ptop`"
							   : "drop the u modifier");
	if (code && event_code_is_clock(code))
		described.unit = WEIGHT_CPU_TIME;
	else if (code && event_code_is_cycles(code) && everywhere)
		described.unit = WEIGHT_CYCLES;
	return intern_event(instruments, &described);
}

static const struct sampled_event *off_cpu_event(struct instruments *instruments)
{
	return intern_event(instruments,
			    &(struct sampled_event){ OFF_CPU_EVENT, .unit = WEIGHT_WAIT_TIME,
						     .on_request = true });
}

static struct task_list list_tasks(const struct instruments *instruments)
{
	struct task_list tasks = {};

	if (instruments->target.by_task)
		members_list(instruments->members, &tasks);
	array_each(task, &tasks.all)
		task->from_exec = instruments->awaits_exec;
	return tasks;
}

static void report_unattached(const struct instruments *instruments, const struct error *cause)
{
	notices_post(instruments->notices, NOTICE_WARNING, "attach",
		     "some threads are not sampled: %s", cause->text);
}

/* Fails if it has tasks and none can be attached, or if a task that was named is forbidden. */
static bool attach_all(const struct instruments *instruments, const struct task_list *tasks,
		       struct error *error)
{
	const size_t cpus = cpuset_count(&instruments->online);
	const size_t most = MAX(instruments->descriptor_limit / 2 / (2 * cpus), 1);
	size_t attached = 0, failed = 0;

	if (!tasks->all.count)
		return sampler_try(instruments->sampler, error);
	array_each(task, &tasks->all) {
		if (attached == most && !instruments->picks_samples) {
			error_set(
				error,
				"%zu threads on %zu CPUs need more descriptors: raise `ulimit -n`",
				tasks->all.count, cpus);
			failed++;
			break;
		}
		if (sampler_attach(instruments->sampler, task, error))
			attached++;
		else if ((errno == EACCES || errno == EPERM) && !instruments->wants_newcomers)
			return false;
		else
			failed += errno != ESRCH;
	}
	if (failed && attached)
		report_unattached(instruments, error);
	return attached || !failed;
}

static void sample_task(const struct instruments *instruments, const struct target_task *task)
{
	struct error error;

	if (instruments->sampler && !sampler_attach(instruments->sampler, task, &error) &&
	    errno != ESRCH)
		report_unattached(instruments, &error);
}

/* The counters and the off-CPU program stayed open, so it has inherited those. */
static void sample_straggler(struct straggler_listener *listener, const struct target_task *task)
{
	sample_task(CONTAINER_OF(listener, struct instruments, stragglers), task);
}

static bool open_sampler(struct instruments *instruments, const struct capture *capture,
			 struct error *error)
{
	enum {
		MANY_DESCRIPTORS = 4096
	};
	struct task_list tasks = list_tasks(instruments);
	const size_t descriptors = tasks.all.count * cpuset_count(&instruments->online) *
				   (capture->sampled.all.count + 1);

	instruments->picks_samples =
		instruments->may_watch_all && !instruments->awaits_exec &&
		descriptors > MIN(instruments->descriptor_limit / 4, MANY_DESCRIPTORS);
	instruments->events.count = 0;
	array_each(event, &capture->sampled.all)
		array_push(&instruments->events, describe_event(instruments, event));

	const struct sampler_request request = {
		.capture = capture,
		.events = instruments->events.items,
		.target = &instruments->target,
		.all_tasks_sampled = instruments->picks_samples,
		.all_tasks_followed = instruments->may_watch_all && instruments->wants_newcomers,
		.online = &instruments->online,
		.epoll_fd = instruments->epoll_fd,
	};

	if (instruments->sampler && instruments->target.by_task) {
		instruments->stragglers.found = sample_straggler;
		members_seek_stragglers(instruments->members, &instruments->stragglers);
	}
	sampler_close(instruments->sampler);
	instruments->sampler = sampler_open(&request, error);
	if (instruments->sampler && !attach_all(instruments, &tasks, error))
		sampler_close(TAKE(instruments->sampler));
	if (!instruments->sampler)
		instruments->events.count = 0;
	instruments->has_gap = true;
	instruments->churn = (struct churn){};
	notices_withdraw(instruments->notices, CHURN_TOPIC);
	array_free(&tasks.all);
	return instruments->sampler;
}

static bool open_default_sampler(struct instruments *instruments, struct capture *capture,
				 struct error *error)
{
	array_each(event, &instruments->default_events.all) {
		event_list_deinit(&capture->sampled);
		event_list_merge(&capture->sampled, &(struct event_list){ { event, 1, 1 } });
		if (open_sampler(instruments, capture, error))
			return true;
	}
	return false;
}

static void restore_sampler(struct instruments *instruments)
{
	struct error error;

	rate_limit(instruments, &instruments->capture);
	if (instruments->capture.sampled.all.count &&
	    !open_sampler(instruments, &instruments->capture, &error))
		notices_post(instruments->notices, NOTICE_BLOCKER, "sampler", "%s", error.text);
}

static bool same_events(const struct event_list *a, const struct event_list *b)
{
	for (size_t i = 0; a->all.count == b->all.count && i < a->all.count; i++)
		if (!text_equal(a->all.items[i].name, b->all.items[i].name))
			return false;
	return a->all.count == b->all.count;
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

static bool configure_sampler(struct instruments *instruments, const struct capture *wanted,
			      struct error *error)
{
	struct capture *now = &instruments->capture;
	struct capture next = *wanted;

	if (instruments->target.perf_refused ||
	    (instruments->sampler && samples_alike(wanted, now)))
		return true;
	next.sampled = (struct event_list){};
	event_list_merge(&next.sampled, &wanted->sampled);
	rate_settle(instruments, &next);
	if (next.sampled.all.count ? !open_sampler(instruments, &next, error)
				   : !open_default_sampler(instruments, &next, error)) {
		event_list_deinit(&next.sampled);
		restore_sampler(instruments);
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

static bool configure_counting(struct instruments *instruments, const struct capture *wanted,
			       const struct task_list *tasks, struct error *error)
{
	struct capture *now = &instruments->capture;
	struct counting_request request = {
		&wanted->counted, wanted->by_thread, &instruments->target, &instruments->online,
		tasks->all.items, tasks->all.count,  instruments->notices,
	};
	const bool first = !instruments->counting;
	struct error unused;

	if (!first && wanted->by_thread == now->by_thread &&
	    same_events(&wanted->counted, &now->counted))
		return true;
	/* The old ones go first: the new may need their descriptors and their hardware. */
	if (!first)
		counting_close(instruments->counting);
	instruments->counting = counting_open(&request, error);
	if (!instruments->counting) {
		request.events = &now->counted;
		request.by_thread = now->by_thread;
		instruments->counting = first ? NULL : counting_open(&request, &unused);
		return false;
	}
	event_list_deinit(&now->counted);
	now->counted = (struct event_list){};
	event_list_merge(&now->counted, &wanted->counted);
	now->by_thread = wanted->by_thread;
	return true;
}

static bool configure_off_cpu(struct instruments *instruments, bool wanted,
			      const struct task_list *tasks, struct error *error)
{
	const struct offcpu_request request = {
		off_cpu_event(instruments), &instruments->target, tasks->all.items,
		tasks->all.count,	    instruments->notices,
	};

	/* Without them no mapping is followed, and no target: it would watch every task. */
	if (wanted && instruments->target.perf_refused)
		return error_set(error,
				 "waiting time needs perf events too, which are refused here");
	if (wanted && !instruments->offcpu)
		instruments->offcpu = offcpu_open(&request, error);
	else if (!wanted && instruments->offcpu)
		offcpu_close(TAKE(instruments->offcpu));
	instruments->capture.off_cpu = instruments->offcpu;
	return instruments->capture.off_cpu == wanted;
}

static void list_events(struct instruments *instruments)
{
	instruments->events.count =
		instruments->sampler ? instruments->capture.sampled.all.count : 0;
	if (instruments->offcpu)
		array_push(&instruments->events, off_cpu_event(instruments));
	instruments->event_starts.count = 0;
	array_each(event, &instruments->events)
		array_push(&instruments->event_starts,
			   (*event)->on_request ? instruments->waits_since : 0);
}

bool instruments_configure(struct instruments *instruments, const struct capture *wanted,
			   struct error *error)
{
	struct task_list tasks = list_tasks(instruments);
	const bool waited = instruments->offcpu;
	struct error waits_error;
	/* The slowest to start goes first, so that all three begin at about one time. */
	const bool waits = configure_off_cpu(instruments, wanted->off_cpu, &tasks, &waits_error);
	const bool rest = configure_sampler(instruments, wanted, error) &&
			  configure_counting(instruments, wanted, &tasks, error);

	if (!waits)
		*error = waits_error;
	if (instruments->offcpu && !waited) {
		offcpu_begin(instruments->offcpu);
		instruments->waits_since = clock_now();
	}
	list_events(instruments);
	array_free(&tasks.all);
	return waits && rest;
}

void instruments_attach(struct instruments *instruments, const struct target_task *task)
{
	sample_task(instruments, task);
	if (instruments->counting)
		counting_attach(instruments->counting, task);
	if (instruments->offcpu)
		offcpu_attach(instruments->offcpu, task);
}

void instruments_revive(struct instruments *instruments, const struct cpuset *cpus)
{
	restore_sampler(instruments);
	list_events(instruments);
	if (instruments->counting)
		counting_revive(instruments->counting, cpus);
}

void instruments_deinit(struct instruments *instruments)
{
	sampler_close(instruments->sampler);
	if (instruments->counting)
		counting_close(instruments->counting);
	if (instruments->offcpu)
		offcpu_close(instruments->offcpu);
	array_each(event, &instruments->known_events) {
		free((char *)(*event)->name);
		free(*event);
	}
	array_free(&instruments->known_events);
	array_free(&instruments->events);
	array_free(&instruments->event_starts);
	event_list_deinit(&instruments->default_events);
	capture_deinit(&instruments->capture);
}
