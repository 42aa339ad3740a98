/*
 * Links a metric and those that it uses into one expression, and replaces literals such as
 * #num_cpus with numbers. Each definition is parsed once, however often it is used.
 */
#include "core/base/idmap.h"
#include "core/base/text.h"
#include "core/pmu/events/scheduling.h"
#include "core/pmu/metrics/metric.h"
#include "core/topology/grouping.h"

#include <math.h>

enum literal {
	CPUS,
	CPUS_ONLINE,
	CORES,
	DIES,
	PACKAGES,
	SMT_ON,
	CORE_WIDE,
	TSC_FREQUENCY, /* from here on, they need no topology */
	SLOTS,
	HAS_PMEM,
};

static const char *const literal_names[] = {
	[CPUS] = "#num_cpus",	    [CPUS_ONLINE] = "#num_cpus_online",	  [CORES] = "#num_cores",
	[DIES] = "#num_dies",	    [PACKAGES] = "#num_packages",	  [SMT_ON] = "#smt_on",
	[CORE_WIDE] = "#core_wide", [TSC_FREQUENCY] = "#system_tsc_freq", [SLOTS] = "#slots",
	[HAS_PMEM] = "#has_pmem",
};

/* NAN if it is unknown, as some are with no topology. */
static double value_of(struct pmu_host *host, const struct topology *topology, enum literal literal)
{
	if (literal < TSC_FREQUENCY && !topology)
		return NAN;
	switch (literal) {
	case CPUS:
		return cpuset_count(&topology->present);
	case CPUS_ONLINE:
		return cpuset_count(&topology->cpus);
	case CORES:
		return (double)grouping_count(topology, GROUP_CORE);
	case DIES:
		return (double)grouping_count(topology, GROUP_DIE);
	case PACKAGES:
		return (double)grouping_count(topology, GROUP_SOCKET);
	case SMT_ON:
		return value_of(host, topology, CORES) < value_of(host, topology, CPUS_ONLINE);
	case CORE_WIDE:
		/* Any row can be one CPU or one thread, so with SMT it need not cover a core. */
		return value_of(host, topology, SMT_ON) == 0;
	case TSC_FREQUENCY:
		return host->tsc_frequency(host);
	case SLOTS:
		return host->pipeline_slots(host);
	default:
		return host->has_persistent_memory(host);
	}
}

/* The name includes its '#'. */
static bool find_literal(const char *name, enum literal *literal, struct error *error)
{
	struct suggestion suggestion = { .typed = name };

	for (size_t i = 0; i < COUNT_OF(literal_names); i++) {
		if (strcasecmp(literal_names[i], name) == 0) {
			*literal = i;
			return true;
		}
		suggestion_consider(&suggestion, literal_names[i]);
	}
	if (suggestion.best)
		return error_usage(error, "unknown literal '%.80s'; did you mean %s?", name,
				   suggestion.best);
	return error_usage(
		error,
		"unknown literal '%.80s'; there are #num_cpus, #num_cpus_online, #num_cores, "
		"#num_dies, #num_packages, #smt_on, #core_wide, #system_tsc_freq, #slots "
		"and #has_pmem",
		name);
}

struct linker {
	struct metric *metric;
	struct idmap results; /* from a definition to its last step, or UNFINISHED */
	unsigned depth;
	struct error *error;
};

#define UNFINISHED UINT64_MAX

static bool link_definition(struct linker *linker, const struct metric_definition *definition,
			    uint32_t *result);

/* In a metric for one kind of core, a plain "cycles:k" counts on that kind only. To be freed. */
static char *event_name(struct event_table *events, const struct metric_definition *definition,
			const char *id)
{
	const char *letters = strchrnul(id, ':');

	if (!definition->pmu || strchr(id, '/') || !event_table_is_hybrid(events))
		return mem_strdup(id);
	autofree char *narrowed = mem_printf("%s/%.*s/%s", definition->pmu, (int)(letters - id), id,
					     letters + (*letters == ':'));

	return event_count_sources(events, narrowed, false) ? TAKE(narrowed) : mem_strdup(id);
}

