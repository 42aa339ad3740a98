/* Makes one interval of two, and makes one smaller. */
#pragma once

#include "core/model/interval.h"

/*
 * Neighbours, the older first; neither is changed. If the result would pass the limit of bytes it
 * is resampled: totals stay exact, and it reads like a profile taken at a lower rate. Generated
 * code merges across time only if it has been symbolized.
 */
struct interval *interval_merge(const struct interval *older, const struct interval *newer,
				size_t limit);
