/* The vDSO is stripped, and most of its time is in helpers that its exports only jump to. */
#pragma once

#include "core/symbols/builder.h"
#include "sources/symbolize/elf/layout.h"

/* Gives such helpers the exports' names, in a finished table that nothing else uses yet. */
void jumps_follow(struct symtab *table, const struct layout *layout);
