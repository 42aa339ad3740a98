#include "core/pmu/metrics/selection.h"

#include "core/base/text.h"
#include "core/pmu/events/room.h"
#include "core/pmu/events/topdown.h"
#include "core/pmu/metrics/members.h"

enum {
	NAMED_IMPORTANCE = 90,
	FIGURE_LIMIT = 1024,
};

struct selection {
	struct catalog *catalog;
	const struct topology *topology;
	struct member_list members;

	/* Made from the members after each change. */
	ARRAY(struct figure) figures;
	struct event_list events;
};

static void merge_events(struct selection *selection, bool named, bool metrics)
{
	const size_t first = selection->events.all.count;

	array_each(member, &selection->members.all)
		if (member->figure.named == named && member->figure.metric == metrics)
			event_list_merge(&selection->events, member_events(member));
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
	topdown_group(selection->catalog, &selection->events);
}

struct selection *selection_create(struct catalog *catalog, const struct topology *topology)
{
	struct selection *selection = NEW(struct selection);

	selection->catalog = catalog;
	selection->topology = topology;
	member_list_init(&selection->members, catalog);
	refresh(selection);
	return selection;
}

void selection_destroy(struct selection *selection)
{
	if (!selection)
		return;
	member_list_deinit(&selection->members);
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

static bool can_add(const struct selection *selection, const struct member_list *more,
		    struct error *error)
{
	CLEANUP(event_list_deinit) struct event_list events = {};

	if (selection->members.all.count + more->all.count > FIGURE_LIMIT)
		return error_usage(error, "there are more than %d counters and metrics",
				   FIGURE_LIMIT);
	event_list_merge(&events, &selection->events);
	array_each(member, &more->all)
		if (!event_list_admit(&events, member_events(member), error))
			return false;
	return true;
}

static bool needs_more_counters(const struct selection *selection, const struct member_list *more)
{
	array_each(member, &more->all)
		array_each(event, &member_events(member)->all)
			if (!event_list_find(&selection->events, event->name) &&
			    catalog_needs_counter(selection->catalog, event))
				return true;
	return false;
}

static void remove_at(struct selection *selection, size_t index)
{
	member_deinit(&selection->members.all.items[index]);
	array_remove(&selection->members.all, index, 1);
}

/* What the user asks for is not to become an estimate for the sake of what nobody asked for. */
static void make_room(struct selection *selection)
{
	for (size_t i = selection->members.all.count; i--;)
		if (selection->members.all.items[i].spare)
			remove_at(selection, i);
}

/* Takes over the members. One that is there already keeps its place, unless it joins a group. */
static bool add_named(struct selection *selection, struct member_list *more, struct error *error)
{
	if (!can_add(selection, more, error))
		return false;
	if (needs_more_counters(selection, more))
		make_room(selection);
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
	CLEANUP(event_list_deinit) struct event_list list = {};
	CLEANUP(member_list_deinit) struct member_list more = {};

	if (!catalog_parse_events(selection->catalog, events, &list, error))
		return false;
	array_each(event, &list.all)
		array_push(&more.all, member_of_counter(selection->catalog, event));
	return add_named(selection, &more, error);
}

static bool prepare(struct selection *selection, const struct metric_definition *definition,
		    struct member_list *more, struct error *error)
{
	struct metric *metric =
		metric_create(selection->catalog, selection->topology, definition, error);

	if (!metric)
		return false;
	array_push(&more->all, member_of_metric(selection->catalog, definition, metric));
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
		if (is_called(&selection->members.all.items[i], name))
			remove_at(selection, i);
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
				  const struct aggregate *aggregate,
				  const struct aggregate_row *row)
{
	const struct member *member = &selection->members.all.items[figure];

	return member->metric ? metric_evaluate(member->metric, aggregate, row)
			      : aggregate_reading(aggregate, row, member->figure.name);
}
