/* ptop list: the events and metrics that exist, and which of them work here. */
#include "core/base/text.h"
#include "core/pmu/events/scheduling.h"
#include "core/pmu/metrics/arguments.h"
#include "core/pmu/metrics/metric.h"
#include "sources/pmu/pmus.h"
#include "sources/procfs/topology.h"
#include "tui/cli/commands.h"
#include "tui/cli/usage.h"
#include "tui/reports/json_values.h"

#include <fnmatch.h>
#include <inttypes.h>

struct list_item {
	struct event_info info; /* or the same for a metric */
	bool available;
	const char *problem; /* why it could not be resolved, or NULL */

	const struct event *event; /* NULL for a metric, and for an event whose PMU is absent */
	const char *terms;	   /* a vendor's, or NULL */

	const struct metric_definition *definition; /* NULL for an event */
	const struct metric *metric;		    /* NULL also if the expression is wrong */
};

#define ROW "%-30s %-10s %-5s %s"

PRINTF_LIKE(1, 2) static void print_line(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	autofree char *raw = mem_vprintf(format, arguments);
	va_end(arguments);
	autofree char *line = text_printable(raw);
	size_t length = strlen(line);

	while (length && line[length - 1] == ' ')
		length--;
	printf("%.*s\n", (int)length, line);
}

static void print_part(const struct event_part *part)
{
	const struct event_code *code = &part->code;
	autofree char *cpus = part->bound ? cpuset_list(&part->cpus) : NULL;
	autofree char *more = mem_printf(", config1 0x%" PRIx64 ", config2 0x%" PRIx64,
					 code->config1, code->config2);

	print_line("    type %" PRIu32 ", config 0x%" PRIx64 "%s%s%s", code->type, code->config,
		   code->config1 || code->config2 ? more : "", cpus ? ", on CPUs " : "",
		   cpus ? cpus : "");
}

static void print_details(const struct list_item *item)
{
	if (item->terms)
		print_line("    %s", item->terms);
	if (item->event)
		array_each(part, &item->event->parts)
			print_part(part);
	if (item->event && item->event->unit)
		print_line("    a count is %g %s", item->event->scale, item->event->unit);
	if (item->definition)
		print_line("    = %s", item->definition->expr);
	if (item->metric)
		array_each(id, &item->metric->ids.names.texts)
			print_line("    needs %s", *id);
	if (item->problem)
		print_line("    %s", item->problem);
}

static void print_text(const struct list_item *item, bool detailed)
{
	const struct event_info *entry = &item->info;
	const char *otherwise = item->definition && !detailed ? item->definition->expr : "";
	autofree char *alias =
		entry->alias ? mem_printf(" (also %s)", entry->alias) : mem_strdup("");

	print_line(ROW "%s", entry->name, entry->family, item->available ? "yes" : "no",
		   entry->description ? entry->description : otherwise, alias);
	if (detailed)
		print_details(item);
}

/* Jansson's integers are signed, so the upper half is written as text. */
static json_t *json_of_config(uint64_t config)
{
	return config > INT64_MAX ? json_of_address(config) : json_integer((json_int_t)config);
}

static void set_text(json_t *object, const char *key, const char *text)
{
	if (text)
		json_object_set_new(object, key, json_of_text(text));
}

static void set_code(json_t *object, const struct event_code *code)
{
	json_object_set_new(object, "type", code ? json_integer(code->type) : json_null());
	json_object_set_new(object, "config", code ? json_of_config(code->config) : json_null());
	if (code && (code->config1 || code->config2)) {
		json_object_set_new(object, "config1", json_of_config(code->config1));
		json_object_set_new(object, "config2", json_of_config(code->config2));
	}
	if (code && code->breakpoint_type)
		json_object_set_new(object, "bp_type", json_integer(code->breakpoint_type));
}

static json_t *json_of_parts(const struct event *event)
{
	json_t *parts = json_array();

	array_each(part, &event->parts) {
		json_t *object = json_object();

		set_code(object, &part->code);
		json_object_set_new(object, "cpus",
				    json_take_text(part->bound ? cpuset_list(&part->cpus) : NULL));
		json_array_append_new(parts, object);
	}
	return parts;
}

