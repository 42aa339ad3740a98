/* The words of a metric expression. */
#pragma once

#include "core/base/error.h"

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

/* Reads the token at or after the text. On failure its start is the offending place. */
bool token_read(struct token *token, const char *text, struct error *error);
bool token_is(const struct token *token, const char *text);
double token_number(const struct token *token);
/* A word with its escapes undone and '/' for '@'. To be freed. */
char *token_name(const struct token *token);
/* The other way: how an event is written in an expression. To be freed. */
char *token_spelling(const char *name);
