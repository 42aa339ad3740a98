#include "core/pmu/events/resolve.h"

#include "core/base/text.h"
#include "core/pmu/events/generic.h"
#include "core/pmu/events/scheduling.h"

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

static struct term_list split_terms(const char *text)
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
static bool bind_to_cpus(struct event_table *table, const char *where, struct event_part *part,
			 struct error *error)
{
	const struct pmu *pmu = event_table_find_pmu(table, where);
	struct cpuset cpus = {};

	if (!cpuset_parse(&cpus, pmu && pmu->cpus ? pmu->cpus : where, error))
		return false;
	if (part->bound)
		cpuset_intersect(&cpus, &part->cpus);
	part->cpus = cpus;
	part->bound = true;
	return true;
}

static bool unknown_term(const struct event_table *table, const struct pmu *pmu, const char *key,
			 struct error *error)
{
	struct suggestion suggestion = { .typed = key };
	char known[sizeof(error->text) / 2] = "";

	if (table->quiet)
		return error_usage(error, "%s has no event or term '%s'", pmu->name, key);
	array_each(field, &pmu->fields) {
		const size_t used = strlen(known);

		suggestion_consider(&suggestion, field->name);
		snprintf(known + used, sizeof(known) - used, "%s, ", field->name);
	}
	array_each(alias, &pmu->aliases)
		suggestion_consider(&suggestion, alias->name);
	array_each(event, &table->vendor_events.all)
		if (vendor_events_find(&table->vendor_events, event->alias.name, pmu))
			suggestion_consider(&suggestion, event->alias.name);
	if (suggestion.best)
		return error_usage(error, "%s has no event or term '%s'; did you mean %s?",
				   pmu->name, key, suggestion.best);
	return error_usage(error,
			   "%s has no event or term '%s'; its terms are "
			   "%sconfig, config1, config2, name, period, freq and cpu",
			   pmu->name, key, known);
}

static bool apply_term(struct event_table *table, const struct pmu *pmu, const struct term *term,
		       struct event *event, struct error *error)
{
	static const struct pmu no_pmu = { .name = "it" };
	const struct pmu_field *field = pmu_find_field(pmu ? pmu : &no_pmu, term->key);
	uint64_t number;

	if (field && pmu && pmu->kind == PMU_CORE && text_equal(field->name, "ldlat"))
		event->needs_precision = true;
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
		return unknown_term(table, pmu ? pmu : &no_pmu, term->key, error);
	if (!term->value || !*term->value)
		return error_usage(error, "%s needs a value", term->key);
	if (text_equal(term->key, "cpu"))
		return bind_to_cpus(table, term->value, last_part(event), error);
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

static bool is_memory_event(const char *name)
{
	return strcasecmp(name, "mem-loads") == 0 || strcasecmp(name, "mem-stores") == 0;
}

static bool apply_alias(struct event_table *table, const struct pmu *pmu,
			const struct pmu_alias *alias, const struct term_list *given,
			struct event *event, struct error *error)
{
	CLEANUP(term_list_deinit) struct term_list own = split_terms(alias->terms);