static void set_event(json_t *object, const struct event *event)
{
	const struct event_part *first = event && event->parts.count ? event->parts.items : NULL;

	set_code(object, first ? &first->code : NULL);
	if (!event)
		return;
	autofree char *letters = modifiers_letters(&event->modifiers);

	if (first && first->code.type <= EVENT_BREAKPOINT && first->code.type != EVENT_TRACEPOINT)
		json_object_set_new(
			object, "canonical",
			json_take_text(event_code_name(&first->code, &event->modifiers)));
	set_text(object, "modifiers", *letters ? letters : NULL);
	if (first && (first->bound || event->parts.count > 1))
		json_object_set_new(object, "parts", json_of_parts(event));
	set_text(object, "unit", event->unit);
	if (event->scale != 1)
		json_object_set_new(object, "scale", json_of_number(event->scale));
}

static void set_metric(json_t *object, const struct metric_definition *definition,
		       const struct metric *metric)
{
	set_text(object, "expr", definition->expr);
	json_object_set_new(object, "events", metric ? json_array() : json_null());
	set_text(object, "pmu", definition->pmu);
	set_text(object, "groups", definition->groups);
	if (!metric)
		return;
	array_each(id, &metric->ids.names.texts)
		json_array_append_new(json_object_get(object, "events"), json_of_text(*id));
	set_text(object, "unit", metric->unit);
	if (metric->scale != 1)
		json_object_set_new(object, "scale", json_of_number(metric->scale));
}

static void print_json(const struct list_item *item)
{
	json_t *object = json_object();

	set_text(object, "kind", item->definition ? "metric" : "event");
	set_text(object, "name", item->info.name);
	if (item->definition)
		set_metric(object, item->definition, item->metric);
	else
		set_event(object, item->event);
	json_object_set_new(object, "available", json_boolean(item->available));
	set_text(object, "family", item->definition ? NULL : item->info.family);
	set_text(object, "alias", item->info.alias);
	set_text(object, "terms", item->terms);
	set_text(object, "description", item->info.description);
	set_text(object, "problem", item->problem);
	json_write_line(object, stdout);
}

enum {
	OPTION_JSON = 256,
	OPTION_AVAILABLE,
	OPTION_PMU_EVENTS,
	OPTION_SYSROOT,
};

struct list_options {
	bool json, available_only;
	const char *sysroot;
	ARRAY(const char *) names, metrics, vendor_paths;
};

struct lister {
	const struct list_options *options;
	struct catalog *catalog;
	struct topology *topology; /* NULL if it cannot be read */
	bool started;
	int status; /* a vendor's bad expression sets it, and the list goes on */
	struct error error;
};

static void show(struct lister *lister, const struct list_item *item, bool detailed)
{
	const struct list_options *options = lister->options;

	if (options->available_only && !item->available)
		return;
	if (!options->json && !lister->started)
		print_line(ROW, "name", "kind", "works", "description");
	lister->started = true;
	if (options->json)
		print_json(item);
	else
		print_text(item, detailed);
}

/* Fails only for the user's own metric: a vendor's may well be for another machine. */
static bool show_metric(struct lister *lister, const struct metric_definition *definition,
			bool detailed)
{
	struct error *error = &lister->error;
	struct metric *metric =
		metric_create(&lister->catalog->metrics, lister->topology, definition, error);
	const bool is_users = definition->origin == METRIC_USER;
	const bool explained = detailed || is_users; /* finding the nearest name takes time */
	const bool ok = metric && (!explained || metric_resolve(metric, error));
	const bool refused = !ok && is_users && error->usage;

	if (!refused)
		show(lister,
		     &(struct list_item){
			     .info = { definition->name, "metric", definition->description, NULL },
			     .available = ok && metric_works(metric),
			     .problem = ok ? NULL : error->text,
			     .definition = definition,
			     .metric = metric,
		     },
		     detailed);
	if (!metric && !refused)
		lister->status = usage_report(error);
	metric_destroy(metric);
	return !refused;
}

