#include "core/pmu/events/terms.h"

#include "core/base/text.h"
#include "core/pmu/events/fixed.h"

#include <inttypes.h>

struct term {
	const char *key, *value; /* the value is NULL if there is no '=' */
};

struct term_list {
	char *text;
	ARRAY(struct term) all;
};

static char *trim(char *text)
{
	return text_trim(text, " \t\n'");
}

static struct term_list split(const char *text)
{
	struct term_list list = { .text = mem_strdup(text) };

	for (char *rest = list.text, *item; (item = strsep(&rest, ","));) {
		const char *key = trim(strsep(&item, "="));

		if (*key || item)
			array_push(&list.all, (struct term){ key, item ? trim(item) : NULL });
	}
	return list;
}

static void term_list_deinit(struct term_list *list)
{
	free(list->text);
	array_free(&list->all);
}

static struct event_part *last_part(struct event *event)
{
	return &event->parts.items[event->parts.count - 1];
}

static bool read_number(const struct term *term, uint64_t *number, struct error *error)
{
	*number = 1;
	return !term->value || text_to_u64(term->value, 0, number) ||
	       error_usage(error, "%s needs a number, not '%s'", term->key, term->value);
}

static bool read_rate(const struct term *term, uint64_t *rate, uint64_t *other, struct error *error)
{
	*other = 0;
	return read_number(term, rate, error) &&
	       (*rate || error_usage(error, "%s must be above 0", term->key));
}

/* cpu=2-3, or cpu=cpu_atom for the CPUs of a PMU. */
static bool bind(struct catalog *catalog, const char *where, struct event_part *part,
		 struct error *error)
{
	const struct pmu *pmu = catalog_find_pmu(catalog, where);
	struct cpuset cpus = {};

	if (!cpuset_parse(&cpus, pmu && pmu->cpus ? pmu->cpus : where, error))
		return false;
	if (part->bound)
		cpuset_intersect(&cpus, &part->cpus);
	part->cpus = cpus;
	part->bound = true;
	return true;
}

static bool unknown_term(const struct catalog *catalog, const struct pmu *pmu, const char *key,
			 struct error *error)
{
	struct suggestion suggestion = { .typed = key };
	char known[sizeof(error->text) / 2] = "";

	if (catalog->trying)
		return error_usage(error, "%s has no event or term '%s'", pmu->name, key);
	array_each(field, &pmu->fields) {
		const size_t used = strlen(known);

		suggestion_consider(&suggestion, field->name);
		snprintf(known + used, sizeof(known) - used, "%s, ", field->name);
	}
	array_each(alias, &pmu->aliases)
		suggestion_consider(&suggestion, alias->name);
	array_each(event, &catalog->vendor_events.all)
		if (vendor_events_find(&catalog->vendor_events, event->alias.name, pmu))
			suggestion_consider(&suggestion, event->alias.name);
	if (suggestion.best)
		return error_usage(error, "%s has no event or term '%s'; did you mean %s?",
				   pmu->name, key, suggestion.best);
	return error_usage(error,
			   "%s has no event or term '%s'; its terms are "
			   "%sconfig, config1, config2, name, period, freq and cpu",
			   pmu->name, key, known);
}

static bool set(struct catalog *catalog, const struct pmu *pmu, const struct term *term,
		struct event *event, struct error *error)
{
	static const struct pmu no_pmu = { .name = "it" };
	const struct pmu_field *field = pmu_find_field(pmu ? pmu : &no_pmu, term->key);
	uint64_t number;

	if (field)
		return read_number(term, &number, error) &&
		       (pmu_field_store(field, number, &last_part(event)->code) ||
			error_usage(error, "%s=%s is too large; the most is 0x%" PRIx64, term->key,
				    term->value, pmu_field_maximum(field)));
	if (text_equal(term->key, "period"))
		return read_rate(term, &event->rate.period, &event->rate.frequency, error);
	if (text_equal(term->key, "freq"))
		return read_rate(term, &event->rate.frequency, &event->rate.period, error);
	if (!text_equal(term->key, "name") && !text_equal(term->key, "cpu"))
		return unknown_term(catalog, pmu ? pmu : &no_pmu, term->key, error);
	if (!term->value || !*term->value)
		return error_usage(error, "%s needs a value", term->key);
	if (text_equal(term->key, "cpu"))
		return bind(catalog, term->value, last_part(event), error);
	free(event->name);
	event->name = mem_strdup(term->value);
	return true;
}

