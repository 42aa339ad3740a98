#include "core/pmu/selection.h"

#include "core/base/text.h"
#include "core/pmu/counts/times.h"
#include "core/pmu/events/scheduling.h"
#include "core/pmu/metrics/arguments.h"
#include "core/pmu/metrics/metric.h"

/* A column, and the metric or event behind it. Its strings are the catalog's. */
struct selection_item {
	struct stat_column column;
	const char *metric_name;   /* without the PMU that the column's name may have */
	struct metric *metric;	   /* NULL for a counter */
	struct event_list counter; /* a counter's one event */
	bool is_extra; /* a default that gives way to any hardware event that the user counts */
	bool if_it_matters, has_mattered;
};

struct selection_items {
	ARRAY(struct selection_item) all;
};

enum default_rule {
	ALWAYS,		  /* where it cannot be counted it has no value, and so no column */
	IF_IT_MATTERS,	  /* a share of time that people see only once it has been large */
	IF_IT_WORKS,	  /* in user mode at least */
	IF_KERNEL_COUNTS, /* user-mode cycles divided by all busy time would read low */
	EXTRA,		  /* if it works, until the user counts another hardware event */
};

/*
 * In the order of their columns. Those with a title are counters. One that takes hardware counters
 * is there only if it fits beside the sampled events and the defaults above it.
 */
static const struct default_column {
	const char *name, *counter_title;
	int importance;
	enum default_rule rule;
} defaults[] = {
	{ "busy", NULL, 100, ALWAYS },
	{ "user", NULL, 80, ALWAYS },
	{ "system", NULL, 79, ALWAYS },
	{ "interrupts", NULL, 76, IF_IT_MATTERS },
	{ "iowait", NULL, 77, IF_IT_MATTERS },
	{ "steal", NULL, 78, IF_IT_MATTERS },
	{ "ipc", NULL, 70, IF_IT_WORKS },
	{ "ghz", NULL, 55, IF_KERNEL_COUNTS },
	{ "context-switches", "cs/s", 60, ALWAYS },
	{ "cpu-migrations", "mig/s", 40, ALWAYS },
	{ "page-faults", "flt/s", 50, ALWAYS },
	{ "cache_miss_rate", NULL, 30, EXTRA },
	{ "branch_miss_rate", NULL, 29, EXTRA },
	{ "backend_stalls", NULL, 20, EXTRA },
	{ "frontend_stalls", NULL, 19, EXTRA },
	{ "package_watts", NULL, 35, IF_IT_WORKS },
};

/* The screen shows a count as a rate: "minor-faults/s", "imc/cas_count_read/ MiB/s". */
static const char *counter_title(struct catalog *catalog, const struct event *event)
{
	for (size_t i = 0; i < COUNT_OF(defaults); i++)
		if (defaults[i].counter_title && text_equal(defaults[i].name, event->name))
			return defaults[i].counter_title;
	autofree char *title = event->unit
				       ? mem_printf("%s %s/s", event->name, event->unit)
				       : mem_printf("%s%s", event->name,
						    text_ends_with(event->name, "/") ? "s" : "/s");

	return stringset_intern(&catalog->texts, title);
}

static struct selection_item item_of_counter(struct catalog *catalog, const struct event *event)
{
	struct selection_item item = {
		.column.name = stringset_intern(&catalog->texts, event->name),
		.column.title = counter_title(catalog, event),
		.column.unit = stringset_intern(&catalog->texts, event->unit),
		.column.style = STAT_COUNT,
	};

	event_list_add(&item.counter, event);
	return item;
}

static enum stat_style style_of(const char *unit)
{
	if (text_equal(unit, "%"))
		return STAT_PERCENT;
	return text_equal(unit, "/s") ? STAT_RATE : STAT_NUMBER;
}

/* Takes over the metric. */
static struct selection_item item_of_metric(struct catalog *catalog,
					    const struct metric_definition *definition,
					    struct metric *metric)
{
	autofree char *label = metric_table_label(&catalog->metrics, definition);
	const char *name = stringset_intern(&catalog->texts, label);

