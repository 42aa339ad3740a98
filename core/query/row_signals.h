/* The signals of the process or the cgroup that a row stands for. Its query must ask for them. */
#pragma once

#include "core/query/query.h"

/* NULL if the process has none: it was gone too soon, or this is a recording. */
const struct signal_row *row_process_signals(const struct table *table, const struct row *row);
/* The user's name, or else number; to be freed. NULL if unknown. The process may be NULL. */
char *process_user(const struct table *table, const struct signal_row *process, int uid);
/* Of a cgroup and its ancestors, the one with the lowest such limit. NULL if that is unknown. */
const struct signal_row *cgroup_limiter(const struct signal_table *signals, const char *cgroup,
					enum signal limit);
/* The part of a span of that length in which its quota held the cgroup back; or NAN. */
double cgroup_throttled_share(const struct signal_row *cgroup, double seconds);
