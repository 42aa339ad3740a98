/*
 *	expr    = binary ["if" binary "else" expr]
 *	binary  = operand {operator operand}
 *	operand = "-" operand | "(" expr ")" | number | "NaN" | literal | id
 *		| function "(" binary "," binary ")" | predicate "(" id ")"
 */
#include "core/base/text.h"
#include "core/pmu/metrics/expr.h"

#include <math.h>

enum token_kind {
	TOKEN_END,
	TOKEN_NUMBER,
	TOKEN_WORD,    /* an id, a function or a keyword */
	TOKEN_LITERAL, /* #smt_on */
	TOKEN_SIGN,    /* one character: an operator, a bracket or a comma */
};

struct token {
	enum token_kind kind;
	const char *start;
	size_t length;
};

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define ESCAPED "-,="

static bool is_one_of(char character, const char *set)
{
	return character && strchr(set, character);
}

static size_t number_length(const char *text)
{
	size_t length = strspn(text, DIGITS), digits = length;

	if (text[length] == '.') {
		digits += strspn(text + length + 1, DIGITS);
		length = digits + 1;
	}
	if (!digits)
		return 0;
	if (text[length] == 'e') {
		const size_t exponent = length + 1 + (text[length + 1] == '-');

		if (is_one_of(text[exponent], DIGITS))
			length = exponent + strspn(text + exponent, DIGITS);
	}
	return length;
}

/* Between two @ an '=' needs no backslash: vendors write msr@tsc\,cpu=cpu_core@. */
static size_t word_length(const char *text)
{
	bool in_terms = false;
	size_t length = 0;

	for (;; length++) {
		if (text[length] == '\\' && is_one_of(text[length + 1], ESCAPED))
			length++;
		else if (text[length] == '@')
			in_terms = !in_terms;
		else if (!is_one_of(text[length], LETTERS DIGITS "_.:?") &&
			 !(in_terms && text[length] == '='))
			return length;
	}
}

static bool bad_character(const char *text, struct error *error)
{
	const char *end = text;

	text_next_char(&end);
	if (is_one_of(*text, "=!"))
		return error_usage(error, "there is no '%c'; the only comparisons are < and >",
				   *text);
	if (*text == '\\')
		return error_usage(error, "a backslash goes only before '-', ',' or '='");
	return error_usage(error, "'%.*s' has no meaning in an expression", (int)(end - text),
			   text);
}

static double token_number(const struct token *token)
{
	autofree char *text = mem_strndup(token->start, token->length);

	return strtod(text, NULL);
}

/* Skips blanks and reads a token. On failure its start is where the fault is. */
static bool token_read(struct token *token, const char *text, struct error *error)
{
	text += strspn(text, " \t\r\n");
	const size_t number = number_length(text), word = word_length(text);

	if (number && word == number + 1 && text_after(text + number, "e+")) {
		token->start = text;
		return error_usage(error, "an exponent takes no '+'; write it as in 1e6");
	}
	if (number && number >= word)
		*token = (struct token){ TOKEN_NUMBER, text, number };
	else if (word)
		*token = (struct token){ TOKEN_WORD, text, word };
	else if (*text == '#')
		*token = (struct token){ TOKEN_LITERAL, text, 1 + word_length(text + 1) };
	else
		*token = (struct token){ *text ? TOKEN_SIGN : TOKEN_END, text, *text != '\0' };
	if (token->kind == TOKEN_NUMBER && isinf(token_number(token)))
		return error_usage(error, "the number is too large");
	return token->kind != TOKEN_SIGN || is_one_of(*text, "|^&<>+-*/%(),") ||
	       bad_character(text, error);
}

static bool token_is(const struct token *token, const char *text)
{
	return strlen(text) == token->length && strncmp(token->start, text, token->length) == 0;
}

char *expr_unescape(const char *word, size_t length)
{
	char *name = mem_alloc(length + 1, 1), *end = name;

	for (size_t i = 0; i < length; i++)
		if (word[i] != '\\')
			*end++ = word[i] == '@' ? '/' : word[i];
	return name;
}

char *expr_escape(const char *name)
{
	char *spelling = mem_alloc(strlen(name) + 1, 2), *end = spelling;

	for (; *name; name++) {
		if (is_one_of(*name, ESCAPED))
			*end++ = '\\';
		*end++ = *name == '/' ? '@' : *name;
	}
	return spelling;
}

struct expr_symbol {
	const char *text;
	enum expr_op op;
	unsigned precedence; /* of an operator: the highest binds tightest */
};

