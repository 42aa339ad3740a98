#include "core/pmu/metrics/lexer.h"

#include "core/base/memory.h"
#include "core/base/text.h"

#include <math.h>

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

static bool refuse_character(const char *text, struct error *error)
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

bool token_read(struct token *token, const char *text, struct error *error)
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
	       refuse_character(text, error);
}

bool token_is(const struct token *token, const char *text)
{
	return strlen(text) == token->length && strncmp(token->start, text, token->length) == 0;
}

double token_number(const struct token *token)
{
	autofree char *text = mem_strndup(token->start, token->length);

	return strtod(text, NULL);
}

char *token_name(const struct token *token)
{
	char *name = mem_alloc(token->length + 1, 1), *end = name;

	for (size_t i = 0; i < token->length; i++)
		if (token->start[i] != '\\')
			*end++ = token->start[i] == '@' ? '/' : token->start[i];
	return name;
}

char *token_spelling(const char *name)
{
	char *spelling = mem_alloc(strlen(name) + 1, 2), *end = spelling;

	for (; *name; name++) {
		if (is_one_of(*name, ESCAPED))
			*end++ = '\\';
		*end++ = *name == '/' ? '@' : *name;
	}
	return spelling;
}
