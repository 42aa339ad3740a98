/* The queries of ptop lookup, answered a batch at a time. */
#pragma once

#include "core/symbols/symbols.h"

struct question {
	const char *text;
	uint64_t address;
	uint32_t holder; /* the index of the symbol that holds it */
	bool by_address;
};

struct questions {
	const struct symbols *symbols;
	bool json, mangled;
	ARRAY(struct question) waiting;
};

/* The text must last until it is answered. */
void questions_add(struct questions *questions, const char *text);
/* Prints the answers in the order of asking, and leaves nothing to free. */
void questions_answer(struct questions *questions);
