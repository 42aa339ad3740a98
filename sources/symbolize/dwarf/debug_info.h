/* One DSO's DWARF, in memory, with an index from addresses to its compilation units. */
#pragma once

#include "core/base/error.h"
#include "sources/symbolize/elf/file.h"

#include <elfutils/libdw.h>
#include <sys/stat.h>

struct debug_info;

struct source_line {
	const char *file; /* as in the line table, so it may be relative to DW_AT_comp_dir */
	unsigned line;
};

/* Takes the file that has the DWARF, and its dwz supplement. Either may be closed. */
struct debug_info *debug_info_open(struct elf_file file, struct elf_file supplement,
				   struct error *error);
/* NULL is allowed. */
void debug_info_close(struct debug_info *info);
/* The status of the file that it was read from. */
const struct stat *debug_info_status(const struct debug_info *info);

/*
 * Runs work that may make libdw allocate, under the memory limit. If the limit is hit, the DWARF is
 * unloaded for good. Only the loader thread may call this.
 */
bool debug_info_run(struct debug_info *info, void (*work)(void *context), void *context);
/* Why the DWARF was unloaded; or NULL. */
const char *debug_info_error(const struct debug_info *info);

/* Whether a range with this start is code that the linker kept. Discarded ranges overlap that. */
bool debug_info_is_kept(const struct debug_info *info, uint64_t start);
/* Also loads the unit's line table. */
bool debug_info_find_unit(struct debug_info *info, uint64_t address, Dwarf_Die *unit);
bool unit_find_line(Dwarf_Die *unit, uint64_t address, struct source_line *place);
/* The whole path of one of the unit's files, to be freed. */
char *unit_file_path(Dwarf_Die *unit, const char *file);