static bool has_key(const struct term_list *list, const char *key)
{
	array_each(term, &list->all)
		if (text_equal(term->key, key))
			return true;
	return false;
}

static bool apply_alias(struct catalog *catalog, const struct pmu *pmu,
			const struct pmu_alias *alias, const struct term_list *given,
			struct event *event, struct error *error)
{
	CLEANUP(term_list_deinit) struct term_list own = split(alias->terms);

	array_each(term, &own.all) {
		if (!text_equal(term->value, "?")) {
			if (!set(catalog, pmu, term, event, error))
				return false;
		} else if (!has_key(given, term->key)) {
			return error_usage(error, "%s needs a value for %s, as in %s/%s,%s=0/",
					   alias->name, term->key, pmu->name, alias->name,
					   term->key);
		}
	}
	free(event->unit);
	event->unit = mem_strdup(alias->unit);
	event->scale = alias->scale;
	return true;
}

void terms_aim_at_core(struct catalog *catalog, struct pmu *pmu, struct event_code *code)
{
	const uint32_t type = catalog_describe(catalog, pmu)->type;

	if (code->type == EVENT_RAW)
		code->type = type;
	else if (catalog_is_hybrid(catalog))
		code->config |= (uint64_t)type << CONFIG_PMU_SHIFT;
}

/* The event that a term would name, as in "tsc" or "event=tsc". NULL if it sets a field. */
static const char *event_named(const struct pmu *pmu, const struct term *term)
{
	uint64_t number;

	if (!term->value)
		return pmu_find_field(pmu, term->key) ? NULL : term->key;
	return text_equal(term->key, "event") && !text_to_u64(term->value, 0, &number) ? term->value
										       : NULL;
}

static bool find_generic(const struct pmu *pmu, const char *name, struct event_code *code)
{
	return fixed_parse(name, code) &&
	       (code->type == EVENT_RAW || (pmu->kind == PMU_CORE && code->type != EVENT_SOFTWARE));
}

bool terms_name_missing_event(struct catalog *catalog, struct pmu *pmu, const char *terms)
{
	CLEANUP(term_list_deinit) struct term_list list = split(terms);
	struct event_code code;

	array_each(term, &list.all) {
		const char *name = event_named(catalog_describe(catalog, pmu), term);

		if (name && !catalog_find_alias(catalog, pmu, name) &&
		    !find_generic(pmu, name, &code))
			return true;
	}
	return false;
}

static bool apply_event(struct catalog *catalog, struct pmu *pmu, const char *name,
			const struct term_list *given, struct event *event, struct error *error)
{
	const struct pmu_alias *alias = catalog_find_alias(catalog, pmu, name);
	struct event_code code;

	if (alias)
		return apply_alias(catalog, pmu, alias, given, event, error);
	if (!find_generic(pmu, name, &code))
		return unknown_term(catalog, pmu, name, error);
	terms_aim_at_core(catalog, pmu, &code);
	last_part(event)->code = code;
	return true;
}

bool terms_apply(struct catalog *catalog, struct pmu *pmu, const char *terms, struct event *event,
		 struct error *error)
{
	CLEANUP(term_list_deinit) struct term_list list = split(terms);
	const struct term *naming = NULL;

	array_each(term, &list.all) {
		const char *name = pmu ? event_named(catalog_describe(catalog, pmu), term) : NULL;

		if (name && !apply_event(catalog, pmu, name, &list, event, error))
			return false;
		if (name && naming)
			return error_usage(error, "%s and %s are two events; name them one by one",
					   event_named(pmu, naming), name);
		naming = name ? term : naming;
	}
	array_each(term, &list.all)
		if (term != naming && !set(catalog, pmu, term, event, error))
			return false;
	return true;
}
