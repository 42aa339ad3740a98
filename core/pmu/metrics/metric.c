#include "core/pmu/metrics/metric.h"

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/pmu/events/generic.h"
#include "core/pmu/events/scheduling.h"

void metric_destroy(struct metric *metric)
{
	if (!metric)
		return;
	array_each(input, &metric->inputs)
		free(input->event);
	array_free(&metric->inputs);
	array_free(&metric->locations);
	array_free(&metric->sizes);
	event_list_deinit(&metric->events);
	expr_ids_deinit(&metric->ids);
	expr_deinit(&metric->expr);
	free(metric);
}

/* The event that a piece of text would be if the signs in it were escaped, or NULL. To be freed. */
static char *as_one_event(struct event_table *events, const char *text, size_t length)
{
	autofree char *name = expr_unescape(text, length);
	autofree char *spelling = expr_escape(name);
	const bool lacks_escapes = strlen(spelling) > length || memchr(text, '/', length);

	return lacks_escapes && !strpbrk(name, " \t,") && event_count_sources(events, name, false)
		       ? TAKE(name)
		       : NULL;
}

/* The longest such event around an offset. */
static char *find_unescaped(struct event_table *events, const char *text, size_t at)
{
	enum {
		SEARCH_RADIUS = 48
	};
	static const char boundaries[] = " \t()+-*/%<>&|^,";
	const size_t last = at + strnlen(text + at, SEARCH_RADIUS);
	char *name = NULL;

	for (size_t start = at - MIN(at, SEARCH_RADIUS); !name && start <= at; start++)
		for (size_t end = last; !name && end > at; end--)
			if ((!start || strchr(boundaries, text[start - 1])) &&
			    strchr(boundaries, text[end]) && text[end - 1] != '\\')
				name = as_one_event(events, text + start, end - start);
	return name;
}

/* Unescaped, ref-cycles would parse as the raw event 0xef minus cycles. */
static bool check_escapes(struct event_table *events, const char *id,
			  const struct metric_location *location, struct error *error)
{
	const char *after = text_after(location->text + location->at, id);
	autofree char *meant = after && *after == '-'
				       ? find_unescaped(events, location->text, location->at)
				       : NULL;

	return !meant || error_usage(error, "it is ambiguous");
}

/* The times that a formula can use beside perf's. */
static const char *const own_times[] = { EVENT_BUSY_TIME,  EVENT_CAPACITY_TIME,
					 METRIC_IDLE_TIME, EVENT_IOWAIT_TIME,
					 EVENT_STEAL_TIME, EVENT_INTERRUPT_TIME };

/* Replaces the event parser's error if escapes are missing or a similar name exists. */
static void improve_error(struct metric_table *table, const char *id,
			  const struct metric_location *location, struct error *error)
{
	autofree char *meant = find_unescaped(table->events, location->text, location->at);
	struct suggestion suggestion = { .typed = id };

	if (!meant && error->usage && !strpbrk(id, "/:")) {
		suggestion_consider(&suggestion, event_table_nearest(table->events, id));
		for (size_t i = 0; i < COUNT_OF(own_times); i++)
			suggestion_consider(&suggestion, own_times[i]);
		array_each(definition, &table->all)
			if (!text_equal(definition->name, location->metric))
				suggestion_consider(&suggestion, definition->name);
	}
	if (meant) {
		autofree char *spelling = expr_escape(meant);

		error_usage(error, "'-' subtracts and '/' divides, so write the event %s as %s",
			    meant, spelling);
	} else if (suggestion.best && suggestion.distance) {
		autofree char *spelling = expr_escape(suggestion.best);

		error_usage(error, "unknown name '%.80s'; did you mean %s?", id, spelling);
	}
}

static const char *time_name(const char *id)
{
	const enum event_tool tool = tool_event_parse(id);

	if (tool)
		return tool_event(tool)->name;
	for (size_t i = 0; i < COUNT_OF(own_times); i++)
		if (text_equal(id, own_times[i]))
			return id;
	return NULL;
}

/* As in perf, times are in seconds, and an event is its count before any scale from sysfs. */
static bool add_input(struct metric *metric, const char *id, struct error *error)
{
	CLEANUP(event_list_deinit) struct event_list found = {};

	if (*id == '#')
		return error_set(error, "this CPU does not give %s in sysfs", id);
	if (text_equal(id, METRIC_SPINNING_CPUS)) {
		array_push(&metric->inputs, (struct metric_input){ mem_strdup(id), 1 });
		return event_table_parse(metric->table->events, "cycles", &metric->events, error);
	}
	if (time_name(id)) {
		array_push(&metric->inputs,
			   (struct metric_input){ mem_strdup(time_name(id)), SECOND });
		return true;
	}
	if (!event_table_parse(metric->table->events, id, &found, error) ||
	    !event_list_merge_checked(&metric->events, &found, error))
		return false;
	if (found.all.count > 1)
		return error_usage(error, "'%.80s' is several events; name one", id);
	const struct event *event = &found.all.items[0];

	array_push(&metric->inputs, (struct metric_input){ mem_strdup(event->name), event->scale });
	return true;
}

static bool resolve_id(struct metric *metric, const char *id, struct error *error)
{
	const struct metric_location *location =
		&metric->locations.items[stringset_add(&metric->expr.names, id)];

	if (check_escapes(metric->table->events, id, location, error) &&
	    add_input(metric, id, error))
		return true;
	if (!metric->table->events->quiet)
		improve_error(metric->table, id, location, error);
	if (!location->built_in)
		expr_locate_error(error, location->text, location->at);
	return error_prefix(error, "metric '%s'", location->metric);
}

bool metric_resolve(struct metric *metric, struct error *error)
{
	struct error ignored;
	bool ok = true;

	if (metric->absent_core)
		return error_set(
			error ? error : &ignored,
			"metric '%s': it is for %s, a kind of core that this machine lacks",
			metric->name, metric->absent_core);
	metric->table->events->quiet += !error;
	while (ok && metric->inputs.count < metric->ids.names.texts.count)
		ok = resolve_id(metric, metric->ids.names.texts.items[metric->inputs.count],
				error ? error : &ignored);
	metric->table->events->quiet -= !error;
	return ok;
}

enum event_access metric_access(const struct metric *metric)
{
	enum event_access least = ACCESS_FULL;

	for (size_t i = 0; i < metric->events.all.count && least != ACCESS_NONE; i++) {
		const enum event_access access =
			event_probe(metric->table->events, &metric->events.all.items[i]);

		least = MIN(least, access);
	}
	return least;
}

bool metric_works(struct metric *metric)
{
	return metric && metric_resolve(metric, NULL) && metric_access(metric) != ACCESS_NONE;
}
