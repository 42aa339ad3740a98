/* The first level of Intel's top-down method, from the events that the kernel names in sysfs. */
#pragma once

#include "core/pmu/metrics/table.h"

/* Adds the four shares, as the group "topdown". */
void topdown_metrics_add(struct metric_table *table);
