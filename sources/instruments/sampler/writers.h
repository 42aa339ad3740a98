/* Opens the perf events that write to the sampler's rings, on each CPU and in their groups. */
#pragma once

#include "sources/instruments/sampler/evlist.h"

/* What every event of the sampler has, so that their records can be ordered and read alike. */
void writers_set_common(struct perf_event_attr *attr, uint64_t read_format);
/* With no task, on whole CPUs or the target's cgroup. On failure, errno is the cause. */
bool writers_start_sampling(const struct evlist *evlist, struct evsel *evsel,
			    const struct target_task *task, struct error *error);
bool writers_start_sideband(const struct evlist *evlist, struct channel *channel,
			    const struct target_task *task, struct error *error);
