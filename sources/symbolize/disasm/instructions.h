/* Disassembles a function into a listing, from a file, /proc/kcore or a process's memory. */
#pragma once

#include "core/model/symbolizer.h"
#include "core/symbols/listing.h"
#include "core/symbols/symbols.h"
#include "sources/symbolize/elf/file.h"

struct code_source {
	enum dso_kind kind;
	const struct elf_file *file; /* closed if the DSO has none */
	int pid;		     /* a process that ran it; NO_ID in a recording */
};

void instructions_add(struct listing *listing, const struct code_source *origin,
		      const struct symbols *symbols, uint64_t start, uint64_t end);
