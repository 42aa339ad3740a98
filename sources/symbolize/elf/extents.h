/* Function boundaries from .eh_frame, which survives stripping. */
#pragma once

#include "core/symbols/builder.h"
#include "sources/symbolize/elf/window.h"

/* Adds a nameless symbol for each FDE. address is that of the .eh_frame. */
void extents_read(struct symtab *table, struct file_window *frames, uint64_t address, bool wide);
/* The address of the .eh_frame that an .eh_frame_hdr at this address belongs to; or 0. */
uint64_t extents_locate(struct file_window *header, uint64_t address, bool wide);