	return (struct selection_item){
		.column = { name, definition->title ? definition->title : name, metric->unit,
			    style_of(metric->unit), .description = definition->description,
			    .metric = true },
		.metric_name = definition->name,
		.metric = metric,
	};
}

static const struct event_list *item_events(const struct selection_item *item)
{
	return item->metric ? &item->metric->events : &item->counter;
}

static void item_deinit(struct selection_item *item)
{
	metric_destroy(item->metric);
	event_list_deinit(&item->counter);
}

static bool meets_rule(struct metric *metric, enum default_rule rule)
{
	return metric_resolve(metric, NULL) &&
	       metric_access(metric) >= (rule == IF_KERNEL_COUNTS ? ACCESS_FULL : ACCESS_USER);
}

static bool make_default(struct selection_item *item, struct catalog *catalog,
			 const struct default_column *wanted)
{
	struct error ignored;

	if (wanted->counter_title) {
		CLEANUP(event_list_deinit) struct event_list list = {};

		if (!catalog_parse_events(catalog, wanted->name, &list, &ignored))
			return false;
		*item = item_of_counter(catalog, &list.all.items[0]);
		return true;
	}
	const struct metric_definition *definition =
		metric_table_find(&catalog->metrics, wanted->name,
				  &(struct metric_definition){ .origin = METRIC_BUILT_IN });
	struct metric *metric = metric_create(&catalog->metrics, NULL, definition, &ignored);

	if (!meets_rule(metric, wanted->rule)) {
		metric_destroy(metric);
		return false;
	}
	*item = item_of_metric(catalog, definition, metric);
	return true;
}

static void items_deinit(struct selection_items *list)
{
	array_each(item, &list->all)
		item_deinit(item);
	array_free(&list->all);
}

enum {
	NAMED_IMPORTANCE = 90
};

struct selection {
	struct catalog *catalog;
	const struct topology *topology;
	struct selection_items chosen;
	struct stringset texts; /* of the columns, if there is no catalog */

	/* Made from the items after each change. */
	ARRAY(struct stat_column) columns;
	struct event_list events;
};

static void merge_events(struct selection *selection, bool named, bool metrics)
{
	const size_t first = selection->events.all.count;

	array_each(item, &selection->chosen.all)
		if (item->column.named == named && item->column.metric == metrics)
			event_list_merge(&selection->events, item_events(item));
	for (size_t i = first; i < selection->events.all.count; i++)
		selection->events.all.items[i].optional = !named;
}

/* The user's counters come first, so that their {groups} stay whole. */
static void refresh(struct selection *selection)
{
	selection->columns.count = 0;
	array_each(item, &selection->chosen.all)
		array_push(&selection->columns, item->column);
	event_list_deinit(&selection->events);
	merge_events(selection, true, false);
	merge_events(selection, true, true);
	merge_events(selection, false, false);
	merge_events(selection, false, true);
	topdown_group(&selection->catalog->events, &selection->events);
}

struct selection *selection_create(struct catalog *catalog, const struct topology *topology)
{
	struct selection *selection = NEW(struct selection);
	struct selection_item item;

	selection->catalog = catalog;
	selection->topology = topology;
	for (size_t i = 0; i < COUNT_OF(defaults); i++)
		if (make_default(&item, catalog, &defaults[i])) {
			item.column.importance = defaults[i].importance;
			item.is_extra = defaults[i].rule == EXTRA;
			item.if_it_matters = defaults[i].rule == IF_IT_MATTERS;
			array_push(&selection->chosen.all, item);
		}
	selection_make_room(selection, &(struct event_list){});
	return selection;
}

void selection_destroy(struct selection *selection)
{
	if (!selection)
		return;
	items_deinit(&selection->chosen);
	array_free(&selection->columns);
	event_list_deinit(&selection->events);
	stringset_deinit(&selection->texts);
	free(selection);
}

struct linked_column selection_linked(const struct selection *selection, size_t column)
{
	const struct selection_item *item = &selection->chosen.all.items[column];

