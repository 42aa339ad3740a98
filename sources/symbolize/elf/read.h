/* All the names that an ELF file and its debug file have. */
#pragma once

#include "core/symbols/builder.h"
#include "sources/symbolize/elf/layout.h"

#define ORIGIN_DEBUG_FILE "debug file"
#define ORIGIN_DWARF "DWARF"

struct elf_request {
	const struct elf_layout *code;
	const struct elf_layout *debug; /* or NULL */
	bool with_variables;
	bool leave_names;  /* of the main table, in the file: see core/symbols/symbols.h */
	bool follow_jumps; /* code with no name takes that of a function that only jumps to it */
	/* Optional. Adds the functions that the file's DWARF has; false if there are none. */
	bool (*read_dwarf)(void *context, const struct elf_file *file, struct symtab *table);
	void *context;
};

/* Sets complete to whether the names of functions that are not exported are among them. */
struct symbols *elf_read_symbols(const struct elf_request *request, bool *complete);

/* Names PLT stubs: name@plt. ifuncs is a finished table of the file's indirect functions. */
void plt_read(struct symtab *table, const struct elf_layout *layout, const struct symtab *ifuncs);
