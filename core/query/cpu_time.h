/* How much CPU time each cell stands for. */
#pragma once

#include "core/model/interval.h"

/* Sets cpu_seconds in an interval that has just arrived. */
void cpu_time_assign(struct interval *interval);
