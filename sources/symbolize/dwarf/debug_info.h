/* One DSO's DWARF, as ptop sees it: a file, and questions that a child answers. For the loader. */
#pragma once

#include "core/symbols/builder.h"
#include "sources/symbolize/dwarf/children.h"
#include "sources/symbolize/elf/file.h"
#include "sources/symbolize/files/paths.h"

struct debug_info;

/* Opens a file that the main one leads to. The path, of a split unit, may be anything. */
typedef bool debug_opener(void *context, enum dwarf_file_kind kind, const struct elf_file *main,
			  const char *path, struct elf_file *file);

/*
 * Keeps a handle on the file, and starts no child yet. NULL if it has no descriptor. lacks_symbols
 * says that its functions were named from this DWARF.
 */
struct debug_info *debug_info_open(struct dwarf_children *children, const struct elf_file *file,
				   bool lacks_symbols, debug_opener *opener, void *context);
/* NULL is allowed. It never blocks. */
void debug_info_close(struct debug_info *info);
/* Of the file, when it was opened. */
const struct file_stat *debug_info_stat(const struct debug_info *info);
/* Whether the file has been written to since. Then it gives no answers. */
bool debug_info_is_stale(const struct debug_info *info);
/* Whether a child has failed. Then it gives no answers either. */
bool debug_info_has_failed(const struct debug_info *info);
/* What is wrong with it, as a clause; or NULL. */
const char *debug_info_problem(const struct debug_info *info);

/* For up to ADDRESS_BATCH addresses. On failure the chains are empty. */
struct frame_chains debug_info_find_frames(struct debug_info *info, const uint64_t *addresses,
					   size_t count);
/* Adds every compiled function to the table. False if there was none. */
bool debug_info_add_functions(struct debug_info *info, struct symtab *table);
