#include "tui/screen/state/profile.h"

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/query/waits.h"
#include "tui/screen/state/episodes.h"

bool profile_is_stream(const struct profile *profile)
{
	return session_source(profile->session)->stored && !profile->period.marks;
}

bool profile_is_streaming(const struct profile *profile)
{
	return profile_is_stream(profile) && !session_has_ended(profile->session);
}

bool profile_is_recording(const struct profile *profile)
{
	return !session_source(profile->session)->live && !profile_is_stream(profile);
}

bool profile_is_growing(const struct profile *profile)
{
	return profile->period.marks
		       ? session_source(profile->session)->growing
		       : !profile_is_recording(profile) && !session_has_ended(profile->session);
}

bool profile_is_reading(const struct profile *profile)
{
	return profile->period.marks
		       ? !profile->period.is_current
		       : profile_is_recording(profile) && !session_has_ended(profile->session);
}

static uint64_t default_window(const struct profile *profile)
{
	if (profile->period.marks)
		return excerpt_first_window(profile->period.marks, profile->options->bounded);
	return profile_is_recording(profile) ? WINDOW_ALL : 5 * SECOND;
}

void profile_init(struct profile *profile, const struct screen_options *options,
		  const struct capture *wanted)
{
	*profile = (struct profile){
		.options = options,
		.session = options->session,
		.wanted = wanted,
		.period = { session_history(options->session),
			    .marks = session_marks(options->session) },
		.last_arrival = clock_now(),
		.scope = *options->scope,
		.by_function =
			(key_list_bits(&options->keys) & FUNCTION_KEYS) == KEY_BIT(KEY_FUNCTION),
		.mode = wanted->off_cpu ? &off_cpu_mode : &on_cpu_mode,
	};
	profile->period.is_recording = profile_is_recording(profile);
	profile->period.least_step = options->step;
	profile->period.window = options->window ?: default_window(profile);
}

void profile_deinit(struct profile *profile)
{
	period_deinit(&profile->period);
	free(profile->chosen_event);
	span_deinit(&profile->span);
	span_deinit(&profile->baseline);
	labels_deinit(&profile->labels);
	idmap_deinit(&profile->idle_threads);
	table_deinit(&profile->totals);
	table_deinit(&profile->functions);
	notice_list_deinit(&profile->advice);
	array_free(&profile->marks.all);
}

void profile_note_changes(struct profile *profile, unsigned changes)
{
	excerpt_note(&profile->load, &profile->period, changes);
	if (changes & SESSION_INTERVAL)
		profile->last_arrival = clock_now();
}

const struct marks *profile_marks(struct profile *profile)
{
	if (profile->period.marks)
		return profile->period.marks;
	if (!profile->has_marks)
		marks_follow_span(&profile->marks, &profile->period.history->all);
	profile->has_marks = true;
	return &profile->marks;
}

struct event_set {
	ARRAY(const struct sampled_event *) all;
};

static void add_event(struct event_set *set, const struct sampled_event *event,
		      const struct display_mode *mode)
{
	array_each(known, &set->all)
		if (*known == event)
			return;
	if (event->on_request == mode->on_request)
		array_push(&set->all, event);
}

/* So many steps after the chosen one, among the mode's events now or at the period's end. */
static const struct sampled_event *find_event(const struct profile *profile,
					      const struct display_mode *mode, size_t steps)
{
	const struct span *span = &profile->period.span;
	struct event_set set = {};
	const struct sampled_event *found = NULL;
	size_t count, chosen = 0;
	const struct sampled_event *const *events = session_events(profile->session, &count);
	/* The rest of an excerpt may be of a run that sampled other events. */
	const bool by_span = profile->period.marks;

	for (size_t i = 0; !by_span && i < count; i++)
		add_event(&set, events[i], mode);
	for (size_t i = span->intervals.count; i-- && (by_span || i + 1 == span->intervals.count);)
		array_each(past, &span->intervals.items[i]->events)
			add_event(&set, past->event, mode);
	for (size_t i = 0; i < set.all.count; i++)
		if (text_equal(set.all.items[i]->name, profile->chosen_event))
			chosen = i;
	if (set.all.count)
		found = set.all.items[(chosen + steps) % set.all.count];
	array_free(&set.all);
	return found;
}

