/* ptop list: the events and metrics that exist, and which of them work here. */
#include "core/base/text.h"
#include "core/pmu/events/inventory.h"
#include "sources/pmu/pmus.h"
#include "sources/procfs/topology.h"
#include "tui/cli/commands.h"
#include "tui/cli/list_output.h"
#include "tui/cli/usage.h"

#include <fnmatch.h>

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

static void show(struct lister *lister, const struct listed *item, bool detailed)
{
	const struct list_options *options = lister->options;

	if (options->available_only && !item->available)
		return;
	if (!options->json && !lister->started)
		list_print_heading();
	lister->started = true;
	list_print(item, options->json ? LIST_JSON : detailed ? LIST_DETAILED : LIST_BRIEF);
}

/* Fails only for the user's own metric: a vendor's may well be for another machine. */
static bool show_metric(struct lister *lister, const struct metric_definition *definition,
			bool detailed)
{
	struct error *error = &lister->error;
	struct catalog *catalog = lister->catalog;
	struct metric *metric = metric_create(catalog, lister->topology, definition, error);
	const bool is_users = definition->origin == METRIC_USER;
	const bool explained = detailed || is_users; /* finding the nearest name takes time */
	const bool ok = metric && (!explained || metric_resolve(metric, catalog, error));
	const bool refused = !ok && is_users && error->usage;

	if (!refused)
		show(lister,
		     &(struct listed){
			     .entry = { CATALOG_METRIC, definition->name, "metric",
					definition->description, NULL },
			     .available = ok && metric_works(metric, catalog),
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
		struct metric *metric = metric_create(lister->catalog, lister->topology,
						      choice->all.items[i], &lister->error);

		ok = metric;
		metric_destroy(metric);
	}
	array_free(&choice->all);
	return ok;
}

static void show_event(struct lister *lister, const struct catalog_entry *entry,
		       const struct event *event, bool detailed)
{
	const struct vendor_event *vendor =
		vendor_events_find(&lister->catalog->vendor_events, entry->name, NULL);
	const struct listed item = {
		.entry = *entry,
		.available = event && catalog_event_works(lister->catalog, event),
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
		metric_definitions_choose(&lister->catalog->metrics, entry->name, &choice);
		show_choice(lister, &choice, detailed);
	} else {
		lister->catalog->trying += !detailed;
		catalog_parse_events(lister->catalog, entry->name, &events, &lister->error);
		lister->catalog->trying -= !detailed;
		show_event(lister, entry, events.all.items, detailed);
	}
}

static bool fits(const char *pattern, const char *text)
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
		const bool named = fits(pattern, entry->name) || fits(pattern, entry->alias);

		if (named || (!is_glob && fits(pattern, entry->family))) {
			show_entry(lister, entry, named && !is_glob);
			found = true;
		}
	}
	return found;
}

static bool show_spelled(struct lister *lister, const char *text, struct error *error)
{
	CLEANUP(event_list_deinit) struct event_list events = {};

	if (!catalog_parse_events(lister->catalog, text, &events, error))
		return false;
	array_each(event, &events.all) {
		const struct catalog_entry entry = catalog_entry_of(lister->catalog, event);

		show_event(lister, &entry, event, true);
	}
	return true;
}

/* perf list takes these two. */
static const char *unabridged(const char *kind)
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
			       ? show_spelled(lister, name, &lister->error)
			       : error_usage(&lister->error,
					     "nothing matches '%s'; ptop list shows what exists",
					     name);
	}
	metric_definitions_choose(&lister->catalog->metrics, name, &choice);
	const size_t metrics = choice.all.count;
	const bool is_event = show_spelled(lister, name, &as_event);

	if (metrics)
		return show_choice(lister, &choice, metrics <= 2);
	if (is_event || show_matches(lister, unabridged(name)))
		return true;
	struct suggestion suggestion = { .typed = name };

	suggestion_consider(&suggestion, catalog_nearest(lister->catalog, CATALOG_EVENT, name));
	const char *event = suggestion.best;

	suggestion_consider(&suggestion, catalog_nearest(lister->catalog, CATALOG_METRIC, name));
	lister->error = as_event;
	return suggestion.best != event &&
	       error_usage(&lister->error, "unknown name '%s'; did you mean %s?", name,
			   suggestion.best);
}

static void show_everything(struct lister *lister)
{
	struct machine *machine = lister->catalog->machine;

	show_matches(lister, "*");
	/* Looking for no tracepoint fails only if there is no tracefs. */
	if (!lister->options->json &&
	    !machine->find_tracepoints(machine, "", "", &(struct tracepoint_list){},
				       &lister->error))
		usage_report(&lister->error);
}

static bool list(struct lister *lister)
{
	const struct list_options *options = lister->options;
	struct metric_choice choice = {};

	array_each(path, &options->vendor_paths)
		if (!catalog_read_vendor_files(lister->catalog, *path, &lister->error))
			return false;
	if (!metric_choose(lister->catalog, options->metrics.items, options->metrics.count, &choice,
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