static bool show_choice(struct lister *lister, struct metric_choice *choice, bool detailed)
{
	bool ok = true;

	array_each(definition, &choice->all)
		ok = ok && show_metric(lister, *definition, detailed);
	array_free(&choice->all);
	return ok;
}

/* With names to list, -M only defines. */
static bool check_choice(struct lister *lister, struct metric_choice *choice)
{
	bool ok = true;

	for (size_t i = 0; ok && i < choice->all.count; i++) {
		struct metric *metric = metric_create(&lister->catalog->metrics, lister->topology,
						      choice->all.items[i], &lister->error);

		ok = metric;
		metric_destroy(metric);
	}
	array_free(&choice->all);
	return ok;
}

static void show_event(struct lister *lister, struct event_info info, const struct event *event,
		       bool detailed)
{
	const struct vendor_event *vendor =
		vendor_events_find(&lister->catalog->events.vendor_events, info.name, NULL);
	const struct list_item item = {
		.info = info,
		.available = event && event_probe(&lister->catalog->events, event) != ACCESS_NONE,
		.problem = event ? NULL : lister->error.text,
		.event = event,
		.terms = vendor ? vendor->alias.terms : NULL,
	};

	show(lister, &item, detailed);
}

static void show_entry(struct lister *lister, const struct catalog_entry *entry, bool detailed)
{
	CLEANUP(event_list_deinit) struct event_list events = {};
	struct metric_choice choice = {};

	if (entry->kind == CATALOG_METRIC) {
		metric_table_choose(&lister->catalog->metrics, entry->name, &choice);
		show_choice(lister, &choice, detailed);
	} else {
		lister->catalog->events.quiet += !detailed;
		catalog_parse_events(lister->catalog, entry->name, &events, &lister->error);
		lister->catalog->events.quiet -= !detailed;
		show_event(lister,
			   (struct event_info){ entry->name, entry->family, entry->description,
						entry->alias },
			   events.all.items, detailed);
	}
}

static bool glob_matches(const char *pattern, const char *text)
{
	return text && fnmatch(pattern, text, FNM_CASEFOLD | FNM_NOESCAPE) == 0;
}

/* A glob is for names. A plain word can also be a kind: "software", "metric", a PMU. */
static bool show_matches(struct lister *lister, const char *pattern)
{
	const bool is_glob = strpbrk(pattern, "*?[");
	bool found = false;
	size_t count;
	const struct catalog_entry *entries = catalog_entries(lister->catalog, &count);

	for (const struct catalog_entry *entry = entries; entry < entries + count; entry++) {
		const bool named =
			glob_matches(pattern, entry->name) || glob_matches(pattern, entry->alias);

		if (named || (!is_glob && glob_matches(pattern, entry->family))) {
			show_entry(lister, entry, named && !is_glob);
			found = true;
		}
	}
	return found;
}

static bool show_parsed(struct lister *lister, const char *text, struct error *error)
{
	CLEANUP(event_list_deinit) struct event_list events = {};

	if (!catalog_parse_events(lister->catalog, text, &events, error))
		return false;
	array_each(event, &events.all)
		show_event(lister, event_table_info(&lister->catalog->events, event), event, true);
	return true;
}

/* perf list takes these two. */
static const char *expand_abbreviation(const char *kind)
{
	return text_equal(kind, "hw") ? "hardware" : text_equal(kind, "sw") ? "software" : kind;
}

static bool show_name(struct lister *lister, const char *name)
{
	struct metric_choice choice = {};
	struct error as_event;

	if (strpbrk(name, "*?[")) {
		if (show_matches(lister, name))
			return true;
		return strpbrk(name, ":/")
			       ? show_parsed(lister, name, &lister->error)
			       : error_usage(&lister->error,
					     "nothing matches '%s'; ptop list shows what exists",
					     name);
	}
	metric_table_choose(&lister->catalog->metrics, name, &choice);
	const size_t metrics = choice.all.count;
	const bool is_event = show_parsed(lister, name, &as_event);

	if (metrics)
		return show_choice(lister, &choice, metrics <= 2);
	if (is_event || show_matches(lister, expand_abbreviation(name)))
		return true;
	struct suggestion suggestion = { .typed = name };

	suggestion_consider(&suggestion, event_table_nearest(&lister->catalog->events, name));
	const char *event = suggestion.best;

	/* show_matches has filled the entries. */
	array_each(entry, &lister->catalog->entries)
		if (entry->kind == CATALOG_METRIC)
			suggestion_consider(&suggestion, entry->name);
	lister->error = as_event;
	return suggestion.best != event &&
	       error_usage(&lister->error, "unknown name '%s'; did you mean %s?", name,
			   suggestion.best);
}

