#include "tui/screen/header.h"

#include "core/base/clock.h"
#include "core/symbols/names.h"
#include "tui/reports/columns.h"
#include "tui/screen/gathering.h"

#include <inttypes.h>

enum {
	GAP = 2,
	CRUMB_LIMIT = 40, /* columns for each step but the last */
	TARGET_LIMIT = 32,
	FILTER_LIMIT = 20,
};

/* A line of facts, of which the least important go when it is too long. */
struct facts {
	ARRAY(struct fact {
		char *text;
		enum style style;
		int importance;
	}) all;
};

PRINTF_LIKE(4, 5)
static void add(struct facts *facts, int importance, enum style style, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	array_push(&facts->all, (struct fact){ mem_vprintf(format, arguments), style, importance });
	va_end(arguments);
}

/* Returns the columns that those which are left take. */
static int fit(struct facts *facts, int room)
{
	while (facts->all.count) {
		const struct fact *least = facts->all.items;
		int width = -GAP;

		array_each(fact, &facts->all) {
			width += text_columns(fact->text) + GAP;
			least = fact->importance < least->importance ? fact : least;
		}
		if (width <= room)
			return width;
		free(least->text);
		array_remove(&facts->all, least - facts->all.items, 1);
	}
	return 0;
}

static void draw_and_free(struct facts *facts, struct pen *pen)
{
	array_each(fact, &facts->all) {
		pen_text(pen, fact->style, fact->text);
		pen_take(pen, GAP);
		free(fact->text);
	}
	array_free(&facts->all);
}

static size_t count_groups(const struct topology *topology, enum grouping grouping)
{
	CLEANUP(group_map_deinit) struct group_map map;

	group_map_init(&map, topology, grouping);
	return map.groups.count;
}

static void add_machine(struct facts *facts, const struct app *app)
{
	const struct source *source = session_source(app->session);
	const struct topology *topology = session_topology(app->session);
	const size_t sockets = count_groups(topology, GROUP_SOCKET);
	const size_t cores = count_groups(topology, GROUP_CORE);
	const int cpus = cpuset_count(&topology->cpus);

	if (source->host)
		add(facts, 30, STYLE_PLAIN, "%.*s", (int)strcspn(source->host, "."), source->host);
	if (cpus)
		add(facts, 20, STYLE_FAINT, "%zu socket%s %zu core%s %d CPU%s", sockets,
		    sockets == 1 ? "" : "s", cores, cores == 1 ? "" : "s", cpus,
		    cpus == 1 ? "" : "s");
	if (source->target) {
		/* A recording's is its path, whose end tells the most. */
		const size_t length = strlen(source->target);
		const bool cut = length > TARGET_LIMIT;

		add(facts, 40, STYLE_ACCENT, "%s%s", cut ? glyphs->ellipsis : "",
		    source->target + (cut ? length - TARGET_LIMIT : 0));
	}
}

static void add_event(struct facts *facts, const struct app *app)
{
	const struct capture *capture = session_capture(app->session);
	const char *name = app->event			? app->event->name
			   : capture->sampled.all.count ? capture->sampled.all.items->name
							: NULL;
	const struct rate rate = name ? gathering_rate(app, name) : (struct rate){};

	if (app->waiting || !app_expects_samples(app))
		add(facts, 80, STYLE_WARM, app->waiting ? OFF_CPU_EVENT : "not sampling");
	else if (rate.period)
		add(facts, 80, STYLE_PLAIN, "%s every %" PRIu64, name, rate.period);
	else if (rate.frequency)
		add(facts, 80, STYLE_PLAIN, "%s %" PRIu64 " Hz", name, rate.frequency);
	else if (name)
		add(facts, 80, STYLE_PLAIN, "%s", name);
}

/* An event may have been sampled in only a part of the period. */
static double measured_seconds(const struct app *app)
{
	return app->event ? app->totals.seconds : span_seconds(&app->span);
}

static void add_period(struct facts *facts, const struct app *app)
{
	const struct period *period = &app->period;
	const struct number_text length = number_duration(measured_seconds(app));

	if (period->state == PERIOD_REWOUND)
		add(facts, 82, STYLE_WARM, "%s until %s",
		    (app->totals.seconds > 0 ? length : number_duration(span_seconds(&app->span)))
			    .text,
		    time_text(app, span_end(&period->span)).text);
	else if (period->window == WINDOW_ALL)
		add(facts, 70, STYLE_PLAIN, "all %s", length.text);
	else
		add(facts, 70, STYLE_PLAIN, "last %s",
		    number_duration(clock_seconds(period->window)).text);
	if (period->state == PERIOD_FROZEN && period->end)
		add(facts, 82, STYLE_WARM, "until %s", time_text(app, period->end).text);
	if (app_expects_samples(app))
		add(facts, app->totals.lost ? 90 : 35, app->totals.lost ? STYLE_HOT : STYLE_FAINT,
		    "lost %s", number_short((double)app->totals.lost).text);
	if (app->totals.throttled)
		add(facts, 85, STYLE_HOT, "throttled %s",
		    number_short((double)app->totals.throttled).text);
}

