#include "tui/screen/bars.h"

#include "core/base/clock.h"
#include "core/symbols/names.h"
#include "tui/reports/columns.h"
#include "tui/reports/system.h"

#include <inttypes.h>
#include <math.h>

enum {
	GAP = 2,
	CRUMB_LIMIT = 40, /* columns for each step but the last */
	TARGET_LIMIT = 32,
	FILTER_LIMIT = 20,
};

/* A line of fields. When it is too long they are made brief, and then the lowest are dropped. */
struct header_line {
	ARRAY(struct header_field {
		char *text;
		enum style style;
		int priority;
		char *brief; /* or NULL */
		bool right;  /* only the last may be */
	}) all;
};

PRINTF_LIKE(4, 5)
static struct header_field *add_field(struct header_line *fields, int priority, enum style style,
				      const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	array_push(&fields->all, (struct header_field){ mem_vprintf(format, arguments), style,
							.priority = priority });
	va_end(arguments);
	return &fields->all.items[fields->all.count - 1];
}

/* Of two fields, whether the first is made brief or dropped before the second. */
static bool yields_to(const struct header_field *field, const struct header_field *other,
		      int max_width)
{
	const bool too_wide = text_columns(field->text) > max_width;

	if (!field->brief != !other->brief)
		return field->brief;
	if (too_wide != (text_columns(other->text) > max_width))
		return too_wide;
	return field->priority < other->priority;
}

/* Returns the width of the fields that remain. */
static int fit(struct header_line *fields, int max_width)
{
	while (fields->all.count) {
		struct header_field *lowest = fields->all.items;
		int width = -GAP;

		array_each(field, &fields->all) {
			width += text_columns(field->text) + GAP;
			lowest = yields_to(field, lowest, max_width) ? field : lowest;
		}
		if (width <= max_width)
			return width;
		free(lowest->text);
		lowest->text = TAKE(lowest->brief);
		if (!lowest->text)
			array_remove(&fields->all, lowest - fields->all.items, 1);
	}
	return 0;
}

static void draw_and_free(struct header_line *fields, struct pen *pen)
{
	array_each(field, &fields->all) {
		if (field->right)
			pen_take(pen, pen_remaining(pen) - text_columns(field->text) - 1);
		pen_text(pen, field->style, field->text);
		pen_take(pen, GAP);
		free(field->text);
		free(field->brief);
	}
	array_free(&fields->all);
}

static size_t count_groups(const struct topology *topology, enum grouping grouping)
{
	CLEANUP(group_map_deinit) struct group_map map;

	group_map_init(&map, topology, grouping);
	return map.groups.count;
}

static void add_machine(struct header_line *fields, const struct profile *profile)
{
	const struct source *source = session_source(profile->session);
	const struct topology *topology = session_topology(profile->session);
	const size_t sockets = count_groups(topology, GROUP_SOCKET);
	const size_t cores = count_groups(topology, GROUP_CORE);
	const int cpus = cpuset_count(&topology->cpus);

	if (source->host)
		add_field(fields, source->stored ? 60 : 30, STYLE_PLAIN, "%.*s",
			  (int)strcspn(source->host, "."), source->host);
	if (cpus)
		add_field(fields, 20, STYLE_FAINT, "%zu socket%s %zu core%s %d CPU%s", sockets,
			  sockets == 1 ? "" : "s", cores, cores == 1 ? "" : "s", cpus,
			  cpus == 1 ? "" : "s")
			->brief = mem_printf("%zu socket%s %d CPU%s", sockets,
					     sockets == 1 ? "" : "s", cpus, cpus == 1 ? "" : "s");
	if (source->target) {
		/* A recording's target is its path, whose end matters more. */
		const size_t length = strlen(source->target);
		const bool cut = length > TARGET_LIMIT;

		add_field(fields, 40, STYLE_ACCENT, "%s%s", cut ? glyphs->ellipsis : "",
			  source->target + (cut ? length - TARGET_LIMIT : 0));
	}
}

/* A recording tells only its last run's settings. */
static bool shows_earlier_run(const struct period *period)
{
	for (size_t i = period->marks ? period->marks->all.count : 0;
	     i-- && period->marks->all.items[i].start > span_start(&period->span);)
		if (period->marks->all.items[i].gap == GAP_NOT_RECORDING)
			return true;
	return false;
}