	return (struct linked_column){ item->column, item->metric_name, item->metric,
				       item->if_it_matters };
}

struct selection *selection_create_fixed(const struct event_list *events)
{
	struct selection *selection = NEW(struct selection);

	event_list_merge(&selection->events, events);
	return selection;
}

void selection_add_linked(struct selection *selection, const struct linked_column *linked)
{
	struct selection_item item = { linked->column, linked->metric_name, linked->metric,
				       .if_it_matters = linked->if_it_matters };
	const char **texts[] = { &item.column.name, &item.column.title, &item.column.unit,
				 &item.column.description, &item.metric_name };

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		*texts[i] = stringset_intern(&selection->texts, *texts[i]);
	array_push(&selection->chosen.all, item);
	array_push(&selection->columns, item.column);
}

static struct selection_item *find_same_column(struct selection *selection,
					       const struct stat_column *column)
{
	array_each(item, &selection->chosen.all)
		if (item->column.metric == column->metric &&
		    text_equal(item->column.name, column->name))
			return item;
	return NULL;
}

static bool can_add(const struct selection *selection, const struct selection_items *more,
		    struct error *error)
{
	CLEANUP(event_list_deinit) struct event_list events = {};

	if (selection->chosen.all.count + more->all.count > SELECTION_LIMIT)
		return error_usage(error, "there are more than %d counters and metrics",
				   SELECTION_LIMIT);
	event_list_merge(&events, &selection->events);
	array_each(item, &more->all)
		if (!event_list_merge_checked(&events, item_events(item), error))
			return false;
	return true;
}

static bool needs_more_counters(const struct selection *selection,
				const struct selection_items *more)
{
	array_each(item, &more->all)
		array_each(event, &item_events(item)->all)
			if (!event_list_find(&selection->events, event->name) &&
			    event_needs_counter(event))
				return true;
	return false;
}

static void remove_at(struct selection *selection, size_t index)
{
	item_deinit(&selection->chosen.all.items[index]);
	array_remove(&selection->chosen.all, index, 1);
}

static bool needs_counters(const struct event_list *events)
{
	array_each(event, &events->all)
		if (event_needs_counter(event))
			return true;
	return false;
}

static bool fits_beside(struct event_table *table, const struct event_list *sampled,
			const struct event_list *counted, const struct selection_item *item)
{
	CLEANUP(event_list_deinit) struct event_list all = {};

	if (!needs_counters(item_events(item)))
		return true;
	event_list_merge(&all, counted);
	event_list_merge(&all, item_events(item));
	return events_fit_pmu(table, sampled, &all);
}

bool selection_make_room(struct selection *selection, const struct event_list *sampled)
{
	struct event_table *table = &selection->catalog->events;
	CLEANUP(event_list_deinit) struct event_list kept = {};

	for (size_t i = 0; i < selection->chosen.all.count;) {
		const struct selection_item *item = &selection->chosen.all.items[i];

		if (!item->column.named && !fits_beside(table, sampled, &kept, item)) {
			remove_at(selection, i);
			continue;
		}
		event_list_merge(&kept, item_events(item));
		i++;
	}
	refresh(selection);
	return !needs_counters(sampled) || events_fit_pmu(table, sampled, &(struct event_list){});
}

/* Takes over the items. One that is there already keeps its place, unless it joins a group. */
static bool add_named(struct selection *selection, struct selection_items *more,
		      struct error *error)
{
	if (!can_add(selection, more, error))
		return false;
	/* Default columns must not get the user's events multiplexed. */
	if (needs_more_counters(selection, more))
		for (size_t i = selection->chosen.all.count; i--;)
			if (selection->chosen.all.items[i].is_extra)
				remove_at(selection, i);
	array_each(item, &more->all) {
		struct selection_item *old = find_same_column(selection, &item->column);

		item->column.named = true;
		item->column.importance = MAX(NAMED_IMPORTANCE, old ? old->column.importance : 0);
		if (old)
			item_deinit(old);
		if (old && !item->metric && item->counter.all.items[0].group) {
			array_remove(&selection->chosen.all, old - selection->chosen.all.items, 1);
			old = NULL;
		}
		*(old ? old : array_extend(&selection->chosen.all, 1)) = *item;
	}
	array_free(&more->all);
	refresh(selection);
	return true;
}

