#include "core/store/columns.h"

#include "core/base/text.h"
#include "core/pmu/metrics/metric.h"
#include "core/store/fields.h"

#include <math.h>

enum selection_field {
	SELECTION_EVENT = 1,
	SELECTION_COLUMN,
};

enum column_field {
	FIELD_NAME = 1,
	FIELD_TITLE,
	FIELD_UNIT,
	FIELD_STYLE,
	FIELD_DESCRIPTION,
	FIELD_IMPORTANCE,
	FIELD_NAMED,
	FIELD_IF_IT_MATTERS,
	FIELD_METRIC_NAME,
	FIELD_FORMULA,
	COLUMN_FIELD_COUNT
};

enum formula_field {
	FORMULA_SCALE = 1,
	FORMULA_ESTIMATED,
	FORMULA_WHOLE_CORES,
	FORMULA_INPUT,
	FORMULA_STEP,
};

enum input_field {
	INPUT_EVENT = 1,
	INPUT_UNIT,
	INPUT_FIELD_COUNT
};

enum step_field {
	STEP_OP = 1,
	STEP_OPERANDS, /* how many steps back each is */
	STEP_NUMBER,
	STEP_INPUT, /* from 1 */
	STEP_SIZE,
	STEP_FIELD_COUNT
};

enum step_size {
	SIZE_CPUS = 1,
	SIZE_BY_SOCKET,
};

/* In these tables the index is the stored number. New ones go at the end. */
static const uint8_t stored_styles[] = { STAT_COUNT, STAT_PERCENT, STAT_RATE, STAT_NUMBER };

static const uint8_t stored_ops[] = {
	EXPR_NUMBER, EXPR_ID,	   EXPR_NEGATE, EXPR_OR,       EXPR_XOR,      EXPR_AND,
	EXPR_LESS,   EXPR_GREATER, EXPR_ADD,	EXPR_SUBTRACT, EXPR_MULTIPLY, EXPR_DIVIDE,
	EXPR_MODULO, EXPR_MIN,	   EXPR_MAX,	EXPR_RATIO,    EXPR_IF,
};

_Static_assert(COUNT_OF(stored_styles) == STAT_STYLE_COUNT, "each style has a stored number");
/* Linking turns the ops between EXPR_ID and EXPR_NEGATE into numbers. */
_Static_assert(COUNT_OF(stored_ops) == EXPR_OP_COUNT - (EXPR_NEGATE - EXPR_ID - 1),
	       "each op has a stored number");

struct formula_budget {
	uint64_t cpus;
	uint64_t left; /* operations for each CPU */
	bool exceeded;
};

static struct formula_budget budget_for(const struct topology *topology)
{
	const uint64_t cpus = (uint64_t)cpuset_count(&topology->cpus);

	return (struct formula_budget){ cpus, .left = FORMULA_WORK_LIMIT /
						      MAX(cpus, FORMULA_LEAST_CPUS) };
}

/* An input is looked up among the events, and some things take a pass over all CPUs. */
static bool afford(struct formula_budget *budget, const struct metric *metric)
{
	enum {
		INPUT_COST = 64
	};
	uint64_t cost = metric->expr.steps.count +
			budget->cpus * (metric->whole_cores + (metric->sizes.count > 0));

	array_each(input, &metric->inputs)
		cost += INPUT_COST + budget->cpus * text_equal(input->event, METRIC_SPINNING_CPUS);
	budget->exceeded = cost > budget->left;
	if (!budget->exceeded)
		budget->left -= cost;
	return !budget->exceeded;
}

void event_names_encode(const struct event_list *events, unsigned field, struct message *out)
{
	array_each(event, &events->all)
		message_add_text(out, field, event->name);
}

bool event_name_decode(struct event_list *events, const struct message_field *field,
		       struct event event, struct error *error)
{
	if (events->all.count == EVENT_LIST_LIMIT)
		return error_set(error, "it lists more than %d events", EVENT_LIST_LIMIT);
	event.name = field_name(field) ?: mem_strdup("");
	event.scale = 1;
	array_push(&events->all, event);
	return true;
}

/* The size is NULL unless the step is one. Its own number is then the last row's. */
static void encode_step(const struct metric *metric, uint32_t index, const struct metric_size *size,
			struct message *out)
{
	const struct expr_step *step = &metric->expr.steps.items[index];
	const int op = INDEX_OF_STORED(stored_ops, step->op);
	struct message fields = {}, operands = {};
	uint32_t input;

