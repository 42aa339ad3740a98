/*
 *	choice  = binary ["if" binary "else" choice]
 *	binary  = operand {operator operand}
 *	operand = "-" operand | "(" choice ")" | number | "NaN" | literal | id
 *		| function "(" binary "," binary ")" | question "(" id ")"
 */
#include "core/pmu/metrics/expr.h"
#include "core/pmu/metrics/lexer.h"

#include <math.h>

struct symbol {
	const char *text;
	enum expr_op op;
	unsigned binding; /* of an operator: the highest holds tightest */
};

static const struct symbol operators[] = {
	{ "|", EXPR_OR, 1 },
	{ "^", EXPR_XOR, 2 },
	{ "&", EXPR_AND, 3 },
	{ "<", EXPR_LESS, 4 },
	{ ">", EXPR_GREATER, 4 },
	{ "+", EXPR_ADD, 5 },
	{ "-", EXPR_SUBTRACT, 5 },
	{ "*", EXPR_MULTIPLY, 6 },
	{ "/", EXPR_DIVIDE, 6 },
	{ "%", EXPR_MODULO, 6 },
	{},
};

static const struct symbol functions[] = {
	{ "min", EXPR_MIN, 0 },
	{ "max", EXPR_MAX, 0 },
	{ "d_ratio", EXPR_RATIO, 0 },
	{ "has_event", EXPR_HAS_EVENT, 0 },
	{ "source_count", EXPR_SOURCE_COUNT, 0 },
	{ "strcmp_cpuid_str", EXPR_IS_CPU_MODEL, 0 },
	{},
};

/* Each parse function leaves its result as the last step. */
struct parser {
	struct expr *expr;
	const char *text;
	struct token token;
	bool after_slash;
	unsigned depth;
	struct error *error;
};

static bool parse_choice(struct parser *parser);
static bool parse_binary(struct parser *parser, unsigned loosest);
static bool parse_operand(struct parser *parser);

static const struct symbol *find(const struct symbol *symbols, const struct token *token)
{
	for (; symbols->text; symbols++)
		if (token_is(token, symbols->text))
			return symbols;
	return NULL;
}

static bool advance(struct parser *parser)
{
	parser->after_slash = token_is(&parser->token, "/");
	return token_read(&parser->token, parser->token.start + parser->token.length,
			  parser->error);
}

static bool unexpected(struct parser *parser, const char *wanted)
{
	const struct token *token = &parser->token;

	if (token->kind == TOKEN_END)
		return error_usage(parser->error, "expected %s before the end", wanted);
	return error_usage(parser->error, "expected %s, not '%.*s'%s", wanted,
			   (int)MIN(token->length, 80), token->start,
			   token_is(token, "if") ? "; a condition here needs parentheses" : "");
}

static bool expect(struct parser *parser, const char *text)
{
	autofree char *quoted = mem_printf("'%s'", text);

	return token_is(&parser->token, text) ? advance(parser) : unexpected(parser, quoted);
}

static uint32_t last_step(const struct parser *parser)
{
	return parser->expr->steps.count - 1;
}

static bool add_operation(struct parser *parser, enum expr_op op, uint32_t a, uint32_t b,
			  uint32_t c)
{
	expr_add(parser->expr, (struct expr_step){ .op = op, .operands = { a, b, c } });
	return true;
}

static bool add_named(struct parser *parser, enum expr_op op)
{
	autofree char *name = token_name(&parser->token);

	expr_add(parser->expr, (struct expr_step){
				       .op = op,
				       .at = parser->token.start - parser->text,
				       .name = stringset_add(&parser->expr->names, name),
			       });
	return advance(parser);
}

static bool add_number(struct parser *parser, double number)
{
	expr_add(parser->expr, (struct expr_step){ .op = EXPR_NUMBER, .number = number });
	return advance(parser);
}

static bool parse_nested(struct parser *parser, bool (*parse)(struct parser *parser))
{
	if (parser->depth == EXPR_NESTING_LIMIT)
		return error_usage(parser->error, "it nests more than %d deep", EXPR_NESTING_LIMIT);
	parser->depth++;
	const bool ok = advance(parser) && parse(parser);

	parser->depth--;
	return ok;
}

static bool parse_argument(struct parser *parser)
{
	return parse_binary(parser, 0);
}

