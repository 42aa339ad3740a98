/* Fewer cells that tell the same story. */
#pragma once

#include "core/model/interval.h"

/*
 * Gives about that many cells of the interval, to be freed, and sets how many exactly. Heavy ones
 * stay as they are. Light ones are taken in runs, in order of address, and each run's amounts go to
 * one of its members, drawn by weight. So no figure is biased, and a function's is off by about one
 * run at most.
 */
struct cell *interval_resample(const struct interval *interval, size_t *count);
