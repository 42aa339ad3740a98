/* From the arguments of -M to definitions. */
#include "core/pmu/events/inventory.h"
#include "core/pmu/metrics/metric.h"

static bool unknown_metric(struct catalog *catalog, const char *name, struct error *error)
{
	struct suggestion suggestion = { .typed = name };

	if (catalog_count_sources(catalog, name, false))
		return error_usage(error, "'%.200s' is an event, not a metric; use --counters",
				   name);
	array_each(definition, &catalog->metrics.all)
		suggestion_consider(&suggestion, definition->name);
	if (suggestion.best)
		return error_usage(error, "unknown metric '%.200s'; did you mean %s?", name,
				   suggestion.best);
	return error_usage(error,
			   "unknown metric '%.200s'; ptop list shows what exists, and "
			   "-M NAME=EXPR adds one",
			   name);
}

static bool choose_names(struct catalog *catalog, const char *text, struct metric_choice *choice,
			 struct error *error)
{
	autofree char *names = mem_strdup(text);

	for (char *rest = names, *name; (name = strsep(&rest, ","));) {
		struct metric_choice found = {};

		name += strspn(name, " ");
		metric_definitions_choose(&catalog->metrics, name, &found);
		if (!found.all.count)
			return unknown_metric(catalog, name, error);
		array_each(definition, &found.all)
			array_push(&choice->all, *definition);
		array_free(&found.all);
	}
	return true;
}

bool metric_choose(struct catalog *catalog, const char *const *arguments, size_t count,
		   struct metric_choice *choice, struct error *error)
{
	size_t next_defined = catalog->metrics.all.count;

	for (size_t i = 0; i < count; i++)
		if (strchr(arguments[i], '=') &&
		    !metric_definitions_add_text(&catalog->metrics, arguments[i], error))
			return false;
	for (size_t i = 0; i < count; i++) {
		if (strchr(arguments[i], '='))
			array_push(&choice->all, &catalog->metrics.all.items[next_defined++]);
		else if (!choose_names(catalog, arguments[i], choice, error))
			return false;
	}
	return true;
}