static bool parse_call(struct parser *parser, enum expr_op op)
{
	if (!advance(parser))
		return false;
	if (!token_is(&parser->token, "("))
		return unexpected(parser, "'('");
	if (!expr_operand_count(op))
		return advance(parser) &&
		       (parser->token.kind == TOKEN_WORD || unexpected(parser, "a name")) &&
		       add_named(parser, op) && expect(parser, ")");
	if (!parse_nested(parser, parse_argument))
		return false;
	const uint32_t first = last_step(parser);

	return (token_is(&parser->token, ",") || unexpected(parser, "','")) &&
	       parse_nested(parser, parse_argument) && expect(parser, ")") &&
	       add_operation(parser, op, first, last_step(parser), 0);
}

static bool parse_id(struct parser *parser)
{
	const struct token id = parser->token;

	if (!add_named(parser, EXPR_ID))
		return false;
	if (!token_is(&parser->token, "("))
		return true;
	parser->token = id;
	return error_usage(parser->error,
			   "there is no function '%.*s'; there are min, max, d_ratio, has_event, "
			   "source_count and strcmp_cpuid_str",
			   (int)MIN(id.length, 80), id.start);
}

static bool parse_operand(struct parser *parser)
{
	const struct token *token = &parser->token;
	const struct symbol *function = find(functions, token);

	if (function)
		return parse_call(parser, function->op);
	if (token_is(token, "-"))
		return parse_nested(parser, parse_operand) &&
		       add_operation(parser, EXPR_NEGATE, last_step(parser), 0, 0);
	if (token_is(token, "("))
		return parse_nested(parser, parse_choice) && expect(parser, ")");
	if (token_is(token, "NaN"))
		return add_number(parser, NAN);
	if (token->kind == TOKEN_NUMBER)
		return add_number(parser, token_number(token));
	if (token->kind == TOKEN_LITERAL)
		return add_named(parser, EXPR_LITERAL);
	if (token->kind == TOKEN_WORD && !token_is(token, "if") && !token_is(token, "else"))
		return parse_id(parser);
	if (parser->after_slash)
		return error_usage(
			parser->error,
			"expected a divisor; an event such as msr/tsc/ is written msr@tsc@");
	return unexpected(parser, "a number, a name or '('");
}

static bool parse_binary(struct parser *parser, unsigned loosest)
{
	const struct symbol *symbol;

	if (!parse_operand(parser))
		return false;
	while ((symbol = find(operators, &parser->token)) && symbol->binding >= loosest) {
		const uint32_t left = last_step(parser);

		if (!advance(parser) || !parse_binary(parser, symbol->binding + 1))
			return false;
		add_operation(parser, symbol->op, left, last_step(parser), 0);
	}
	return true;
}

static bool parse_choice(struct parser *parser)
{
	if (!parse_binary(parser, 0))
		return false;
	if (!token_is(&parser->token, "if"))
		return true;
	const uint32_t chosen = last_step(parser);

	if (!advance(parser) || !parse_binary(parser, 0))
		return false;
	const uint32_t condition = last_step(parser);

	return (token_is(&parser->token, "else") || unexpected(parser, "'else'")) &&
	       parse_nested(parser, parse_choice) &&
	       add_operation(parser, EXPR_IF, condition, chosen, last_step(parser));
}

bool expr_parse(struct expr *expr, const char *text, struct error *error)
{
	struct parser parser = { expr, text, .token.start = text, .error = error };

	if (strnlen(text, EXPR_LENGTH_LIMIT + 1) > EXPR_LENGTH_LIMIT)
		return error_usage(error, "the expression is longer than %d bytes",
				   EXPR_LENGTH_LIMIT);
	if (advance(&parser) && parse_choice(&parser) &&
	    (parser.token.kind == TOKEN_END || unexpected(&parser, "an operator")))
		return true;
	return expr_blame(error, text, parser.token.start - text);
}

bool expr_blame(struct error *error, const char *text, size_t at)
{
	enum {
		AROUND = 80 /* of a long text, only so much on each side */
	};
	const size_t start = at - MIN(at, AROUND), end = at + strnlen(text + at, AROUND);

	return error_prefix(error, "'%s%.*s%s' at column %zu", start ? "..." : "",
			    (int)(end - start), text + start, text[end] ? "..." : "", at + 1);
}
