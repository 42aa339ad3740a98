/* --global, --per-socket and their kin, for the main command and for `ptop topology`. */
#pragma once

#include <argp.h>

/* An argp child, whose input is an enum grouping *. Its keys are -A and 0x1000 upwards. */
extern const struct argp grouping_options;