const struct sampled_event *profile_next_event(const struct profile *profile)
{
	return find_event(profile, &on_cpu_mode, profile->mode == &on_cpu_mode);
}

static void renew_span(const struct profile *profile, struct span *span, const struct span *whole)
{
	span_deinit(span);
	span_copy(span, whole);
	if (profile->needs_stacks)
		span_keep_stacks(span, profile->event);
}

static uint64_t trend_id(const struct period *period)
{
	uint64_t id = period->span.intervals.count;

	array_each(at, &period->trend.intervals)
		id = hash_mix(hash_mix(id, (uintptr_t)*at), (*at)->end);
	return id;
}

void profile_refresh(struct profile *profile)
{
	const struct period *period = &profile->period;

	excerpt_follow(&profile->load, &profile->period, profile->session);
	profile->trend_id = trend_id(period);

	const struct sampled_event *event = find_event(profile, profile->mode, 0);

	profile->generation++;
	if (event != profile->event)
		profile->scope_generation = profile->generation;
	profile->has_functions = profile->has_advice = profile->has_marks = false;
	profile->prepared_keys = 0;
	profile->event = event;
	profile->scope.any_version = period_has_baseline(period);
	renew_span(profile, &profile->span, &period->span);
	renew_span(profile, &profile->baseline, &period->baseline);
	idmap_deinit(&profile->idle_threads);
	if (event_is_of_waits(event) && !profile->shows_idle)
		find_idle_threads(&profile->idle_threads, &period->span, &period->baseline);
	profile->scope.idle_threads =
		profile->idle_threads.entries.count ? &profile->idle_threads : NULL;
	labels_deinit(&profile->labels);
	labels_init_across(&profile->labels, &period->baseline, &period->span);

	const struct query query = profile_query(profile, 0);

	table_renew(&profile->totals, &query);
}

void profile_follow(struct profile *profile)
{
	excerpt_follow(&profile->load, &profile->period, profile->session);
	if (!profile->period.marks || profile->trend_id != trend_id(&profile->period))
		profile_refresh(profile);
}

void profile_invalidate(struct profile *profile)
{
	profile_refresh(profile);
	profile->scope_generation = profile->generation;
}

bool profile_changed_since(const struct profile *profile, uint64_t *seen)
{
	const bool changed = *seen != profile->generation;

	*seen = profile->generation;
	return changed;
}

void profile_set_scope(struct profile *profile, const struct scope *scope, bool needs_stacks)
{
	const struct scope before = profile->scope;

	profile->scope = *scope;
	profile->scope.hide_kernel = before.hide_kernel;
	profile->scope.hide_user = before.hide_user;
	profile->needs_stacks = needs_stacks;
	profile_invalidate(profile);
}

bool profile_is_narrowed_by(const struct profile *profile, const struct scope *scope)
{
	const struct scope *present = &profile->scope;

	return (scope->cpus && !(present->cpus && cpuset_equal(scope->cpus, present->cpus))) ||
	       (present->any_version ? scope->program != present->program
				     : scope->dso != present->dso) ||
	       scope->one_process != present->one_process ||
	       scope->short_lived != present->short_lived ||
	       scope->one_thread != present->one_thread || scope->reason != present->reason ||
	       scope->caller != present->caller || scope->below_cgroup != present->below_cgroup ||
	       scope->by_process_comm != present->by_process_comm ||
	       !text_equal(scope->cgroup, present->cgroup) ||
	       !text_equal(scope->comm, present->comm);
}

struct query profile_query(const struct profile *profile, unsigned keys)
{
	return (struct query){ &profile->span, profile->event, &profile->scope, .keys = keys };
}

void table_renew(struct table *table, const struct query *query)
{
	table_deinit(table);
	*table = (struct table){ .query = *query };
	if (query->event)
		table_init(table, query);
}

void profile_renew_table(struct profile *profile, struct table *table, const struct query *query)
{
	if (!query->event || !query_follows_from_functions(query)) {
		table_renew(table, query);
		return;
	}
	if (!profile->has_functions) {
		const struct query by_function = profile_query(profile, KEY_BIT(KEY_SYMBOL));

		table_renew(&profile->functions, &by_function);
		profile->has_functions = true;
	}
	table_deinit(table);
	table_derive(table, query, &profile->functions);
}

