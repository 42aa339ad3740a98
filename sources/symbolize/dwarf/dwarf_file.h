/* Reading just the wanted DWARF of a file into memory, and then letting go of the file. */
#pragma once

#include "sources/symbolize/elf/layout.h"

#include <elfutils/libdw.h>

/* A file with more DWARF is done without. */
#define DWARF_SIZE_LIMIT (UINT64_C(1) << 30)

/* A zeroed one is closed. */
struct dwarf_file {
	struct elf_file file; /* its owner opens this */
	Dwarf *dwarf;
	ARRAY(void *) unpacked; /* sections that libelf only borrows */
	bool too_large;
	uint64_t code_start; /* linkers give the code that they drop an address below this */
};

/*
 * Reads the sections with these endings ("info", "line"; then NULL) and hides the rest from libdw.
 * That would read them all, and open whichever dwz file they name. A failure closes the file.
 */
bool dwarf_file_read(struct dwarf_file *from, const char *const *wanted);
void dwarf_file_close(struct dwarf_file *from);

/* A section's bytes, decompressed, to be freed. NULL, with a size of 0, if there are too many. */
void *dwarf_copy_section(const struct layout *layout, const struct section *section, size_t limit,
			 size_t *size);