	array_each(term, &own.all) {
		if (!text_equal(term->value, "?")) {
			if (!apply_term(table, pmu, term, event, error))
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
	event->needs_precision |= is_memory_event(alias->name);
	return true;
}

/* Makes a hardware, cache or raw code specific to one core PMU. */
static void select_core_pmu(struct event_table *table, struct pmu *pmu, struct event_code *code)
{
	const uint32_t type = event_table_load_pmu(table, pmu)->type;

	if (code->type == EVENT_RAW)
		code->type = type;
	else if (event_table_is_hybrid(table))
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
	return generic_event_parse(name, code) &&
	       (code->type == EVENT_RAW || (pmu->kind == PMU_CORE && code->type != EVENT_SOFTWARE));
}

/* Whether a term names an event that this PMU lacks. */
static bool terms_name_missing_event(struct event_table *table, struct pmu *pmu, const char *terms)
{
	CLEANUP(term_list_deinit) struct term_list list = split_terms(terms);
	struct event_code code;

	array_each(term, &list.all) {
		const char *name = event_named(event_table_load_pmu(table, pmu), term);

		if (name && !event_table_find_alias(table, pmu, name) &&
		    !find_generic(pmu, name, &code))
			return true;
	}
	return false;
}

static bool apply_event(struct event_table *table, struct pmu *pmu, const char *name,
			const struct term_list *given, struct event *event, struct error *error)
{
	const struct pmu_alias *alias = event_table_find_alias(table, pmu, name);
	struct event_code code;

	if (alias)
		return apply_alias(table, pmu, alias, given, event, error);
	if (!find_generic(pmu, name, &code))
		return unknown_term(table, pmu, name, error);
	select_core_pmu(table, pmu, &code);
	last_part(event)->code = code;
	return true;
}

bool terms_apply(struct event_table *table, struct pmu *pmu, const char *terms, struct event *event,
		 struct error *error)
{
	CLEANUP(term_list_deinit) struct term_list list = split_terms(terms);
	const struct term *naming = NULL;

	array_each(term, &list.all) {
		const char *name = pmu ? event_named(event_table_load_pmu(table, pmu), term) : NULL;

		if (name && !apply_event(table, pmu, name, &list, event, error))
			return false;
		if (name && naming)
			return error_usage(error, "%s and %s are two events; name them one by one",
					   event_named(pmu, naming), name);
		naming = name ? term : naming;
	}
	array_each(term, &list.all)
		if (term != naming && !apply_term(table, pmu, term, event, error))
			return false;
	return true;
}

static bool add_part(struct event *event, const struct pmu *pmu, struct event_code code,
		     struct error *error)
{
	struct event_part *part = array_extend(&event->parts, 1);

	*part = (struct event_part){
		.code = code,
		.bound = pmu && pmu->cpus,
		.on_core = pmu && pmu->kind == PMU_CORE,
		.uncore = pmu && pmu->kind == PMU_UNCORE,
		.is_probe = pmu && (!strcmp(pmu->name, "kprobe") || !strcmp(pmu->name, "uprobe")),
	};
	if (!part->bound || !*pmu->cpus || cpuset_parse(&part->cpus, pmu->cpus, error))
		return true;
	return error_set(error, "cannot read the CPUs of %s: '%s'", pmu->name, pmu->cpus);
}

static bool add_pmu_part(struct event_table *table, struct pmu *pmu, const char *terms,
			 struct event *event, struct error *error)
{
	const struct event_code code = { .type = event_table_load_pmu(table, pmu)->type };

	if (!add_part(event, pmu, code, error) || !terms_apply(table, pmu, terms, event, error))
		return false;
	last_part(event)->needs_aux = event_code_needs_aux(&last_part(event)->code, pmu);
	return true;
}

/* A hybrid CPU counts a generic event once on each kind of core. */
static bool resolve_generic(struct event_table *table, struct event_code code, const char *terms,
			    struct event *event, struct error *error)
{
	if (event_code_is_clock(&code))
		event->unit = mem_strdup("ns");
	if (code.type == EVENT_SOFTWARE || !event_table_is_hybrid(table))
		return add_part(event, NULL, code, error) &&
		       terms_apply(table, NULL, terms, event, error);
	array_each(pmu, &event_table_pmus(table)->all) {
		struct event_code on_core = code;

		if (pmu->kind != PMU_CORE)
			continue;
		select_core_pmu(table, pmu, &on_core);
		if (!add_part(event, pmu, on_core, error) ||
		    !terms_apply(table, NULL, terms, event, error))
			return false;
	}
	return true;
}

/* Whether both are core PMUs, boxes of one family, or units that one vendor's event is for. */
static bool can_be_summed(const struct event_table *table, const char *name, const struct pmu *a,
			  const struct pmu *b)
{
	const struct vendor_event *event = vendor_events_find(&table->vendor_events, name, a);
	autofree char *family = pmu_family(a);

	return (a->kind == PMU_CORE && b->kind == PMU_CORE) || pmu_matches(b, family) ||
	       (event && event == vendor_events_find(&table->vendor_events, name, b));
}

static bool resolve_alias(struct event_table *table, const char *name, const char *more_terms,
			  struct event *event, struct error *error)
{
	autofree char *terms = mem_printf("%s,%s", name, more_terms);
	const struct pmu *first = NULL;

	array_each(pmu, &event_table_pmus(table)->all) {
		if (!event_table_find_alias(table, pmu, name))
			continue;
		if (first && !can_be_summed(table, name, first, pmu)) {
			autofree char *one = pmu_family(first), *other = pmu_family(pmu);

			return error_usage(error,
					   "several PMUs have it; say which: %s/%s/ or %s/%s/", one,
					   name, other, name);
		}
		first = first ? first : pmu;
		if (!add_pmu_part(table, pmu, terms, event, error))
			return false;
	}
	if (first)
		return true;
	const struct vendor_event *absent = vendor_events_find(&table->vendor_events, name, NULL);

	return error_set(error, "it needs the %s PMU, which this machine lacks",
			 absent->pmu ? absent->pmu : "cpu");
}

/* On a hybrid CPU, "cpu" is every kind of core. */
static bool word_names_pmu(struct event_table *table, const struct pmu *pmu, const char *word)
{
	const struct pmu *exact = event_table_find_pmu(table, word);

	if (exact)
		return pmu == exact;
	return pmu_matches(pmu, word) || (pmu->kind == PMU_CORE && text_equal(word, "cpu"));
}

static bool is_pmu(struct event_table *table, const char *word)
{
	array_each(pmu, &event_table_pmus(table)->all)
		if (word_names_pmu(table, pmu, word))
			return true;
	return false;
}

/* Of several PMUs, those that lack the event are skipped. If all do, the last gives the error. */
static bool resolve_on_pmus(struct event_table *table, const char *word, const char *terms,
			    struct event *event, struct error *error)
{
	struct pmu *skipped = NULL;

	array_each(pmu, &event_table_pmus(table)->all) {
		if (!word_names_pmu(table, pmu, word))
			continue;
		if (terms_name_missing_event(table, pmu, terms))
			skipped = pmu;
		else if (!add_pmu_part(table, pmu, terms, event, error))
			return false;
	}
	return event->parts.count || add_pmu_part(table, skipped, terms, event, error);
}

static bool is_alias(struct event_table *table, const char *word)
{
	if (vendor_events_find(&table->vendor_events, word, NULL))
		return true;
	array_each(pmu, &event_table_pmus(table)->all)
		if (event_table_find_alias(table, pmu, word))
			return true;
	return false;
}

bool resolve_is_event(struct event_table *table, const char *word)
{
	struct event_code code;

	return generic_event_parse(word, &code) || tool_event_parse(word) || is_alias(table, word);
}

static bool unknown_event(struct event_table *table, const char *word, bool has_terms,
			  struct error *error)
{
	struct suggestion suggestion = { .typed = word };
	uint64_t config;

	if (table->quiet)
		return error_usage(error, "unknown name");
	if (!has_terms && table->is_metric(table, word))
		return error_usage(error, "that is a metric, not an event; use -M");
	if (has_terms && text_equal(word, "cpu"))
		return error_set(error, "this machine has no hardware PMU");
	if (is_memory_event(word))
		return error_set(
			error, "%s",
			event_table_find_pmu(table, "ibs_op")
				? "it is Intel's; on this CPU, sample memory with ibs_op//"
				: "it needs Intel's precise sampling, which this machine lacks");
	if (text_after(word, "topdown-") && !is_alias(table, "topdown-retiring") &&
	    !is_alias(table, "topdown-total-slots"))
		return error_set(error, "this machine has none of Intel's topdown events; with "
					"--pmu-events, AMD has -M PipelineL1 and Arm -M TopdownL1");
	if (cache_event_parse(word, &config))
		return error_usage(error, "that cache has no such operation; "
					  "ptop list shows the pairs that exist");
	if (has_terms)
		array_each(pmu, &event_table_pmus(table)->all)
			suggestion_consider(&suggestion, pmu->name);
	else
		array_each(pmu, &event_table_pmus(table)->all)
			array_each(alias, &event_table_load_pmu(table, pmu)->aliases)
				suggestion_consider(&suggestion, alias->name);
	suggestion_consider(&suggestion, event_table_nearest(table, word));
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

bool resolve_event(struct event_table *table, const char *word, const char *terms,
		   struct event *event, struct error *error)
{
	struct event_code code;

	event->tool = tool_event_parse(word);
	if (event->tool) {
		event->unit = mem_strdup("ns");
		return !terms || error_usage(error, "%s takes no terms", word);
	}
	if (strcasecmp(word, KEPT_MEMORY_EVENT) == 0) {
		event->keeps_pages = generic_event_parse("page-faults", &code);
		return terms ? error_usage(error, "%s takes no terms", word)
			     : add_part(event, NULL, code, error);
	}
	if (generic_event_parse(word, &code))
		return resolve_generic(table, code, terms ? terms : "", event, error);
	if (terms && is_pmu(table, word))
		return resolve_on_pmus(table, word, terms, event, error);
	if (is_alias(table, word))
		return resolve_alias(table, word, terms ? terms : "", event, error);
	return unknown_event(table, word, terms, error);
}
