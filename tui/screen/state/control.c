#include "tui/screen/state/control.h"

#include "core/base/text.h"

void control_init(struct capture_control *control, const struct screen_options *options)
{
	const struct capture *capture = session_capture(options->session);

	*control = (struct capture_control){ options, .by_thread_requested = capture->by_thread };
	capture_copy(&control->wanted, capture);
	capture_copy(&control->effective, capture);
}

void control_deinit(struct capture_control *control)
{
	capture_deinit(&control->wanted);
	capture_deinit(&control->effective);
	idmap_deinit(&control->rate_changes);
}

bool control_is_live(const struct capture_control *control)
{
	const struct session *session = control->options->session;

	return session_source(session)->live && !session_has_ended(session);
}

void control_apply(struct capture_control *control)
{
	if (!control_is_live(control))
		return;
	event_list_deinit(&control->wanted.counted);
	event_list_merge(&control->wanted.counted, selection_events(control->options->selection));
	session_configure(control->options->session, &control->wanted);
}

static struct rate effective_rate(const struct capture_control *control, const char *name)
{
	const struct event *event = event_list_find(&control->effective.sampled, name);

	return event && !event->keeps_pages ? capture_rate(&control->effective, event)
					    : (struct rate){};
}

void control_sync(struct capture_control *control)
{
	const struct session *session = control->options->session;
	const struct capture *capture = session_capture(session);

	array_each(event, &capture->sampled.all)
		if (!rate_equal(capture_rate(capture, event), effective_rate(control, event->name)))
			idmap_put(&control->rate_changes, hash_text(0, event->name))->number =
				span_end(&session_history(session)->all);
	capture_deinit(&control->effective);
	capture_copy(&control->effective, capture);
	capture_deinit(&control->wanted);
	capture_copy(&control->wanted, capture);
}

struct rate control_rate_since(const struct capture_control *control, const char *name,
			       uint64_t time)
{
	const struct idmap_entry *change = idmap_find(&control->rate_changes, hash_text(0, name));

	return change && time <= change->number ? (struct rate){} : effective_rate(control, name);
}

static void enable(struct capture_control *control, bool *setting)
{
	if (*setting || !control_is_live(control))
		return;
	*setting = true;
	control_apply(control);
}

void control_enable_stacks(struct capture_control *control)
{
	if (control->wanted.stacks != STACKS_NONE || !control_is_live(control))
		return;
	control->wanted.stacks = STACKS_DWARF;
	control_apply(control);
}

void control_enable_off_cpu(struct capture_control *control)
{
	enable(control, &control->wanted.off_cpu);
}

void control_enable_data_addresses(struct capture_control *control)
{
	enable(control, &control->wanted.data_addresses);
}

void control_set_by_thread(struct capture_control *control, bool wanted)
{
	if (wanted == control->by_thread_requested)
		return;
	control->wanted.by_thread = control->by_thread_requested = wanted;
	control_apply(control);
}

bool control_toggle_stacks(struct capture_control *control)
{
	const bool start = control->wanted.stacks == STACKS_NONE && !control->wanted.off_cpu;

	control->wanted.stacks = start ? STACKS_DWARF : STACKS_NONE;
	control->wanted.off_cpu = false;
	control_apply(control);
	return start;
}

/* None is a multiple of a timer's rate, so sampling cannot fall in step with one. */
static uint64_t next_frequency(uint64_t frequency, int step)
{
	static const uint64_t rates[] = { 9, 19, 49, 99, 199, 499, 999, 1999, 3999, 9999, 19999 };

	for (size_t i = 0; i < COUNT_OF(rates); i++) {
		const uint64_t rate = rates[step > 0 ? i : COUNT_OF(rates) - 1 - i];

		if (COMPARE(rate, frequency) == step)
			return rate;
	}
	return frequency;
}

static struct rate next_rate(struct rate rate, int step)
{
	if (rate.frequency)
		rate.frequency = next_frequency(rate.frequency, step);
	else if (step > 0)
		rate.period = MAX(rate.period / 2, 1);
	else if (rate.period < INT64_MAX / 2)
		rate.period *= 2;
	return rate;
}

bool control_step_rate(struct capture_control *control, const struct sampled_event *shown, int step)
{
	struct capture *wanted = &control->wanted;

	array_each(event, &wanted->sampled.all) {
		/* Only -F and -c are shared: a period that suits faults does not suit a clock. */
		const bool shared = rate_is_set(wanted->rate) && !rate_is_set(event->rate);

		if (shown && !text_equal(event->name, shown->name))
			continue;
		*(shared ? &wanted->rate : &event->rate) =
			next_rate(capture_rate(wanted, event), step);
		control_apply(control);
		return true;
	}
	return false;
}

static void apply_events(struct capture_control *control)
{
	if (control_is_live(control))
		control->wanted.overcommits =
			!selection_make_room(control->options->selection, &control->wanted.sampled);
	control_apply(control);
}

void control_add_events(struct capture_control *control, const struct event_list *added)
{
	event_list_merge(&control->wanted.sampled, added);
	apply_events(control);
}

void control_remove_event(struct capture_control *control, const struct event *unwanted)
{
	struct event_list rest = {};

	array_each(event, &control->wanted.sampled.all)
		if (event != unwanted)
			event_list_add(&rest, event);
	event_list_deinit(&control->wanted.sampled);
	control->wanted.sampled = rest;
	apply_events(control);
}
