/* Debug sections, which may be compressed with zlib or zstd. */
#pragma once

#include "sources/symbolize/elf/layout.h"

bool dwarf_section_is_compressed(const struct elf_section *section);
/* Once it is decompressed, as its header says. */
uint64_t dwarf_section_size(const struct elf_layout *layout, const struct elf_section *section);
/* A section's bytes, decompressed, to be freed. NULL, with a size of 0, if over the limit. */
void *dwarf_copy_section(const struct elf_layout *layout, const struct elf_section *section,
			 size_t limit, size_t *size);
