/* The symbols that an ELF file exports. They are there even when it is stripped. */
#pragma once

#include "sources/symbolize/elf/layout.h"

#define autoexports CLEANUP(exports_deinit)

struct exports {
	const struct elf_layout *layout;
	struct file_window symbols, names, hashes;
	uint64_t steps; /* of all look-ups so far */
};

struct exports exports_open(const struct elf_layout *layout);
void exports_deinit(struct exports *exports);
/* False unless the file itself defines it. */
bool exports_find(struct exports *exports, const char *name, GElf_Sym *symbol);
/* The first bytes of a variable as the file has them, which is before any relocation. */
bool exports_read(struct exports *exports, const char *name, void *to, size_t size);