	message_add_number(&fields, STEP_OP, op < 0 ? COUNT_OF(stored_ops) : (uint64_t)op);
	for (unsigned i = 0; i < expr_operand_count(step->op); i++)
		message_add_varint(&operands, index - step->operands[i]);
	nest_list(&fields, STEP_OPERANDS, &operands);
	if (step->op == EXPR_NUMBER)
		message_add_double(&fields, STEP_NUMBER, size ? size->whole : step->number);
	if (step->op == EXPR_ID &&
	    stringset_find(&metric->ids.names, metric->expr.names.texts.items[step->name], &input))
		message_add_number(&fields, STEP_INPUT, input + 1);
	if (size)
		message_add_number(&fields, STEP_SIZE,
				   size->by_socket ? SIZE_BY_SOCKET : SIZE_CPUS);
	message_nest(out, FORMULA_STEP, &fields);
}

static void encode_formula(const struct metric *metric, struct formula_budget *budget,
			   struct message *out)
{
	size_t sizes = 0;

	if (!afford(budget, metric))
		return;
	message_add_double(out, FORMULA_SCALE, metric->scale);
	message_add_number(out, FORMULA_ESTIMATED, metric->estimated);
	message_add_number(out, FORMULA_WHOLE_CORES, metric->whole_cores);
	array_each(input, &metric->inputs) {
		struct message fields = {};

		message_add_text(&fields, INPUT_EVENT, input->event);
		message_add_double(&fields, INPUT_UNIT, input->unit);
		message_nest(out, FORMULA_INPUT, &fields);
	}
	for (uint32_t i = 0; i < metric->expr.steps.count; i++) {
		const bool is_size =
			sizes < metric->sizes.count && metric->sizes.items[sizes].step == i;

		encode_step(metric, i, is_size ? &metric->sizes.items[sizes++] : NULL, out);
	}
}

static void encode_column(const struct linked_column *linked, struct formula_budget *budget,
			  struct message *out)
{
	const struct stat_column *column = &linked->column;
	struct message fields = {}, formula = {};

	message_add_text(&fields, FIELD_NAME, column->name);
	message_add_text(&fields, FIELD_TITLE, column->title);
	message_add_text(&fields, FIELD_UNIT, column->unit);
	message_add_number(&fields, FIELD_STYLE, INDEX_OF_STORED(stored_styles, column->style));
	message_add_text(&fields, FIELD_DESCRIPTION, column->description);
	message_add_number(&fields, FIELD_IMPORTANCE, column->importance);
	message_add_number(&fields, FIELD_NAMED, column->named);
	message_add_number(&fields, FIELD_IF_IT_MATTERS, linked->if_it_matters);
	message_add_text(&fields, FIELD_METRIC_NAME, linked->metric_name);
	if (linked->metric) {
		encode_formula(linked->metric, budget, &formula);
		message_nest(&fields, FIELD_FORMULA, &formula);
	}
	message_nest(out, SELECTION_COLUMN, &fields);
}

void columns_encode(const struct selection *selection, const struct topology *topology,
		    struct message *out)
{
	struct formula_budget budget = budget_for(topology);
	size_t count;

	event_names_encode(selection_events(selection), SELECTION_EVENT, out);
	selection_columns(selection, &count);
	for (size_t i = 0; i < count; i++) {
		const struct linked_column linked = selection_linked(selection, i);

		encode_column(&linked, &budget, out);
	}
}

/* Its id is its number, since two inputs may read one event. */
static bool decode_input(struct metric *metric, struct cursor message)
{
	struct message_field fields[INPUT_FIELD_COUNT];
	autofree char *id = mem_printf("%zu", metric->inputs.count);

	if (!message_parse(message, fields, COUNT_OF(fields)) || !fields[INPUT_EVENT].bytes.at)
		return false;
	stringset_add(&metric->ids.names, id);
	stringset_add(&metric->expr.names, id);
	array_push(&metric->inputs,
		   (struct metric_input){ field_name(&fields[INPUT_EVENT]),
					  message_field_double(&fields[INPUT_UNIT]) });
	return true;
}

static const struct expr_step missing_value = { .op = EXPR_NUMBER, .number = NAN };

