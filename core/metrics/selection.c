#include "core/metrics/selection.h"

#include "core/base/text.h"
#include "core/events/room.h"
#include "core/metrics/metric.h"

enum {
	NAMED_IMPORTANCE = 90,
	FIGURE_LIMIT = 1024,
};

/* A figure and what it is made from: a metric, or else one event. */
struct member {
	struct figure figure;
	const char *request; /* the name of the metric, if the figure's is longer */
	struct metric *metric;
	struct event_list counter;
};

struct member_list {
	ARRAY(struct member) all;
};

struct selection {
	struct catalog *catalog;
	const struct topology *topology;
	struct member_list members;
	struct stringset texts;

	/* Made from the members after each change. */
	ARRAY(struct figure) figures;
	struct event_list events;
};

enum default_rule {
	ALWAYS,		/* where it cannot be counted it has no value, and no column */
	IF_IT_WORKS,	/* in user mode at least */
	IF_IT_IS_WHOLE, /* cycles without the kernel's, over all of the time, would be too few */
	IF_THERE_IS_ROOM,
};

/* In the order of their columns. Those with a title are counters. */
static const struct default_figure {
	const char *name, *counter_title;
	int importance;
	enum default_rule rule;
} defaults[] = {
	{ "busy", NULL, 100, ALWAYS },
	{ "user", NULL, 80, ALWAYS },
	{ "system", NULL, 79, ALWAYS },
	{ "ipc", NULL, 70, IF_IT_WORKS },
	{ "ghz", NULL, 55, IF_IT_IS_WHOLE },
	{ "context-switches", "cs/s", 60, ALWAYS },
	{ "cpu-migrations", "mig/s", 40, ALWAYS },
	{ "page-faults", "flt/s", 50, ALWAYS },
	{ "cache_miss_rate", NULL, 30, IF_THERE_IS_ROOM },
	{ "branch_miss_rate", NULL, 29, IF_THERE_IS_ROOM },
	{ "backend_stalls", NULL, 20, IF_THERE_IS_ROOM },
	{ "frontend_stalls", NULL, 19, IF_THERE_IS_ROOM },
	{ "package_watts", NULL, 35, IF_IT_WORKS },
};

static void member_deinit(struct member *member)
{
	metric_destroy(member->metric);
	event_list_deinit(&member->counter);
}

static void member_list_deinit(struct member_list *list)
{
	array_each(member, &list->all)
		member_deinit(member);
	array_free(&list->all);
}

static const struct event_list *events_of(const struct member *member)
{
	return member->metric ? &member->metric->events : &member->counter;
}

static void merge_events(struct selection *selection, bool named, bool metrics)
{
	const size_t first = selection->events.all.count;

	array_each(member, &selection->members.all)
		if (member->figure.named == named && member->figure.metric == metrics)
			event_list_merge(&selection->events, events_of(member));
	for (size_t i = first; i < selection->events.all.count; i++)
		selection->events.all.items[i].optional = !named;
}

/* The user's counters come first, so that their {groups} stay whole. */
static void refresh(struct selection *selection)
{
	selection->figures.count = 0;
	array_each(member, &selection->members.all)
		array_push(&selection->figures, member->figure);
	event_list_deinit(&selection->events);
	merge_events(selection, true, false);
	merge_events(selection, true, true);
	merge_events(selection, false, false);
	merge_events(selection, false, true);
}

static struct member counter_member(struct selection *selection, struct event *event)
{
	struct member member = {
		.figure.name = stringset_intern(&selection->texts, event->name),
		.figure.unit = stringset_intern(&selection->texts, event->unit),
		.figure.style = FIGURE_COUNT,
	};

	member.figure.title = member.figure.name;
	for (size_t i = 0; i < COUNT_OF(defaults); i++)
		if (defaults[i].counter_title && text_equal(defaults[i].name, event->name))
			member.figure.title = defaults[i].counter_title;
	event_list_merge(&member.counter, &(struct event_list){ { event, 1, 1 } });
	return member;
}

static enum figure_style style_of(const char *unit)
{
	if (text_equal(unit, "%"))
		return FIGURE_PERCENT;
	return text_equal(unit, "/s") ? FIGURE_RATE : FIGURE_NUMBER;
}

static struct member metric_member(struct selection *selection,
				   const struct metric_definition *definition,
				   struct metric *metric)
{
	autofree char *label = metric_definitions_label(&selection->catalog->metrics, definition);
	const char *name = stringset_intern(&selection->texts, label);

	return (struct member){
		.figure = { name, definition->title ? definition->title : name, metric->unit,
			    style_of(metric->unit), .metric = true },
		.request = definition->name,
		.metric = metric,
	};
}

static bool is_worth_showing(struct selection *selection, struct metric *metric,
			     enum default_rule rule)
{
	const enum event_access access = metric_try(metric, selection->catalog);

	if (rule == IF_THERE_IS_ROOM)
		return access &&
		       catalog_has_room(selection->catalog, &selection->events, &metric->events);
	return access >= (rule == IF_IT_IS_WHOLE ? ACCESS_FULL : ACCESS_USER);
}

