/* A JVM's compiled methods keep no frame pointer unless it is told to, and have no rules either. */
#pragma once

#include "sources/images/image.h"

/*
 * For the generated code of such a JVM: posts a notice, and gives rules that end a stack there.
 * NULL for any other generated code.
 */
struct rule_table *java_open_rules(struct image *image);
