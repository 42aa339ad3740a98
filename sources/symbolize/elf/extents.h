/* Where functions start and end, from the unwind tables that stripping leaves in place. */
#pragma once

#include "core/symbols/builder.h"
#include "sources/symbolize/elf/window.h"

/* Adds a symbol with no name for each entry of an .eh_frame that lies at this address. */
void extents_read(struct symtab *table, struct window *frames, uint64_t address, bool wide);
/* The address of the .eh_frame that an .eh_frame_hdr at this address belongs to; or 0. */
uint64_t extents_locate(struct window *header, uint64_t address, bool wide);
