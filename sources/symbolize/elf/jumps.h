/* The vDSO is stripped, and most of its time is in helpers that its exports only jump to. */
#pragma once

#include "core/symbols/builder.h"
#include "sources/symbolize/elf/layout.h"

/* Gives such helpers the exports' names. The table must be finished, and not yet shared. */
void jumps_follow(struct symtab *table, const struct layout *layout);
