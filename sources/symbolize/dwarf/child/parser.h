/*
 * Turns addresses into source lines and inlined calls. It reads DWARF 2 to 5 in place, and indexes
 * only the units and functions that it is asked about. Nothing bounds its time or memory, so only
 * the sandboxed child may use it.
 */
#pragma once

#include "core/base/cursor.h"
#include "sources/symbolize/dwarf/child/protocol.h"

struct dwarf_parser;

struct dwarf_files {
	/* An ELF file's bytes, which must outlast the parser; empty if there is none. */
	struct cursor (*open)(struct dwarf_files *files, enum dwarf_file_kind kind,
			      const char *path);
	/* Called when what has been read so far will not be needed again soon. */
	void (*release_pages)(struct dwarf_files *files);
};

/* With lacks_symbols, it looks for out-of-line copies in all units, and not only in .symtab. */
struct dwarf_parser *parser_create(struct dwarf_files *files, bool lacks_symbols);
void parser_destroy(struct dwarf_parser *parser);
/* The worst that it has met so far. */
enum dwarf_problem parser_problem(const struct dwarf_parser *parser);

/*
 * From the innermost to the compiled function. Returns how many: 0 if no unit has the address. What
 * they point to is the parser's own.
 */
size_t parser_find_frames(struct dwarf_parser *parser, uint64_t address,
			  struct source_frame frames[INLINE_DEPTH_LIMIT]);

typedef void function_visitor(void *context, uint64_t start, uint64_t end, const char *name);

/* Visits each range of each compiled function that has a name. */
void parser_each_function(struct dwarf_parser *parser, function_visitor *visit, void *context);