/*
 * Vendors divide the whole machine's counts by its size. A row of one socket needs that socket's
 * size instead, or its figure would be half the truth.
 */
static bool link_literal(struct linker *linker, const struct metric_definition *definition,
			 const char *name, struct expr_step *step)
{
	struct metric *metric = linker->metric;
	enum literal literal = CPUS;

	if (!find_literal(name, &literal, linker->error))
		return false;
	step->number = value_of(metric->table->events->host, metric->topology, literal);
	/* As an id, it is reported if it turns out to be needed. */
	if (literal == SLOTS && isnan(step->number))
		step->op = EXPR_ID;
	if (definition->origin == METRIC_VENDOR && metric->topology && literal >= CPUS_ONLINE &&
	    literal <= PACKAGES)
		array_push(&metric->sizes,
			   (struct metric_size){ metric->expr.steps.count, step->number,
						 literal != CPUS_ONLINE });
	return true;
}

/* For "name:R" or "pmu/name/R", the vendor's own mean of what perf would sample. Else NAN. */
static double retirement_latency(const struct event_table *events,
				 const struct metric_definition *definition, const char *id)
{
	if (!text_ends_with(id, ":R") && !text_ends_with(id, "/R"))
		return NAN;
	autofree char *copy = mem_strndup(id, strlen(id) - 2);
	char *slash = strchr(copy, '/');
	autofree char *pmu = slash ? mem_strndup(copy, slash - copy) : mem_strdup(definition->pmu);
	const struct vendor_event *event =
		vendor_events_find(&events->vendor_events, slash ? slash + 1 : copy,
				   pmu ? &(struct pmu){ pmu, .kind = PMU_CORE } : NULL);

	return event ? event->retirement_latency : NAN;
}

/* Turns a step that has a name into an id of the whole metric, or into a number. */
static bool resolve_name(struct linker *linker, const struct metric_definition *definition,
			 const char *name, struct expr_step *step)
{
	struct metric *metric = linker->metric;
	struct event_table *events = metric->table->events;
	const enum expr_op op = step->op;

	if (op != EXPR_ID)
		step->op = EXPR_NUMBER;
	if (op == EXPR_LITERAL && !link_literal(linker, definition, name, step))
		return false;
	if (op == EXPR_IS_CPU_MODEL) {
		step->number = events->host->is_cpu_model(events->host, name);
		return true;
	}
	autofree char *event = event_name(events, definition, name);
	const double latency = op == EXPR_ID ? retirement_latency(events, definition, name) : NAN;

	if (!isnan(latency)) {
		*step = (struct expr_step){ EXPR_NUMBER, .number = latency };
		metric->estimated = true;
	} else if (op == EXPR_HAS_EVENT) {
		step->number = event_count_sources(events, event, true) > 0;
	} else if (op == EXPR_SOURCE_COUNT) {
		const size_t sources = event_count_sources(events, event, false);

		/* As an id, an unknown event is reported if it turns out to be needed. */
		step->op = sources ? EXPR_NUMBER : EXPR_ID;
		step->number = (double)sources;
	}
	if (step->op == EXPR_ID) {
		step->name = stringset_add(&metric->expr.names, event);
		if (step->name == metric->locations.count)
			array_push(&metric->locations,
				   (struct metric_location){
					   definition->name, definition->expr, step->at,
					   definition->origin == METRIC_BUILT_IN });
	}
	return true;
}

static bool locate_error(struct linker *linker, const struct metric_definition *definition,
			 size_t at)
{
	expr_locate_error(linker->error, definition->expr, at);
	return error_prefix(linker->error, "metric '%s'", definition->name);
}

