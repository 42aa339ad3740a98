#include "core/pmu/metrics/arguments.h"

#include "core/base/text.h"
#include "core/pmu/events/scheduling.h"
#include "core/pmu/metrics/metric.h"

#include <ctype.h>

enum {
	NAME_LENGTH_LIMIT = 128,
	NAMES_IN_NOTICE = 3,
};

static bool is_name(const char *name)
{
	for (const char *letter = name; *letter; letter++)
		if (!isascii(*letter) || !(isalnum(*letter) || strchr("_.-/%", *letter)))
			return false;
	return *name && strlen(name) <= NAME_LENGTH_LIMIT;
}

/* NAME=EXPR. The expression is not parsed yet. */
static bool add_user_metric(struct metric_table *table, const char *text, struct error *error)
{
	const char *start = text + strspn(text, " "), *equals = strchrnul(start, '='),
		   *end = equals;

	while (end > start && end[-1] == ' ')
		end--;
	autofree char *name = mem_strndup(start, end - start);

	if (!*equals || !is_name(name))
		return error_usage(error,
				   "metric '%.200s': write NAME=EXPR, with a name of up to %d "
				   "letters, digits and _.-/%%",
				   text, NAME_LENGTH_LIMIT);
	metric_table_add(table, (struct metric_definition){
					.name = name, .expr = equals + 1, .origin = METRIC_USER });
	return true;
}

static bool unknown_metric(struct metric_table *table, const char *name, struct error *error)
{
	struct suggestion suggestion = { .typed = name };

	if (event_count_sources(table->events, name, false))
		return error_usage(error, "'%.200s' is an event, not a metric; use --counters",
				   name);
	array_each(definition, &table->all)
		suggestion_consider(&suggestion, definition->name);
	if (suggestion.best)
		return error_usage(error, "unknown metric '%.200s'; did you mean %s?", name,
				   suggestion.best);
	return error_usage(error,
			   "unknown metric '%.200s'; ptop list shows what exists, and "
			   "-M NAME=EXPR adds one",
			   name);
}

static bool works(struct metric_table *table, const struct topology *topology,
		  const struct metric_definition *definition)
{
	struct error ignored;
	struct metric *metric = metric_create(table, topology, definition, &ignored);
	const bool it_works = metric_works(metric);

	metric_destroy(metric);
	return it_works;
}

/* If none works, all stay, so that the first of them says what is wrong. */
static void keep_working(struct metric_table *table, const struct topology *topology,
			 const char *group, struct metric_choice *members)
{
	autofree char *names = mem_strdup("");
	size_t kept = 0, left_out = 0;

	array_each(member, &members->all) {
		if (works(table, topology, *member)) {
			members->all.items[kept++] = *member;
		} else if (++left_out <= NAMES_IN_NOTICE) {
			autofree char *label = metric_table_label(table, *member), *before = names;

			names = mem_printf("%s%s%s", before, *before ? ", " : "", label);
		}
	}
	if (!kept || !left_out)
		return;
	members->all.count = kept;
	autofree char *topic = mem_printf("metrics of %s", group);

	if (table->notices)
		notices_post(
			table->notices, NOTICE_WARNING, topic,
			"'%s' leaves out %zu of its %zu metrics, which cannot work here: %s%s; "
			"`ptop list` with a metric's name says what it needs",
			group, left_out, kept + left_out, names,
			left_out > NAMES_IN_NOTICE ? " and more" : "");
}

static bool choose_names(struct metric_table *table, const struct metric_arguments *arguments,
			 const char *text, struct metric_choice *choice, struct error *error)
{
	autofree char *names = mem_strdup(text);

	for (char *rest = names, *name; (name = strsep(&rest, ","));) {
		struct metric_choice found = {};

		name += strspn(name, " ");
		metric_table_choose(table, name, &found);
		if (!found.all.count)
			return unknown_metric(table, name, error);
		if (arguments->only_working && found.all.count > 1)
			keep_working(table, arguments->topology, name, &found);
		if (found.all.items[0]->whole_cores && table->notices)
			notices_post(table->notices, NOTICE_HINT, "whole cores",
				     "This CPU counts '%s' for whole cores: a CPU, a thread or a "
				     "target has no value",
				     name);
		array_each(definition, &found.all)
			array_push(&choice->all, *definition);
		array_free(&found.all);
	}
	return true;
}

bool metric_arguments_choose(struct metric_table *table, const struct metric_arguments *arguments,
			     struct metric_choice *choice, struct error *error)
{
	const char *const *texts = arguments->texts;
	size_t next_defined = table->all.count;

	for (size_t i = 0; i < arguments->count; i++)
		if (strchr(texts[i], '=') && !add_user_metric(table, texts[i], error))
			return false;
	for (size_t i = 0; i < arguments->count; i++) {
		if (strchr(texts[i], '='))
			array_push(&choice->all, &table->all.items[next_defined++]);
		else if (!choose_names(table, arguments, texts[i], choice, error))
			return false;
	}
	return true;
}
