/* Reading just the wanted parts of an ELF file, and then letting go of it. */
#pragma once

#include "core/base/cursor.h"
#include "sources/images/image.h"

#include <elfutils/libdw.h>
#include <gelf.h>

/* DWARF and unwind tables are held in memory. A file with more of them is done without. */
#define DWARF_SIZE_LIMIT (UINT64_C(1) << 30)

/* The section's name, never NULL, with its header filled in. */
const char *section_describe(Elf *elf, Elf_Scn *section, GElf_Shdr *header);
/* The first one of that name that has contents; or NULL. */
Elf_Scn *section_find(Elf *elf, const char *name, GElf_Shdr *header);
/* Empty if it cannot be read. It lasts as long as its file. */
struct cursor section_bytes(Elf_Scn *section);

/*
 * Reads the DWARF sections with these endings ("info", "line"; then NULL) and hides the rest from
 * libdw. That would read them all, and open whichever dwz file the headers name.
 */
Dwarf *sections_open_dwarf(struct elf_file *file, const char *const *wanted, bool *too_large);
/* Closes the descriptor. What was read stays usable, and no more will be. */
void sections_done(struct elf_file *file);