static void add_default(struct selection *selection, const struct default_figure *wanted)
{
	struct catalog *catalog = selection->catalog;
	struct error ignored;
	struct member member;

	if (wanted->counter_title) {
		CLEANUP(event_list_deinit) struct event_list list = {};

		if (!catalog_parse_events(catalog, wanted->name, &list, &ignored))
			return;
		member = counter_member(selection, &list.all.items[0]);
	} else {
		const struct metric_definition *definition = metric_definitions_find(
			&catalog->metrics, wanted->name,
			&(struct metric_definition){ .origin = METRIC_BUILT_IN });
		struct metric *metric =
			metric_create(catalog, selection->topology, definition, &ignored);

		if (!is_worth_showing(selection, metric, wanted->rule)) {
			metric_destroy(metric);
			return;
		}
		member = metric_member(selection, definition, metric);
	}
	member.figure.importance = wanted->importance;
	array_push(&selection->members.all, member);
	refresh(selection);
}

struct selection *selection_create(struct catalog *catalog, const struct topology *topology)
{
	struct selection *selection = NEW(struct selection);

	selection->catalog = catalog;
	selection->topology = topology;
	for (size_t i = 0; i < COUNT_OF(defaults); i++)
		add_default(selection, &defaults[i]);
	return selection;
}

void selection_destroy(struct selection *selection)
{
	if (!selection)
		return;
	member_list_deinit(&selection->members);
	stringset_deinit(&selection->texts);
	array_free(&selection->figures);
	event_list_deinit(&selection->events);
	free(selection);
}

static struct member *find_twin(struct selection *selection, const struct figure *figure)
{
	array_each(member, &selection->members.all)
		if (member->figure.metric == figure->metric &&
		    text_equal(member->figure.name, figure->name))
			return member;
	return NULL;
}

/* Takes over the members. One that is there already keeps its place, unless it joins a group. */
static bool add_named(struct selection *selection, struct member_list *more, struct error *error)
{
	if (selection->members.all.count + more->all.count > FIGURE_LIMIT)
		return error_usage(error, "there are more than %d counters and metrics",
				   FIGURE_LIMIT);
	array_each(member, &more->all) {
		struct member *twin = find_twin(selection, &member->figure);

		member->figure.named = true;
		member->figure.importance =
			MAX(NAMED_IMPORTANCE, twin ? twin->figure.importance : 0);
		if (twin)
			member_deinit(twin);
		if (twin && !member->metric && member->counter.all.items[0].group) {
			array_remove(&selection->members.all, twin - selection->members.all.items,
				     1);
			twin = NULL;
		}
		*(twin ? twin : array_extend(&selection->members.all, 1)) = *member;
	}
	array_free(&more->all);
	refresh(selection);
	return true;
}

bool selection_add_counters(struct selection *selection, const char *events, struct error *error)
{
	CLEANUP(event_list_deinit) struct event_list list = {}, with_others = {};
	CLEANUP(member_list_deinit) struct member_list more = {};

	/* Among the others, a name= that is taken is refused. */
	event_list_merge(&with_others, &selection->events);
	if (!catalog_parse_events(selection->catalog, events, &with_others, error) ||
	    !catalog_parse_events(selection->catalog, events, &list, error))
		return false;
	array_each(event, &list.all)
		array_push(&more.all, counter_member(selection, event));
	return add_named(selection, &more, error);
}

static bool prepare(struct selection *selection, const struct metric_definition *definition,
		    struct member_list *more, struct error *error)
{
	struct metric *metric =
		metric_create(selection->catalog, selection->topology, definition, error);

	if (!metric)
		return false;
	array_push(&more->all, metric_member(selection, definition, metric));
	return metric_resolve(metric, selection->catalog, error);
}

bool selection_add_metrics(struct selection *selection, const char *const *metrics, size_t count,
			   struct error *error)
{
	struct metric_definitions *definitions = &selection->catalog->metrics;
	const size_t defined = definitions->all.count;
	CLEANUP(member_list_deinit) struct member_list more = {};
	struct metric_choice choice = {};
	bool ok = metric_choose(selection->catalog, metrics, count, &choice, error);

	array_each(definition, &choice.all)
		ok = ok && prepare(selection, *definition, &more, error);
	array_free(&choice.all);
	if (ok && add_named(selection, &more, error))
		return true;
	metric_definitions_truncate(definitions, defined);
	return false;
}

bool selection_add_metric(struct selection *selection, const char *metric, struct error *error)
{
	return selection_add_metrics(selection, &metric, 1, error);
}

static bool is_called(const struct member *member, const char *name)
{
	return text_equal(member->figure.name, name) || text_equal(member->request, name);
}

bool selection_has(const struct selection *selection, const char *name)
{
	array_each(member, &selection->members.all)
		if (is_called(member, name))
			return true;
	return false;
}

void selection_remove(struct selection *selection, const char *name)
{
	for (size_t i = selection->members.all.count; i--;)
		if (is_called(&selection->members.all.items[i], name)) {
			member_deinit(&selection->members.all.items[i]);
			array_remove(&selection->members.all, i, 1);
		}
	refresh(selection);
}

const struct event_list *selection_events(const struct selection *selection)
{
	return &selection->events;
}

const struct figure *selection_figures(const struct selection *selection, size_t *count)
{
	*count = selection->figures.count;
	return selection->figures.items;
}

struct reading selection_evaluate(struct selection *selection, size_t figure,
				  const struct tally *tally, const struct tally_row *row)
{
	const struct member *member = &selection->members.all.items[figure];

	return member->metric ? metric_evaluate(member->metric, tally, row)
			      : tally_reading(tally, row, member->figure.name);
}
