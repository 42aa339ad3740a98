/* A factor and the unit that it gives, written as one word: "100%", "6.1e-5MiB". */
#pragma once

#include "core/base/common.h"

struct scale {
	double factor;
	const char *unit; /* or NULL */
};

/*
 * The unit points into the text. NULL is a factor of 1. False unless the text starts with a number
 * above 0 that is whole: "0,001k" and "1 000" are not 0 and 1 with odd units.
 */
bool scale_parse(const char *text, struct scale *scale);
