/* A unit's files, and the line of each of its addresses. A split unit uses its skeleton's. */
#pragma once

#include "sources/symbolize/dwarf/child/unit.h"

/* The whole path, or NULL. */
const char *unit_file(struct dwarf_unit *unit, uint64_t index);
/* Sets the frame's file and line, if the address has them. */
void unit_find_line(struct dwarf_unit *unit, uint64_t address, struct source_frame *frame);
/* A path that may be relative to the unit's build folder, joined to that. */
const char *unit_path(const struct dwarf_unit *unit, const char *path);
void unit_free_lines(struct dwarf_unit *unit);