static const struct expr_symbol operators[] = {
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

static const struct expr_symbol functions[] = {
	{ "min", EXPR_MIN, 0 },
	{ "max", EXPR_MAX, 0 },
	{ "d_ratio", EXPR_RATIO, 0 },
	{ "has_event", EXPR_HAS_EVENT, 0 },
	{ "source_count", EXPR_SOURCE_COUNT, 0 },
	{ "strcmp_cpuid_str", EXPR_IS_CPU_MODEL, 0 },
	{},
};

/* Each parse function leaves its result as the last step. */
struct expr_parser {
	struct expr *expr;
	const char *text;
	struct token token;
	bool after_slash;
	unsigned depth;
	struct error *error;
};

static bool parse_conditional(struct expr_parser *parser);
static bool parse_binary(struct expr_parser *parser, unsigned min_precedence);
static bool parse_operand(struct expr_parser *parser);

static const struct expr_symbol *find(const struct expr_symbol *symbols, const struct token *token)
{
	for (; symbols->text; symbols++)
		if (token_is(token, symbols->text))
			return symbols;
	return NULL;
}

static bool advance(struct expr_parser *parser)
{
	parser->after_slash = token_is(&parser->token, "/");
	return token_read(&parser->token, parser->token.start + parser->token.length,
			  parser->error);
}

static bool unexpected(struct expr_parser *parser, const char *wanted)
{
	const struct token *token = &parser->token;

	if (token->kind == TOKEN_END)
		return error_usage(parser->error, "expected %s before the end", wanted);
	return error_usage(parser->error, "expected %s, not '%.*s'%s", wanted,
			   (int)MIN(token->length, 80), token->start,
			   token_is(token, "if") ? "; a condition here needs parentheses" : "");
}

static bool expect(struct expr_parser *parser, const char *text)
{
	autofree char *quoted = mem_printf("'%s'", text);

	return token_is(&parser->token, text) ? advance(parser) : unexpected(parser, quoted);
}

static uint32_t last_step(const struct expr_parser *parser)
{
	return parser->expr->steps.count - 1;
}

static bool add_operation(struct expr_parser *parser, enum expr_op op, uint32_t a, uint32_t b,
			  uint32_t c)
{
	expr_add(parser->expr, (struct expr_step){ .op = op, .operands = { a, b, c } });
	return true;
}

static bool add_named(struct expr_parser *parser, enum expr_op op)
{
	autofree char *name = expr_unescape(parser->token.start, parser->token.length);

	expr_add(parser->expr, (struct expr_step){
				       .op = op,
				       .at = parser->token.start - parser->text,
				       .name = stringset_add(&parser->expr->names, name),
			       });
	return advance(parser);
}

static bool add_number(struct expr_parser *parser, double number)
{
	expr_add(parser->expr, (struct expr_step){ .op = EXPR_NUMBER, .number = number });
	return advance(parser);
}

static bool parse_nested(struct expr_parser *parser, bool (*parse)(struct expr_parser *parser))
{
	if (parser->depth == EXPR_NESTING_LIMIT)
		return error_usage(parser->error, "it nests more than %d deep", EXPR_NESTING_LIMIT);
	parser->depth++;
	const bool ok = advance(parser) && parse(parser);

	parser->depth--;
	return ok;
}

static bool parse_argument(struct expr_parser *parser)
{
	return parse_binary(parser, 0);
}

static bool parse_call(struct expr_parser *parser, enum expr_op op)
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

static bool parse_id(struct expr_parser *parser)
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

static bool parse_operand(struct expr_parser *parser)
{
	const struct token *token = &parser->token;
	const struct expr_symbol *function = find(functions, token);

	if (function)
		return parse_call(parser, function->op);
	if (token_is(token, "-"))
		return parse_nested(parser, parse_operand) &&
		       add_operation(parser, EXPR_NEGATE, last_step(parser), 0, 0);
	if (token_is(token, "("))
		return parse_nested(parser, parse_conditional) && expect(parser, ")");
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

static bool parse_binary(struct expr_parser *parser, unsigned min_precedence)
{
	const struct expr_symbol *symbol;

	if (!parse_operand(parser))
		return false;
	while ((symbol = find(operators, &parser->token)) && symbol->precedence >= min_precedence) {
		const uint32_t left = last_step(parser);

		if (!advance(parser) || !parse_binary(parser, symbol->precedence + 1))
			return false;
		add_operation(parser, symbol->op, left, last_step(parser), 0);
	}
	return true;
}

static bool parse_conditional(struct expr_parser *parser)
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
	       parse_nested(parser, parse_conditional) &&
	       add_operation(parser, EXPR_IF, condition, chosen, last_step(parser));
}

bool expr_parse(struct expr *expr, const char *text, struct error *error)
{
	struct expr_parser parser = { expr, text, .token.start = text, .error = error };

	if (strnlen(text, EXPR_LENGTH_LIMIT + 1) > EXPR_LENGTH_LIMIT)
		return error_usage(error, "the expression is longer than %d bytes",
				   EXPR_LENGTH_LIMIT);
	if (advance(&parser) && parse_conditional(&parser) &&
	    (parser.token.kind == TOKEN_END || unexpected(&parser, "an operator")))
		return true;
	return expr_locate_error(error, text, parser.token.start - text);
}

bool expr_locate_error(struct error *error, const char *text, size_t at)
{
	enum {
		AROUND = 80 /* bytes quoted on each side of the column */
	};
	const size_t start = at - MIN(at, AROUND), end = at + strnlen(text + at, AROUND);

	return error_prefix(error, "'%s%.*s%s' at column %zu", start ? "..." : "",
			    (int)(end - start), text + start, text[end] ? "..." : "", at + 1);
}
