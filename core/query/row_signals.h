/* The signals of the process or the cgroup that a row stands for. Its query must ask for them. */
#pragma once

#include "core/query/query.h"

/* NULL if the process has none: it was gone too soon, or this is a recording. */
const struct signal_row *row_process_signals(const struct table *table, const struct row *row);
/* The name of its user, or else the number; to be freed. NULL if unknown. */
char *row_user(const struct table *table, const struct row *row);
