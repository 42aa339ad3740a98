/* The demangled names of a table's rows, for filtering and sorting by them at every refresh. */
#pragma once

#include "core/query/query.h"

struct name_cache {
	struct idmap by_id;
	ARRAY(const char *) of_row; /* for the table's first rows, as far as it has come */
};

/* Leaves it empty and ready for use. */
void name_cache_deinit(struct name_cache *cache);
/* For a new table, most of whose rows the last one had too. */
void name_cache_restart(struct name_cache *cache, const struct table *table);
/* Goes on for a short while: demangling a large table at once would hold up the keys. */
void name_cache_advance(struct name_cache *cache, const struct table *table, bool demangle);
