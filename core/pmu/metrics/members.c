#include "core/pmu/metrics/members.h"

#include "core/base/text.h"
#include "core/pmu/events/room.h"

enum default_rule {
	ALWAYS,		  /* where it cannot be counted it has no value, and so no column */
	IF_IT_WORKS,	  /* in user mode at least */
	IF_IT_IS_WHOLE,	  /* cycles without the kernel's, over all of the time, would be too few */
	IF_THERE_IS_ROOM, /* so that it turns no other figure into an estimate */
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

struct member member_of_counter(struct catalog *catalog, const struct event *event)
{
	struct member member = {
		.figure.name = stringset_intern(&catalog->texts, event->name),
		.figure.title = counter_title(catalog, event),
		.figure.unit = stringset_intern(&catalog->texts, event->unit),
		.figure.style = FIGURE_COUNT,
	};

	event_list_add(&member.counter, event);
	return member;
}

static enum figure_style style_of(const char *unit)
{
	if (text_equal(unit, "%"))
		return FIGURE_PERCENT;
	return text_equal(unit, "/s") ? FIGURE_RATE : FIGURE_NUMBER;
}

struct member member_of_metric(struct catalog *catalog, const struct metric_definition *definition,
			       struct metric *metric)
{
	autofree char *label = metric_definitions_label(&catalog->metrics, definition);
	const char *name = stringset_intern(&catalog->texts, label);

	return (struct member){
		.figure = { name, definition->title ? definition->title : name, metric->unit,
			    style_of(metric->unit), .metric = true },
		.request = definition->name,
		.metric = metric,
	};
}

const struct event_list *member_events(const struct member *member)
{
	return member->metric ? &member->metric->events : &member->counter;
}

void member_deinit(struct member *member)
{
	metric_destroy(member->metric);
	event_list_deinit(&member->counter);
}

static bool is_worth_showing(struct metric *metric, struct catalog *catalog, enum default_rule rule,
			     const struct event_list *chosen)
{
	if (!metric_resolve(metric, catalog, NULL))
		return false;
	if (rule == IF_THERE_IS_ROOM)
		return catalog_has_room(catalog, chosen, &metric->events);
	return metric_access(metric, catalog) >=
	       (rule == IF_IT_IS_WHOLE ? ACCESS_FULL : ACCESS_USER);
}

static bool make_default(struct member *member, struct catalog *catalog,
			 const struct default_figure *wanted, const struct event_list *chosen)
{
	struct error ignored;

	if (wanted->counter_title) {
		CLEANUP(event_list_deinit) struct event_list list = {};

		if (!catalog_parse_events(catalog, wanted->name, &list, &ignored))
			return false;
		*member = member_of_counter(catalog, &list.all.items[0]);
		return true;
	}
	const struct metric_definition *definition =
		metric_definitions_find(&catalog->metrics, wanted->name,
					&(struct metric_definition){ .origin = METRIC_BUILT_IN });
	struct metric *metric = metric_create(catalog, NULL, definition, &ignored);

	if (!is_worth_showing(metric, catalog, wanted->rule, chosen)) {
		metric_destroy(metric);
		return false;
	}
	*member = member_of_metric(catalog, definition, metric);
	return true;
}

void member_list_init(struct member_list *list, struct catalog *catalog)
{
	CLEANUP(event_list_deinit) struct event_list chosen = {};
	struct member member;

	*list = (struct member_list){};
	for (size_t i = 0; i < COUNT_OF(defaults); i++)
		if (make_default(&member, catalog, &defaults[i], &chosen)) {
			member.figure.importance = defaults[i].importance;
			member.spare = defaults[i].rule == IF_THERE_IS_ROOM;
			event_list_merge(&chosen, member_events(&member));
			array_push(&list->all, member);
		}
}

void member_list_deinit(struct member_list *list)
{
	array_each(member, &list->all)
		member_deinit(member);
	array_free(&list->all);
}