/* What comes from a later ptop, and an id that the result does not need, have no value. */
static bool decode_step(struct metric *metric, struct cursor message)
{
	struct message_field fields[STEP_FIELD_COUNT];
	const uint32_t index = metric->expr.steps.count;
	struct expr_step step = missing_value;

	if (!message_parse(message, fields, COUNT_OF(fields)))
		return false;

	const uint64_t op = fields[STEP_OP].number, input = fields[STEP_INPUT].number - 1;
	const uint64_t size = fields[STEP_SIZE].number;

	if (op < COUNT_OF(stored_ops) && size <= SIZE_BY_SOCKET)
		step = (struct expr_step){ .op = stored_ops[op],
					   .number = message_field_double(&fields[STEP_NUMBER]) };
	if (step.op == EXPR_ID && input >= metric->inputs.count)
		step = missing_value;
	else if (step.op == EXPR_ID)
		step.name = input;
	else if (step.op == EXPR_NUMBER && (size == SIZE_CPUS || size == SIZE_BY_SOCKET))
		array_push(&metric->sizes,
			   (struct metric_size){ index, step.number, size == SIZE_BY_SOCKET });
	for (unsigned i = 0; i < expr_operand_count(step.op); i++) {
		const uint64_t back = cursor_varint(&fields[STEP_OPERANDS].bytes);

		if (!back || back > index)
			return false;
		step.operands[i] = index - back;
	}
	expr_add(&metric->expr, step);
	return true;
}

static bool decode_formula(struct metric *metric, struct cursor message,
			   struct formula_budget *budget)
{
	bool ok = true;

	for (struct message_field field; ok && message_next_field(&message, &field);) {
		budget->exceeded = metric->inputs.count + metric->expr.steps.count > budget->left;
		if (budget->exceeded)
			ok = false;
		else if (field.tag == FORMULA_SCALE)
			metric->scale = message_field_double(&field);
		else if (field.tag == FORMULA_ESTIMATED)
			metric->estimated = field.number;
		else if (field.tag == FORMULA_WHOLE_CORES)
			metric->whole_cores = field.number;
		else if (field.tag == FORMULA_INPUT)
			ok = decode_input(metric, field.bytes);
		else if (field.tag == FORMULA_STEP)
			ok = decode_step(metric, field.bytes);
	}
	ok = ok && !message.failed && afford(budget, metric);
	if (!metric->expr.steps.count)
		expr_add(&metric->expr, missing_value);
	return ok;
}

static bool decode_column(struct selection *selection, struct cursor message,
			  const struct topology *topology, struct formula_budget *budget)
{
	struct message_field fields[COLUMN_FIELD_COUNT];

	if (!message_parse(message, fields, COUNT_OF(fields)) || !fields[FIELD_NAME].bytes.at)
		return false;

	autofree char *name = field_name(&fields[FIELD_NAME]);
	autofree char *title = field_name(&fields[FIELD_TITLE]);
	autofree char *unit = field_name(&fields[FIELD_UNIT]);
	autofree char *description = field_name(&fields[FIELD_DESCRIPTION]);
	autofree char *metric_name = field_name(&fields[FIELD_METRIC_NAME]);
	const uint64_t style = fields[FIELD_STYLE].number;
	struct metric *metric = fields[FIELD_FORMULA].bytes.at ? NEW(struct metric) : NULL;
	const struct stat_column column = {
		name,
		title ?: name,
		unit,
		style < COUNT_OF(stored_styles) ? stored_styles[style] : STAT_NUMBER,
		.metric = metric,
		.named = fields[FIELD_NAMED].number,
		.description = description,
		.importance = (int)MIN(fields[FIELD_IMPORTANCE].number, INT16_MAX),
	};

	selection_add_linked(selection,
			     &(struct linked_column){ column, metric_name, metric,
						      fields[FIELD_IF_IT_MATTERS].number });
	if (!metric)
		return true;
	metric->topology = topology;
	return decode_formula(metric, fields[FIELD_FORMULA].bytes, budget);
}

static bool decode_columns(struct selection *selection, struct cursor message,
			   const struct topology *topology, struct error *error)
{
	struct formula_budget budget = budget_for(topology);
	size_t count = 0;

	for (struct message_field field; message_next_field(&message, &field);) {
		if (field.tag != SELECTION_COLUMN)
			continue;
		if (++count > SELECTION_LIMIT)
			return error_set(error, "it has more than %d counters and metrics",
					 SELECTION_LIMIT);
		if (decode_column(selection, field.bytes, topology, &budget))
			continue;
		if (!budget.exceeded)
			return error_set(error, "a counter's column is malformed");
		return error_set(error, "its metrics take more than %d operations for all CPUs",
				 FORMULA_WORK_LIMIT);
	}
	return !message.failed || error_set(error, "its list of counters is malformed");
}

struct selection *columns_decode(struct cursor message, const struct topology *topology,
				 struct error *error)
{
	CLEANUP(event_list_deinit) struct event_list events = {};
	struct cursor rest = message;

	for (struct message_field field; message_next_field(&rest, &field);)
		if (field.tag == SELECTION_EVENT &&
		    !event_name_decode(&events, &field, (struct event){}, error))
			return NULL;

	struct selection *selection = selection_create_fixed(&events);

	if (!decode_columns(selection, message, topology, error))
		selection_destroy(TAKE(selection));
	return selection;
}
