/*
 * Finds the files of split DWARF. The program's user chooses their paths, and may have subverted
 * the child that gets them. So they are opened as source files are, with that user's rights.
 */
#pragma once

#include "sources/symbolize/dwarf/source_files.h"
#include "sources/symbolize/elf/file.h"

struct split_search {
	struct source_credentials reader;
	const char *program; /* its path, as it was mapped */
	const char *symfs;   /* or NULL */
};

/* The package, PROGRAM.dwp. debug is the file that has the skeleton units. */
bool split_package_open(const struct split_search *search, const struct elf_file *debug,
			struct elf_file *file);
/* The .dwo file at that path, or else beside the program. */
bool split_unit_open(const struct split_search *search, const char *path, struct elf_file *file);