static void draw_badge(const struct app *app, struct pen *pen)
{
	const struct source *source = session_source(app->session);
	const bool ended = session_has_ended(app->session);
	autofree char *progress = mem_printf(" READING %u%% ", source->progress / 10);

	if (app->period.state != PERIOD_LATEST)
		pen_right(pen, STYLE_BADGE_STILL,
			  app->period.state == PERIOD_FROZEN ? " FROZEN " : " REWIND ");
	else if (!source->live)
		pen_right(pen, STYLE_BADGE_STILL,
			  ended		     ? " RECORDING "
			  : source->progress ? progress
					     : " READING ");
	else
		pen_right(pen, ended ? STYLE_BADGE_STILL : STYLE_BADGE_LIVE,
			  ended ? " ENDED " : " LIVE ");
}

static void draw_summary(const struct app *app, struct pen pen)
{
	struct facts facts = {};

	draw_badge(app, &pen);
	pen_take(&pen, 1);
	add(&facts, 50, STYLE_STRONG, "ptop");
	add_machine(&facts, app);
	add_event(&facts, app);
	add_period(&facts, app);
	fit(&facts, pen_room(&pen) - 1);
	draw_and_free(&facts, &pen);
}

static void add_filter(struct facts *facts, const char *flag, const struct stringset *names)
{
	if (!names || !names->texts.count)
		return;

	autofree char *first = name_shorten(names->texts.items[0], FILTER_LIMIT, glyphs->ellipsis);
	autofree char *others = mem_printf(" +%zu", names->texts.count - 1);

	add(facts, 9, STYLE_WARM, "%s %s%s", flag, first, names->texts.count > 1 ? others : "");
}

/* What else bears on the figures. */
static void add_conditions(struct facts *facts, const struct app *app)
{
	const struct period *period = &app->period;
	const double seconds = measured_seconds(app), window = clock_seconds(period->window);
	autofree char *failure = app_command_failure(app);

	if (failure)
		add(facts, 10, STYLE_HOT, "%s", failure);
	else if (session_has_ended(app->session) && session_source(app->session)->live)
		add(facts, 7, STYLE_WARM, "the target has ended");
	if (app->hide_kernel)
		add(facts, 9, STYLE_WARM, "kernel hidden");
	if (app->hide_user)
		add(facts, 9, STYLE_WARM, "user hidden");
	add_filter(facts, "--comms", app->scope.comms);
	add_filter(facts, "--dsos", app->scope.dsos);
	add_filter(facts, "--symbols", app->scope.symbols);
	if (app->scope.dso && app->scope.any_version)
		add(facts, 7, STYLE_GOOD, "any version");
	if (period_has_baseline(period))
		add(facts, 8, STYLE_GOOD, "baseline %s",
		    time_text(app, span_end(&period->baseline)).text);
	if (app->totals.stack_weight)
		add(facts, 5, STYLE_FAINT, "stacks %.0f%% cut", cut_percent(&app->totals));
	if (period->state != PERIOD_REWOUND && period->window != WINDOW_ALL &&
	    (seconds < 0.85 * window || seconds > 1.25 * window))
		add(facts, 6, STYLE_FAINT, "%s measured", number_duration(seconds).text);
}

static void draw_breadcrumb(const struct app *app, struct pen *pen)
{
	const size_t last = app->trail.count - 1;
	size_t first = last;

	/* The latest steps matter most. */
	for (int width = text_columns(app->trail.items[last]->label); first; first--) {
		width += MIN(text_columns(app->trail.items[first - 1]->label), CRUMB_LIMIT) + 3;
		if (width + (first > 1 ? 5 : 0) > pen_room(pen))
			break;
	}
	if (first)
		pen_printf(pen, STYLE_FAINT, "%s %s ", glyphs->ellipsis, glyphs->crumb);
	for (size_t i = first; i < last; i++) {
		autofree char *label =
			name_shorten(app->trail.items[i]->label, CRUMB_LIMIT, glyphs->ellipsis);

		pen_text(pen, STYLE_PLAIN, label);
		pen_printf(pen, STYLE_FAINT, " %s ", glyphs->crumb);
	}
	pen_name(pen, STYLE_STRONG, app->trail.items[last]->label);
}

void header_draw(struct app *app, struct rect *area)
{
	struct facts conditions = {};

	draw_summary(app, pen_at(rect_take_top(area, 1), 0));

	struct rect line = rect_inset(rect_take_top(area, area->height > 3));

	add_conditions(&conditions, app);

	/* With no step taken, the breadcrumb needs little of its part. */
	const int crumbs = app->trail.count > 1 ? line.width * 2 / 5
						: text_columns(app->trail.items[0]->label) + GAP;
	struct pen pen = pen_at(rect_take_right(&line, fit(&conditions, line.width - crumbs)), 0);

	draw_and_free(&conditions, &pen);
	rect_take_right(&line, 1);
	pen = pen_at(line, 0);
	draw_breadcrumb(app, &pen);
}