static void add_event(struct header_line *fields, const struct profile *profile,
		      const struct capture_control *control)
{
	const struct capture *capture = session_capture(profile->session);
	const char *name = profile->event		? profile->event->name
			   : capture->sampled.all.count ? capture->sampled.all.items->name
							: NULL;
	/* The past may have been sampled at another rate, which is not kept. */
	const uint64_t since =
		profile->period.state == PERIOD_LATEST ? UINT64_MAX : span_start(&profile->span);
	const struct rate rate = name && !shows_earlier_run(&profile->period)
					 ? control_rate_since(control, name, since)
					 : (struct rate){};

	if (profile->mode->event_label || !profile_expects_samples(profile))
		add_field(fields, 80, STYLE_WARM, "%s",
			  profile->mode->event_label ?: "not sampling");
	else if (rate.period)
		add_field(fields, 80, STYLE_PLAIN, "%s every %" PRIu64, name, rate.period);
	else if (rate.frequency)
		add_field(fields, 80, STYLE_PLAIN, "%s %" PRIu64 " Hz", name, rate.frequency);
	else if (name)
		add_field(fields, 80, STYLE_PLAIN, "%s", name);
}

/* An event may have been sampled in only a part of the period. */
static double measured_seconds(const struct profile *profile)
{
	return profile->event ? profile->totals.seconds : span_seconds(&profile->span);
}

/* No window is shorter than a recording's interval. */
static double window_seconds(const struct period *period)
{
	return clock_seconds(
		MAX(period_window(period),
		    period->marks ? MAX(period_interval(period), period->least_step) : 0));
}

/* While a recording's next window is being read, the figures are not of the one that was chosen. */
static bool shows_past(const struct period *period)
{
	return period->state == PERIOD_REWOUND || (period->marks && !period->is_current);
}

static void add_period(struct header_line *fields, const struct profile *profile)
{
	const struct period *period = &profile->period;
	const double gaps = clock_seconds(span_gaps(&profile->span));
	const double seconds = measured_seconds(profile);

	if (period->marks && !period->span.intervals.count)
		return;
	if (shows_past(period))
		add_field(fields, 82, STYLE_WARM, "%s",
			  number_duration((seconds > 0 ? seconds : span_seconds(&profile->span)) +
					  gaps)
				  .text);
	else if (period->window == WINDOW_ALL)
		add_field(fields, period->marks ? 82 : 70, STYLE_PLAIN, "all %s",
			  number_duration(seconds + gaps).text);
	else
		add_field(fields, period->marks ? 82 : 70, STYLE_PLAIN, "last %s",
			  number_duration(window_seconds(period)).text);
	if (profile_expects_samples(profile))
		add_field(fields, profile->totals.lost ? 90 : 35,
			  profile->totals.lost ? STYLE_HOT : STYLE_FAINT, "lost %s",
			  number_short((double)profile->totals.lost).text);
	if (profile->totals.scaled)
		add_field(fields, 84, STYLE_WARM, "~multiplexed");
	if (profile->totals.throttled)
		add_field(fields, 85, STYLE_HOT, "throttled %s",
			  number_short((double)profile->totals.throttled).text);
}

/* A recording is dated even if it is today's, for those who see a picture of it later. */
static struct time_text end_text(const struct profile *profile, uint64_t end)
{
	const uint64_t wall = session_wall_time(profile->session, end);

	return wall && profile_is_recording(profile) ? time_text_of(wall, TIME_DATE | TIME_SECONDS)
						     : profile_time_text(profile, end);
}

/* When the figures end. The whole of a perf.data has its time line instead. */
static void add_clock(struct header_line *fields, const struct profile *profile)
{
	const struct period *period = &profile->period;

	if (period->end && (period->state != PERIOD_LATEST || period->marks))
		add_field(fields, 83, period->state == PERIOD_LATEST ? STYLE_PLAIN : STYLE_WARM,
			  "until %s", end_text(profile, period->end).text)
			->right = true;
	else if (period->state == PERIOD_LATEST && session_source(profile->session)->live)
		add_field(fields, 45, STYLE_PLAIN, "%s",
			  end_text(profile, period->end ?: clock_now()).text)
			->right = true;
	else if (period->end && profile_is_stream(profile))
		add_field(fields, 83, STYLE_PLAIN, "%s", end_text(profile, period->end).text)
			->right = true;
}

