/* Adds source lines to a listing: the function's own first, then those of each inlined function. */
#pragma once

#include "core/symbols/listing.h"
#include "sources/symbolize/dwarf/debug_info.h"
#include "sources/symbolize/dwarf/source_files.h"

void lines_add(struct listing *listing, struct debug_info *info,
	       const struct source_credentials *reader);
