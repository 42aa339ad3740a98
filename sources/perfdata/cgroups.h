/* The cgroup of each sample, where perf record had --all-cgroups. A zeroed table is empty. */
#pragma once

#include "core/base/idmap.h"
#include "sources/perf/decode.h"
#include "sources/perfdata/format.h"

struct recorded_cgroups {
	struct idmap paths; /* by id */
};

/* Takes a PERF_RECORD_CGROUP. */
void recorded_cgroups_add(struct recorded_cgroups *cgroups, const struct raw_record *raw);
/* Puts the record that moves the sample's process to the sample's cgroup, if that is known. */
void recorded_cgroups_put(const struct recorded_cgroups *cgroups,
			  const struct perf_event_attr *attr, const struct perf_decoded *sample,
			  struct record_sink *sink);
void recorded_cgroups_deinit(struct recorded_cgroups *cgroups);