void profile_prepare(struct profile *profile, const struct query *query)
{
	struct query whole = *query;

	whole.children |= profile->needs_stacks;
	profile->prepared_keys |= query->keys;
	if (query->event)
		session_prepare(profile->session, &whole);
}

bool profile_prepare_newest(struct profile *profile)
{
	const struct span *all = &profile->period.history->all;
	const struct capture *capture = session_capture(profile->session);
	const unsigned stack_keys =
		capture_has_stacks(capture) ? KEY_BIT(session_stack_key(profile->session)) : 0;
	bool missing = false;

	if (!session_source(profile->session)->live)
		return false;
	session_preload(profile->session, stack_keys | profile->prepared_keys,
			profile->options->scope);
	if (!all->intervals.count)
		return false;

	struct interval **newest = &all->intervals.items[all->intervals.count - 1];

	array_each(entry, &(*newest)->events) {
		const bool shown = entry->event == profile->event;
		const bool stacked = capture->stacks != STACKS_NONE || entry->event->on_request;
		const struct query query = { &(struct span){ { newest, 1, 1 } }, entry->event,
					     stacked ? profile->options->scope : &profile->scope,
					     (stacked ? stack_keys : 0) |
						     (shown ? profile->prepared_keys : 0),
					     .children = true };

		missing |= session_prepare(profile->session, &query);
	}
	return missing && keys_load_flags(profile->prepared_keys);
}

size_t profile_count_idle(const struct profile *profile)
{
	struct scope scope = profile->scope;
	struct query query = profile_query(profile, KEY_BIT(KEY_TID));
	CLEANUP(table_deinit) struct table threads = {};
	size_t count = 0;

	if (!TAKE(scope.idle_threads))
		return 0;
	query.scope = &scope;
	table_renew(&threads, &query);
	array_each(row, &threads.rows)
		count += idmap_find(&profile->idle_threads, thread_id(row_thread(row))) != NULL;
	return count;
}

bool profile_expects_samples(const struct profile *profile)
{
	if (profile->event)
		return true;
	if (profile->mode->on_request)
		return profile->wanted->off_cpu;
	if (profile->period.marks)
		return !profile->period.span.intervals.count;
	return !profile->period.history->all.intervals.count &&
	       !session_has_ended(profile->session) &&
	       (profile->wanted->sampled.all.count || !session_source(profile->session)->live);
}

struct time_text profile_time_text(const struct profile *profile, uint64_t time)
{
	const uint64_t wall = session_wall_time(profile->session, time);
	struct time_text result;

	if (wall)
		return time_text_of(wall, TIME_SECONDS | TIME_DATE * !is_today(wall));
	snprintf(result.text, sizeof(result.text), "%.1f s",
		 clock_seconds(time - period_origin(&profile->period)));
	return result;
}

char *profile_command_failure(const struct profile *profile)
{
	const struct launched *launched = &profile->options->launched;

	return launched->command && session_has_ended(profile->session)
		       ? launched->failure(launched->command)
		       : NULL;
}

void profile_notices(struct profile *profile, struct notice_list *list)
{
	const struct launched *launched = &profile->options->launched;
	autofree char *failure = profile_command_failure(profile);

	if (!profile->has_advice) {
		const struct query query = profile_query(profile, KEY_BIT(KEY_DSO));
		CLEANUP(notice_list_deinit) struct notice_list previous = profile->advice;

		profile->advice = (struct notice_list){};
		profile->has_advice = true;
		if (query.event)
			query_advice(&query, &previous, &profile->advice);
	}
	if (launched->command && session_has_ended(profile->session) &&
	    launched->has_output(launched->command))
		notice_list_add(list, failure ? NOTICE_WARNING : NOTICE_HINT, "output",
				"the command's output follows when you quit");
	notices_read(session_notices(profile->session), list);
	array_each(notice, &profile->advice.all)
		notice_list_add(list, notice->level, notice->topic, "%s", notice->text);
}
