/* perf's language of metric expressions, parsed into a list of steps. */
#pragma once

#include "core/base/error.h"
#include "core/base/stringset.h"

enum {
	EXPR_LENGTH_LIMIT = 65536,
	EXPR_NESTING_LIMIT = 128,
};

enum expr_op {
	EXPR_NUMBER,

	/* These have a name. */
	EXPR_ID,
	EXPR_LITERAL,
	EXPR_HAS_EVENT,
	EXPR_SOURCE_COUNT,
	EXPR_IS_CPU_MODEL,

	/* These have operands. */
	EXPR_NEGATE,
	EXPR_OR,
	EXPR_XOR,
	EXPR_AND,
	EXPR_LESS,
	EXPR_GREATER,
	EXPR_ADD,
	EXPR_SUBTRACT,
	EXPR_MULTIPLY,
	EXPR_DIVIDE,
	EXPR_MODULO,
	EXPR_MIN,
	EXPR_MAX,
	EXPR_RATIO,
	EXPR_IF, /* the condition, then the two choices */

	EXPR_OP_COUNT
};

struct expr_step {
	enum expr_op op;
	uint32_t at; /* its offset in the text */
	union {
		double number;
		uint32_t name;	      /* in the expression's names */
		uint32_t operands[3]; /* earlier steps */
	};
};

/* The last step gives the result. A zeroed one is empty. */
struct expr {
	ARRAY(struct expr_step) steps;
	struct stringset names; /* with escapes undone, and '/' for '@' */
};

/* The expression must be empty, and is the caller's to release also after a failure. */
bool expr_parse(struct expr *expr, const char *text, struct error *error);
void expr_deinit(struct expr *expr);
/* Returns the step's index. */
uint32_t expr_add(struct expr *expr, struct expr_step step);
unsigned expr_operand_count(enum expr_op op);
/* A word with its escapes undone and '/' for '@', and the reverse. Both are to be freed. */
char *expr_unescape(const char *word, size_t length);
char *expr_escape(const char *name);
/* Prefixes the error with the text and the column. Returns false. */
bool expr_locate_error(struct error *error, const char *text, size_t at);

/* From the names of the ids to their values. NAN is a missing value, and 0 is not. */
struct expr_ids {
	struct stringset names;
	double *values; /* by the name's number; NULL until one is set */
};

void expr_ids_set(struct expr_ids *ids, uint32_t number, double value);
void expr_ids_deinit(struct expr_ids *ids);

/*
 * Adds the ids that the result depends on; a branch that a constant condition rules out adds none.
 * Literals and predicates must have been replaced by numbers.
 */
void expr_gather(const struct expr *expr, struct expr_ids *ids);
/* NAN if it needs a missing value or divides by zero. */
double expr_evaluate(const struct expr *expr, const struct expr_ids *ids);
