/* Frees the symbol tables of programs that have gone, and keeps the names that history shows. */
#pragma once

#include "core/model/history.h"

struct dso_list {
	ARRAY(struct dso *) all; /* borrowed */
};

/* Gives each idle DSO a table of just the functions that have samples, and adds it to the list. */
void history_prune_tables(const struct history *history, struct dso_list *pruned);
