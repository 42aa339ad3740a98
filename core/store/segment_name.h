/* The names in a recorder's folder: NNNNNNNN-YYYYMMDDTHHMMSSZ.ptop, in the order of the numbers. */
#pragma once

#include "core/base/common.h"

struct segment_name {
	char text[48];
};

struct segment_name segment_name_of(uint64_t number, uint64_t wall_start);
/* False for any other name. */
bool segment_name_parse(const char *name, uint64_t *number);
