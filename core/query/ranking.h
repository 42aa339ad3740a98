/* The order of a table's rows. For this folder alone. */
#pragma once

#include "core/query/query.h"

/* The heaviest first; then by their children's weight, and last as they came. */
void rank_rows(struct table *table);