/* For how long a stream has sent nothing, once that is well over its interval; else 0. */
static uint64_t stalled_time(const struct profile *profile)
{
	const uint64_t silence = clock_now() - profile->last_arrival;

	return profile_is_streaming(profile) &&
			       silence > 2 * period_interval(&profile->period) + 3 * SECOND
		       ? silence
		       : 0;
}

static void draw_badge(const struct profile *profile, struct pen *pen)
{
	const struct period *period = &profile->period;
	const unsigned thousandths = session_source(profile->session)->progress;
	autofree char *progress = mem_printf(" READING %u%% ", MIN(thousandths / 10, 99));

	if (profile_is_reading(profile) && (period->marks || period->state == PERIOD_LATEST))
		pen_right(pen, STYLE_BADGE_STILL, thousandths ? progress : " READING ");
	else if (period->state != PERIOD_LATEST)
		pen_right(pen, STYLE_BADGE_STILL,
			  period->state == PERIOD_FROZEN ? " FROZEN " : " REWIND ");
	else if (stalled_time(profile))
		pen_right(pen, STYLE_BADGE_STILL, " STALLED ");
	else if (profile_is_growing(profile))
		pen_right(pen, STYLE_BADGE_LIVE,
			  period->marks		       ? " FOLLOWING "
			  : profile_is_stream(profile) ? " STREAM "
						       : " LIVE ");
	else
		pen_right(pen, STYLE_BADGE_STILL,
			  profile_is_recording(profile) ? " RECORDING " : " ENDED ");
}

static void draw_summary(const struct profile *profile, const struct capture_control *control,
			 struct pen pen)
{
	struct header_line fields = {};

	draw_badge(profile, &pen);
	pen_take(&pen, 1);
	add_field(&fields, 50, STYLE_STRONG, "ptop");
	add_machine(&fields, profile);
	add_event(&fields, profile, control);
	add_period(&fields, profile);
	add_clock(&fields, profile);
	fit(&fields, pen_remaining(&pen) - 1);
	draw_and_free(&fields, &pen);
}

static void add_filter(struct header_line *fields, const char *flag, const struct stringset *names)
{
	if (!names || !names->texts.count)
		return;

	autofree char *first = name_shorten(names->texts.items[0], FILTER_LIMIT, glyphs->ellipsis);
	autofree char *others = mem_printf(" +%zu", names->texts.count - 1);

	add_field(fields, 9, STYLE_WARM, "%s %s%s", flag, first,
		  names->texts.count > 1 ? others : "");
}

static void add_reading(struct header_line *fields, const struct profile *profile)
{
	const struct period *period = &profile->period;

	if (period_window(period) == WINDOW_ALL)
		add_field(fields, 11, STYLE_WARM, "reading all");
	else
		add_field(fields, 11, STYLE_WARM, "reading %s until %s",
			  number_duration(window_seconds(period)).text,
			  profile_time_text(profile, period_target(period)).text);
}

/* Filters and other conditions that affect the figures. */
static void add_conditions(struct header_line *fields, const struct profile *profile)
{
	const struct period *period = &profile->period;
	const double seconds = measured_seconds(profile), window = window_seconds(period);
	const uint64_t gaps = span_gaps(&period->span), stalled = stalled_time(profile);
	autofree char *failure = profile_command_failure(profile);

	if (failure)
		add_field(fields, 10, STYLE_HOT, "%s", failure);
	else if (session_has_ended(profile->session) && session_source(profile->session)->live)
		add_field(fields, 7, STYLE_WARM, "the target has ended");
	else if (session_has_ended(profile->session) && profile_is_stream(profile))
		add_field(fields, 10, STYLE_WARM, "the stream has ended");
	else if (stalled)
		add_field(fields, 10, STYLE_HOT, "nothing has come for %s",
			  number_duration(floor(clock_seconds(stalled))).text);
	else if (period->marks && profile_is_reading(profile))
		add_reading(fields, profile);
	if (gaps)
		add_field(fields, 8, STYLE_WARM, "%s not recorded",
			  number_duration(clock_seconds(gaps)).text);
	if (profile->scope.hide_kernel)
		add_field(fields, 9, STYLE_WARM, "kernel hidden");
	if (profile->scope.hide_user)
		add_field(fields, 9, STYLE_WARM, "user hidden");
	add_filter(fields, "--comms", profile->scope.comms);
	add_filter(fields, "--dsos", profile->scope.dsos);
	add_filter(fields, "--symbols", profile->scope.symbols);
	if (profile->scope.dso && profile->scope.any_version)
		add_field(fields, 7, STYLE_GOOD, "any version");
	if (period_has_baseline(period))
		add_field(fields, 8, STYLE_GOOD, "baseline %s",
			  profile_time_text(profile, span_end(&period->baseline)).text);
	if (profile->totals.stack_weight)
		add_field(fields, 5, STYLE_FAINT, "stacks %.0f%% cut",
			  cut_percent(&profile->totals));
	if (!shows_past(period) && period->window != WINDOW_ALL && !gaps &&
	    (seconds < 0.85 * window || seconds > 1.25 * window))
		add_field(fields, 6, STYLE_FAINT, "%s measured", number_duration(seconds).text);
}

