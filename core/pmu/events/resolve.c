#include "core/pmu/events/resolve.h"

#include "core/base/text.h"
#include "core/pmu/events/caches.h"
#include "core/pmu/events/fixed.h"
#include "core/pmu/events/terms.h"

static bool add_part(struct event *event, const struct pmu *pmu, struct event_code code,
		     struct error *error)
{
	struct event_part *part = array_extend(&event->parts, 1);

	*part = (struct event_part){
		.code = code,
		.bound = pmu && pmu->cpus,
		.uncore = pmu && pmu->kind == PMU_UNCORE,
	};
	if (!part->bound || !*pmu->cpus || cpuset_parse(&part->cpus, pmu->cpus, error))
		return true;
	return error_set(error, "cannot read the CPUs of %s: '%s'", pmu->name, pmu->cpus);
}

static bool add_pmu_part(struct catalog *catalog, struct pmu *pmu, const char *terms,
			 struct event *event, struct error *error)
{
	const struct event_code code = { .type = catalog_describe(catalog, pmu)->type };

	return add_part(event, pmu, code, error) && terms_apply(catalog, pmu, terms, event, error);
}

/* A hybrid CPU counts a generic event once on each kind of core. */
static bool resolve_fixed(struct catalog *catalog, struct event_code code, const char *terms,
			  struct event *event, struct error *error)
{
	if (event_code_is_clock(&code))
		event->unit = mem_strdup("ns");
	if (code.type == EVENT_SOFTWARE || !catalog_is_hybrid(catalog))
		return add_part(event, NULL, code, error) &&
		       terms_apply(catalog, NULL, terms, event, error);
	array_each(pmu, &catalog_pmus(catalog)->all) {
		struct event_code aimed = code;

		if (pmu->kind != PMU_CORE)
			continue;
		terms_aim_at_core(catalog, pmu, &aimed);
		if (!add_part(event, pmu, aimed, error) ||
		    !terms_apply(catalog, NULL, terms, event, error))
			return false;
	}
	return true;
}

/* Whether their counts are of one thing, so that they can be summed. */
static bool are_alike(const struct pmu *a, const struct pmu *b)
{
	autofree char *family = pmu_family(a);

	return (a->kind == PMU_CORE && b->kind == PMU_CORE) || pmu_matches(b, family);
}

static bool resolve_alias(struct catalog *catalog, const char *name, const char *more_terms,
			  struct event *event, struct error *error)
{
	autofree char *terms = mem_printf("%s,%s", name, more_terms);
	const struct pmu *first = NULL;

	array_each(pmu, &catalog_pmus(catalog)->all) {
		if (!catalog_find_alias(catalog, pmu, name))
			continue;
		if (first && !are_alike(first, pmu)) {
			autofree char *one = pmu_family(first), *other = pmu_family(pmu);

			return error_usage(error,
					   "several PMUs have it; say which: %s/%s/ or %s/%s/", one,
					   name, other, name);
		}
		first = first ? first : pmu;
		if (!add_pmu_part(catalog, pmu, terms, event, error))
			return false;
	}
	if (first)
		return true;
	const struct vendor_event *absent = vendor_events_find(&catalog->vendor_events, name, NULL);

	return error_set(error, "it needs the %s PMU, which this machine lacks",
			 absent->pmu ? absent->pmu : "cpu");
}

/* On a hybrid CPU, "cpu" is every kind of core. */
static bool is_meant(struct catalog *catalog, const struct pmu *pmu, const char *word)
{
	const struct pmu *exact = catalog_find_pmu(catalog, word);

	if (exact)
		return pmu == exact;
	return pmu_matches(pmu, word) || (pmu->kind == PMU_CORE && text_equal(word, "cpu"));
}

static bool is_pmu(struct catalog *catalog, const char *word)
{
	array_each(pmu, &catalog_pmus(catalog)->all)
		if (is_meant(catalog, pmu, word))
			return true;
	return false;
}

/* Of several PMUs, those that lack the event are passed over, unless all do. */
static bool resolve_on_pmus(struct catalog *catalog, const char *word, const char *terms,
			    struct event *event, struct error *error)
{
	struct pmu *passed_over = NULL;

	array_each(pmu, &catalog_pmus(catalog)->all) {
		if (!is_meant(catalog, pmu, word))
			continue;
		if (terms_name_missing_event(catalog, pmu, terms))
			passed_over = pmu;
		else if (!add_pmu_part(catalog, pmu, terms, event, error))
			return false;
	}
	return event->parts.count || add_pmu_part(catalog, passed_over, terms, event, error);
}

static bool is_alias(struct catalog *catalog, const char *word)
{
	if (vendor_events_find(&catalog->vendor_events, word, NULL))
		return true;
	array_each(pmu, &catalog_pmus(catalog)->all)
		if (catalog_find_alias(catalog, pmu, word))
			return true;
	return false;
}

bool resolve_is_event(struct catalog *catalog, const char *word)
{
	struct event_code code;

	return fixed_parse(word, &code) || fixed_parse_tool(word) || is_alias(catalog, word);
}

static bool unknown(struct catalog *catalog, const char *word, bool has_terms, struct error *error)
{
	struct suggestion suggestion = { .typed = word };
	uint64_t config;

	if (catalog->trying)
		return error_usage(error, "unknown name");
	if (!has_terms &&
	    metric_definitions_find(&catalog->metrics, word,
				    &(struct metric_definition){ .origin = METRIC_USER }))
		return error_usage(error, "that is a metric, not an event; use -M");
	if (has_terms && text_equal(word, "cpu"))
		return error_set(error, "this machine has no hardware PMU");
	if (cache_event_parse(word, &config))
		return error_usage(error, "that cache has no such operation; "
					  "ptop list shows the pairs that exist");
	if (has_terms)
		array_each(pmu, &catalog_pmus(catalog)->all)
			suggestion_consider(&suggestion, pmu->name);
	else
		array_each(pmu, &catalog_pmus(catalog)->all)
			array_each(alias, &catalog_describe(catalog, pmu)->aliases)
				suggestion_consider(&suggestion, alias->name);
	suggestion_consider(&suggestion, catalog_nearest(catalog, CATALOG_EVENT, word));
	if (has_terms && suggestion.best)
		return error_usage(error, "no PMU or event here is called %s; did you mean %s?",
				   word, suggestion.best);
	if (has_terms)
		return error_usage(error, "no PMU here is called %s; ptop list shows what exists",
				   word);
	if (suggestion.best)
		return error_usage(error, "unknown name; did you mean %s?", suggestion.best);
	return error_usage(error, "unknown name; ptop list shows what exists");
}

bool resolve_event(struct catalog *catalog, const char *word, const char *terms,
		   struct event *event, struct error *error)
{
	struct event_code code;

	event->tool = fixed_parse_tool(word);
	if (event->tool) {
		event->unit = mem_strdup("ns");
		return !terms || error_usage(error, "%s takes no terms", word);
	}
	if (fixed_parse(word, &code))
		return resolve_fixed(catalog, code, terms ? terms : "", event, error);
	if (terms && is_pmu(catalog, word))
		return resolve_on_pmus(catalog, word, terms, event, error);
	if (is_alias(catalog, word))
		return resolve_alias(catalog, word, terms ? terms : "", event, error);
	return unknown(catalog, word, terms, error);
}
