/* Steps refer only to earlier ones, so one pass evaluates them, however deep they nest. */
#include "core/pmu/metrics/expr.h"

#include <assert.h>
#include <math.h>

uint32_t expr_add(struct expr *expr, struct expr_step step)
{
	for (unsigned i = 0; i < expr_operand_count(step.op); i++)
		assert(step.operands[i] < expr->steps.count);
	array_push(&expr->steps, step);
	return expr->steps.count - 1;
}

void expr_deinit(struct expr *expr)
{
	array_free(&expr->steps);
	stringset_deinit(&expr->names);
}

unsigned expr_operand_count(enum expr_op op)
{
	return op < EXPR_NEGATE ? 0 : op == EXPR_NEGATE ? 1 : op == EXPR_IF ? 3 : 2;
}

void expr_ids_set(struct expr_ids *ids, uint32_t number, double value)
{
	if (!ids->values) {
		ids->values = mem_alloc(ids->names.texts.count, sizeof(*ids->values));
		for (size_t i = 0; i < ids->names.texts.count; i++)
			ids->values[i] = NAN;
	}
	ids->values[number] = value;
}

void expr_ids_deinit(struct expr_ids *ids)
{
	stringset_deinit(&ids->names);
	free(TAKE(ids->values));
}

static bool is_true(double value)
{
	return value != 0 && !isnan(value);
}

static double combine_known(enum expr_op op, double a, double b)
{
	switch (op) {
	case EXPR_OR:
		return a != 0 || b != 0;
	case EXPR_XOR:
		return (a != 0) != (b != 0);
	case EXPR_AND:
		return a != 0 && b != 0;
	case EXPR_LESS:
		return a < b;
	case EXPR_GREATER:
		return a > b;
	case EXPR_ADD:
		return a + b;
	case EXPR_SUBTRACT:
		return a - b;
	case EXPR_MULTIPLY:
		return a * b;
	case EXPR_DIVIDE:
		return b != 0 ? a / b : NAN;
	case EXPR_MODULO:
		return trunc(b) != 0 ? fmod(trunc(a), trunc(b)) : NAN;
	case EXPR_MIN:
		return MIN(a, b);
	case EXPR_MAX:
		return MAX(a, b);
	default:
		return b != 0 ? a / b : 0;
	}
}

/* A missing operand makes the result missing, unless the other one decides an | or an &. */
static double combine(enum expr_op op, double a, double b)
{
	if (!isnan(a) && !isnan(b))
		return combine_known(op, a, b);
	if (op == EXPR_OR && (is_true(a) || is_true(b)))
		return 1;
	return op == EXPR_AND && (a == 0 || b == 0) ? 0 : NAN;
}

static double id_value(const struct expr_ids *ids, const char *name)
{
	uint32_t number;

	return ids->values && stringset_find(&ids->names, name, &number) ? ids->values[number]
									 : NAN;
}

static double step_value(const struct expr *expr, const struct expr_step *step,
			 const struct expr_ids *ids, const double *earlier)
{
	const uint32_t *operands = step->operands;

	if (step->op == EXPR_NUMBER)
		return step->number;
	if (!expr_operand_count(step->op))
		return id_value(ids, expr->names.texts.items[step->name]);
	const double first = earlier[operands[0]];

	if (step->op == EXPR_NEGATE)
		return -first;
	if (step->op == EXPR_IF)
		return isnan(first) ? NAN : earlier[operands[first != 0 ? 1 : 2]];
	return combine(step->op, first, earlier[operands[1]]);
}

/* The value of every step, to be freed. */
static double *run(const struct expr *expr, const struct expr_ids *ids)
{
	double *values = mem_alloc(expr->steps.count, sizeof(*values));

	for (size_t i = 0; i < expr->steps.count; i++)
		values[i] = step_value(expr, &expr->steps.items[i], ids, values);
	return values;
}

double expr_evaluate(const struct expr *expr, const struct expr_ids *ids)
{
	autofree double *values = run(expr, ids);
	const double result = values[expr->steps.count - 1];

	return isfinite(result) ? result + 0.0 : NAN; /* the sum turns -0 into 0 */
}

/* A step that has a value with every id missing is a constant, so its operands are not needed. */
void expr_gather(const struct expr *expr, struct expr_ids *ids)
{
	autofree double *constants = run(expr, &(struct expr_ids){});
	autofree bool *needed = mem_alloc(expr->steps.count, sizeof(*needed));

	needed[expr->steps.count - 1] = true;
	for (size_t i = expr->steps.count; i--;) {
		const struct expr_step *step = &expr->steps.items[i];

		if (!needed[i] || !isnan(constants[i]))
			continue;
		if (step->op == EXPR_IF && !isnan(constants[step->operands[0]]))
			needed[step->operands[constants[step->operands[0]] != 0 ? 1 : 2]] = true;
		else
			for (unsigned j = 0; j < expr_operand_count(step->op); j++)
				needed[step->operands[j]] = true;
	}
	for (size_t i = 0; i < expr->steps.count; i++)
		if (needed[i] && expr->steps.items[i].op == EXPR_ID)
			stringset_add(&ids->names,
				      expr->names.texts.items[expr->steps.items[i].name]);
}
