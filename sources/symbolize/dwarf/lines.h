/* Gives a listing its source lines, in the order in which a person would read them. */
#pragma once

#include "core/symbols/listing.h"
#include "sources/symbolize/dwarf/debug_info.h"
#include "sources/symbolize/dwarf/source_files.h"

void lines_add(struct listing *listing, struct debug_info *info,
	       const struct source_reader *reader);
