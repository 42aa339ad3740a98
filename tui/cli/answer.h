/* What ptop lookup found for one query, and how it prints. */
#pragma once

#include "core/symbols/symbols.h"

struct answer {
	const char *query;
	bool by_address;
	uint64_t address;
	const struct symbol *found; /* the functions first, then the variables */
	char *const *names;
	size_t functions, count;
};

/* To be freed. */
char *answer_name(const struct symbol *symbol, bool mangled);
/* A line for each symbol. */
void answer_print_text(const struct answer *answer);
/* One line, so that a script can pair answers with queries. */
void answer_print_json(const struct answer *answer);
