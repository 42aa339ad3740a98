/* The metrics that need no file. Some are written to suit what this machine can count. */
#pragma once

#include "core/pmu/metrics/table.h"

void built_in_metrics_add(struct metric_table *table);
