/* Has libdw run the instructions of one entry, if they are harmless. */
#pragma once

#include "sources/symbolize/cfi/cfi_section.h"

#include <elfutils/libdw.h>

struct cfi_run {
	Dwarf_Frame *frame; /* NULL if the entry was refused */
	Dwarf_CFI *cfi;
	Elf *elf;
	void *file;
};

#define autorun CLEANUP(cfi_run_deinit)

/* Up to an address in the entry. The machine is an EM_* number. */
struct cfi_run cfi_run(const struct fde *entry, uint16_t machine, uint64_t address);
void cfi_run_deinit(struct cfi_run *run);