bool selection_add_counters(struct selection *selection, const char *events, struct error *error)
{
	CLEANUP(event_list_deinit) struct event_list list = {};
	CLEANUP(items_deinit) struct selection_items more = {};

	if (!catalog_parse_events(selection->catalog, events, &list, error))
		return false;
	array_each(event, &list.all) {
		if (event->keeps_pages)
			return error_usage(error, "'%s' can be sampled but not counted; try -e",
					   event->name);
		array_push(&more.all, item_of_counter(selection->catalog, event));
	}
	return add_named(selection, &more, error);
}

static bool add_metric_item(struct selection *selection, const struct metric_definition *definition,
			    struct selection_items *more, struct error *error)
{
	struct metric *metric =
		metric_create(&selection->catalog->metrics, selection->topology, definition, error);

	if (!metric)
		return false;
	array_push(&more->all, item_of_metric(selection->catalog, definition, metric));
	return metric_resolve(metric, error);
}

bool selection_add_metrics(struct selection *selection, const char *const *metrics, size_t count,
			   struct error *error)
{
	struct metric_table *definitions = &selection->catalog->metrics;
	const size_t defined = definitions->all.count;
	CLEANUP(items_deinit) struct selection_items more = {};
	struct metric_choice choice = {};
	const struct metric_arguments arguments = { metrics, count, true, selection->topology };
	bool ok = metric_arguments_choose(definitions, &arguments, &choice, error);

	array_each(definition, &choice.all)
		ok = ok && add_metric_item(selection, *definition, &more, error);
	array_free(&choice.all);
	if (ok && add_named(selection, &more, error))
		return true;
	metric_table_truncate(definitions, defined);
	return false;
}

bool selection_add_metric(struct selection *selection, const char *metric, struct error *error)
{
	return selection_add_metrics(selection, &metric, 1, error);
}

static bool has_name(const struct selection_item *item, const char *name)
{
	return text_equal(item->column.name, name) || text_equal(item->metric_name, name);
}

bool selection_has(const struct selection *selection, const char *name)
{
	array_each(item, &selection->chosen.all)
		if (has_name(item, name) && (!item->if_it_matters || item->has_mattered))
			return true;
	return false;
}

void selection_remove(struct selection *selection, const char *name)
{
	for (size_t i = selection->chosen.all.count; i--;)
		if (has_name(&selection->chosen.all.items[i], name))
			remove_at(selection, i);
	refresh(selection);
}

const struct event_list *selection_events(const struct selection *selection)
{
	return &selection->events;
}

const struct stat_column *selection_columns(const struct selection *selection, size_t *count)
{
	*count = selection->columns.count;
	return selection->columns.items;
}

struct reading selection_evaluate(struct selection *selection, size_t column,
				  const struct aggregate *aggregate,
				  const struct aggregate_row *row)
{
	const struct selection_item *item = &selection->chosen.all.items[column];

	return item->metric ? metric_evaluate(item->metric, aggregate, row)
			    : aggregate_reading(aggregate, row, item->column.name);
}

/* In a short interval a single tick is a large share, so it takes several. */
static bool matters(double percent, const struct aggregate *aggregate,
		    const struct aggregate_row *row)
{
	const double capacity = aggregate_reading(aggregate, row, EVENT_CAPACITY_TIME).value;

	return percent >= 5 && percent / 100 * capacity >= 5 * TICK;
}

bool selection_shows(struct selection *selection, size_t column, const struct aggregate *aggregate)
{
	struct selection_item *item = &selection->chosen.all.items[column];

	if (!item->if_it_matters)
		return true;
	array_each(row, &aggregate->rows) {
		const struct reading share = selection_evaluate(selection, column, aggregate, row);

		if (share.counted && (item->has_mattered || matters(share.value, aggregate, row))) {
			item->has_mattered = true;
			return true;
		}
	}
	return false;
}