static void add_system(struct header_line *fields, const struct period *period)
{
	struct system_state now, before;

	if (!system_state_init(&now, &period->span))
		return;

	const struct system_phrases plain = system_phrases(&now, NULL);
	const struct system_phrases compared = system_phrases(
		&now, system_state_init(&before, &period->baseline) ? &before : NULL);

	for (size_t i = 0; i < plain.count; i++) {
		const struct system_phrase *phrase = &plain.all[i];

		add_field(fields, phrase->priority,
			  phrase->concern >= 0.8   ? STYLE_HOT
			  : phrase->concern >= 0.3 ? STYLE_WARM
						   : STYLE_PLAIN,
			  "%s", compared.all[i].text)
			->brief = mem_strdup(phrase->text);
	}
}

static int breadcrumb_width(const struct view_stack *views)
{
	int width = text_columns(view_stack_top(views)->label);

	for (size_t i = 0; i + 1 < views->count; i++)
		width += MIN(text_columns(views->items[i]->label), CRUMB_LIMIT) + 3;
	return width;
}

/* Takes what the fields need from the right of the line, and the gap before them. */
static void draw_at_right(struct header_line *fields, struct rect *line, int max_width)
{
	const int width = fit(fields, max_width);
	struct pen pen = pen_at(rect_take_right(line, width), 0);

	draw_and_free(fields, &pen);
	rect_take_right(line, width ? GAP : 0);
}

static void draw_breadcrumb(const struct view_stack *views, struct pen *pen)
{
	const size_t origin = view_stack_origin(views), last = views->count - 1;
	size_t first = last;

	/* The latest steps matter most. */
	for (int width = text_columns(views->items[last]->label); first > origin; first--) {
		width += MIN(text_columns(views->items[first - 1]->label), CRUMB_LIMIT) + 3;
		if (width + (first > 1 ? 5 : 0) > pen_remaining(pen))
			break;
	}
	if (first)
		pen_printf(pen, STYLE_FAINT, "%s %s ", glyphs->ellipsis, glyphs->crumb);
	for (size_t i = first; i < last; i++) {
		autofree char *label = name_fit(views->items[i]->label,
						views->items[i]->label_is_dotted, CRUMB_LIMIT);

		pen_text(pen, STYLE_PLAIN, label);
		pen_printf(pen, STYLE_FAINT, " %s ", glyphs->crumb);
	}
	pen_name(pen, STYLE_STRONG, views->items[last]->label, views->items[last]->label_is_dotted);
}

void header_draw(const struct profile *profile, const struct capture_control *control,
		 const struct view_stack *views, struct rect *area)
{
	struct header_line conditions = {}, system = {};

	draw_summary(profile, control, pen_at(rect_take_top(area, 1), 0));

	struct rect line = rect_inset(rect_take_top(area, area->height > 3));

	add_conditions(&conditions, profile);

	/* A breadcrumb of one step leaves the rest of the line to the conditions. */
	const int crumbs =
		views->count > 1 ? line.width * 2 / 5 : text_columns(views->items[0]->label) + GAP;

	draw_at_right(&conditions, &line, line.width - crumbs);
	add_system(&system, &profile->period);
	draw_at_right(&system, &line, line.width - breadcrumb_width(views) - GAP);

	struct pen pen = pen_at(line, 0);

	draw_breadcrumb(views, &pen);
}