static bool link_use(struct linker *linker, const struct metric_definition *referrer,
		     const char *name, const struct metric_definition *used, size_t at,
		     uint32_t *result)
{
	const struct idmap_entry *known = idmap_find(&linker->results, (uintptr_t)used);
	autofree char *label = metric_table_label(linker->metric->table, used);
	const bool ambiguous =
		!referrer->pmu && text_equal(name, used->name) && !text_equal(label, name);

	if (known && known->number != UNFINISHED && !ambiguous) {
		*result = known->number;
		return true;
	}
	if (ambiguous)
		error_usage(linker->error,
			    "each kind of core has its own %s; say which, as in %s@%s@", name,
			    used->pmu, name);
	else if (known && used == referrer)
		error_usage(linker->error, "it refers to itself");
	else if (known)
		error_usage(linker->error, "it refers to itself by way of %s", used->name);
	else if (linker->depth == METRIC_NESTING_LIMIT)
		error_usage(linker->error, "metrics nest more than %d deep", METRIC_NESTING_LIMIT);
	else
		return link_definition(linker, used, result);
	return locate_error(linker, referrer, at);
}

/* linked maps each earlier step of the source to its index in the metric's expression. */
static bool link_step(struct linker *linker, const struct metric_definition *definition,
		      const struct expr *source, size_t index, uint32_t *linked)
{
	struct expr_step step = source->steps.items[index];
	const unsigned operands = expr_operand_count(step.op);

	for (unsigned i = 0; i < operands; i++)
		step.operands[i] = linked[step.operands[i]];
	if (!operands && step.op != EXPR_NUMBER) {
		const char *name = source->names.texts.items[step.name];
		const struct metric_definition *used =
			metric_table_find(linker->metric->table, name, definition);

		if (used && step.op == EXPR_ID)
			return link_use(linker, definition, name, used, step.at, &linked[index]);
		if (!resolve_name(linker, definition, name, &step))
			return locate_error(linker, definition, step.at);
	}
	linked[index] = expr_add(&linker->metric->expr, step);
	return linked[index] < METRIC_STEP_LIMIT ||
	       error_usage(linker->error, "metric '%s': with what uses it, it has over %d steps",
			   definition->name, METRIC_STEP_LIMIT);
}

static bool link_definition(struct linker *linker, const struct metric_definition *definition,
			    uint32_t *result)
{
	CLEANUP(expr_deinit) struct expr source = {};

	if (!expr_parse(&source, definition->expr, linker->error))
		return error_prefix(linker->error, "metric '%s'", definition->name);
	autofree uint32_t *linked = mem_alloc(source.steps.count, sizeof(*linked));
	/* For each name, its linked step plus one, so that it is looked up only once. */
	autofree uint32_t *ids = mem_alloc(source.names.texts.count, sizeof(*ids));

	idmap_put(&linker->results, (uintptr_t)definition)->number = UNFINISHED;
	linker->metric->whole_cores |= definition->whole_cores;
	if (definition->pmu && text_after(definition->pmu, "cpu_") &&
	    !event_table_find_pmu(linker->metric->table->events, definition->pmu))
		linker->metric->absent_core = definition->pmu;
	linker->depth++;
	for (size_t i = 0; i < source.steps.count; i++) {
		const struct expr_step *step = &source.steps.items[i];
		uint32_t *known = step->op == EXPR_ID ? &ids[step->name] : NULL;

		if (known && *known)
			linked[i] = *known - 1;
		else if (!link_step(linker, definition, &source, i, linked))
			return false;
		if (known)
			*known = linked[i] + 1;
	}
	linker->depth--;
	*result = linked[source.steps.count - 1];
	idmap_put(&linker->results, (uintptr_t)definition)->number = *result;
	return true;
}

struct metric *metric_create(struct metric_table *table, const struct topology *topology,
			     const struct metric_definition *definition, struct error *error)
{
	struct metric *metric =
		mem_copy(&(struct metric){ table, .topology = topology, .name = definition->name },
			 sizeof(*metric));
	struct linker linker = { metric, .error = error };
	uint32_t result;
	const bool ok = link_definition(&linker, definition, &result);

	idmap_deinit(&linker.results);
	if (!ok) {
		metric_destroy(metric);
		return NULL;
	}
	metric->scale = definition->scale.factor != 0 ? definition->scale.factor : 1;
	metric->unit = definition->scale.unit;
	expr_gather(&metric->expr, &metric->ids);
	return metric;
}
