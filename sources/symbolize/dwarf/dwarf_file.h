/* Reads chosen DWARF sections of a file into memory, and then closes its descriptor. */
#pragma once

#include "sources/symbolize/elf/layout.h"

#include <elfutils/libdw.h>

/* A file with more DWARF is treated as having none. */
#define DWARF_SIZE_LIMIT (UINT64_C(1) << 30)

/* A zeroed one is closed. */
struct dwarf_file {
	struct elf_file file; /* opened by the caller */
	Dwarf *dwarf;
	ARRAY(void *) decompressed; /* zstd sections, which libelf only borrows */
	bool too_large;
	uint64_t code_start; /* linkers give discarded code an address below this */
};

/*
 * Reads the sections with these suffixes ("info", "line"; then NULL). The rest are hidden from
 * libdw, which would read them all and open any dwz file they name. A failure closes the file.
 */
bool dwarf_file_read(struct dwarf_file *from, const char *const *wanted);
void dwarf_file_close(struct dwarf_file *from);

/* A section's bytes, decompressed, to be freed. NULL, with a size of 0, if over the limit. */
void *dwarf_copy_section(const struct elf_layout *layout, const struct elf_section *section,
			 size_t limit, size_t *size);

/* Overwrites each sequence of .debug_line that starts below code_start, so that it has no rows. */
void dropped_lines_erase(uint8_t *section, size_t size, uint64_t code_start);