static void show_everything(struct lister *lister)
{
	struct pmu_host *host = lister->catalog->events.host;

	show_matches(lister, "*");
	/* A look-up with an empty name fails only if tracefs is missing. */
	if (!lister->options->json &&
	    !host->find_tracepoints(host, "", "", &(struct tracepoint_list){}, &lister->error))
		usage_report(&lister->error);
}

static bool list(struct lister *lister)
{
	const struct list_options *options = lister->options;
	const struct metric_arguments arguments = { options->metrics.items,
						    .count = options->metrics.count };
	struct metric_choice choice = {};

	array_each(path, &options->vendor_paths)
		if (!catalog_read_vendor_files(lister->catalog, *path, &lister->error))
			return false;
	if (!metric_arguments_choose(&lister->catalog->metrics, &arguments, &choice,
				     &lister->error)) {
		array_free(&choice.all);
		return false;
	}
	if (!options->names.count && !options->metrics.count)
		show_everything(lister);
	if (!(options->names.count ? check_choice(lister, &choice)
				   : show_choice(lister, &choice, true)))
		return false;
	array_each(name, &options->names)
		if (!show_name(lister, *name))
			return false;
	return usage_flush_output(&lister->error);
}

// NOLINTNEXTLINE(readability-non-const-parameter): argp fixes the signature
static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct list_options *options = state->input;

	switch (key) {
	case OPTION_JSON:
		options->json = true;
		return 0;
	case OPTION_AVAILABLE:
		options->available_only = true;
		return 0;
	case OPTION_SYSROOT:
		options->sysroot = argument;
		return 0;
	case OPTION_PMU_EVENTS:
		array_push(&options->vendor_paths, argument);
		return 0;
	case 'M':
		array_push(&options->metrics, argument);
		return 0;
	case ARGP_KEY_ARG:
		array_push(&options->names, argument);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

int list_command(int argc, char **argv)
{
	static const struct argp_option option_table[] = {
		{ "json", OPTION_JSON, NULL, 0, "Print one JSON object a line", 0 },
		{ "available", OPTION_AVAILABLE, NULL, 0, "Leave out what does not work here", 0 },
		{ "metrics", 'M', "NAME=EXPR", 0, "Check a metric, and show what it needs", 0 },
		{ "pmu-events", OPTION_PMU_EVENTS, "FILE|DIR", 0,
		  "Add events and metrics from perf's JSON", 0 },
		{ "sysroot", OPTION_SYSROOT, "DIR", 0, "Read a copy of another machine's /sys", 0 },
		{},
	};
	static const struct argp argp = {
		option_table,
		parse_option,
		"[NAME|GLOB...]",
		.doc = "Show events and metrics, and which of them work here.\v"
		       "A NAME is an event as -e takes it, a metric, a group of metrics, or a kind: "
		       "hardware, software, cache, tracepoint, vendor, metric, or a PMU.",
	};
	struct list_options options = { .sysroot = "" };

	usage_parse(&argp, "ptop list", argc, argv, &options);
	struct lister lister = { &options, .catalog = catalog_open(options.sysroot) };

	if (*options.sysroot && access(options.sysroot, X_OK) != 0)
		usage_fail("cannot open the sysroot '%s': %m", options.sysroot);
	lister.topology = topology_read(options.sysroot, &lister.error);
	const bool ok = list(&lister);

	topology_destroy(lister.topology);
	catalog_destroy(lister.catalog);
	array_free(&options.names);
	array_free(&options.metrics);
	array_free(&options.vendor_paths);
	return ok ? lister.status : usage_report(&lister.error);
}
