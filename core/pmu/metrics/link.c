/* Joins a metric and those that it uses into one expression. Each is parsed once, however often
 * used. */
#include "core/base/text.h"
#include "core/pmu/events/inventory.h"
#include "core/pmu/metrics/literals.h"
#include "core/pmu/metrics/metric.h"

struct linker {
	struct catalog *catalog;
	const struct topology *topology;
	struct metric *metric;
	struct idmap results; /* from a definition to its last step, or UNFINISHED */
	unsigned depth;
	struct error *error;
};

#define UNFINISHED UINT64_MAX

static bool link_definition(struct linker *linker, const struct metric_definition *definition,
			    uint32_t *result);

/* In a metric for one kind of core, a plain "cycles:k" counts on that kind only. To be freed. */
static char *event_name(struct catalog *catalog, const struct metric_definition *definition,
			const char *id)
{
	const char *letters = strchrnul(id, ':');

	if (!definition->pmu || strchr(id, '/') || !catalog_is_hybrid(catalog))
		return mem_strdup(id);
	autofree char *narrowed = mem_printf("%s/%.*s/%s", definition->pmu, (int)(letters - id), id,
					     letters + (*letters == ':'));

	return catalog_count_sources(catalog, narrowed, false) ? TAKE(narrowed) : mem_strdup(id);
}

/* Turns a step that has a name into an id of the whole metric, or into a number. */
static bool answer(struct linker *linker, const struct metric_definition *definition,
		   const char *name, struct expr_step *step)
{
	struct catalog *catalog = linker->catalog;
	struct metric *metric = linker->metric;
	const enum expr_op op = step->op;

	if (op != EXPR_ID)
		step->op = EXPR_NUMBER;
	if (op == EXPR_LITERAL)
		return literal_value(catalog->machine, linker->topology, name, &step->number,
				     linker->error);
	if (op == EXPR_IS_CPU_MODEL) {
		step->number = catalog->machine->is_cpu_model(catalog->machine, name);
		return true;
	}
	autofree char *event = event_name(catalog, definition, name);

	if (op == EXPR_HAS_EVENT) {
		step->number = catalog_count_sources(catalog, event, true) > 0;
	} else if (op == EXPR_SOURCE_COUNT) {
		const size_t sources = catalog_count_sources(catalog, event, false);

		/* As an id, an unknown event is reported if it turns out to be needed. */
		step->op = sources ? EXPR_NUMBER : EXPR_ID;
		step->number = (double)sources;
	}
	if (step->op == EXPR_ID) {
		step->name = stringset_add(&metric->expr.names, event);
		if (step->name == metric->places.count)
			array_push(&metric->places,
				   (struct metric_place){ definition->name, definition->expr,
							  step->at });
	}
	return true;
}

static bool blame(struct linker *linker, const struct metric_definition *definition, size_t at)
{
	expr_blame(linker->error, definition->expr, at);
	return error_prefix(linker->error, "metric '%s'", definition->name);
}

static bool link_use(struct linker *linker, const struct metric_definition *user, const char *name,
		     const struct metric_definition *used, size_t at, uint32_t *result)
{
	const struct idmap_entry *known = idmap_find(&linker->results, (uintptr_t)used);
	autofree char *label = metric_definitions_label(&linker->catalog->metrics, used);
	const bool ambiguous =
		!user->pmu && text_equal(name, used->name) && !text_equal(label, name);

	if (known && known->number != UNFINISHED && !ambiguous) {
		*result = known->number;
		return true;
	}
	if (ambiguous)
		error_usage(linker->error,
			    "each kind of core has its own %s; say which, as in %s@%s@", name,
			    used->pmu, name);
	else if (known && used == user)
		error_usage(linker->error, "it refers to itself");
	else if (known)
		error_usage(linker->error, "it refers to itself by way of %s", used->name);
	else if (linker->depth == METRIC_NESTING_LIMIT)
		error_usage(linker->error, "metrics nest more than %d deep", METRIC_NESTING_LIMIT);
	else
		return link_definition(linker, used, result);
	return blame(linker, user, at);
}

/* linked says where each of the source's earlier steps went. */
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
			metric_definitions_find(&linker->catalog->metrics, name, definition);

		if (used && step.op == EXPR_ID)
			return link_use(linker, definition, name, used, step.at, &linked[index]);
		if (!answer(linker, definition, name, &step))
			return blame(linker, definition, step.at);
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
	/* By name, the step that an id went to, plus one: each is looked up only once. */
	autofree uint32_t *ids = mem_alloc(source.names.texts.count, sizeof(*ids));

	idmap_put(&linker->results, (uintptr_t)definition)->number = UNFINISHED;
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

static void read_scale_unit(struct metric *metric, const char *text)
{
	char *unit;

	metric->scale = strtod(text, &unit);
	if (unit == text)
		metric->scale = 1;
	unit += strspn(unit, " ");
	metric->unit = *unit ? unit : NULL;
}

struct metric *metric_create(struct catalog *catalog, const struct topology *topology,
			     const struct metric_definition *definition, struct error *error)
{
	struct metric *metric = NEW(struct metric);
	struct linker linker = { catalog, topology, metric, .error = error };
	uint32_t result;
	const bool ok = link_definition(&linker, definition, &result);

	idmap_deinit(&linker.results);
	if (!ok) {
		metric_destroy(metric);
		return NULL;
	}
	read_scale_unit(metric, definition->scale_unit ? definition->scale_unit : "");
	expr_gather(&metric->expr, &metric->ids);
	return metric;
}
