/* Debug sections, which may be compressed with zlib or zstd. */
#pragma once

#include "sources/symbolize/elf/layout.h"

/* How a section's contents are stored, as its header says. */
struct section_packing {
	uint64_t header_size; /* 0 if they are not compressed */
	uint64_t size;	      /* once they are decompressed */
	bool zstd;
};

bool dwarf_section_is_compressed(const struct elf_section *section);
struct section_packing dwarf_section_packing(const struct elf_layout *layout,
					     const struct elf_section *section);
/* A section's bytes, decompressed, to be freed. NULL, with a size of 0, if over the limit. */
void *dwarf_copy_section(const struct elf_layout *layout, const struct elf_section *section,
			 size_t limit, size_t *size);
