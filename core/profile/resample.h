/* Thins the cells of an interval that nothing else holds. */
#pragma once

#include "core/profile/interval.h"

/*
 * Leaves about that many cells. Heavy ones stay as they are. Light ones are taken in runs, in order
 * of address, and each run's amounts go to one of its members, drawn by weight. So no figure is
 * biased, and a function's is off by about one run at most.
 */
void interval_resample(struct interval *interval, size_t cells);
