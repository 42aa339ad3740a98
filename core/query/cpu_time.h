/* From weights to CPU time. */
#pragma once

#include "core/model/interval.h"

/*
 * Sets each cell's cpu_seconds in an interval that has just arrived. The map, empty at first,
 * carries time that had no sample on to the next call.
 */
void cpu_time_assign(struct interval *interval, struct idmap *carried);
