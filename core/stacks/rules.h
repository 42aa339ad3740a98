/* How to get from a frame to its caller's, for each address of one DSO. */
#pragma once

#include "core/base/common.h"

struct rule_table;

void rule_table_destroy(struct rule_table *table);
